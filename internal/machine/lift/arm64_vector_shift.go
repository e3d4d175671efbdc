package lift

import "github.com/stubcheck/stubcheck/internal/machine/term"

var arm64VectorShiftForms = []arm64Form{
	{"sshr, ushr, srshr, urshr", "0...1111 0....... 00.001", arm64Shifts(arm64Same, arm64Element.shiftedRight)},
	{"ssra, usra, srsra, ursra", "0...1111 0....... 00.101", arm64Shifts(arm64Same, arm64Plus(arm64Element.shiftedRight))},
	{"sri", "0.1.1111 0....... 010001", arm64Shifts(arm64Same, arm64Element.insertedRight)},
	{"shl", "0.0.1111 0....... 010101", arm64Shifts(arm64Same, arm64Element.shiftedLeft)},
	{"sli", "0.1.1111 0....... 010101", arm64Shifts(arm64Same, arm64Element.insertedLeft)},
	{"sqshlu, sqshl, uqshl immediate", "0...1111 0....... 011.01", arm64Shifts(arm64Same, arm64Element.saturatedLeft)},
	{"shrn, rshrn", "0.001111 0....... 1000.1", arm64Shifts(arm64Narrow, arm64Element.narrowedRight)},
	{"sqshrun, sqshrn, uqshrn and their rounding forms", "0...1111 0....... 100..1", arm64Shifts(arm64Narrow, arm64Element.saturatedRight)},
	{"sshll, ushll", "0..01111 0....... 101001", arm64Shifts(arm64Long, arm64Element.shiftedLeft)},
	{"shll", "0.101110 ..100001 001110", arm64Integers(arm64Long, func(e arm64Element) term.Term { return e.shiftLeftBy(e.n, e.width/2) })},
	{"xtn", "0.001110 ..100001 001010", arm64Integers(arm64Narrow, func(e arm64Element) term.Term { return e.n })},
	{"sqxtun", "0.1.1110 ..100001 001010", arm64Integers(arm64Narrow, func(e arm64Element) term.Term { return e.fitted(e.n, true) })},
	{"sqxtn, uqxtn", "0...1110 ..100001 010010", arm64Integers(arm64Narrow, func(e arm64Element) term.Term { return e.fitted(e.n, e.w.isSigned()) })},
}

func (w arm64Word) leftShift() int  { return w.field(16, 7) - w.shiftElement() }
func (w arm64Word) rightShift() int { return 2*w.shiftElement() - w.field(16, 7) }

// takesSigned holds for the saturating shifts of signed values, whether or not their results are signed.
func (w arm64Word) takesSigned() bool { return w.isSigned() || !w.has(12) }

func (e arm64Element) shiftedLeft() term.Term { return e.shiftLeftBy(e.n, e.w.leftShift()) }

func (e arm64Element) shiftedRight() term.Term { return e.roundedRight(e.w.isSigned(), e.w.has(13)) }

func (e arm64Element) narrowedRight() term.Term { return e.roundedRight(false, e.w.has(11)) }

func (e arm64Element) roundedRight(signed, rounds bool) term.Term {
	result := e.shiftRightBy(e.n, e.w.rightShift(), signed)
	if rounds {
		return e.Add(result, e.ZeroExtend(e.Extract(e.n, e.w.rightShift()-1, 1), e.Width(e.n)))
	}
	return result
}

func (e arm64Element) insertedLeft() term.Term {
	return e.Blend(^uint64(0)>>(64-e.width)&^(1<<e.w.leftShift()-1), e.shiftedLeft(), e.d)
}

func (e arm64Element) insertedRight() term.Term {
	return e.Blend(1<<(e.width-e.w.rightShift())-1, e.roundedRight(false, false), e.d)
}

func (e arm64Element) saturatedLeft() term.Term {
	result, negative := e.shiftedLeft(), e.And(term.Bool(e.w.takesSigned()), signBit(e.Arena, e.n))
	overflows := e.Not(e.Eq(e.shiftRightBy(result, e.w.leftShift(), e.w.isSigned()), e.n))
	if !e.w.isSigned() {
		overflows = e.Or(overflows, negative)
	}
	return e.saturate(result, overflows, negative, e.w.isSigned())
}

func (e arm64Element) saturatedRight() term.Term {
	return e.fitted(e.roundedRight(e.w.takesSigned(), e.w.has(11)), e.w.takesSigned())
}

// fitted narrows a value with saturation.
func (e arm64Element) fitted(value term.Term, signed bool) term.Term {
	narrow := resize(e.Arena, value, e.width)
	overflows := e.Not(e.Eq(e.widen(narrow, 2*e.width, e.w.isSigned()), value))
	return e.saturate(narrow, overflows, e.And(term.Bool(signed), signBit(e.Arena, value)), e.w.isSigned())
}
