package verify

import (
	"slices"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/disasm"
)

// mistakenForNull returns the test after which a box or String that is not null was handed over as 0, unread.
func (t *Trace) mistakenForNull(f *failure) (step int, found bool) {
	if f.arg < 0 || f.check == ClassCheck || t.Handover == nil || t.Frame.refs[f.arg] == 0 || t.Argument(f.arg) != 0 {
		return 0, false
	}
	object := emu.Span{Start: t.Frame.refs[f.arg], Size: uint64(t.objects.Size(f.argKind(&t.Stub.Signature)))}
	if slices.ContainsFunc(t.Accesses, func(a emu.Access) bool { return object.Overlaps(spanOf(&a)) }) {
		return 0, false
	}
	for step := range t.Handover.Step {
		inst, next := t.inst(step), t.Steps[step].PC+uint64(t.inst(step).Len)
		if inst.Flow != disasm.Branch || t.Steps[step+1].PC == next {
			continue
		}
		if inst.Operands == 0 && step > 0 { // it goes by the flags
			step--
		}
		if t.Serves(step, f.arg) && t.inst(step).Dest == 0 {
			return step, true
		}
	}
	return 0, false
}

// culprit picks the step to look at first for a wrong value.
func (t *Trace) culprit(f *failure, origin Origin) (step int, found bool) {
	e, steps := f.evidence, origin.Steps
	if first, _, _, written := t.writerOf(e.step, e.place); written && e.byte > 0 && (len(steps) == 0 || steps[len(steps)-1] < first) {
		return first, true // it wrote the value's start, and stopped short
	}
	if len(steps) > 1 && !t.Stub.Contains(t.Steps[steps[0]].PC) {
		steps = steps[1:] // a callee may destroy; the fault is to use what it did
	}
	switch {
	case len(steps) == 0:
		return 0, false
	case e.step == t.End.Step: // something that had to be kept
		return steps[max(slices.IndexFunc(steps, func(step int) bool { return t.replaces(step, e) }), 0)], true
	case f.arg >= 0 && origin.Arg >= 0 && origin.Arg != f.arg && t.Handover != nil:
		return t.mixUp(steps, f.arg, origin.Arg), true
	}
	return steps[0], true
}

// replaces reports whether a step wrote over the value that the evidence should have shown.
func (t *Trace) replaces(step int, e *evidence) bool {
	got := t.Load(e.step, e.place.Address, t.word)
	if e.place.Reg != cpu.NoReg {
		got = t.Register(e.step, e.place.Reg).Low
	}
	wanted := func(old uint64) bool { return lowBytes(old^got^e.wrongBits, 4) == 0 }
	return slices.ContainsFunc(t.ChangesOf(step), func(c emu.Change) bool { return wanted(t.Register(step, c.Reg).Low) }) ||
		slices.ContainsFunc(t.AccessesOf(step), func(a emu.Access) bool { return a.Write && wanted(a.Old) })
}

// mixUp picks among the steps that carried another parameter to arg's place.
func (t *Trace) mixUp(steps []int, arg, other int) int {
	if i := slices.IndexFunc(steps, func(step int) bool { return t.overwrites(step, arg) }); i >= 0 {
		return steps[i]
	}
	// If the other also arrived where it should, the fault is where the two paths part.
	if proper := t.Origin(t.Handover.Step, t.outgoing(other)); proper.Arg == other {
		if i := slices.IndexFunc(steps, func(step int) bool { return !slices.Contains(proper.Steps, step) }); i >= 0 {
			return steps[i]
		}
	}
	return steps[len(steps)-1]
}

// overwrites reports whether a step replaces a parameter where it arrived, or any copy of it in memory.
func (t *Trace) overwrites(step, arg int) bool {
	home := t.Plan.Java.Args[arg].Reg
	if home != cpu.NoReg && t.inst(step).Dest.Has(home) && t.Origin(step, Place{Reg: home}).Arg == arg {
		return true
	}
	return slices.ContainsFunc(t.AccessesOf(step), func(a emu.Access) bool {
		return a.Write && t.Origin(step, InMemory(a.Address)).Arg == arg
	})
}
