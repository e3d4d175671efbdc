package lift

import (
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/machine/term"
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
	case disasm.X86MMX:
		v[0] = x.state.slots[X87Significand(int(op.Reg))]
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
	case op.Kind == disasm.X86MMX:
		x.state.setX87Register(int(op.Reg), x87Value{v[0], x.Const(16, 0xffff)})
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
