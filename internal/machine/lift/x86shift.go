package lift

import (
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// x86Shifts has the shifts and rotations of general registers and memory.
func x86Shifts() map[string]x86Effect {
	return map[string]x86Effect{
		"shl":  x86Shift(flagsOfShl, (*term.Arena).Shl),
		"shr":  x86Shift(flagsOfShr, (*term.Arena).LShr),
		"sar":  x86Shift(flagsOfSar, (*term.Arena).AShr),
		"shld": x86DoubleShift(flagsOfShl, (*term.Arena).Shl, (*term.Arena).LShr),
		"shrd": x86DoubleShift(flagsOfShr, (*term.Arena).LShr, (*term.Arena).Shl),

		"rol": x86Rotate(x86Step.rotateLeft),
		"ror": x86Rotate(x86Step.rotateRight),
		"rcl": x86Rotate(x86Step.rotateLeftWithCarry),
		"rcr": x86Rotate(x86Step.rotateRightWithCarry),

		"shlx": x86ShiftWithoutFlags((*term.Arena).Shl),
		"shrx": x86ShiftWithoutFlags((*term.Arena).LShr),
		"sarx": x86ShiftWithoutFlags((*term.Arena).AShr),
		"rorx": x86ShiftWithoutFlags(rotateRight),
	}
}

// shiftCount returns the bits of the last operand that count, as wide as the first operand.
func (x x86Step) shiftCount() term.Term {
	op, countBits := x.lastOperand(0), 5
	if x.width() == 64 {
		countBits = 6
	}
	if op.Kind == disasm.X86Immediate {
		return x.Const(x.width(), uint64(op.Value)&(1<<countBits-1))
	}
	return x.ZeroExtend(x.register(op.Reg, countBits), x.width())
}

// shifted sets the flags from a shift unless its count is 0, and returns its result.
func (x x86Step) shifted(source flagSource) term.Term {
	var changed lazyFlags
	changed.set(source)
	switch unchanged := x.IsZero(source.right); unchanged {
	case term.True:
	case term.False:
		x.state.status.set(source)
	default:
		x.state.mergeStatus(x.Arena, unchanged, &changed)
	}
	return source.result
}

func x86Shift(flags flagOp, shift x86Binary) x86Effect {
	return x86Update(func(x x86Step, v term.Term) term.Term {
		count := x.shiftCount()
		return x.shifted(flagSource{op: flags, left: v, right: count, result: shift(x.Arena, v, count)})
	})
}

func x86DoubleShift(flags flagOp, shift, opposite x86Binary) x86Effect {
	return x86Update(func(x x86Step, v term.Term) term.Term {
		count, width := x.shiftCount(), x.widthPlus(0)
		result := x.Or(shift(x.Arena, v, count), opposite(x.Arena, x.read(1), x.Sub(width, count)))
		return x.shifted(flagSource{op: flags, left: v, right: count, result: definedIf(x.Arena, x.Ule(count, width), result)})
	})
}

func x86ShiftWithoutFlags(shift x86Binary) x86Effect {
	return func(x x86Step) { x.write(0, shift(x.Arena, x.read(1), x.shiftCount())) }
}

// widthPlus returns the first operand's width and a little more, as a constant of that width.
func (x x86Step) widthPlus(more int) term.Term { return x.Const(x.width(), uint64(x.width()+more)) }

func x86Rotate(rotate func(x x86Step, v, count term.Term) (result, carry term.Term)) x86Effect {
	return x86Update(func(x x86Step, v term.Term) term.Term {
		count, status := x.shiftCount(), x.status()
		result, carry := rotate(x, v, count)
		overflow := definedIf(x.Arena, x.Eq(count, constLike(x.Arena, v, 1)), signBit(x.Arena, x.Xor(v, result)))
		status.cf, status.of = x.Ite(x.IsZero(count), status.cf, carry), x.Ite(x.IsZero(count), status.of, overflow)
		x.setStatus(status)
		return result
	})
}

func (x x86Step) rotateLeft(v, count term.Term) (result, carry term.Term) {
	result = rotateRight(x.Arena, v, x.And(x.Neg(count), x.widthPlus(-1)))
	return result, x.Extract(result, 0, 1)
}

func (x x86Step) rotateRight(v, count term.Term) (result, carry term.Term) {
	result = rotateRight(x.Arena, v, x.And(count, x.widthPlus(-1)))
	return result, signBit(x.Arena, result)
}

// rotateLeftWithCarry goes the other way round the ring of the operand and the carry.
func (x x86Step) rotateLeftWithCarry(v, count term.Term) (result, carry term.Term) {
	return x.rotateRing(v, x.Sub(x.widthPlus(1), x.ringCount(count)))
}

func (x x86Step) rotateRightWithCarry(v, count term.Term) (result, carry term.Term) {
	return x.rotateRing(v, x.ringCount(count))
}

// ringCount takes whole turns of the ring off a count.
func (x x86Step) ringCount(count term.Term) term.Term {
	if x.width() < 32 {
		return x.URem(count, x.widthPlus(1))
	}
	return count
}

// rotateRing rotates the carry and v to the right, by at most a whole turn.
func (x x86Step) rotateRing(v, count term.Term) (result, carry term.Term) {
	carry = x.flag(x86CF)
	back := x.Sub(x.widthPlus(1), count)
	result = x.Or(x.Or(x.LShr(v, count), x.Shl(v, back)), x.Shl(x.ZeroExtend(carry, x.width()), x.AddConst(back, ^uint64(0))))
	return result, x.Ite(x.Or(x.IsZero(count), x.IsZero(back)), carry, x.Extract(x.LShr(v, x.AddConst(count, ^uint64(0))), 0, 1))
}
