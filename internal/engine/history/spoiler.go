package history

import (
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/contract"
)

// spoiler finds a register that served as both a value and scratch: the step that began its wrong value
// overwrote what another step had just made, and nothing had used.
func (h *History) spoiler(e *contract.Evidence) (lost, spoiler int, found bool) {
	reg := e.Spot.Reg
	if reg >= cpu.Flags {
		return 0, 0, false
	}
	uses := func(step int) bool {
		of := h.flowOf(step)
		return !h.InCode(step) || (of.operands | of.pointers).Has(reg)
	}
	spoiler, found = h.LastWriter(e.Step, reg)
	for range longestHistory {
		if !found || !h.InCode(spoiler) || !uses(spoiler) {
			break
		}
		spoiler, found = h.LastWriter(spoiler, reg)
	}
	if !found || uses(spoiler) {
		return 0, 0, false
	}
	if lost, found = h.LastWriter(spoiler, reg); !found || !h.InCode(lost) {
		return 0, 0, false
	}
	for step := lost + 1; step < spoiler; step++ {
		if uses(step) {
			return 0, 0, false
		}
	}
	return lost, spoiler, true
}
