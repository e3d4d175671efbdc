package termtest

import (
	"math/big"

	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// operation is a constructor of two operands, and its meaning in SMT-LIB. The caller truncates the value.
type operation struct {
	Name     string
	Build    func(a *term.Arena, x, y term.Term) term.Term
	Compares bool
	Value    func(x, y uint64, width int) uint64
}

// operations has the commonest first.
var operations = []operation{
	{"And", (*term.Arena).And, false, func(x, y uint64, _ int) uint64 { return x & y }},
	{"Or", (*term.Arena).Or, false, func(x, y uint64, _ int) uint64 { return x | y }},
	{"Xor", (*term.Arena).Xor, false, func(x, y uint64, _ int) uint64 { return x ^ y }},
	{"Add", (*term.Arena).Add, false, func(x, y uint64, _ int) uint64 { return x + y }},
	{"Sub", (*term.Arena).Sub, false, func(x, y uint64, _ int) uint64 { return x - y }},
	{"Not", func(a *term.Arena, x, _ term.Term) term.Term { return a.Not(x) }, false, func(x, _ uint64, _ int) uint64 { return ^x }},
	{"Eq", (*term.Arena).Eq, true, func(x, y uint64, _ int) uint64 { return truth(x == y) }},
	{"IsZero", func(a *term.Arena, x, _ term.Term) term.Term { return a.IsZero(x) }, true, func(x, _ uint64, _ int) uint64 { return truth(x == 0) }},
	{"Ult", (*term.Arena).Ult, true, func(x, y uint64, _ int) uint64 { return truth(x < y) }},
	{"Slt", (*term.Arena).Slt, true, func(x, y uint64, w int) uint64 { return truth(signed(x, w) < signed(y, w)) }},
	{"Shl", (*term.Arena).Shl, false, func(x, y uint64, _ int) uint64 { return x << y }},
	{"LShr", (*term.Arena).LShr, false, func(x, y uint64, _ int) uint64 { return x >> y }},
	{"AShr", (*term.Arena).AShr, false, func(x, y uint64, w int) uint64 { return uint64(signed(x, w) >> y) }},
	{"Neg", func(a *term.Arena, x, _ term.Term) term.Term { return a.Neg(x) }, false, func(x, _ uint64, _ int) uint64 { return -x }},
	{"Ule", (*term.Arena).Ule, true, func(x, y uint64, _ int) uint64 { return truth(x <= y) }},
	{"Sle", (*term.Arena).Sle, true, func(x, y uint64, w int) uint64 { return truth(signed(x, w) <= signed(y, w)) }},
	{"Mul", (*term.Arena).Mul, false, func(x, y uint64, _ int) uint64 { return x * y }},
	{"UMulHigh", (*term.Arena).UMulHigh, false, func(x, y uint64, w int) uint64 {
		return highHalf(new(big.Int).SetUint64(x), new(big.Int).SetUint64(y), w)
	}},
	{"SMulHigh", (*term.Arena).SMulHigh, false, func(x, y uint64, w int) uint64 {
		return highHalf(big.NewInt(signed(x, w)), big.NewInt(signed(y, w)), w)
	}},
	{"UDiv", (*term.Arena).UDiv, false, func(x, y uint64, _ int) uint64 {
		if y == 0 {
			return ^uint64(0)
		}
		return x / y
	}},
	{"URem", (*term.Arena).URem, false, func(x, y uint64, _ int) uint64 {
		if y == 0 {
			return x
		}
		return x % y
	}},
	{"(x/y)*y + x%y", func(a *term.Arena, x, y term.Term) term.Term { return a.Add(a.Mul(a.UDiv(x, y), y), a.URem(x, y)) }, false,
		func(x, y uint64, _ int) uint64 {
			if y == 0 {
				return x
			}
			return x/y*y + x%y
		}},
	{"SDiv", (*term.Arena).SDiv, false, func(x, y uint64, w int) uint64 {
		if y == 0 {
			return 2*truth(signed(x, w) < 0) - 1
		}
		return uint64(signed(x, w) / signed(y, w))
	}},
	{"SRem", (*term.Arena).SRem, false, func(x, y uint64, w int) uint64 {
		if y == 0 {
			return x
		}
		return uint64(signed(x, w) % signed(y, w))
	}},
}

func highHalf(x, y *big.Int, width int) uint64 {
	return x.And(x.Rsh(x.Mul(x, y), uint(width)), y.SetUint64(mask(width))).Uint64()
}

func signed(x uint64, width int) int64 { return int64(x<<(64-width)) >> (64 - width) }

func truth(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}
