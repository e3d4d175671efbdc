package image

import (
	"sort"

	"github.com/stubcheck/stubcheck/internal/program/relocation"
)

// CountsOnDistance follows an instruction, and says that it may go wrong once a linker has removed bytes.
const CountsOnDistance = "counts on a distance or an alignment in code that the linker may shorten; " +
	"assemble that with `.option norelax` or -mno-relax, or give the linked file"

// Stretch is a part of a module within which a linker changes no distance. Only a RISC-V object's code has more than one.
// It starts after one shrink, and ends with the first byte of the next, which a label may name.
type Stretch struct {
	Start, End Address
	// MostRemoved is how many bytes before it a linker may remove.
	MostRemoved uint64
	// FollowsPadding says that some of those are padding, so that no linker need put it where the sample does.
	FollowsPadding bool
}

// Cut gives a module its stretches. The shrinks are in order.
func (m *Module) Cut(shrinks []relocation.Shrink) {
	if len(shrinks) == 0 {
		return
	}
	s := Stretch{Start: m.Start}
	for _, shrink := range shrinks {
		s.End = m.Start + Address(min(shrink.Offset+1, m.Size))
		m.Stretches = append(m.Stretches, s)
		s.Start = m.Start + Address(min(shrink.Offset+shrink.Size, m.Size))
		s.MostRemoved, s.FollowsPadding = s.MostRemoved+shrink.Size, s.FollowsPadding || shrink.IsPadding
	}
	s.End = m.Start + Address(m.Size)
	m.Stretches = append(m.Stretches, s)
}

// Stretch returns the one with which a byte moves, or nil if its module has none. A byte of a shrink moves with the next.
func (r Ref) Stretch() *Stretch {
	if r.Module == nil || r.Module.Stretches == nil {
		return nil
	}
	all := r.Module.Stretches
	return &all[sort.Search(len(all)-1, func(i int) bool { return r.Address < all[i].End })]
}
