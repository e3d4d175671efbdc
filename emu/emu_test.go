package emu_test

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/emu"
)

// Every test machine has this layout. Code ends by returning to the gate.
const (
	base     = 0x1000_0000
	gate     = 0x2000_0000
	data     = 0x3000_0000
	dataSize = 0x4000
	stackTop = data + dataSize - 0x100
)

type rig struct {
	*emu.Machine
	t   testing.TB
	isa cpu.ISA
}

func newRig(t testing.TB, isa cpu.ISA) rig {
	m, err := emu.New(isa)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Close)
	return rig{m, t, isa}
}

func (r rig) must(err error) {
	if err != nil {
		r.t.Helper()
		r.t.Fatal(err)
	}
}

// code reads x86 bytes, or arm64 words as manuals print them.
func (r rig) code(text string) []byte {
	var code []byte
	for field := range strings.FieldsSeq(text) {
		bytes, err := hex.DecodeString(field)
		r.must(err)
		if r.isa == cpu.ARM64 {
			bytes = binary.LittleEndian.AppendUint32(nil, binary.BigEndian.Uint32(bytes))
		}
		code = append(code, bytes...)
	}
	return code
}

func (r rig) load(code []byte, more ...emu.Region) {
	r.t.Helper()
	regions := append(more, emu.Region{Start: data, Size: dataSize})
	r.must(r.Load(emu.Image{Base: base, Code: code, Entries: []int{0}, Gates: []uint64{gate}, Data: regions}))
}

type regs map[cpu.Reg]uint64

func (r rig) call(start regs) emu.Stop {
	r.t.Helper()
	return r.callAt(base, start)
}

func (r rig) callAt(pc uint64, start regs) emu.Stop {
	r.t.Helper()
	r.prepare(start)
	stop, err := r.Run(pc)
	r.must(err)
	return stop
}

// prepare does all of a call but to run it.
func (r rig) prepare(start regs) {
	r.t.Helper()
	r.must(r.Reset())
	*r.Registers() = emu.Registers{}
	r.Registers()[r.isa.SP()].Low = stackTop
	if link := r.isa.Link(); link != cpu.NoReg {
		r.Registers()[link].Low = gate
	} else {
		r.Write(stackTop, binary.LittleEndian.AppendUint64(nil, gate))
	}
	for reg, value := range start {
		r.Registers()[reg].Low = value
	}
}

func (r rig) run(text string, start regs) emu.Stop {
	r.t.Helper()
	r.load(r.code(text))
	return r.call(start)
}

func (r rig) wantReturn(stop emu.Stop, reg cpu.Reg, want uint64) {
	r.t.Helper()
	if got := r.Registers()[reg].Low; stop != (emu.Stop{Cause: emu.Gate, Address: gate}) || got != want {
		r.t.Fatalf("stopped with %+v and %#x in register %d; want a return with %#x", stop, got, reg, want)
	}
}

func change(step uint32, reg cpu.Reg, value uint64) emu.Change {
	return emu.Change{Step: step, Reg: reg, Value: emu.Value{Low: value}}
}

func (r rig) wantChanges(want ...emu.Change) {
	r.t.Helper()
	if got := r.Changes(); !slices.Equal(got, want) {
		r.t.Errorf("got %+x, want %+x", got, want)
	}
}

func movEAX(value uint32) []byte {
	return append(binary.LittleEndian.AppendUint32([]byte{0xb8}, value), 0xc3)
}

func TestNewCodeAtAnOldAddressRuns(t *testing.T) {
	r := newRig(t, cpu.I386)
	for i := range uint32(1000) {
		r.load(movEAX(i))
		r.wantReturn(r.call(nil), cpu.RAX, uint64(i))
	}
}

func TestNewCodeInRemappedMemoryRuns(t *testing.T) {
	r := newRig(t, cpu.AMD64)
	for i := range uint64(50) {
		at := base + i%3<<20
		r.must(r.Load(emu.Image{Base: at, Code: append(movEAX(uint32(i))[:5], 0xcc), Entries: []int{0}}))
		stop, err := r.Run(at)
		if got := r.Registers()[cpu.RAX].Low; err != nil || stop.Cause != emu.Trap || got != i {
			t.Fatalf("image %d: %+v, %v, rax %d", i, stop, err, got)
		}
	}
}

