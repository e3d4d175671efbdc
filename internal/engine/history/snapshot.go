package history

import (
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/engine/replay"
	"github.com/stubcheck/stubcheck/internal/machine/address"
)

// snapshot is some of memory, as a run left it.
type snapshot []piece

type piece struct {
	address.Span
	bytes []byte
}

// keep copies the stack that a run used, and each word that a violation is about.
func (h *History) keep(run *replay.Run) (kept snapshot) {
	add := func(start, size uint64) {
		if bytes := make([]byte, size); run.Memory.Read(start, bytes) {
			kept = append(kept, piece{address.Span{Start: start, Size: size}, bytes})
		}
	}
	low, word := max(h.DeepestSP()-address.PageSize, h.Scene.Stack().Start), uint64(h.Contract.ISA.WordSize())
	add(low, h.Scene.Stack().End()-low)
	add(h.Scene.SideStack.Start, h.Scene.SideStack.Size)
	for _, v := range run.Path.Violations {
		if at := v.Exhibit(); at != nil && at.Spot.Reg == cpu.NoReg {
			add(at.Spot.Address&^(word-1), word)
		}
	}
	return kept
}

func (s snapshot) Read(at uint64, out []byte) bool {
	for _, p := range s {
		if p.Holds(address.Span{Start: at, Size: uint64(len(out))}) {
			copy(out, p.bytes[at-p.Start:])
			return true
		}
	}
	return false
}
