package lift

import (
	"fmt"

	"github.com/stubcheck/stubcheck/cpu"
)

// Slot is one piece of CPU state, of 64 bits at most.
type Slot uint8

const firstLane Slot = 32

// The slots that are neither general registers nor lanes.
const (
	Flags         Slot = firstLane + 64 + iota // eflags or nzcv. It is kept in pieces, so Get is slow
	Direction                                  // x86's direction flag alone, which is also part of Flags
	FPControl                                  // mxcsr or fpcr
	FPStatus                                   // fpsr
	ThreadPointer                              // the base of fs, or tpidr_el0
	GSBase

	MonitorArmed // whether an exclusive load awaits its store
	MonitorAddress
	MonitorSize // in bytes
	// SpuriousFailures is an input: bits 2k and 2k+1 fail the first two attempts at an exclusive store after k have succeeded.
	SpuriousFailures
	ExclusiveStores   // how many have succeeded
	ExclusiveFailures // how many attempts have failed since
	PACKey

	X87Control
	X87Status // the status word, with zeros for the top
	X87Top
	X87Valid // a bit for each physical register that holds a value, as in fxsave's tag byte
	firstX87

	// SlotCount is above every slot.
	SlotCount = firstX87 + 2*x87Depth
)

const x87Depth = 8

// General returns the slot of a general register, which is a word wide.
func General(r cpu.Reg) Slot { return Slot(r) }

// Lane returns the slot of bits 64*i and up of a vector register.
// The upper halves of x86's 16 registers take the slots of arm64's other 16.
func Lane(r cpu.Reg, i int) Slot { return firstLane + Slot(2*r.Number()+i&1+i&2*16) }

// Lanes returns how many lanes a vector register has.
func Lanes(isa cpu.ISA) int {
	if isa == cpu.ARM64 {
		return 2
	}
	return 4
}

// X87Significand returns the slot of the low 64 bits of st(i).
func X87Significand(i int) Slot { return firstX87 + Slot(2*i) }

// X87Exponent returns the slot of the sign and exponent of st(i).
func X87Exponent(i int) Slot { return X87Significand(i) + 1 }

// SlotInfo describes a slot.
type SlotInfo struct {
	Slot  Slot
	Name  string // letters, digits and dots
	Width int
}

// Slots lists all the state of an instruction set. The result is shared: do not change it.
func Slots(isa cpu.ISA) []SlotInfo { return slotsByISA[isa] }

var slotsByISA = [...][]SlotInfo{cpu.I386: listSlots(cpu.I386), cpu.AMD64: listSlots(cpu.AMD64), cpu.ARM64: listSlots(cpu.ARM64)}

func listSlots(isa cpu.ISA) (slots []SlotInfo) {
	word := 8 * isa.WordSize()
	for r := range isa.General().All() {
		slots = append(slots, SlotInfo{General(r), isa.RegName(r), word})
	}
	for r := range isa.Vectors().All() {
		for i := range Lanes(isa) {
			slots = append(slots, SlotInfo{Lane(r, i), fmt.Sprintf("%s.%d", isa.RegName(r), i), 64})
		}
	}
	if isa == cpu.ARM64 {
		return append(slots, []SlotInfo{
			{Flags, "nzcv", 32}, {FPControl, "fpcr", 32}, {FPStatus, "fpsr", 32}, {ThreadPointer, "tpidr", 64},
			{MonitorArmed, "monitor.armed", 1}, {MonitorAddress, "monitor.address", 64}, {MonitorSize, "monitor.size", 8},
			{SpuriousFailures, "exclusive.spurious", 64}, {ExclusiveStores, "exclusive.stores", 6}, {ExclusiveFailures, "exclusive.failures", 2},
			{PACKey, "pac.key", 64},
		}...)
	}
	slots = append(slots, []SlotInfo{
		{Flags, "eflags", 32}, {FPControl, "mxcsr", 32}, {ThreadPointer, "fs.base", word}, {GSBase, "gs.base", word},
		{X87Control, "x87.control", 16}, {X87Status, "x87.status", 16}, {X87Top, "x87.top", 3}, {X87Valid, "x87.valid", 8},
	}...)
	for i := range x87Depth {
		slots = append(slots, SlotInfo{X87Significand(i), fmt.Sprintf("st%d.0", i), 64}, SlotInfo{X87Exponent(i), fmt.Sprintf("st%d.1", i), 16})
	}
	return slots
}

// IsUpperLane reports whether a slot is in the upper half of one of x86's ymm registers.
func IsUpperLane(isa cpu.ISA, s Slot) bool {
	return isa != cpu.ARM64 && s >= Lane(cpu.Vector(0), 2) && s < Flags
}
