package lift

import (
	"math/bits"

	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// riscvOperation works on two operands of one width.
type riscvOperation func(a *term.Arena, x, y term.Term) term.Term

// The names of the operations that have a form of 32 bits leave out its w.
var riscvIntegerForms = []riscvForm{
	{"lui", "....... ..... ..... ... ..... 0110111", riscvDoes(func(x riscvStep) { x.setRD(x.plusImmediate(x.word(0), riscvTypeU)) })},
	{"auipc", "....... ..... ..... ... ..... 0010111", riscvDoes(func(x riscvStep) { x.setRD(x.plusImmediate(x.fromPC(0), riscvTypeU)) })},

	{"addi", "....... ..... ..... 000 ..... 001.011", riscvComputes((*term.Arena).Add)},
	{"slti", "....... ..... ..... 010 ..... 0010011", riscvComputes(setIfLess)},
	{"sltiu", "....... ..... ..... 011 ..... 0010011", riscvComputes(setIfBelow)},
	{"xori", "....... ..... ..... 100 ..... 0010011", riscvComputes((*term.Arena).Xor)},
	{"ori", "....... ..... ..... 110 ..... 0010011", riscvComputes((*term.Arena).Or)},
	{"andi", "....... ..... ..... 111 ..... 0010011", riscvComputes((*term.Arena).And)},
	{"slli", "000000. ..... ..... 001 ..... 0010011", riscvShifts((*term.Arena).Shl)},
	{"srli", "000000. ..... ..... 101 ..... 0010011", riscvShifts((*term.Arena).LShr)},
	{"srai", "010000. ..... ..... 101 ..... 0010011", riscvShifts((*term.Arena).AShr)},
	{"slliw", "0000000 ..... ..... 001 ..... 0011011", riscvShifts((*term.Arena).Shl)},
	{"srliw", "0000000 ..... ..... 101 ..... 0011011", riscvShifts((*term.Arena).LShr)},
	{"sraiw", "0100000 ..... ..... 101 ..... 0011011", riscvShifts((*term.Arena).AShr)},

	{"add", "0000000 ..... ..... 000 ..... 011.011", riscvComputes((*term.Arena).Add)},
	{"sub", "0100000 ..... ..... 000 ..... 011.011", riscvComputes((*term.Arena).Sub)},
	{"slt", "0000000 ..... ..... 010 ..... 0110011", riscvComputes(setIfLess)},
	{"sltu", "0000000 ..... ..... 011 ..... 0110011", riscvComputes(setIfBelow)},
	{"xor", "0000000 ..... ..... 100 ..... 0110011", riscvComputes((*term.Arena).Xor)},
	{"or", "0000000 ..... ..... 110 ..... 0110011", riscvComputes((*term.Arena).Or)},
	{"and", "0000000 ..... ..... 111 ..... 0110011", riscvComputes((*term.Arena).And)},
	{"sll", "0000000 ..... ..... 001 ..... 011.011", riscvShifts((*term.Arena).Shl)},
	{"srl", "0000000 ..... ..... 101 ..... 011.011", riscvShifts((*term.Arena).LShr)},
	{"sra", "0100000 ..... ..... 101 ..... 011.011", riscvShifts((*term.Arena).AShr)},

	{"mul", "0000001 ..... ..... 000 ..... 011.011", riscvComputes((*term.Arena).Mul)},
	{"mulh", "0000001 ..... ..... 001 ..... 0110011", riscvComputes((*term.Arena).SMulHigh)},
	{"mulhsu", "0000001 ..... ..... 010 ..... 0110011", riscvComputes(mixedProductHigh)},
	{"mulhu", "0000001 ..... ..... 011 ..... 0110011", riscvComputes((*term.Arena).UMulHigh)},
	{"div", "0000001 ..... ..... 100 ..... 011.011", riscvComputes(riscvQuotient)},
	{"divu", "0000001 ..... ..... 101 ..... 011.011", riscvComputes((*term.Arena).UDiv)},
	{"rem", "0000001 ..... ..... 110 ..... 011.011", riscvComputes((*term.Arena).SRem)},
	{"remu", "0000001 ..... ..... 111 ..... 011.011", riscvComputes((*term.Arena).URem)},
}

// riscvBitForms are those of Zba, Zbb and Zbs.
var riscvBitForms = []riscvForm{
	{"add.uw", "0000100 ..... ..... 000 ..... 0111011", riscvDoes(riscvStep.addShifted)},
	{"sh1add", "0010000 ..... ..... 010 ..... 011.011", riscvDoes(riscvStep.addShifted)},
	{"sh2add, sh3add", "0010000 ..... ..... 1.0 ..... 011.011", riscvDoes(riscvStep.addShifted)},
	{"slli.uw", "000010. ..... ..... 001 ..... 0011011", riscvDoes(func(x riscvStep) { x.setRD(x.Shl(x.index(), x.word(uint64(x.w.Field(20, 6))))) })},

	{"xnor", "0100000 ..... ..... 100 ..... 0110011", riscvComputes(withInverse((*term.Arena).Xor))},
	{"orn", "0100000 ..... ..... 110 ..... 0110011", riscvComputes(withInverse((*term.Arena).Or))},
	{"andn", "0100000 ..... ..... 111 ..... 0110011", riscvComputes(withInverse((*term.Arena).And))},
	{"min", "0000101 ..... ..... 100 ..... 0110011", riscvComputes(signedMinimum)},
	{"minu", "0000101 ..... ..... 101 ..... 0110011", riscvComputes(unsignedMinimum)},
	{"max", "0000101 ..... ..... 110 ..... 0110011", riscvComputes(signedMaximum)},
	{"maxu", "0000101 ..... ..... 111 ..... 0110011", riscvComputes(unsignedMaximum)},
	{"rol", "0110000 ..... ..... 001 ..... 011.011", riscvShifts(rotateLeft)},
	{"ror", "0110000 ..... ..... 101 ..... 011.011", riscvShifts(rotateRight)},
	{"rori", "011000. ..... ..... 101 ..... 0010011", riscvShifts(rotateRight)},
	{"roriw", "0110000 ..... ..... 101 ..... 0011011", riscvShifts(rotateRight)},
	{"clz", "0110000 00000 ..... 001 ..... 001.011", riscvMaps(leadingZeros)},
	{"ctz", "0110000 00001 ..... 001 ..... 001.011", riscvMaps(trailingZeros)},
	{"cpop", "0110000 00010 ..... 001 ..... 001.011", riscvMaps(countOnes)},
	{"sext.b", "0110000 00100 ..... 001 ..... 0010011", riscvMaps(func(a *term.Arena, v term.Term) term.Term { return a.Extract(v, 0, 8) })},
	{"sext.h", "0110000 00101 ..... 001 ..... 0010011", riscvMaps(func(a *term.Arena, v term.Term) term.Term { return a.Extract(v, 0, 16) })},
	{"zext.h", "0000100 00000 ..... 100 ..... 0111011", riscvMaps(func(a *term.Arena, v term.Term) term.Term { return a.And(v, constLike(a, v, 0xffff)) })},
	{"orc.b", "0010100 00111 ..... 101 ..... 0010011", riscvMaps(fillNonzeroBytes)},
	{"rev8", "0110101 11000 ..... 101 ..... 0010011", riscvMaps(func(a *term.Arena, v term.Term) term.Term { return reverseUnits(a, v, 8) })},

	{"bclr", "0100100 ..... ..... 001 ..... 0110011", riscvShifts(withBit(withInverse((*term.Arena).And)))},
	{"bclri", "010010. ..... ..... 001 ..... 0010011", riscvShifts(withBit(withInverse((*term.Arena).And)))},
	{"binv", "0110100 ..... ..... 001 ..... 0110011", riscvShifts(withBit((*term.Arena).Xor))},
	{"binvi", "011010. ..... ..... 001 ..... 0010011", riscvShifts(withBit((*term.Arena).Xor))},
	{"bset", "0010100 ..... ..... 001 ..... 0110011", riscvShifts(withBit((*term.Arena).Or))},
	{"bseti", "001010. ..... ..... 001 ..... 0010011", riscvShifts(withBit((*term.Arena).Or))},
	{"bext", "0100100 ..... ..... 101 ..... 0110011", riscvShifts(extractBit)},
	{"bexti", "010010. ..... ..... 101 ..... 0010011", riscvShifts(extractBit)},
}

// Two bits of an operation's opcode say that it works on 32 bits, and that its second operand is a register.
func (x riscvStep) isNarrow() bool { return x.w.Field(3, 1) != 0 }
func (x riscvStep) hasRS2() bool   { return x.w.Field(5, 1) != 0 }

// operand cuts a value to the operation's width.
func (x riscvStep) operand(value term.Term) term.Term {
	if x.isNarrow() {
		return x.Extract(value, 0, 32)
	}
	return value
}

// riscvComputes is for an operation on rs1, and on rs2 or an immediate.
func riscvComputes(operation riscvOperation) func(riscvStep) term.Term {
	return riscvDoes(func(x riscvStep) {
		var second term.Term
		if x.hasRS2() {
			second = x.rs2()
		} else {
			second = x.plusImmediate(x.word(0), riscvTypeI)
		}
		x.setRD(operation(x.Arena, x.operand(x.rs1()), x.operand(second)))
	})
}

// riscvShifts is for one whose second operand is the number of a bit.
func riscvShifts(operation riscvOperation) func(riscvStep) term.Term {
	return riscvDoes(func(x riscvStep) {
		value := x.operand(x.rs1())
		amount := constLike(x.Arena, value, uint64(x.w.Field(20, 6)))
		if width := x.Width(value); x.hasRS2() {
			amount = x.ZeroExtend(x.Extract(x.rs2(), 0, bits.Len(uint(width-1))), width)
		}
		x.setRD(operation(x.Arena, value, amount))
	})
}

// riscvMaps is for an operation on rs1 alone.
func riscvMaps(operation func(*term.Arena, term.Term) term.Term) func(riscvStep) term.Term {
	return riscvDoes(func(x riscvStep) { x.setRD(operation(x.Arena, x.operand(x.rs1()))) })
}

// index returns rs1 as Zba takes it: its narrow forms extend 32 bits with zeros.
func (x riscvStep) index() term.Term { return x.ZeroExtend(x.operand(x.rs1()), 64) }

func (x riscvStep) addShifted() {
	x.setRD(x.Add(x.rs2(), x.Shl(x.index(), x.word(uint64(x.w.Funct3()>>1)))))
}

func setIfLess(a *term.Arena, x, y term.Term) term.Term  { return a.ZeroExtend(a.Slt(x, y), 64) }
func setIfBelow(a *term.Arena, x, y term.Term) term.Term { return a.ZeroExtend(a.Ult(x, y), 64) }

func signedMinimum(a *term.Arena, x, y term.Term) term.Term   { return a.Ite(a.Slt(x, y), x, y) }
func signedMaximum(a *term.Arena, x, y term.Term) term.Term   { return a.Ite(a.Slt(x, y), y, x) }
func unsignedMinimum(a *term.Arena, x, y term.Term) term.Term { return a.Ite(a.Ult(x, y), x, y) }
func unsignedMaximum(a *term.Arena, x, y term.Term) term.Term { return a.Ite(a.Ult(x, y), y, x) }

// mixedProductHigh takes x with a sign, and y without.
func mixedProductHigh(a *term.Arena, x, y term.Term) term.Term {
	return a.Sub(a.UMulHigh(x, y), a.Ite(signBit(a, x), y, constLike(a, y, 0)))
}

// riscvQuotient is -1 for a division by zero.
func riscvQuotient(a *term.Arena, x, y term.Term) term.Term {
	return a.Ite(a.IsZero(y), a.Not(y), a.SDiv(x, y))
}

func rotateLeft(a *term.Arena, v, amount term.Term) term.Term {
	return rotateRight(a, v, a.Sub(constLike(a, v, uint64(a.Width(v))), amount))
}

func withInverse(operation riscvOperation) riscvOperation {
	return func(a *term.Arena, x, y term.Term) term.Term { return operation(a, x, a.Not(y)) }
}

func withBit(operation riscvOperation) riscvOperation {
	return func(a *term.Arena, v, bit term.Term) term.Term {
		return operation(a, v, a.Shl(constLike(a, v, 1), bit))
	}
}

func extractBit(a *term.Arena, v, bit term.Term) term.Term {
	return a.And(a.LShr(v, bit), constLike(a, v, 1))
}

func fillNonzeroBytes(a *term.Arena, v term.Term) term.Term {
	for low := 0; low < a.Width(v); low += 8 {
		v = insert(a, v, low, a.SignExtend(isNonzero(a, a.Extract(v, low, 8)), 8))
	}
	return v
}
