package image

import (
	"sort"

	"github.com/stubcheck/stubcheck/internal/program/relocation"
)

// Fragment is a part of a module within which a linker changes no distance. Only a RISC-V object's code has any.
// It reaches from the end of one shrink to the start of the next.
type Fragment struct {
	Start, End Address
	// A linker may bring it forward by a multiple of Step, and by MostRemoved bytes at most.
	Step, MostRemoved uint64
}

// Cut gives a module its fragments. The shrinks are in order.
func (m *Module) Cut(shrinks []relocation.Shrink, instructionAlignment int) {
	if len(shrinks) == 0 {
		return
	}
	f := Fragment{Start: m.Start, Step: uint64(instructionAlignment)}
	for _, shrink := range shrinks {
		f.End = m.Start + Address(min(shrink.Offset, m.Size))
		m.Fragments = append(m.Fragments, f)
		f.Start = m.Start + Address(min(shrink.Offset+shrink.Size, m.Size))
		f.Step, f.MostRemoved = max(shrink.Align, uint64(instructionAlignment)), f.MostRemoved+shrink.Removable
	}
	f.End = m.Start + Address(m.Size)
	m.Fragments = append(m.Fragments, f)
}

// Moves reports whether relaxing can change where it lies in its module. A nil one stands for a whole module.
func (f *Fragment) Moves() bool { return f != nil && f.MostRemoved >= f.Step }

// Fragment returns the one with which a byte moves, or nil if its module has none. The first byte of a shrink moves with the fragment
// before it, and the others with that after it. An empty shrink has no first byte.
func (r Ref) Fragment() *Fragment {
	if r.Module == nil || r.Module.Fragments == nil {
		return nil
	}
	all := r.Module.Fragments
	return &all[sort.Search(len(all)-1, func(i int) bool { return r.Address <= all[i].End && r.Address < all[i+1].Start })]
}
