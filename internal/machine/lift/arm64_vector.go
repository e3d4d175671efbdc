package lift

import "github.com/stubcheck/stubcheck/internal/machine/term"

// Where bit 28 is free, a form has scalar instructions too.
var arm64VectorForms = []arm64Form{
	{"shadd, uhadd, srhadd, urhadd", "0..01110 ..1..... 000.01", arm64Integers(arm64Same, arm64Element.halfSum)},
	{"shsub, uhsub", "0..01110 ..1..... 001001", arm64Integers(arm64Same, arm64Element.halfDifference)},
	{"sqadd, uqadd, sqsub, uqsub", "0...1110 ..1..... 00.011", arm64Integers(arm64Same, arm64Element.saturatedSum)},
	{"cmgt, cmhi, cmge, cmhs", "0...1110 ..1..... 0011.1", arm64Integers(arm64Same, arm64Element.above)},
	{"sshl, ushl, srshl, urshl", "0...1110 ..1..... 010.01", arm64Integers(arm64Same, arm64Opaque(arm64UsesM))},
	{"sqshl, uqshl, sqrshl, uqrshl", "0...1110 ..1..... 010.11", arm64Integers(arm64Same, arm64OpaqueSaturated)},
	{"smax, umax", "0..01110 ..1..... 011001", arm64Integers(arm64Same, arm64Element.greater)},
	{"smin, umin", "0..01110 ..1..... 011011", arm64Integers(arm64Same, arm64Element.lesser)},
	{"sabd, uabd", "0..01110 ..1..... 011101", arm64Integers(arm64Same, arm64Element.distance)},
	{"saba, uaba", "0..01110 ..1..... 011111", arm64Integers(arm64Same, arm64Plus(arm64Element.distance))},
	{"add vector", "0.0.1110 ..1..... 100001", arm64Integers(arm64Same, arm64Element.sum)},
	{"sub vector", "0.1.1110 ..1..... 100001", arm64Integers(arm64Same, arm64Element.difference)},
	{"cmtst, cmeq", "0...1110 ..1..... 100011", arm64Integers(arm64Same, arm64Element.alike)},
	{"mla", "0.001110 ..1..... 100101", arm64Integers(arm64Same, arm64Plus(arm64Element.product))},
	{"mls", "0.101110 ..1..... 100101", arm64Integers(arm64Same, arm64Element.lessProduct)},
	{"mul vector", "0.001110 ..1..... 100111", arm64Integers(arm64Same, arm64Element.product)},
	{"pmul", "0.101110 001..... 100111", arm64Integers(arm64Same, arm64Opaque(arm64UsesM))},
	{"smaxp, umaxp", "0..01110 ..1..... 101001", arm64Integers(arm64Pairs, arm64Element.greater)},
	{"sminp, uminp", "0..01110 ..1..... 101011", arm64Integers(arm64Pairs, arm64Element.lesser)},
	{"sqdmulh, sqrdmulh", "0...1110 ..1..... 101101", arm64Integers(arm64Same, arm64OpaqueSaturated)},
	{"addp vector", "0.001110 ..1..... 101111", arm64Integers(arm64Pairs, arm64Element.sum)},

	{"saddl, uaddl", "0..01110 ..1..... 000000", arm64Integers(arm64Long, arm64Element.sum)},
	{"saddw, uaddw", "0..01110 ..1..... 000100", arm64Integers(arm64Wide, arm64Element.sum)},
	{"ssubl, usubl", "0..01110 ..1..... 001000", arm64Integers(arm64Long, arm64Element.difference)},
	{"ssubw, usubw", "0..01110 ..1..... 001100", arm64Integers(arm64Wide, arm64Element.difference)},
	{"addhn, raddhn", "0..01110 ..1..... 010000", arm64Integers(arm64Narrow, arm64HighHalf(arm64Element.sum))},
	{"subhn, rsubhn", "0..01110 ..1..... 011000", arm64Integers(arm64Narrow, arm64HighHalf(arm64Element.difference))},
	{"sabal, uabal", "0..01110 ..1..... 010100", arm64Integers(arm64Long, arm64Plus(arm64Element.distance))},
	{"sabdl, uabdl", "0..01110 ..1..... 011100", arm64Integers(arm64Long, arm64Element.distance)},
	{"smlal, umlal", "0..01110 ..1..... 100000", arm64Integers(arm64Long, arm64Plus(arm64Element.product))},
	{"smlsl, umlsl", "0..01110 ..1..... 101000", arm64Integers(arm64Long, arm64Element.lessProduct)},
	{"smull, umull vector", "0..01110 ..1..... 110000", arm64Integers(arm64Long, arm64Element.product)},
	{"sqdmlal, sqdmlsl", "0.0.1110 ..1..... 10.100", arm64Integers(arm64Long, arm64OpaqueAccumulated)},
	{"sqdmull", "0.0.1110 ..1..... 110100", arm64Integers(arm64Long, arm64OpaqueSaturated)},
	{"pmull", "0.001110 ..1..... 111000", arm64Does(step.opaqueVector)},

	{"mla by element", "0.101111 ........ 0000.0", arm64Integers(arm64Same, arm64Plus(arm64Element.product))},
	{"mls by element", "0.101111 ........ 0100.0", arm64Integers(arm64Same, arm64Element.lessProduct)},
	{"mul by element", "0.001111 ........ 1000.0", arm64Integers(arm64Same, arm64Element.product)},
	{"smlal, umlal by element", "0..01111 ........ 0010.0", arm64Integers(arm64Long, arm64Plus(arm64Element.product))},
	{"smlsl, umlsl by element", "0..01111 ........ 0110.0", arm64Integers(arm64Long, arm64Element.lessProduct)},
	{"smull, umull by element", "0..01111 ........ 1010.0", arm64Integers(arm64Long, arm64Element.product)},
	{"sqdmlal, sqdmlsl by element", "0.0.1111 ........ 0.11.0", arm64Integers(arm64Long, arm64OpaqueAccumulated)},
	{"sqdmull by element", "0.0.1111 ........ 1011.0", arm64Integers(arm64Long, arm64OpaqueSaturated)},
	{"sqdmulh, sqrdmulh by element", "0.0.1111 ........ 110..0", arm64Integers(arm64Same, arm64OpaqueSaturated)},

	{"saddlp, uaddlp", "0..01110 ..100000 001010", arm64Integers(arm64LongPairs, arm64Element.sum)},
	{"sadalp, uadalp", "0..01110 ..100000 011010", arm64Integers(arm64LongPairs, arm64Plus(arm64Element.sum))},
	{"suqadd, usqadd", "0...1110 ..100000 001110", arm64Integers(arm64Same, arm64Opaque(arm64UsesD|arm64UsesStatus))},
	{"sqabs, sqneg", "0...1110 ..100000 011110", arm64Integers(arm64Same, arm64Element.saturatedNegation)},
	{"cls, clz vector", "0..01110 ..100000 010010", arm64Integers(arm64Same, arm64Element.leading)},
	{"cnt", "0.001110 00100000 010110", arm64Integers(arm64Same, arm64Element.ones)},
	{"mvn, rbit vector", "0.101110 0.100000 010110", arm64Elementwise(arm64Word.byteElement, arm64Same, arm64Element.flipped)},
	{"abs, neg vector", "0...1110 ..100000 101110", arm64Integers(arm64Same, arm64Element.negated)},
	{"cmgt, cmge, cmeq, cmle, cmlt with zero", "0...1110 ..100000 10..10", arm64Integers(arm64Same, arm64Element.againstZero)},

	{"saddlv, uaddlv", "0..01110 ..110000 001110", arm64Integers(arm64LongAcross, arm64Element.sum)},
	{"smaxv, umaxv", "0..01110 ..110000 101010", arm64Integers(arm64Across, arm64Element.greater)},
	{"sminv, uminv", "0..01110 ..110001 101010", arm64Integers(arm64Across, arm64Element.lesser)},
	{"addv, addp scalar", "0.0.1110 ..110001 101110", arm64Integers(arm64Across, arm64Element.sum)},

	{"aes", "01001110 00101000 01..10", arm64Does(step.opaqueVector)},
	{"sha1h", "01011110 00101000 000010", arm64Floats(arm64Same, arm64Opaque(0))},
	{"sha1su1, sha256su0", "01011110 00101000 00..10", arm64Does(step.opaqueVector)},
	{"sha1, sha256 of three registers", "01011110 000..... 0...00", arm64Does(step.opaqueVector)},
}

