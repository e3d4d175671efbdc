package verify

import (
	"fmt"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/disasm"
)

// isaRules are the parts of the contract that depend on the instruction set.
type isaRules struct {
	statusFlags  uint64 // what any instruction or callee may change
	fixedFlags   uint64 // set in a user process
	direction    uint64 // the flag that callers and callees expect to be clear, if there is one
	flagsName    string
	control      uint64 // the floating-point control register of a Java thread
	controlBits  uint64 // those of its bits that are not sticky status
	controlName  string
	entryProblem func(set *disasm.Set, address uint64, code []byte) string
}

func rulesFor(isa cpu.ISA) *isaRules {
	if isa == cpu.ARM64 {
		return &arm64Rules
	}
	return &x86Rules
}

var x86Rules = isaRules{
	statusFlags: 0x8d5,
	fixedFlags:  0x202,
	direction:   1 << 10,
	flagsName:   "eflags",
	control:     0x1f80,
	controlBits: 0xffc0,
	controlName: "mxcsr",
	entryProblem: func(set *disasm.Set, address uint64, code []byte) string {
		const jumpSize = 5
		if address%8 != 0 {
			return "is not 8-aligned, so a jump cannot be written over it atomically"
		}
		if inst := set.Decode(code); inst.Len < jumpSize && inst.Class.Runs() {
			return fmt.Sprintf("starts with a %d-byte instruction, and the jump that replaces it takes %d", inst.Len, jumpSize)
		}
		return ""
	},
}

var arm64Rules = isaRules{
	statusFlags: 0xf000_0000,
	flagsName:   "nzcv",
	controlBits: 0xffff_ffff,
	controlName: "fpcr",
	entryProblem: func(set *disasm.Set, address uint64, code []byte) string {
		if address%4 != 0 || !set.IsNop(code) {
			return "is not a nop, the one instruction that a branch may replace in live code"
		}
		return ""
	},
}

// RegName spells a register of emu.Registers.
func RegName(isa cpu.ISA, reg cpu.Reg) string {
	switch reg {
	case emu.Flags:
		return rulesFor(isa).flagsName
	case emu.FPControl:
		return rulesFor(isa).controlName
	}
	return isa.RegName(reg)
}
