package disasm

import (
	"encoding/binary"

	"github.com/stubcheck/stubcheck/cpu"
)

func init() {
	sets.Add(cpu.RISCV64, &Set{
		ISA:       cpu.RISCV64,
		Nop:       []byte{0x01, 0x00},
		Trap:      []byte{0x02, 0x90}, // c.ebreak, which fits in the place of any instruction
		Alignment: 2,
		decode:    decodeRISCV,
		format:    formatRISCV,
	})
}

// RISCVWord is an instruction of 32 bits.
type RISCVWord uint32

// The major opcodes, which are a word's low 7 bits.
const (
	riscvLoad       = 0x03
	riscvLoadFloat  = 0x07
	riscvFence      = 0x0f
	riscvImmediate  = 0x13
	riscvAUIPC      = 0x17
	riscvImmediateW = 0x1b
	riscvStore      = 0x23
	riscvStoreFloat = 0x27
	riscvRegister   = 0x33
	riscvLUI        = 0x37
	riscvRegisterW  = 0x3b
	riscvFloat      = 0x53
	riscvBranch     = 0x63
	riscvJALR       = 0x67
	riscvJAL        = 0x6f
	riscvSystem     = 0x73
)

const (
	riscvECall  = 0x0000_0073
	riscvEBreak = 0x0010_0073
	riscvUnimp  = 0xc000_1073 // a write to a counter that can only be read
)

// ReadRISCV returns the instruction that starts code, and its length. For a compressed one it returns the word that it stands for.
// The word is 0 if there is none.
func ReadRISCV(code []byte) (w RISCVWord, length int) {
	switch {
	case len(code) >= 2 && code[0]&3 != 3:
		return compressed(binary.LittleEndian.Uint16(code)).expand(), 2
	case len(code) >= 4:
		return RISCVWord(binary.LittleEndian.Uint32(code)), 4
	}
	return 0, len(code)
}

// Field returns some bits of the word.
func (w RISCVWord) Field(low, width int) int { return int(w >> low & (1<<width - 1)) }

// Opcode returns the major opcode.
func (w RISCVWord) Opcode() int { return w.Field(0, 7) }

// Funct3 returns the minor opcode, or a rounding mode.
func (w RISCVWord) Funct3() int { return w.Field(12, 3) }

// RD returns the number of the destination register.
func (w RISCVWord) RD() int { return w.Field(7, 5) }

// RS1 returns the number of the first source register.
func (w RISCVWord) RS1() int { return w.Field(15, 5) }

// RS2 returns the number of the second.
func (w RISCVWord) RS2() int { return w.Field(20, 5) }

// Immediate returns the immediate of the format that the major opcode has.
func (w RISCVWord) Immediate() int64 {
	sign := int(int32(w) >> 31)
	switch w.Opcode() {
	case riscvLUI, riscvAUIPC:
		return int64(int32(w &^ 0xfff))
	case riscvStore, riscvStoreFloat:
		return int64(sign<<11 | w.Field(25, 6)<<5 | w.Field(7, 5))
	case riscvBranch:
		return int64(sign<<12 | w.Field(7, 1)<<11 | w.Field(25, 6)<<5 | w.Field(8, 4)<<1)
	case riscvJAL:
		return int64(sign<<20 | w.Field(12, 8)<<12 | w.Field(20, 1)<<11 | w.Field(21, 10)<<1)
	}
	return int64(int32(w) >> 20)
}

// IsAUIPC reports whether the word adds an upper immediate to its own address.
func (w RISCVWord) IsAUIPC() bool { return w.Opcode() == riscvAUIPC }

// IsStore reports whether the word is a plain store, of either class of register.
func (w RISCVWord) IsStore() bool { return w.Opcode() == riscvStore || w.Opcode() == riscvStoreFloat }

// AddsToRS1 reports whether the word adds its immediate to rs1, to make an address.
func (w RISCVWord) AddsToRS1() bool {
	op := w.Opcode()
	return op == riscvLoad || op == riscvLoadFloat || w.IsStore() || op == riscvJALR || w.isADDI()
}

// isADDI reports whether the word is an addi.
func (w RISCVWord) isADDI() bool { return w.Opcode() == riscvImmediate && w.Funct3() == 0 }

// computesWithRS1 reports whether the word is an operation on integers.
func (w RISCVWord) computesWithRS1() bool {
	return w.Opcode() == riscvImmediate || w.Opcode() == riscvImmediateW || w.computesWithRS2()
}

// computesWithRS2 reports whether the word is an operation on two general registers.
func (w RISCVWord) computesWithRS2() bool {
	return w.Opcode() == riscvRegister || w.Opcode() == riscvRegisterW
}

// ComputesBeyondBase reports whether the word is an operation on integers that RV64IM lacks.
func (w RISCVWord) ComputesBeyondBase() bool { return w.computesWithRS1() && !w.isTrusted() }

