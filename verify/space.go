package verify

import (
	"errors"
	"slices"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/emu"
)

const (
	stackSize  = 4 << 20
	stackSpare = 16 << 10 // above the point at which callers' SPs start
	heapSize   = 32 << 10
	threadSize = 80 << 10 // a page, the largest thread that a stub may bring, and its appendages
	pageSize   = callconv.PageSize
)

// space is the synthetic process around a stub. Its addresses are chosen to break
// shortcuts: they are negative as 32-bit numbers, lie above 4 GiB, or have a zero low half.
type space struct {
	stack    emu.Region    // the one of stacks that the frame in hand uses
	stacks   [2]emu.Region // a high one and a low one
	lowHeap  emu.Region
	highHeap emu.Region
	round    emu.Region // has room for one object, a page from its start, at an address with one bit set that no other has
	thread   emu.Region
	caller   uint64 // the return address
}

// threadAddress leaves room below, so that a stray access is reported rather than faulting.
func (s *space) threadAddress() uint64 { return s.thread.Start + pageSize }

func (s *space) regions() []emu.Region {
	return []emu.Region{s.stacks[0], s.lowHeap, s.highHeap, s.round, s.thread, s.stacks[1]}
}

var errNoRoom = errors.New("the code and its symbols leave no room for a stack and a heap")

// layOut places a space clear of the taken memory.
func layOut(t *callconv.Target, taken []emu.Span) (space, error) {
	stackTop, highHeap, round, thread, caller, stride :=
		uint64(0xbf80_0000), uint64(0x9abc_0000), uint64(0x4000_0000), uint64(0xb712_0000), uint64(0xb3e5_0000), uint64(1<<24)
	if t.WordSize() == 8 {
		stackTop, highHeap, round, thread, caller, stride =
			0x7fe1_0000_0000, 0x7f3a_9abc_0000, 0x4_0000_0000, 0x7f51_b712_0000, 0x7f69_b3e5_0000, 1<<32
	}
	if t.CompressedOops {
		highHeap = 0x3_9abc_0000
	}
	var err error
	place := func(start, size, stride uint64) emu.Span {
		const guard = 64 << 10
		for ; start > guard+stride; start -= stride {
			if !slices.ContainsFunc(taken, emu.Span{Start: start - guard, Size: size + 2*guard}.Overlaps) {
				taken = append(taken, emu.Span{Start: start, Size: size})
				return taken[len(taken)-1]
			}
		}
		err = errNoRoom
		return emu.Span{}
	}
	s := space{
		round:    place(round-pageSize, 2*pageSize, stride),
		stacks:   [...]emu.Region{place(stackTop+stackSpare-stackSize, stackSize, stride), place(0x6e00_0000, stackSize, 1<<24)},
		lowHeap:  place(0x00d2_0000, heapSize, 1<<17),
		highHeap: place(highHeap, heapSize, 1<<24),
		thread:   place(thread, threadSize, 1<<24),
		caller:   place(caller, 64<<10, 1<<24).Start + 0x1d94,
	}
	return s, err
}