func TestOneChangedByteTakesEffectBothWays(t *testing.T) {
	r := newRig(t, cpu.I386)
	r.wantReturn(r.run("40 90 40 c3", nil), cpu.RAX, 2)
	stop := r.run("40 cc 40 c3", nil)
	if stop != (emu.Stop{Cause: emu.Trap, Address: base + 2}) || r.Registers()[cpu.RAX].Low != 1 {
		t.Fatalf("patched: %+v", stop)
	}
	stop, err := r.Run(stop.Address)
	r.must(err)
	r.wantReturn(stop, cpu.RAX, 2)
	r.wantReturn(r.run("40 90 40 c3", nil), cpu.RAX, 2)
}

func TestStops(t *testing.T) {
	const poisoned = 0xabc0_0000_0000_0000 | data
	tests := []struct {
		name   string
		isa    cpu.ISA
		code   string
		regs   regs
		cause  emu.Cause
		offset uint64 // of the last step
	}{
		{"loop", cpu.I386, "90 ebfe", nil, emu.OverBudget, 1},
		{"hlt", cpu.I386, "90 f4 c3", nil, emu.Forbidden, 1},
		{"syscall", cpu.AMD64, "90 0f05 c3", nil, emu.Forbidden, 1},
		{"int 0x80", cpu.I386, "cd80 c3", nil, emu.Forbidden, 0},
		{"cli", cpu.I386, "90 fa c3", nil, emu.Forbidden, 1},
		{"in", cpu.I386, "ec c3", nil, emu.Forbidden, 0},
		{"out", cpu.AMD64, "ee c3", nil, emu.Forbidden, 0},
		{"mov from cr0", cpu.AMD64, "0f20c0 c3", nil, emu.Forbidden, 0},
		{"lock mov", cpu.I386, "90 f08903 c3", regs{cpu.RBX: data}, emu.Forbidden, 1},
		{"lock cmp, which aborts the translator", cpu.I386, "90 f03803 c3", regs{cpu.RBX: data}, emu.Forbidden, 1},
		{"far jump to a register, likewise", cpu.AMD64, "90 ffe8 c3", nil, emu.Forbidden, 1},
		{"the same behind a computed jump", cpu.AMD64, "ffe0 90 ffe8 c3", regs{cpu.RAX: base + 2}, emu.Forbidden, 3},
		{"the same behind a return", cpu.I386, "50 c3 90 ffe8", regs{cpu.RAX: base + 2}, emu.Forbidden, 3},
		{"ud2", cpu.I386, "90 0f0b", nil, emu.Forbidden, 1},
		{"an instruction cut short", cpu.I386, "90 b801", nil, emu.Forbidden, 1},
		{"three-operand VEX", cpu.AMD64, "90 c5f058c2 c3", nil, emu.Untrusted, 1},
		{"x87 arithmetic", cpu.I386, "90 d803 c3", regs{cpu.RBX: data}, emu.Untrusted, 1},
		{"the lifter reads nothing", cpu.I386, "90 d903 c3", nil, emu.BadRead, 1},
		{"the lifter writes across the end", cpu.AMD64, "90 c5fe7f03 c3", regs{cpu.RBX: data + dataSize - 12}, emu.BadWrite, 1},
		{"the lifter writes to the code", cpu.AMD64, "90 c5fe7f03 c3", regs{cpu.RBX: base}, emu.CodeWrite, 1},
		{"misaligned vmovdqa", cpu.AMD64, "90 c5fd6f03 c3", regs{cpu.RBX: data + 16}, emu.Misaligned, 1},
		{"single-stepping the lifter", cpu.I386, "50 9d f30fb8c0 90 c3", regs{cpu.RAX: 0x302}, emu.Exception, 2},
		{"a refused instruction inside another", cpu.I386, "7501 b8ffe80000 c3", nil, emu.Forbidden, 3},
		{"a branch round the address space", cpu.I386, "90 0f85000000e0", nil, emu.WildJump, 1},
		{"off the end", cpu.I386, "90 90", nil, emu.WildJump, 1},
		{"a direct jump to nowhere", cpu.I386, "90 e900001000", nil, emu.WildJump, 1},
		{"a direct jump into data", cpu.I386, "90 e9faffff1f", nil, emu.WildJump, 1},
		{"a computed jump into data", cpu.AMD64, "90 ffe3", regs{cpu.RBX: data}, emu.WildJump, 1},
		{"a jump beside the gate", cpu.AMD64, "90 ffe3", regs{cpu.RBX: gate + 1}, emu.WildJump, 1},
		{"a poisoned pointer", cpu.AMD64, "90 8b03 c3", regs{cpu.RBX: poisoned}, emu.BadRead, 1},
		{"a poisoned store", cpu.AMD64, "90 8903 c3", regs{cpu.RBX: poisoned}, emu.BadWrite, 1},
		{"a null SSE load, late in a block", cpu.AMD64, "90 90 f30f1003 c3", nil, emu.BadRead, 2},
		{"a read across the end", cpu.AMD64, "8b03 c3", regs{cpu.RBX: data + dataSize - 2}, emu.BadRead, 0},
		{"a store to the code", cpu.I386, "8b03 8903 c3", regs{cpu.RBX: base}, emu.CodeWrite, 2},
		{"misaligned movaps", cpu.AMD64, "90 0f2903 c3", regs{cpu.RBX: data + 8}, emu.Misaligned, 1},
		{"misaligned pxor", cpu.I386, "660fef03 c3", regs{cpu.RBX: data + 4}, emu.Misaligned, 0},
		{"reserved mxcsr bits", cpu.AMD64, "50 0fae1424 58 c3", regs{cpu.RAX: 0x11f80}, emu.Exception, 1},
		{"unmasked SSE exceptions", cpu.AMD64, "50 0fae1424 660f76c0 0f2fc1 58 c3", regs{cpu.RAX: 0x1f00}, emu.Untrusted, 9},
		{"alignment checks", cpu.AMD64, "50 9d c3", regs{cpu.RAX: 0x40202}, emu.Untrusted, 1},
		{"division by zero", cpu.I386, "90 f7f1 c3", nil, emu.Exception, 1},
		{"single-stepping", cpu.I386, "50 9d 90 90 c3", regs{cpu.RAX: 0x302}, emu.Exception, 2},
		{"arm64 loop", cpu.ARM64, "14000000", nil, emu.OverBudget, 0},
		{"svc", cpu.ARM64, "d503201f d4000001 d65f03c0", nil, emu.Forbidden, 4},
		{"mrs of a kernel register", cpu.ARM64, "d5381000 d65f03c0", nil, emu.Forbidden, 0},
		{"udf", cpu.ARM64, "d503201f 00000000", nil, emu.Forbidden, 4},
		{"brk", cpu.ARM64, "d503201f d4200000 d65f03c0", nil, emu.Trap, 4},
		{"a misaligned PC", cpu.ARM64, "d61f0020 d65f03c0 d65f03c0", regs{cpu.X(1): base + 6}, emu.WildJump, 0},
		{"an arm64 poisoned pointer", cpu.ARM64, "f9400020 d65f03c0", regs{cpu.X(1): poisoned}, emu.BadRead, 0},
	}
	rigs := map[cpu.ISA]rig{}
	for _, isa := range []cpu.ISA{cpu.I386, cpu.AMD64, cpu.ARM64} {
		rigs[isa] = newRig(t, isa)
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			r := rigs[test.isa]
			r.t = t
			r.load(r.code(test.code))
			// The engine keeps exception state: left alone, it reports a third fault as success.
			for range 4 {
				stop := r.call(test.regs)
				if last := r.Steps()[len(r.Steps())-1]; stop.Cause != test.cause || last.PC != base+test.offset {
					t.Fatalf("cause %d at offset %d, want %d at %d", stop.Cause, last.PC-base, test.cause, test.offset)
				}
			}
			if test.isa == cpu.ARM64 {
				r.wantReturn(r.run("d503201f d28000e0 d65f03c0", nil), cpu.X(0), 7)
			} else {
				r.wantReturn(r.run("90 90 90 b007 c3", nil), cpu.RAX, 7)
			}
		})
	}
}

