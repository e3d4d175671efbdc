package emitter

import (
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/emitter/asm"
)

// move copies a register of either class to a general one, and extends it to a word.
type move struct {
	dst, src cpu.Reg
	width    asm.Width
	arg      int // the declared parameter that it serves
}

// resolveMoves emits moves one by one, to the effect of making them all at once. Destinations must
// be distinct. Each cycle costs one more move, through scratch. The slice is used up.
func resolveMoves(pending []move, scratch cpu.Reg, emit func(move)) {
	var readers [64]int // of each register, not counting a move onto itself
	for _, m := range pending {
		if m.src != m.dst {
			readers[m.src]++
		}
	}
	for len(pending) > 0 {
		blocked := pending[:0]
		for _, m := range pending {
			if readers[m.dst] > 0 {
				blocked = append(blocked, m)
				continue
			}
			emit(m)
			readers[m.src]--
		}
		if len(blocked) == len(pending) {
			// Only cycles are left. This one unwinds fully before scratch is needed again.
			m := &blocked[0]
			emit(move{scratch, m.src, m.width, m.arg})
			readers[m.src]--
			m.src = scratch
		}
		pending = blocked
	}
}