var (
	arm64OpaqueSaturated   = arm64Opaque(arm64UsesM | arm64UsesStatus)
	arm64OpaqueAccumulated = arm64Opaque(arm64UsesM | arm64UsesD | arm64UsesStatus)
)

// arm64Plus adds an operation's result to what d holds.
func arm64Plus(operation arm64Operation) arm64Operation {
	return func(e arm64Element) term.Term { return e.Add(e.d, operation(e)) }
}

// arm64HighHalf narrows an operation's result, rounded if the U bit says so.
func arm64HighHalf(operation arm64Operation) arm64Operation {
	return func(e arm64Element) term.Term {
		return e.Extract(e.AddConst(operation(e), uint64(e.w.field(29, 1))<<(e.width-1)), e.width, e.width)
	}
}

func (e arm64Element) sum() term.Term         { return e.Add(e.n, e.m) }
func (e arm64Element) difference() term.Term  { return e.Sub(e.n, e.m) }
func (e arm64Element) product() term.Term     { return e.Mul(e.n, e.m) }
func (e arm64Element) lessProduct() term.Term { return e.Sub(e.d, e.product()) }
func (e arm64Element) greater() term.Term     { return e.Ite(e.less(e.n, e.m), e.m, e.n) }
func (e arm64Element) lesser() term.Term      { return e.Ite(e.less(e.n, e.m), e.n, e.m) }
func (e arm64Element) distance() term.Term    { return e.Sub(e.greater(), e.lesser()) }
func (e arm64Element) leading() term.Term     { return e.leadingBits(e.n, e.w.isSigned()) }
func (e arm64Element) ones() term.Term        { return countOnes(e.Arena, e.n) }

