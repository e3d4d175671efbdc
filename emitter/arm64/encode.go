package arm64

import (
	"encoding/binary"
	"math/bits"

	"github.com/stubcheck/stubcheck/emitter/asm"
)

const (
	instructionSize = 4
	maxImm12        = 1<<12 - 1
	vectorAccess    = 1 << 26 // the bit of a load or store
)

// orSP encodes a register operand in which 31 means SP.
func (a *Assembler) orSP(r Reg) uint32 { return a.number(r, SP) }

// orZR encodes a register operand in which 31 means ZR.
func (a *Assembler) orZR(r Reg) uint32 { return a.number(r, ZR) }

func (a *Assembler) number(r, special Reg) uint32 {
	switch {
	case r == special:
		return 31
	case r > LR:
		a.Errorf("the operand cannot be register %d (SP is %d, ZR is %d)", r, SP, ZR)
	}
	return uint32(r)
}

func (a *Assembler) vector(v VReg) uint32 { return a.unsigned("vector register", int(v), 5) }

// unsigned encodes a field of that many bits.
func (a *Assembler) unsigned(what string, v, bits int) uint32 {
	if v < 0 || v >= 1<<bits {
		a.Errorf("%s %d does not fit %d bits", what, v, bits)
	}
	return uint32(v)
}

// wide is 1 for 64-bit operands and 0 for 32-bit ones.
func (a *Assembler) wide(size asm.Size) uint32 {
	if size != asm.Bits32 && size != asm.Bits64 {
		a.Errorf("the instruction takes no %d-byte operand", size)
	}
	return uint32(size / asm.Bits64)
}

// access emits a load or store, with a scaled offset if it can and an unscaled one otherwise.
func (a *Assembler) access(op uint32, size asm.Size, reg uint32, at Address) {
	const scaled = 1 << 24
	scale := bits.TrailingZeros8(uint8(size))
	op |= uint32(scale&3)<<30 | uint32(scale>>2)<<23 | a.orSP(at.Base)<<5 | reg
	switch steps := at.Offset >> scale; {
	case size != 1<<scale || size == 0 || size > asm.Bits128 || size == asm.Bits128 && op&vectorAccess == 0:
		a.Errorf("the instruction takes no %d-byte operand", size)
	case steps<<scale == at.Offset && 0 <= steps && steps <= maxImm12:
		a.Emit32(op | scaled | uint32(steps)<<10)
	case asm.FitsSigned(int64(at.Offset), 9):
		a.Emit32(op | uint32(at.Offset)&0x1ff<<12)
	default:
		a.Errorf("offset %d is out of reach of a %d-byte access", at.Offset, size)
	}
}

// arithmetic emits an instruction whose constant is 12 bits, shifted left by 0 or 12.
func (a *Assembler) arithmetic(op, dst uint32, src Reg, v int) {
	const shifted = 1 << 22
	if v > maxImm12 && v&maxImm12 == 0 {
		op, v = op|shifted, v>>12
	}
	a.Emit32(op | a.unsigned("constant", v, 12)<<10 | a.orSP(src)<<5 | dst)
}

// branch emits an instruction that has a 19-bit distance to l.
func (a *Assembler) branch(op uint32, l asm.Label) {
	a.Refer(l, patchImm19)
	a.Emit32(op)
}

func patchImm19(instruction []byte, distance int) bool {
	steps := distance / instructionSize
	binary.LittleEndian.PutUint32(instruction, binary.LittleEndian.Uint32(instruction)|uint32(steps)&(1<<19-1)<<5)
	return asm.FitsSigned(int64(steps), 19)
}
