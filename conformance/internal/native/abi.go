//go:build conformance

package native

import (
	"slices"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/signature"
)

// The x86 registers by hardware number.
const (
	rax = iota
	rcx
	rdx
	rbx
	rsp
	rbp
	rsi
	rdi
	r8
	r9
	_
	_
	r12
	r13
	r14
	r15
)

// abi restates a target from the contract, on purpose without callconv's help.
type abi struct {
	assignJava    func(a abi, args []signature.Kind) []place
	javaInts      []int
	cInts         []int
	homeArea      int
	calleeSaved   []int
	savedVectors  []int
	savedHalves   int // how many 8-byte halves of a saved vector a C callee keeps
	expectedClass int
	thread        int
	heapBase      int
	redZone       uint64
	addresses     addressSpace

	sse        callconv.SSE
	compressed bool
	shadow     uint64
}

var abis = map[string]abi{
	"x86-32": {
		assignJava: assignJava32, javaInts: []int{rcx, rdx},
		calleeSaved:   []int{rbx, rsi, rdi, rbp},
		expectedClass: rax, thread: none, heapBase: none, addresses: addresses32,
	},
	"x86-64": {
		assignJava: assignJava64, javaInts: []int{rsi, rdx, rcx, r8, r9, rdi},
		cInts: []int{rdi, rsi, rdx, rcx, r8, r9}, redZone: 128,
		calleeSaved:   []int{rbx, rbp, r12, r13, r14, r15},
		expectedClass: rax, thread: r15, heapBase: r12, addresses: addresses64,
	},
	"x86-64-win": {
		assignJava: assignJava64, javaInts: []int{rdx, r8, r9, rdi, rsi, rcx},
		cInts: []int{rcx, rdx, r8, r9}, homeArea: 32,
		calleeSaved:  []int{rbx, rbp, rsi, rdi, r12, r13, r14, r15},
		savedVectors: []int{6, 7, 8, 9, 10, 11, 12, 13, 14, 15}, savedHalves: 2,
		expectedClass: rax, thread: r15, heapBase: r12, addresses: addresses64,
	},
	"arm64": {
		assignJava: assignJava64, javaInts: []int{1, 2, 3, 4, 5, 6, 7, 0},
		cInts:        []int{0, 1, 2, 3, 4, 5, 6, 7},
		calleeSaved:  []int{19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29},
		savedVectors: []int{8, 9, 10, 11, 12, 13, 14, 15}, savedHalves: 1,
		expectedClass: 9, thread: 28, heapBase: 27, addresses: addresses64,
	},
}

func abiOf(t callconv.Target) abi {
	a := abis[t.Name]
	a.sse, a.compressed, a.shadow = t.SSE, t.CompressedOops, uint64(t.ShadowPages)*pageSize
	if !a.compressed {
		a.heapBase = none
	}
	return a
}

type storage int

const (
	inGeneral storage = iota
	inVector
	onStack
)

// place is a register's number, or bytes above the caller's SP.
type place struct {
	storage storage
	at      int
}

func isWide(k signature.Kind) bool { return k == signature.Long || k == signature.Double }

func assignJava64(a abi, args []signature.Kind) []place {
	places := make([]place, len(args))
	var ints, floats, stack int
	for i, k := range args {
		switch {
		case k.IsFloating() && floats < 8:
			places[i], floats = place{inVector, floats}, floats+1
		case !k.IsFloating() && ints < len(a.javaInts):
			places[i], ints = place{inGeneral, a.javaInts[ints]}, ints+1
		default:
			places[i], stack = place{onStack, stack}, stack+8
		}
	}
	return places
}

func assignJava32(a abi, args []signature.Kind) []place {
	places := make([]place, len(args))
	var ints, floats, stack int
	for i, k := range args {
		if k == signature.Double && a.sse == 2 && floats < 2 {
			places[i], floats = place{inVector, floats}, floats+1
		} else if isWide(k) {
			places[i], stack = place{onStack, stack}, stack+8
		}
	}
	for i, k := range args {
		switch {
		case isWide(k):
		case k == signature.Float && a.sse >= 1 && floats < 2:
			places[i], floats = place{inVector, floats}, floats+1
		case k != signature.Float && ints < len(a.javaInts):
			places[i], ints = place{inGeneral, a.javaInts[ints]}, ints+1
		default:
			places[i], stack = place{onStack, stack}, stack+4
		}
	}
	return places
}

// assignC places integer arguments of the given sizes, and returns how much of the stack the callee owns.
func (a abi) assignC(sizes []int) (places []place, stack int) {
	stack = a.homeArea
	for i, size := range sizes {
		if i < len(a.cInts) {
			places = append(places, place{inGeneral, a.cInts[i]})
		} else {
			places, stack = append(places, place{onStack, stack}), stack+size
		}
	}
	return places, stack
}

// survivors returns the registers, besides SP, that must outlive the wrapper.
func (a abi) survivors(m machine) []int {
	return slices.DeleteFunc([]int{m.framePointer, a.thread, a.heapBase}, func(r int) bool { return r == none })
}

// addressSpace says where frames put things. All of it is free in a runner, under qemu too.
// The first round address is a single bit, which the thread, the first heap and the first stack lack.
type addressSpace struct {
	heaps     []uint64 // the starts of runs of objects
	farHeaps  []uint64 // likewise, beyond the reach of compressed oops
	round     []uint64 // objects whose low bits, or low half, are zero
	stacks    []uint64 // a caller's SP is near one of these
	unmapped  []uint64 // for return addresses
	thread    uint64
	classBits int // without compressed oops
}

var (
	addresses32 = addressSpace{
		heaps:     []uint64{0x0100_0000, 0x7700_0000, 0xd900_0000},
		round:     []uint64{0x4000_0000, 0x0800_0000, 0xc000_0000, 0x9000_0000},
		stacks:    []uint64{0x0700_0000, 0x8000_0000, 0xebcd_0000},
		unmapped:  []uint64{0x0abc_def0, 0xbedc_ba98},
		classBits: 32,
	}
	addresses64 = addressSpace{
		heaps:     []uint64{0x0100_0000, 0xd900_0000, 0x3_2400_0000, 0x7_fd00_0000},
		farHeaps:  []uint64{0x4321_8700_0000, 0x0400_0100_0000},
		round:     []uint64{1 << 32, 2 << 32, 4 << 32, 7 << 32},
		stacks:    []uint64{0x0700_0000, 8 << 32, 0x4567_ebcd_0000},
		unmapped:  []uint64{0x0abc_def0, 0x4111_bedc_ba98},
		thread:    0x4222_9876_5400,
		classBits: 47,
	}
)

// compressedClassBits is the width of an address below 32 GiB.
const compressedClassBits = 35
