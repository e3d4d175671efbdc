package lift

import (
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// x86VectorMoves has the instructions that copy whole vectors, or one element.
func x86VectorMoves() map[string]x86Effect {
	t := x86Table{"insertps": x86Step.insertSingle, "extractps": x86Extract(32)}
	t.add(x86Step.moveVector, "movups", "movupd", "movdqu", "lddqu", "movaps", "movapd", "movdqa",
		"movntps", "movntpd", "movntdq", "movntdqa", "movd", "movq", "movntq", "movq2dq", "movdq2q")
	t.add(x86Step.moveLow, "movss", "movsd", "movlps", "movlpd")
	t.add(x86Step.moveHigh, "movhps", "movhpd", "movlhps")
	t.add(func(x x86Step) { x.replaceElement(0, x.source(2)[1]) }, "movhlps")
	t.add(x86Step.insertHalf, "insertf128", "inserti128")
	t.add(x86Step.extractHalf, "extractf128", "extracti128")
	t.add(x86Step.broadcast, "broadcastss", "broadcastsd", "broadcastf128", "broadcasti128",
		"pbroadcastb", "pbroadcastw", "pbroadcastd", "pbroadcastq")
	t.addSized("pinsr", "bwdq", x86Insert)
	t.addSized("pextr", "bwdq", x86Extract)
	for from, wider := range map[rune]string{'b': "wdq", 'w': "dq", 'd': "q"} {
		t.addSized("pmovzx"+string(from), wider, x86Widen(x86ElementWidths[from], (*term.Arena).ZeroExtend))
		t.addSized("pmovsx"+string(from), wider, x86Widen(x86ElementWidths[from], (*term.Arena).SignExtend))
	}
	return t
}

func (x x86Step) moveVector() { x.setVector(x.source(1)) }

func (x x86Step) moveLow() {
	if len(x.inst.Operands) == 2 {
		x.moveVector()
	} else {
		x.replaceElement(0, x.scalar(2))
	}
}

func (x x86Step) moveHigh() {
	if len(x.inst.Operands) == 2 {
		x.write(0, x.source(1)[1])
	} else {
		x.replaceElement(1, x.source(2)[0])
	}
}

func x86Insert(width int) x86Effect {
	return func(x x86Step) { x.replaceElement(x.immediate(0, log2(128/width)), x.scalar(2)) }
}

func x86Extract(width int) x86Effect {
	return func(x x86Step) {
		v := x.source(1)
		x.setVector(x86Vector{x.element(&v, width, x.immediate(0, log2(128/width)))})
	}
}

func (x x86Step) insertSingle() {
	kept, source, from := x.source(1), x.source(2), 0
	if x.operand(2).Kind == disasm.X86Vector {
		from = x.immediate(6, 2)
	}
	x.setElements(32, func(i int) term.Term {
		switch {
		case x.immediate(i, 1) != 0:
			return x.Const(32, 0)
		case i == x.immediate(4, 2):
			return x.element(&source, 32, from)
		}
		return x.element(&kept, 32, i)
	})
}

func (x x86Step) insertHalf() {
	v, half := x.source(1), x.source(2)
	copy(v[2*x.immediate(0, 1):], half[:2])
	x.setVector(v)
}

func (x x86Step) extractHalf() {
	v := x.source(1)
	x.setElements(64, func(i int) term.Term { return v[2*x.immediate(0, 1)+i] })
}

func (x x86Step) broadcast() {
	v, size := x.source(1), x.operand(1).Size
	width := min(8*size, 64)
	x.setElements(width, func(i int) term.Term { return x.element(&v, width, i%(8*size/width)) })
}

func x86Widen(from int, extend func(*term.Arena, term.Term, int) term.Term) func(width int) x86Effect {
	return func(width int) x86Effect {
		return func(x x86Step) {
			v := x.source(1)
			x.setElements(width, func(i int) term.Term { return extend(x.Arena, x.element(&v, from, i), width) })
		}
	}
}

// spillExtended moves between memory and a register whose value is not followed.
func (x x86Step) spillExtended() {
	if x.operand(0).Kind == disasm.X86Memory {
		x.write(0, x.Undefined(64))
	} else {
		x.read(len(x.inst.Operands) - 1)
	}
}