func TestResults(t *testing.T) {
	tests := []struct {
		name string
		isa  cpu.ISA
		code string
		regs regs
		want uint64 // in register 0
	}{
		{"lzcnt is not bsr", cpu.AMD64, "f30fbdc1 c3", regs{cpu.RCX: 1}, 31},
		{"tzcnt is not bsf", cpu.AMD64, "f30fbcc1 c3", nil, 32},
		{"vzeroupper keeps the return after it", cpu.AMD64, "c5f877 c3", regs{cpu.RAX: 5}, 5},
		{"endbr64", cpu.AMD64, "f30f1efa c3", regs{cpu.RAX: 5}, 5},
		{"vmovq both ways", cpu.AMD64, "c4e1f96ec9 c4e1f97ec8 c3", regs{cpu.RCX: 0x1122334455667788}, 0x1122334455667788},
		{"vmovdqu, then vpxor with itself", cpu.AMD64, "c5fa6f0c24 c5f1efc9 c4e1f97ec8 c3", regs{cpu.RAX: 5}, 0},
		{"vmovss relative to rip", cpu.AMD64, "c5fa100505000000 c5f97ec0 c3 0100807f", nil, 0x7f800001},
		{"mxcsr is as given", cpu.I386, "50 0fae1c24 58 c3", regs{emu.FPControl: 0x1f80}, 0x1f80},
		{"rep stos", cpu.I386, "f3ab 89f8 c3", regs{cpu.RCX: 3, cpu.RDI: data}, data + 12},
		{"flags survive rep movs", cpu.AMD64, "81fa00100000 f3a4 0f92c0 c3", regs{cpu.RCX: 2, cpu.RSI: data, cpu.RDI: data + 8}, 1},
		{"flags survive a computed jump", cpu.I386, "39c9 ffe3 cc 0f94c0 c3", regs{cpu.RBX: base + 5}, 1},
		{"flags survive a computed return", cpu.AMD64, "53 83f901 c3 0f92c0 c3", regs{cpu.RBX: base + 5}, 1},
		{"a call through memory pushes once", cpu.I386, "53 ff1424 5b c3 89e0 c3", regs{cpu.RBX: base + 6}, stackTop - 8},
		{"a jump into an instruction", cpu.I386, "eb01 b8 b009 c3 00", nil, 9},
		{"an instruction that holds a refused one", cpu.I386, "7401 b8ffe80000 c3", nil, 0xe8ff},
		{"and one that holds that", cpu.I386, "7405 7402 b8b8b80f0b c3 c3 c3", nil, 0x0b0fb8b8},
		{"narrowing under flush-to-zero", cpu.AMD64, "f20f5ac1 660f7ec0 c3", regs{emu.FPControl: 0x9f80, cpu.Vector(1): 0x37d << 52}, 0},
		{"narrowing without it", cpu.AMD64, "f20f5ac1 660f7ec0 c3", regs{emu.FPControl: 0x1f80, cpu.Vector(1): 0x37d << 52}, 1 << 19},
		{"popf leaves the kernel's flags", cpu.AMD64, "50 9d 9c 58 c3", regs{cpu.RAX: 0x3003, emu.Flags: 0x202}, 0x203},
		{"popcnt", cpu.AMD64, "f3480fb8c1 c3", regs{cpu.RCX: 0xf0f0}, 8},
		{"flags survive the lifter", cpu.I386, "39c8 39c1 0f38f013 0f92c0 c3", regs{cpu.RAX: 5, cpu.RBX: data}, 1},
		{"flags come from the lifter", cpu.I386, "85e4 f30fb8c1 0f94c0 c3", nil, 1},
		{"fld quietens a signalling NaN", cpu.I386, "51 d90424 d91c24 58 c3", regs{cpu.RCX: 0x7f800001}, 0x7fc00001},
		{"a signed return", cpu.ARM64, "d503233f d28000e0 d65f0bff", nil, 7},
		{"an exclusive pair", cpu.ARM64, "c85f7c22 c8007c22 d65f03c0", regs{0: 9, 1: data}, 0},
		{"fpsr notes a division by zero", cpu.ARM64, "1e6e1000 1e611800 d53b4420 d65f03c0", nil, 2},
		{"fmov", cpu.ARM64, "9e670020 9e660000 d65f03c0", regs{cpu.X(1): 1 << 40}, 1 << 40},
		{"fpcr is as given", cpu.ARM64, "d53b4400 d65f03c0", regs{emu.FPControl: 1 << 22}, 1 << 22},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			r := newRig(t, test.isa)
			r.wantReturn(r.run(test.code, test.regs), 0, test.want)
		})
	}
}

