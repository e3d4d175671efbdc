package emu_test

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/machine/lift"
)

func TestEverySlotOutlivesARun(t *testing.T) {
	// A step of the engine's, one of the lifter's that changes nothing, and a trap.
	for isa, text := range map[cpu.ISA]string{cpu.I386: "90 c5fc28c0 cc", cpu.AMD64: "90 c5fc28c0 cc", cpu.ARM64: "d503201f d53bd05f d4200000"} {
		r := newRig(t, isa)
		r.load(r.code(text))
		fixed := map[lift.Slot]uint64{lift.Flags: 0xe93, lift.FPControl: 0x3f80}
		if isa == cpu.ARM64 {
			fixed = map[lift.Slot]uint64{lift.Flags: 0x9000_0000, lift.FPControl: 1 << 22, lift.FPStatus: 0x11}
		}
		want := func(info lift.SlotInfo) uint64 {
			if value, isFixed := fixed[info.Slot]; isFixed {
				return value
			}
			return (0x9e37_79b9_7f4a_7c15*uint64(info.Slot) | 1) & (1<<info.Width - 1)
		}
		for _, info := range lift.Slots(isa) {
			r.SetSlot(info.Slot, want(info))
		}
		if stop, err := r.Run(base); err != nil || stop.Cause != emu.Trap {
			t.Fatalf("%v: %+v, %v", isa, stop, err)
		}
		for _, info := range lift.Slots(isa) {
			if got := r.Slot(info.Slot); got != want(info) {
				t.Errorf("%v: %s went from %#x to %#x", isa, info.Name, want(info), got)
			}
		}
	}
}

func TestDirectionIsPartOfTheFlags(t *testing.T) {
	r := newRig(t, cpu.I386)
	r.SetSlot(lift.Flags, 0x203)
	r.SetSlot(lift.Direction, 1)
	if flags := r.Registers()[emu.Flags].Low; flags != 0x603 || r.Slot(lift.Direction) != 1 {
		t.Errorf("the flags are %#x", flags)
	}
}

func TestResetEmptiesTheX87Stack(t *testing.T) {
	r := newRig(t, cpu.I386)
	r.load(r.code("d90424 c3"))
	for range 2 {
		if r.call(nil); r.Slot(lift.X87Top) != 7 || r.Slot(lift.X87Valid) != 0x80 || r.Slot(lift.X87Control) != 0x37f {
			t.Errorf("top %d, valid %#x, control %#x", r.Slot(lift.X87Top), r.Slot(lift.X87Valid), r.Slot(lift.X87Control))
		}
	}
}

func TestUpperLanesChangeInBothEngines(t *testing.T) {
	r := newRig(t, cpu.AMD64)
	r.SetTracing(true)
	// Load ymm1 and ymm2; movaps keeps the top of ymm1; vmovaps zeroes it; vzeroupper zeroes that of ymm2.
	r.run("c5fe6f0b c5fe6f13 0f28c8 c5f828c8 c5f877 c3", regs{cpu.RBX: data, emu.Flags: 0x202})
	junk := releasedJunk(emu.Region{Start: data, Size: page})
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(junk[8*i:]) }
	for _, c := range []struct {
		code string
		want [2]uint64 // lane 3 of ymm1 and of ymm2
	}{{"c5fe6f0b c5fe6f13 0f28c8 c3", [2]uint64{word(3), word(3)}}, {"c5fe6f0b c5fe6f13 c5f828c8 c3", [2]uint64{0, word(3)}}, {"c5fe6f0b c5fe6f13 c5f877 c3", [2]uint64{}}} {
		other := newRig(t, cpu.AMD64)
		other.run(c.code, regs{cpu.RBX: data, emu.Flags: 0x202})
		if got := [2]uint64{other.Slot(lift.Lane(cpu.Vector(1), 3)), other.Slot(lift.Lane(cpu.Vector(2), 3))}; got != c.want {
			t.Errorf("%s leaves %x, want %x", c.code, got, c.want)
		}
	}
	low := emu.Value{Low: word(0), High: word(1)}
	r.wantChanges(emu.Change{Step: 0, Reg: cpu.Vector(1), Value: low}, emu.Change{Step: 1, Reg: cpu.Vector(2), Value: low},
		change(2, cpu.Vector(1), 0), change(5, cpu.RSP, stackTop+8))
}

func TestAStoppedStepOfTheLifterChangesNothing(t *testing.T) {
	r := newRig(t, cpu.AMD64)
	const end = data + dataSize
	if stop := r.run("c5fe7f03 c3", regs{cpu.RBX: end - 16}); stop != (emu.Stop{Cause: emu.BadWrite, Address: end}) || len(r.Accesses()) != 0 {
		t.Errorf("the store gave %+x, and logged %+v", stop, r.Accesses())
	}
	var held [16]byte
	if r.Read(end-16, held[:]); slices.Contains(held[:], 0) {
		t.Errorf("it left % x", held)
	}
	if stop := r.run("c5fe6f03 c3", regs{cpu.RBX: end - 16}); stop.Cause != emu.BadRead || r.Slot(lift.Lane(cpu.Vector(0), 0)) != 0 {
		t.Errorf("the load gave %+x, and %+x", stop, r.Registers()[cpu.Vector(0)])
	}
	if stop := r.run("c5fd7f03 c3", regs{cpu.RBX: data + 16}); stop != (emu.Stop{Cause: emu.Misaligned, Address: data + 16}) {
		t.Errorf("the misaligned store gave %+x", stop)
	}
}

func TestTheLiftersStepsCountAgainstTheBudget(t *testing.T) {
	r := newRig(t, cpu.I386)
	// The loop leaves two steps for the three popcnt.
	stop := r.run("e2fe f30fb8c0 f30fb8c0 f30fb8c0 c3", regs{cpu.RCX: emu.Budget - 2})
	if stop != (emu.Stop{Cause: emu.OverBudget, Address: base + 10}) {
		t.Errorf("stopped with %+x", stop)
	}
}

func TestTheLogGivesOrders(t *testing.T) {
	tests := []struct {
		isa           cpu.ISA
		code          string // a plain store, an ordered one and a fence
		store, fenced lift.Order
	}{
		{cpu.AMD64, "8901 f0830100 0faef0 c3", lift.Atomic, lift.FullFence},
		{cpu.ARM64, "f9000020 c89ffc20 d5033abf d65f03c0", lift.Release, lift.StoreStore},
	}
	for _, test := range tests {
		r := newRig(t, test.isa)
		r.run(test.code, regs{1: data})
		var orders []lift.Order
		for _, a := range r.Accesses() {
			if a.Write {
				orders = append(orders, a.Order)
			}
		}
		if fence := r.InstAt(r.Steps()[2].PC).Order; !slices.Equal(orders, []lift.Order{0, test.store}) || fence != test.fenced {
			t.Errorf("%v: the stores have the orders %b, and the fence %b", test.isa, orders, fence)
		}
	}
}

func TestASignatureForAnotherSPIsAnException(t *testing.T) {
	r := newRig(t, cpu.ARM64)
	r.load(r.code("d503233f d10043ff d65f0bff")) // paciasp; sub sp, 16; retaa
	r.SetSlot(lift.General(cpu.ARM64.SP()), stackTop)
	r.SetSlot(lift.General(cpu.ARM64.Link()), gate)
	r.SetSlot(lift.PACKey, 4<<6) // under which bit 4 of SP shows in the signature
	if stop, err := r.Run(base); err != nil || stop != (emu.Stop{Cause: emu.Exception, Address: base + 8}) {
		t.Errorf("stopped with %+x, %v", stop, err)
	}
}
