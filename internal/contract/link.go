package contract

import (
	"github.com/stubcheck/stubcheck/internal/machine/lift"
	"github.com/stubcheck/stubcheck/internal/machine/term"
	"github.com/stubcheck/stubcheck/internal/program/image"
	"github.com/stubcheck/stubcheck/internal/program/relocation"
)

// This file says what a linker or a loader does to an instruction: it fills its fields, and may put code in the way of a jump.

// valueOf returns what goes into a fixup of a module. That it fits is a premise, since a linker would refuse any other layout.
func (w *World) valueOf(f *image.Fixup, in *image.Module) term.Term {
	place := w.CountFromInstruction(f.At+image.Address(f.Origin()), image.Ref{Module: in, Address: f.At})
	value := f.Value(w.Arena, w.AddressOf(w.placeFrom(f.ToFragment, f.To)), w.AddressOf(w.placeFrom(f.MinusFragment, f.Minus)), place)
	if m := f.To.Module; m != nil && w.isOutsideVariable(m) && !f.Bridged && w.IsConcrete() {
		w.engine.Distrust(usesOutside(m))
	}
	if _, known := w.fitting[f.At]; !known && !f.Bridged {
		field := f.Field
		w.fitting[f.At] = struct{}{}
		w.Assume("each relocation reaches its symbol", term.None, func() term.Term { return field.Fits(w.Arena, value) })
	}
	return value
}

// Link fills a placement with the values of the fixups of the instruction in hand. It gives up, and reports false, if one is not known.
func (p *Path) Link(into *lift.Placement, code []byte, fixups []image.Fixup) bool {
	m := p.Contract.Image.ModuleAt(p.PC)
	into.Bias, into.Fields = p.CountFromInstruction(p.PC, image.Ref{Module: m}), into.Fields[:0]
	for i := range fixups {
		f := &fixups[i]
		if f.Problem != nil {
			p.GiveUp(term.True, "cannot be linked: "+f.Problem.Error())
			return false
		}
		value, offset := p.valueOf(f, m), int(f.At-p.PC)
		switch _, constant := p.Value(value); {
		case p.IsConcrete() || constant && !f.Relaxable: // the instruction's bytes have it
		case offset < 0 || offset+f.Size > p.Length:
			p.GiveUp(term.True, "holds only a part of a relocation's field")
			return false
		default:
			field := lift.Field{Offset: offset, Size: f.Size, Mask: f.Mask(), Shift: f.Shift(), Value: value, Bridged: f.Bridged, Sample: relocation.LoadSigned(code[offset:][:f.Size])}
			if f.Relaxable {
				p.linkRelaxable(&field, f, m)
			} else if !f.Bridged || f.IsHalf() {
				field.Value = f.Operand(p.Arena, value)
			}
			into.Fields = append(into.Fields, field)
		}
	}
	return true
}

// linkRelaxable completes the field of one of the instructions for an address that a linker may join. Its Value is still the whole.
func (w *World) linkRelaxable(field *lift.Field, f *image.Fixup, in *image.Module) {
	from := w.Word(0)
	if origin := f.At + image.Address(f.Origin()); f.Relative {
		from = w.CountFromInstruction(origin, image.Ref{Module: in, Address: origin})
	}
	upper, whole := f.UpperOf(w.Arena, field.Value), w.Add(from, field.Value)
	field.Relaxable = lift.Relaxable{Symbol: w.AddConst(whole, uint64(-f.Addend)), Withholds: !f.IsLowerHalf()}
	switch r := &field.Relaxable; {
	case f.IsUpperHalf():
		field.Value = upper
	case f.IsLowerHalf():
		field.Value, r.Takes, r.Gives, r.FromThread = w.Word(0), w.Add(from, upper), whole, f.ThreadOffset && !f.ViaGOT
	default: // it adds the thread pointer
		r.Takes, r.Gives = upper, upper
	}
}

var givesGOT = CompletionCheck.Rule("gives the PLT the GOT")

// requireGOT asserts that a call which may go through a PLT has the GOT's address in the register that the PLT reads.
func (p *Path) requireGOT(d *image.Detour, taken term.Term) {
	lacks, reg := p.And(taken, p.Not(p.Eq(p.Reg(d.GOTRegister), p.AddressOfRef(d.GOT)))), p.Contract.ISA.RegName(d.GOTRegister)
	if d.MayBeFixed {
		p.GiveUp(lacks, "goes through the PLT without the GOT's address in "+reg+", which is right only in a program at a fixed address; "+
			"give the linked file, or state the callee's address with --symbol")
		return
	}
	p.Require(p.Not(lacks), givesGOT.Key(), func(v *Violation) {
		v.Say("in a library or a PIE this goes through the PLT, which jumps astray unless %s holds the GOT's address", reg)
	})
}

// TakeDetour destroys, where taken holds, whatever the code between a jump and its target may destroy, as a linker's veneer does.
func (p *Path) TakeDetour(d *image.Detour, taken term.Term) {
	if d.GOT.Module != nil {
		p.requireGOT(d, taken)
	}
	havoc := func(old term.Term) term.Term {
		if p.IsConcrete() {
			return p.Ite(taken, p.Const(p.Width(old), p.Dice.Roll()), old)
		}
		return p.Ite(taken, p.Undefined(p.Width(old)), old)
	}
	for reg := range d.Destroys.All() {
		p.SetReg(reg, havoc(p.Reg(reg)))
	}
	for reg := range d.Narrows.All() {
		p.CPU.Set(p.Arena, lift.Lane(reg, 1), havoc(p.CPU.Get(p.Arena, lift.Lane(reg, 1))))
	}
	if sp, known := p.depthAt(p.SP()); known && d.UsesStack {
		p.lapse(sp-StackBelow, sp)
	}
	flags := p.Const(32, 0)
	if taken != term.True { // the old ones are dear to work out
		flags = p.CPU.StatusFlags(p.Arena)
	}
	p.CPU.SetStatusFlags(p.Arena, havoc(flags))
}