func TestAccessesCoverExactlyTheBytesTouched(t *testing.T) {
	for isa, codes := range map[cpu.ISA][]string{cpu.AMD64: {"0f1001 c3", "0f1101 c3"}, cpu.ARM64: {"3dc00020 d65f03c0", "3d800020 d65f03c0"}} {
		r := newRig(t, isa)
		for _, code := range codes { // a load and a store
			for _, start := range []uint64{data + 0x100, data + 0x400 - 3, data + 0x1000 - 3} { // Unicorn's pages have 1 KiB on arm64
				r.run(code, regs{1: start})
				touched := map[uint64]bool{}
				for _, a := range r.Accesses() {
					for i := uint64(0); a.Step == 0 && i < uint64(a.Size); i++ {
						touched[a.Address+i] = true
					}
				}
				if len(touched) != 16 || !touched[start] || !touched[start+15] {
					t.Errorf("%s at %#x touched %d bytes: %+v", code, start, len(touched), r.Accesses())
				}
			}
		}
	}
}

func TestResetRestoresMemory(t *testing.T) {
	r := newRig(t, cpu.AMD64)
	r.load(r.code("48890b 48894b01 c3"))
	before, after := make([]byte, dataSize), make([]byte, dataSize)
	r.Read(data, before)
	for _, at := range []uint64{data + 64, data + 0x1000 - 3, data + dataSize - 3, data - 3} {
		r.call(regs{cpu.RBX: at})
		r.must(r.Reset())
		if r.Read(data, after); string(after) != string(before) {
			t.Errorf("a store at %#x outlived Reset", at)
		}
	}
}

