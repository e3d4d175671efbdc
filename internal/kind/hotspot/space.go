package hotspot

import (
	"errors"
	"slices"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/internal/machine/address"
)

const (
	pageSize   = address.PageSize
	stackSize  = 4 << 20
	stackSpare = 16 << 10 // above the point at which callers' SPs start
	heapSize   = 32 << 10
	// ThreadSpace has room for a page, the largest thread that a stub may bring, and what hangs from it.
	ThreadSpace = 80 << 10
)

// Space is the process in which the samples lie. Its addresses are chosen to break
// shortcuts: they are negative as 32-bit numbers, lie above 4 GiB, or have a zero low half.
type Space struct {
	Thread uint64 // with room below, so that a stray access is reported rather than faulting
	Round  uint64 // has one bit set that no other address has, and room for objects around it

	stacks            [2]address.Span // a high one and a low one
	lowHeap, highHeap address.Span
	caller            uint64 // the return address
	mapped            []address.Span
}

// Mapped returns the memory that the samples take.
func (s *Space) Mapped() []address.Span { return s.mapped }

var errNoRoom = errors.New("the code and its symbols leave no room for a stack and a heap")

// layOut places a space clear of the taken memory.
func layOut(t *callconv.Target, taken []address.Span) (Space, error) {
	stackTop, highHeap, round, thread, caller, stride :=
		uint64(0xbf80_0000), uint64(0x9abc_0000), uint64(0x4000_0000), uint64(0xb712_0000), uint64(0xb3e5_0000), uint64(1<<24)
	if t.ISA.WordSize() == 8 {
		stackTop, highHeap, round, thread, caller, stride =
			0x7fe1_0000_0000, 0x7f3a_9abc_0000, 0x4_0000_0000, 0x7f51_b712_0000, 0x7f69_b3e5_0000, 1<<32
	}
	if t.CompressedOops {
		highHeap = 0x3_9abc_0000
	}
	var err error
	first := len(taken)
	taken = slices.Grow(taken, 7)
	place := func(start, size, stride uint64) address.Span {
		const guard = 64 << 10
		for ; start > guard+stride; start -= stride {
			if !slices.ContainsFunc(taken, address.Span{Start: start - guard, Size: size + 2*guard}.Overlaps) {
				taken = append(taken, address.Span{Start: start, Size: size})
				return taken[len(taken)-1]
			}
		}
		err = errNoRoom
		return address.Span{}
	}
	s := Space{
		Round:    place(round-pageSize, 2*pageSize, stride).Start + pageSize,
		stacks:   [...]address.Span{place(stackTop+stackSpare-stackSize, stackSize, stride), place(0x6e00_0000, stackSize, 1<<24)},
		lowHeap:  place(0x00d2_0000, heapSize, 1<<17),
		highHeap: place(highHeap, heapSize, 1<<24),
		Thread:   place(thread, ThreadSpace, 1<<24).Start + pageSize,
	}
	s.mapped = taken[first:]
	s.caller = place(caller, 64<<10, 1<<24).Start + 0x1d94
	return s, err
}