func (e arm64Element) less(a, b term.Term) term.Term {
	if e.w.isSigned() {
		return e.Slt(a, b)
	}
	return e.Ult(a, b)
}

// mask is all ones where a condition holds.
func (e arm64Element) mask(holds term.Term) term.Term { return e.SignExtend(holds, e.width) }

// halved works with one more bit than the elements have.
func (e arm64Element) halved(combine func(step, term.Term, term.Term) term.Term, rounding int) term.Term {
	n, m := e.widen(e.n, e.width+1, e.w.isSigned()), e.widen(e.m, e.width+1, e.w.isSigned())
	return e.Extract(e.AddConst(combine(e.step, n, m), uint64(rounding)), 1, e.width)
}

func (e arm64Element) halfSum() term.Term        { return e.halved(step.Add, e.w.field(12, 1)) }
func (e arm64Element) halfDifference() term.Term { return e.halved(step.Sub, 0) }

func (e arm64Element) above() term.Term {
	if e.w.has(11) {
		return e.mask(e.Not(e.less(e.n, e.m)))
	}
	return e.mask(e.less(e.m, e.n))
}

func (e arm64Element) alike() term.Term {
	if e.w.has(29) {
		return e.mask(e.Eq(e.n, e.m))
	}
	return e.mask(e.Not(e.IsZero(e.And(e.n, e.m))))
}

func (e arm64Element) againstZero() term.Term {
	negative, zero := signBit(e.Arena, e.n), e.IsZero(e.n)
	return e.maskOfOrder(negative, zero, e.Not(e.Or(negative, zero)))
}

// maskOfOrder ends a comparison with zero.
func (e arm64Element) maskOfOrder(less, equal, greater term.Term) term.Term {
	return e.mask([...]term.Term{greater, e.Or(greater, equal), equal, e.Or(less, equal), less}[e.w.field(12, 2)<<1|e.w.field(29, 1)])
}

func (e arm64Element) negated() term.Term {
	return e.Ite(e.Or(term.Bool(e.w.has(29)), signBit(e.Arena, e.n)), e.Neg(e.n), e.n)
}

func (e arm64Element) flipped() term.Term {
	if e.w.has(22) {
		return reverseUnits(e.Arena, e.n, 1)
	}
	return e.Not(e.n)
}

func (e arm64Element) saturatedSum() term.Term {
	subtracts, result := e.w.has(13), e.sum()
	if subtracts {
		result = e.difference()
	}
	// The result has wrapped if it lies on the wrong side of n.
	downward, still := term.Bool(subtracts), e.IsZero(e.m)
	if e.w.isSigned() {
		downward = e.Xor(downward, signBit(e.Arena, e.m))
	}
	wrapped := e.And(e.Not(still), e.Xor(downward, e.less(result, e.n)))
	return e.saturate(result, wrapped, downward, e.w.isSigned())
}

// saturatedNegation is negated, but for the least value, whose negation does not fit.
func (e arm64Element) saturatedNegation() term.Term {
	return e.saturate(e.negated(), e.Eq(e.n, e.limit(term.True, true)), term.False, true)
}

// saturate gives the least or the greatest value in place of one that does not fit, and notes that in fpsr.
func (e arm64Element) saturate(value, overflows, downward term.Term, signed bool) term.Term {
	const saturatedBit = 27
	status := &e.state.slots[FPStatus]
	*status = insert(e.Arena, *status, saturatedBit, e.Or(e.Extract(*status, saturatedBit, 1), overflows))
	return e.Ite(overflows, e.limit(downward, signed), value)
}

// limit returns the least or the greatest value of the result's width.
func (e arm64Element) limit(downward term.Term, signed bool) term.Term {
	var least uint64
	if signed {
		least = 1 << (e.width - 1)
	}
	return e.Ite(downward, e.Const(e.width, least), e.Const(e.width, least-1))
}
