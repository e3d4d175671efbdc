package lift

import (
	"math/bits"
	"slices"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

type x86Operand = disasm.X86Operand

// x86Place is an operand with its address, if it has one. The address is worked out once, before any register changes.
type x86Place struct {
	*x86Operand
	address term.Term
}

func (x x86Step) operand(i int) *x86Operand { return &x.inst.Operands[i] }

// lastOperand counts from the end: 0 is the last.
func (x x86Step) lastOperand(i int) *x86Operand { return x.operand(len(x.inst.Operands) - 1 - i) }

// width returns the width of the first operand.
func (x x86Step) width() int { return 8 * x.operand(0).Size }

// register returns the low bits of a general register.
func (x x86Step) register(r cpu.Reg, width int) term.Term {
	if width == int(x.state.wordBits) {
		return x.state.slots[General(r)]
	}
	return x.Extract(x.state.slots[General(r)], 0, width)
}

// setRegister writes the low bits of a general register. A write of 32 bits clears the rest, and a narrower one keeps it.
func (x x86Step) setRegister(r cpu.Reg, v term.Term) {
	slot := &x.state.slots[General(r)]
	switch width := x.Width(v); {
	case width == int(x.state.wordBits):
		*slot = v
	case width == 32:
		*slot = x.ZeroExtend(v, 64)
	default:
		*slot = insert(x.Arena, *slot, 0, v)
	}
}

// offset returns a memory operand's address within its segment, cut to a width.
func (x x86Step) offset(op *x86Operand, width int) term.Term {
	sum, constant := term.None, uint64(op.Value)
	if op.Index == cpu.NoReg && op.Reg != cpu.NoReg && !op.FromNext && !x.hasFields() { // as most are
		return x.AddConst(x.register(op.Reg, width), constant)
	}
	if op.Index != cpu.NoReg {
		sum = x.Shl(x.register(op.Index, width), x.Const(width, uint64(log2(int(op.Scale)))))
	}
	add := func(word term.Term) {
		if word = x.Extract(word, 0, width); sum != term.None {
			word = x.Add(sum, word)
		}
		sum = word
	}
	if op.FromNext {
		add(x.next())
	}
	if displacement := x.linked(op); displacement != term.None {
		add(displacement)
		constant = 0
	}
	switch {
	case op.Reg == cpu.NoReg && sum == term.None:
		return x.Const(width, constant)
	case op.Reg == cpu.NoReg:
	case sum == term.None:
		sum = x.register(op.Reg, width)
	default:
		sum = x.Add(x.register(op.Reg, width), sum)
	}
	return x.AddConst(sum, constant)
}

// inSegment turns an offset into an address.
func (x x86Step) inSegment(segment disasm.X86Segment, offset term.Term) term.Term {
	if 8*x.inst.AddressSize < int(x.state.wordBits) {
		offset = x.ZeroExtend(offset, 64)
	}
	switch segment {
	case disasm.X86FS:
		return x.Add(x.state.slots[ThreadPointer], offset)
	case disasm.X86GS:
		return x.Add(x.state.slots[GSBase], offset)
	}
	return offset
}

func (x x86Step) address(op *x86Operand) term.Term {
	address := x.inSegment(op.Segment, x.offset(op, 8*x.inst.AddressSize))
	if op.Aligned {
		x.requireAligned(address, op.Size, MisalignedOperand)
	}
	return address
}

func (x x86Step) load(address term.Term, offset, size int) term.Term {
	return x.bus.Load(x.AddConst(address, uint64(offset)), size, x.inst.order)
}

func (x x86Step) store(address term.Term, offset int, v term.Term) {
	x.bus.Store(x.AddConst(address, uint64(offset)), v, x.inst.order)
}

func (x x86Step) place(i int) x86Place {
	op := x.operand(i)
	if op.Kind == disasm.X86Memory {
		return x86Place{op, x.address(op)}
	}
	return x86Place{op, term.None}
}

// get reads a general register, memory, or an immediate, which is as wide as the first operand.
func (x x86Step) get(p x86Place) term.Term {
	switch p.Kind {
	case disasm.X86General:
		return x.register(p.Reg, 8*p.Size)
	case disasm.X86Memory:
		return x.bus.Load(p.address, p.Size, x.inst.order)
	case disasm.X86HighByte:
		return x.Extract(x.state.slots[General(p.Reg)], 8, 8)
	}
	return x.constant(p.x86Operand, x.width())
}

func (x x86Step) constant(op *x86Operand, width int) term.Term {
	if value := x.linked(op); value != term.None {
		return x.Extract(value, 0, width)
	}
	return x.Const(width, uint64(op.Value))
}

// linked returns what a relocation makes of an immediate or a displacement, or None if there is none.
// The decoder does not say where operands lie, so a field is known by its value. An immediate comes last.
func (x x86Step) linked(op *x86Operand) term.Term {
	if !x.hasFields() {
		return term.None
	}
	return x.fieldOf(op)
}

func (x x86Step) fieldOf(op *x86Operand) term.Term {
	return x.relocated(func(f *Field) bool {
		holds := func(op x86Operand) bool {
			return op.Value == f.Sample || f.Size == 4 && op.Value == int64(uint32(f.Sample))
		}
		isImmediate := f.Offset+f.Size == int(x.inst.length) &&
			slices.ContainsFunc(x.inst.Operands, func(op x86Operand) bool { return op.Kind == disasm.X86Immediate && holds(op) })
		return f.Offset > 0 && f.Shift == 0 && bits.OnesCount64(f.Mask) == 8*f.Size && holds(*op) && isImmediate == (op.Kind == disasm.X86Immediate)
	})
}

func (x x86Step) put(p x86Place, v term.Term) {
	switch p.Kind {
	case disasm.X86General:
		x.setRegister(p.Reg, v)
	case disasm.X86Memory:
		x.bus.Store(p.address, v, x.inst.order)
	default:
		x.setHighByte(p.Reg, v)
	}
}

func (x x86Step) setHighByte(r cpu.Reg, v term.Term) {
	x.state.slots[General(r)] = insert(x.Arena, x.state.slots[General(r)], 8, v)
}

func (x x86Step) read(i int) term.Term {
	if op := x.operand(i); op.Kind == disasm.X86General {
		return x.register(op.Reg, 8*op.Size)
	}
	return x.get(x.place(i))
}

func (x x86Step) write(i int, v term.Term) {
	if op := x.operand(i); op.Kind == disasm.X86General {
		x.setRegister(op.Reg, v)
	} else {
		x.put(x.place(i), v)
	}
}

// keepUnless takes back, where cond fails, the changes to a register that held old.
func (x x86Step) keepUnless(cond term.Term, r cpu.Reg, old term.Term) {
	x.state.slots[General(r)] = x.Ite(cond, x.state.slots[General(r)], old)
}

// setRegisterIf does not touch the register where cond fails: not even its upper half.
func (x x86Step) setRegisterIf(cond term.Term, r cpu.Reg, v term.Term) {
	old := x.state.slots[General(r)]
	x.setRegister(r, v)
	x.keepUnless(cond, r, old)
}

func (x x86Step) push(v term.Term) {
	sp := &x.state.slots[General(cpu.RSP)]
	*sp = x.AddConst(*sp, -uint64(x.inst.StackSize))
	x.bus.Store(*sp, v, 0)
}

func (x x86Step) pop() term.Term {
	sp := &x.state.slots[General(cpu.RSP)]
	v := x.bus.Load(*sp, x.inst.StackSize, 0)
	*sp = x.AddConst(*sp, uint64(x.inst.StackSize))
	return v
}
