package lift

import "github.com/stubcheck/stubcheck/internal/machine/term"

// x86Flag is a status flag, by its bit in eflags.
type x86Flag uint8

const (
	x86CF x86Flag = 0
	x86PF x86Flag = 2
	x86AF x86Flag = 4
	x86ZF x86Flag = 6
	x86SF x86Flag = 7
	x86OF x86Flag = 11
)

// x86Status is the status flags, one by one. None stands for a flag that is undefined.
type x86Status struct{ cf, pf, af, zf, sf, of term.Term }

func (f x86Status) bits(a *term.Arena) term.Term {
	bit := func(flag term.Term) term.Term {
		if flag == term.None {
			return a.Undefined(1)
		}
		return flag
	}
	return join(a, a.Const(20, 0), bit(f.of), a.Const(3, 0), bit(f.sf), bit(f.zf), term.False, bit(f.af), term.False, bit(f.pf), term.False, bit(f.cf))
}

func (f flagSource) x86Bits(a *term.Arena) term.Term {
	return x86Status{
		f.x86Flag(a, x86CF), f.x86Flag(a, x86PF), f.x86Flag(a, x86AF), f.x86Flag(a, x86ZF), f.x86Flag(a, x86SF), f.x86Flag(a, x86OF),
	}.bits(a)
}

func (f flagSource) isComparison() bool { return f.op == flagsOfSub && f.carry == term.None }

func (f flagSource) x86Flag(a *term.Arena, flag x86Flag) term.Term {
	switch {
	case f.op == flagsGiven:
		return a.Extract(f.result, int(flag), 1)
	case flag == x86CF:
		return f.x86Carry(a)
	case flag == x86OF:
		return f.x86Overflow(a)
	case f.op == flagsOfSignedProduct:
		return a.Undefined(1)
	case flag == x86ZF && f.isComparison():
		return a.Eq(f.left, f.right)
	case flag == x86ZF:
		return a.IsZero(f.result)
	case flag == x86SF:
		return signBit(a, f.result)
	case flag == x86PF:
		return evenParity(a, f.result)
	case f.op == flagsOfAdd, f.op == flagsOfSub, f.op == flagsOfInc, f.op == flagsOfDec:
		return a.Extract(a.Xor(a.Xor(f.left, f.right), f.result), 4, 1)
	}
	return a.Undefined(1)
}

// evenParity is of the low byte alone.
func evenParity(a *term.Arena, v term.Term) term.Term {
	for half := 4; half > 0; half /= 2 {
		v = a.Xor(a.Extract(v, 0, half), a.Extract(v, half, half))
	}
	return a.Not(v)
}

func (f flagSource) x86Carry(a *term.Arena) term.Term {
	below := func(x, y term.Term) term.Term {
		if f.carry == term.None {
			return a.Ult(x, y)
		}
		return a.Ite(f.carry, a.Ule(x, y), a.Ult(x, y))
	}
	switch f.op {
	case flagsOfAdd:
		return below(f.result, f.left)
	case flagsOfSub:
		return below(f.left, f.right)
	case flagsOfInc, flagsOfDec:
		return f.carry
	case flagsOfLogic:
		return term.False
	case flagsOfSignedProduct:
		return f.x86Overflow(a)
	}
	allButOne := a.AddConst(f.right, ^uint64(0))
	if f.op == flagsOfSar {
		return a.Extract(a.AShr(f.left, allButOne), 0, 1)
	}
	last := a.Extract(a.LShr(f.left, allButOne), 0, 1)
	if f.op == flagsOfShl {
		last = signBit(a, a.Shl(f.left, allButOne))
	}
	return definedIf(a, a.Ult(f.right, constLike(a, f.right, uint64(a.Width(f.left)))), last)
}

func (f flagSource) x86Overflow(a *term.Arena) term.Term {
	if f.op == flagsOfLogic {
		return term.False
	}
	left, right := signBit(a, f.left), signBit(a, f.right)
	signChanged := a.Xor(left, signBit(a, f.result))
	switch f.op {
	case flagsOfAdd, flagsOfInc:
		return a.And(a.Not(a.Xor(left, right)), signChanged)
	case flagsOfSub, flagsOfDec:
		return a.And(a.Xor(left, right), signChanged)
	case flagsOfSignedProduct:
		return a.Not(a.Eq(a.SMulHigh(f.left, f.right), signFill(a, f.result)))
	}
	return definedIf(a, a.Eq(f.right, constLike(a, f.right, 1)), signChanged)
}

// signFill returns a term as wide as v, each bit of which is v's sign.
func signFill(a *term.Arena, v term.Term) term.Term { return a.SignExtend(signBit(a, v), a.Width(v)) }

// definedIf is v where cond holds, and undefined elsewhere.
func definedIf(a *term.Arena, cond, v term.Term) term.Term {
	return a.Ite(cond, v, a.Undefined(a.Width(v)))
}

// x86Condition is a condition code as it is encoded. An odd one is the opposite of the one before.
type x86Condition uint8

const (
	x86IfOverflow x86Condition = 2 * iota
	x86IfBelow
	x86IfEqual
	x86IfBelowOrEqual
	x86IfSign
	x86IfParity
	x86IfLess
	x86IfLessOrEqual
)

var x86ConditionNames = [...]string{"o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g"}

// x86Holds takes an even condition.
func (f flagSource) x86Holds(a *term.Arena, cond x86Condition) term.Term {
	switch cond {
	case x86IfBelowOrEqual:
		if f.isComparison() {
			return a.Ule(f.left, f.right)
		}
		return a.Or(f.x86Flag(a, x86CF), f.x86Flag(a, x86ZF))
	case x86IfLess:
		if f.isComparison() {
			return a.Slt(f.left, f.right)
		}
		return a.Xor(f.x86Flag(a, x86SF), f.x86Flag(a, x86OF))
	case x86IfLessOrEqual:
		if f.isComparison() {
			return a.Sle(f.left, f.right)
		}
		return a.Or(f.x86Holds(a, x86IfLess), f.x86Flag(a, x86ZF))
	}
	return f.x86Flag(a, [...]x86Flag{x86IfOverflow: x86OF, x86IfBelow: x86CF, x86IfEqual: x86ZF, x86IfSign: x86SF, x86IfParity: x86PF}[cond])
}
