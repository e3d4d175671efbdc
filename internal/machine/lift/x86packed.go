package lift

import (
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// x86VectorArithmetic has the integer arithmetic and logic of vectors.
func x86VectorArithmetic() map[string]x86Effect {
	t := x86Table{
		"ptest":    x86Step.testVectors,
		"pmovmskb": x86GatherSigns(8), "movmskps": x86GatherSigns(32), "movmskpd": x86GatherSigns(64),
	}
	t.add(x86Elementwise((*term.Arena).And)(64), "andps", "andpd", "pand")
	t.add(x86Elementwise(andNot)(64), "andnps", "andnpd", "pandn")
	t.add(x86Elementwise((*term.Arena).Or)(64), "orps", "orpd", "por")
	t.add(x86Elementwise((*term.Arena).Xor)(64), "xorps", "xorpd", "pxor")
	t.addSized("padd", "bwdq", x86Elementwise((*term.Arena).Add))
	t.addSized("psub", "bwdq", x86Elementwise((*term.Arena).Sub))
	t.addSized("pcmpeq", "bwdq", x86Elementwise(func(a *term.Arena, left, right term.Term) term.Term {
		return a.SignExtend(a.Eq(left, right), a.Width(left))
	}))
	t.addSized("pcmpgt", "bwdq", x86Elementwise(func(a *term.Arena, left, right term.Term) term.Term {
		return a.SignExtend(a.Slt(right, left), a.Width(left))
	}))
	t.addSized("psll", "wdq", x86ShiftElements((*term.Arena).Shl))
	t.addSized("psrl", "wdq", x86ShiftElements((*term.Arena).LShr))
	t.addSized("psra", "wd", x86ShiftElements((*term.Arena).AShr))
	t.addSized("psllv", "dq", x86Elementwise((*term.Arena).Shl))
	t.addSized("psrlv", "dq", x86Elementwise((*term.Arena).LShr))
	t.addSized("psrav", "d", x86Elementwise((*term.Arena).AShr))
	return t
}

func x86Elementwise(op x86Binary) func(width int) x86Effect {
	return func(width int) x86Effect {
		return func(x x86Step) {
			left, right := x.source(1), x.source(2)
			x.setElements(width, func(i int) term.Term { return op(x.Arena, x.element(&left, width, i), x.element(&right, width, i)) })
		}
	}
}

// x86ShiftElements shifts all elements by one count, which is not masked.
func x86ShiftElements(shift x86Binary) func(width int) x86Effect {
	return func(width int) x86Effect {
		return func(x x86Step) {
			v, count := x.source(1), x.Const(width, uint64(x.immediate(0, 8)))
			if x.operand(2).Kind != disasm.X86Immediate {
				wide := x.source(2)[0]
				count = x.Ite(x.Ult(wide, x.Const(64, uint64(width))), x.Extract(wide, 0, width), x.Const(width, uint64(width)))
			}
			x.setElements(width, func(i int) term.Term { return shift(x.Arena, x.element(&v, width, i), count) })
		}
	}
}

func (x x86Step) testVectors() {
	left, right, disjoint, contained := x.source(0), x.source(1), term.True, term.True
	for i := range left {
		disjoint = x.And(disjoint, x.IsZero(x.And(left[i], right[i])))
		contained = x.And(contained, x.IsZero(andNot(x.Arena, left[i], right[i])))
	}
	x.setStatus(x86Cleared(disjoint, contained))
}

func x86GatherSigns(width int) x86Effect {
	return func(x x86Step) {
		v := x.source(1)
		signs := signBit(x.Arena, x.element(&v, width, 0))
		for i := 1; i < 8*x.operand(1).Size/width; i++ {
			signs = x.Concat(signBit(x.Arena, x.element(&v, width, i)), signs)
		}
		x.write(0, x.ZeroExtend(signs, 32))
	}
}