// KeepsReservation reports whether the word may run between an lr and an sc that is to succeed in the end.
// That takes one of the base set that neither touches memory, nor jumps back or through a register.
func (w RISCVWord) KeepsReservation() bool {
	const multiplies = 1
	switch w.Opcode() {
	case riscvLUI, riscvAUIPC, riscvBranch:
		return true
	case riscvJAL:
		return w.Immediate() > 0
	}
	return w.computesWithRS1() && w.isTrusted() && !(w.computesWithRS2() && w.Field(25, 7) == multiplies)
}

// SuitsRetry reports whether the word may run between a failed sc and the lr that tries again.
func (w RISCVWord) SuitsRetry() bool { return w.KeepsReservation() || w.Opcode() == riscvJAL }

// IsVector reports whether the word belongs to the vector extension.
func (w RISCVWord) IsVector() bool {
	movesElements := (w.Opcode() == riscvLoadFloat || w.Opcode() == riscvStoreFloat) && (w.Funct3() == 0 || w.Funct3() > 4)
	return w.Opcode() == 0x57 || movesElements
}

func decodeRISCV(code []byte) Inst {
	w, length := ReadRISCV(code)
	inst := Inst{Len: length, Class: w.classify()}
	switch {
	case w == 0 && (length != 2 || code[0]&3 == 3 || code[0]|code[1] == 0): // it is cut short, or all zeros
		inst.Class = Undefined
	case inst.Class == Trusted:
		inst.setRISCVFlow(w)
	}
	return inst
}

// classify takes a word that it does not know for one of the many extensions. Few are invalid on every CPU.
func (w RISCVWord) classify() Class {
	const userLevel = 0
	switch {
	case w == riscvEBreak:
		return Trap
	case w == riscvECall:
		return SystemCall
	case w == riscvUnimp, w == 1<<32-1:
		return Undefined
	case w.Opcode() == riscvSystem && w.Funct3() != 4 && w.Field(28, 2) != userLevel: // those bits give the level of a CSR, and of xret and its like
		return Privileged
	case w.isTrusted():
		return Trusted
	}
	return Untrusted
}

// isTrusted accepts the base set, multiplication, and those moves of floats that neither box nor unbox one.
func (w RISCVWord) isTrusted() bool {
	funct3, funct7 := w.Funct3(), w.Field(25, 7)
	isShift, isAlternate := funct3&3 == 1, funct7 == 0x20 && (funct3 == 0 || funct3 == 5) // sub, sra
	switch w.Opcode() {
	case riscvLUI, riscvAUIPC, riscvJAL:
		return true
	case riscvJALR:
		return funct3 == 0
	case riscvBranch:
		return funct3>>1 != 1
	case riscvLoad:
		return funct3 != 7
	case riscvStore:
		return funct3 < 4
	case riscvLoadFloat, riscvStoreFloat:
		return funct3>>1 == 1
	case riscvImmediate:
		return !isShift || funct7>>1 == 0 || funct7>>1 == 0x10 && funct3 == 5
	case riscvImmediateW:
		return funct3 == 0 || isShift && (funct7 == 0 || isAlternate)
	case riscvRegister:
		return funct7 <= 1 || isAlternate
	case riscvRegisterW:
		return funct7 == 0 && (funct3 == 0 || isShift) || funct7 == 1 && (funct3 == 0 || funct3 >= 4) || isAlternate
	case riscvFence:
		return funct3 <= 1
	case riscvFloat: // fsgnj.d and its like; fmv.x.w, fmv.x.d and fmv.d.x
		return funct7 == 0x11 && funct3 < 3 || (funct7 == 0x70 || funct7 == 0x71 || funct7 == 0x79) && funct3 == 0 && w.RS2() == 0
	}
	return false
}

// setRISCVFlow tells calls and returns as a CPU's predictor does, by the two link registers.
func (inst *Inst) setRISCVFlow(w RISCVWord) {
	isLink := func(number int) bool { return cpu.Reg(number) == cpu.RA || cpu.Reg(number) == cpu.T0 }
	switch w.Opcode() {
	case riscvBranch:
		inst.Flow, inst.Rel = Branch, w.Immediate()
		return
	case riscvJAL:
		inst.Rel = w.Immediate()
	case riscvJALR:
		inst.Via, inst.TargetReg, inst.TargetOffset = ViaRegister, cpu.Reg(w.RS1()), int16(w.Immediate())
	default:
		return
	}
	switch {
	case isLink(w.RD()):
		inst.Flow = Call
	case inst.Via == ViaRegister && isLink(w.RS1()) && inst.TargetOffset == 0:
		inst.Flow = Return
	default:
		inst.Flow = Jump
	}
}
