package lift

import (
	"github.com/stubcheck/stubcheck/internal/disasm"
	"github.com/stubcheck/stubcheck/internal/term"
)

const x86Lanes = 4

// x86Vector is a vector's lanes of 64 bits. Those past its end are zero.
type x86Vector [x86Lanes]term.Term

// vector reads an operand of any kind but an immediate.
func (x x86Step) vector(op *x86Operand) (v x86Vector) {
	zero, size := x.Const(64, 0), min(op.Size, 8)
	v = x86Vector{zero, zero, zero, zero}
	switch op.Kind {
	case disasm.X86Vector:
		for i := range op.Size / size {
			v[i] = x.state.slots[Lane(op.Reg, i)]
		}
	case disasm.X86Memory:
		address := x.address(op)
		for i := range op.Size / size {
			v[i] = x.load(address, 8*i, size)
		}
	default:
		v[0] = x.register(op.Reg, 8*size)
	}
	if size < 8 {
		v[0] = x.ZeroExtend(x.Extract(v[0], 0, 8*size), 64)
	}
	return v
}

// source reads the operand at an index.
func (x x86Step) source(i int) x86Vector { return x.vector(x.operand(i)) }

// setVector writes the first operand. Only a VEX instruction touches the upper half of a ymm register.
func (x x86Step) setVector(v x86Vector) {
	op := x.operand(0)
	switch size := min(op.Size, 8); {
	case op.Kind == disasm.X86Memory:
		address := x.address(op)
		for i := range op.Size / size {
			x.store(address, 8*i, x.Extract(v[i], 0, 8*size))
		}
	case op.Kind == disasm.X86General:
		x.setRegister(op.Reg, resize(x.Arena, x.Extract(v[0], 0, 8*size), max(8*size, 32)))
	default:
		x.state.slots[Lane(op.Reg, 0)], x.state.slots[Lane(op.Reg, 1)] = v[0], v[1]
		if x.inst.VEX {
			x.state.slots[Lane(op.Reg, 2)], x.state.slots[Lane(op.Reg, 3)] = v[2], v[3]
		}
	}
}

// element returns the ith element of a width, which is at most 64.
func (x x86Step) element(v *x86Vector, width, i int) term.Term {
	return x.Extract(v[i*width/64], i*width%64, width)
}

// elementAt returns the element that an index of a few bits picks, counting from first.
func (x x86Step) elementAt(v *x86Vector, width, first int, index term.Term) term.Term {
	if i, known := x.Value(index); known {
		return x.element(v, width, first+int(i))
	}
	rest := x.Width(index) - 1
	if rest == 0 {
		return x.Ite(index, x.element(v, width, first+1), x.element(v, width, first))
	}
	low := x.Extract(index, 0, rest)
	return x.Ite(signBit(x.Arena, index), x.elementAt(v, width, first+1<<rest, low), x.elementAt(v, width, first, low))
}

// setElements writes the first operand from its elements of a width.
func (x x86Step) setElements(width int, element func(i int) term.Term) {
	zero, perLane := x.Const(64, 0), 64/width
	v := x86Vector{zero, zero, zero, zero}
	for lane := range max(x.operand(0).Size/8, 1) {
		v[lane] = element(lane * perLane)
		for i := 1; i < perLane; i++ {
			v[lane] = x.Concat(element(lane*perLane+i), v[lane])
		}
	}
	x.setVector(v)
}

// replaceElement writes the first operand with the second, but for one element.
func (x x86Step) replaceElement(i int, element term.Term) {
	v, low := x.source(1), i*x.Width(element)
	v[low/64] = insert(x.Arena, v[low/64], low%64, element)
	x.setVector(v)
}

// scalar reads an operand of 8 bytes at most.
func (x x86Step) scalar(i int) term.Term { return x.Extract(x.source(i)[0], 0, 8*x.operand(i).Size) }

// immediate returns so many bits of the last operand.
func (x x86Step) immediate(low, width int) int {
	return int(x.lastOperand(0).Value) >> low & (1<<width - 1)
}

// x86Table builds a table of meanings from names that share one.
type x86Table map[string]x86Effect

func (t x86Table) add(effect x86Effect, names ...string) {
	for _, name := range names {
		t[name] = effect
	}
}

// addSized adds stem+"b" for elements of 8 bits, and likewise w, d and q, for each of the suffixes.
func (t x86Table) addSized(stem, suffixes string, effect func(width int) x86Effect) {
	for _, suffix := range suffixes {
		t[stem+string(suffix)] = effect(x86ElementWidths[suffix])
	}
}

var x86ElementWidths = map[rune]int{'b': 8, 'w': 16, 'd': 32, 'q': 64}

// x86VectorMoves has the instructions that copy whole vectors, or one element.
func x86VectorMoves() map[string]x86Effect {
	t := x86Table{"insertps": x86Step.insertSingle, "extractps": x86Extract(32)}
	t.add(x86Step.moveVector, "movups", "movupd", "movdqu", "lddqu", "movaps", "movapd", "movdqa",
		"movntps", "movntpd", "movntdq", "movntdqa", "movd", "movq")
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
