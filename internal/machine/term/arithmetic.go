package term

import "math/bits"

// compute is the meaning of each operation on two operands of one width.
func compute(op Op, width int, x, y uint64) (result uint64) {
	switch op {
	case OpAnd:
		result = x & y
	case OpOr:
		result = x | y
	case OpXor, OpXorConst:
		result = x ^ y
	case OpAdd, OpAddConst:
		result = x + y
	case OpMul, OpMulConst:
		result = x * y
	case OpUMulHigh:
		high, low := bits.Mul64(x, y)
		result = high<<(64-width) | low>>width
	case OpUDiv:
		result = ^uint64(0)
		if y != 0 {
			result = x / y
		}
	case OpURem:
		result = x
		if y != 0 {
			result = x % y
		}
	case OpShl:
		result = x << y
	case OpLShr:
		result = x >> y
	case OpAShr:
		result = uint64(signed(x, width) >> y)
	case OpEq:
		result = uint64(Bool(x == y) - False)
	case OpUlt:
		result = uint64(Bool(x < y) - False)
	}
	return result & ones(width)
}

// binary builds an operation on two operands.
func (a *Arena) binary(op Op, x, y Term) Term {
	switch op {
	case OpConcat:
		return a.Concat(x, y)
	case OpAnd:
		return a.And(x, y)
	case OpOr:
		return a.Or(x, y)
	case OpXor:
		return a.Xor(x, y)
	case OpAdd:
		return a.Add(x, y)
	case OpMul:
		return a.Mul(x, y)
	case OpUMulHigh:
		return a.UMulHigh(x, y)
	case OpUDiv, OpURem:
		return a.divide(op, x, y)
	case OpEq:
		return a.Eq(x, y)
	case OpUlt:
		return a.Ult(x, y)
	}
	return a.shift(op, x, y)
}

// Mul is the low half of x * y.
func (a *Arena) Mul(x, y Term) Term {
	nx, ny, width := a.operands(x, y)
	switch {
	case ny.op == OpConst:
		return a.mulConst(x, ny.k)
	case nx.op == OpConst:
		return a.mulConst(y, nx.k)
	case width == 1:
		return a.And(x, y)
	}
	return a.pair(OpMul, width, x, y)
}

// UMulHigh is the high half of the unsigned product.
func (a *Arena) UMulHigh(x, y Term) Term {
	nx, ny, width := a.operands(x, y)
	least := compute(OpUMulHigh, width, nx.min, ny.min)
	if least == compute(OpUMulHigh, width, nx.max, ny.max) {
		return a.by(ruleMulHighRange, a.Const(width, least))
	}
	return a.pair(OpUMulHigh, width, x, y)
}

// SMulHigh is the high half of the signed product.
func (a *Arena) SMulHigh(x, y Term) Term {
	zero := a.Const(a.Width(x), 0)
	return a.Sub(a.UMulHigh(x, y), a.Add(a.Ite(a.sign(x), y, zero), a.Ite(a.sign(y), x, zero)))
}

// UDiv is the unsigned quotient; all ones if y is 0.
func (a *Arena) UDiv(x, y Term) Term { return a.divide(OpUDiv, x, y) }

// URem is the unsigned remainder; x if y is 0.
func (a *Arena) URem(x, y Term) Term { return a.divide(OpURem, x, y) }

func (a *Arena) divide(op Op, x, y Term) Term {
	nx, ny, width := a.operands(x, y)
	powerOfTwo := ny.op == OpConst && bits.OnesCount64(ny.k) == 1
	switch {
	case nx.op == OpConst && ny.op == OpConst:
		return a.Const(width, compute(op, width, nx.k, ny.k))
	case powerOfTwo && op == OpUDiv:
		return a.by(ruleDivIsShift, a.LShr(x, a.Const(width, uint64(bits.TrailingZeros64(ny.k)))))
	case powerOfTwo:
		return a.by(ruleRemIsMask, a.And(x, a.Const(width, ny.k-1)))
	}
	return a.intern(op, width, x, y, None, 0)
}

// SDiv is the signed quotient, rounded towards zero. If y is 0, it is 1 for a negative x and otherwise -1.
func (a *Arena) SDiv(x, y Term) Term {
	return a.negateIf(a.Xor(a.sign(x), a.sign(y)), a.UDiv(a.magnitude(x), a.magnitude(y)))
}

// SRem is the remainder of SDiv, with the sign of x.
func (a *Arena) SRem(x, y Term) Term {
	return a.negateIf(a.sign(x), a.URem(a.magnitude(x), a.magnitude(y)))
}

func (a *Arena) magnitude(x Term) Term      { return a.negateIf(a.sign(x), x) }
func (a *Arena) negateIf(cond, x Term) Term { return a.Ite(cond, a.Neg(x), x) }

// Shl shifts left. An amount of the width or more gives 0.
func (a *Arena) Shl(x, amount Term) Term { return a.shift(OpShl, x, amount) }

// LShr shifts right. An amount of the width or more gives 0.
func (a *Arena) LShr(x, amount Term) Term { return a.shift(OpLShr, x, amount) }

// AShr shifts right, with copies of the sign. An amount of the width or more gives only those.
func (a *Arena) AShr(x, amount Term) Term { return a.shift(OpAShr, x, amount) }

func (a *Arena) shift(op Op, x, amount Term) Term {
	nx, n, width := a.operands(x, amount)
	count := int(min(n.min, uint64(width)))
	switch {
	case nx.op == OpConst && n.op == OpConst:
		return a.Const(width, compute(op, width, nx.k, n.k))
	case nx.max == 0:
		return a.by(ruleShiftZero, x)
	case n.op != OpConst && count < width:
		return a.intern(op, width, x, amount, None, 0)
	case op == OpAShr:
		count = min(count, width-1)
		return a.by(ruleShiftIsPieces, a.SignExtend(a.Extract(x, count, width-count), width))
	case count == width:
		return a.by(ruleShiftOut, a.Const(width, 0))
	case op == OpLShr:
		return a.by(ruleShiftIsPieces, a.ZeroExtend(a.Extract(x, count, width-count), width))
	}
	return a.by(ruleShiftIsPieces, a.shiftLeft(x, count))
}

func (a *Arena) shiftLeft(x Term, count int) Term {
	if count == 0 {
		return x
	}
	return a.Concat(a.Extract(x, 0, a.Width(x)-count), a.Const(count, 0))
}
