package x86

import "github.com/stubcheck/stubcheck/emitter/asm"

// opcode is, from the high byte down, a mandatory prefix, the 0F escape and the opcode proper.
// The first two may be zero.
type opcode uint32

// The REX prefix and its bits.
const (
	rex  = 0x40
	rexW = rex | 8 // 64-bit operands
	rexR = rex | 4 // the high bit of ModRM's reg field
	rexB = rex | 1 // the high bit of the base, or of the register in the opcode
)

// ModRM's mod field.
const (
	modNoDisp = 0x00
	modDisp8  = 0x40
	modDisp32 = 0x80
	modDirect = 0xc0
)

// sibBaseOnly is the SIB byte for SP or R12 with no index.
const sibBaseOnly = 0x24

// encode emits an instruction with a ModRM byte, whose reg field is a register or extends the opcode.
func (a *Assembler) encode(op opcode, prefix byte, reg uint8, rm Operand) {
	prefix |= a.rexFor(reg, rexR)
	switch rm := rm.(type) {
	case Reg:
		a.emitOpcode(op, prefix|a.rexFor(uint8(rm), rexB))
		a.Emit8(modDirect | reg&7<<3 | byte(rm&7))
	case Address:
		a.emitOpcode(op, prefix|a.rexFor(uint8(rm.Base), rexB))
		a.emitAddress(reg, rm)
	default:
		a.Errorf("the operand is neither a Reg nor an Address")
	}
}

// encodeShort emits an instruction whose opcode holds its register.
func (a *Assembler) encodeShort(op opcode, prefix byte, r Reg) {
	a.emitOpcode(op|opcode(r&7), prefix|a.rexFor(uint8(r), rexB))
}

func (a *Assembler) emitOpcode(op opcode, prefix byte) {
	for _, b := range [...]byte{byte(op >> 16), prefix, byte(op >> 8)} {
		if b != 0 {
			a.Emit8(b)
		}
	}
	a.Emit8(byte(op))
}

func (a *Assembler) emitAddress(reg uint8, at Address) {
	base := at.Base & 7
	mod := byte(modDisp32)
	switch {
	case at.Disp == 0 && base != BP: // without a displacement, BP's number means "no base"
		mod = modNoDisp
	case asm.FitsSigned(int64(at.Disp), 8):
		mod = modDisp8
	}
	a.Emit8(mod | reg&7<<3 | byte(base))
	if base == SP { // SP's number means "a SIB byte follows"
		a.Emit8(sibBaseOnly)
	}
	switch mod {
	case modDisp8:
		a.Emit8(byte(at.Disp))
	case modDisp32:
		a.emitInt32(at.Disp)
	}
}

func (a *Assembler) emitInt32(v int) {
	if !asm.FitsSigned(int64(v), 32) {
		a.Errorf("%#x does not fit 32 bits", v)
	}
	a.Emit32(uint32(v))
}

// rexFor returns bit if the register's number needs it.
func (a *Assembler) rexFor(number uint8, bit byte) byte {
	switch {
	case number < 8:
		return 0
	case number >= 16 || a.mode == Mode32:
		a.Errorf("there is no register %d in %d-bit mode", number, a.mode)
	}
	return bit
}

// rexForSize returns the prefix that selects an operand size.
func (a *Assembler) rexForSize(size asm.Size) byte {
	switch {
	case size == asm.Bits32:
		return 0
	case size != a.Word():
		a.Errorf("the instruction takes no %d-byte operand in %d-bit mode", size, a.mode)
	}
	return rexW
}

// rexForByte returns the prefix without which the low bytes of SP, BP, SI and DI would be AH, CH, DH and BH.
func (a *Assembler) rexForByte(rm Operand) byte {
	r, isReg := rm.(Reg)
	switch {
	case !isReg || r < SP:
		return 0
	case a.mode == Mode32:
		a.Errorf("register %d has no low byte in 32-bit mode", r)
	}
	return rex
}