func TestAStoreAcrossTheEdgeOfTheCodeLeavesItWhole(t *testing.T) {
	r := newRig(t, cpu.AMD64)
	code := r.code("48890b c3")
	r.load(code)
	got := make([]byte, len(code))
	if stop := r.call(regs{cpu.RBX: base - 4}); stop.Cause != emu.BadWrite || !r.Read(base, got) || string(got) != string(code) {
		t.Errorf("stopped with %+v and the code % x", stop, got)
	}
}

func TestComputedTargetsAreLimited(t *testing.T) {
	r := newRig(t, cpu.I386)
	for jumps, want := range map[int]emu.Cause{emu.MostComputedTargets: emu.Gate, emu.MostComputedTargets + 1: emu.Tangled} {
		const hop = "83c005 ffe0 " // add eax, 5; jmp eax
		if stop := r.run(strings.Repeat(hop, jumps)+"c3", regs{cpu.RAX: base}); stop.Cause != want {
			t.Errorf("%d jumps: %+v", jumps, stop)
		}
	}
}

func TestHighAddressesAreDistinct(t *testing.T) {
	for isa, load := range map[cpu.ISA]string{cpu.AMD64: "488b01 c3", cpu.ARM64: "f9400020 d65f03c0"} {
		r := newRig(t, isa)
		const high = 0x7fff_0000_0000 | data
		r.load(r.code(load), emu.Region{Start: high, Size: 0x1000})
		var want [8]byte
		r.Read(high, want[:])
		r.wantReturn(r.call(regs{1: high}), 0, binary.LittleEndian.Uint64(want[:]))
		if stop := r.call(regs{1: high ^ 1<<44}); stop.Cause != emu.BadRead {
			t.Errorf("%v: an alias of mapped memory gave %+v", isa, stop)
		}
	}
}

func TestTracingLogsChanges(t *testing.T) {
	r := newRig(t, cpu.I386)
	r.SetTracing(true)
	r.run("b101 90 89ca c3", nil)
	r.wantChanges(change(0, cpu.RCX, 1), change(2, cpu.RDX, 1), change(3, cpu.RSP, stackTop+4))
}

// FuzzAnyCode holds that no bytes crash the engine or disturb the next image.
func FuzzAnyCode(f *testing.F) {
	f.Add(uint8(0), []byte{0x50, 0xff, 0xd3, 0xf0, 0x0f, 0xa3, 0xc0})
	f.Add(uint8(1), []byte{0x48, 0x89, 0x03, 0x74, 0xfb, 0xff, 0xe8})
	f.Add(uint8(2), []byte{0x20, 0x00, 0x40, 0xf9, 0xc0, 0x03, 0x5f, 0xd6})
	rigs := []rig{newRig(f, cpu.I386), newRig(f, cpu.AMD64), newRig(f, cpu.ARM64)}
	f.Fuzz(func(t *testing.T, which uint8, code []byte) {
		if len(code) == 0 {
			return
		}
		r := rigs[int(which)%len(rigs)]
		r.t = t
		r.load(code)
		r.call(regs{0: base + 3, 1: data + 64, 2: gate, 3: data, 6: data + 8, 7: data + 0xffe})
		if r.isa == cpu.ARM64 {
			r.wantReturn(r.run("d28000e0 d65f03c0", nil), 0, 7)
		} else {
			r.wantReturn(r.run("b007 c3", nil), 0, 7)
		}
	})
}
