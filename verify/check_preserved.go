package verify

import (
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/text"
)

func checkPreserved(r *Run) {
	switch {
	case r.Outcome == Returned:
		r.checkCallerState(r.Frame.CallerSP, "on return")
	case r.Outcome == Left && r.left.routine.unwinds:
		when := "at " + text.Printable(string(r.left.symbol))
		r.checkCallerState(r.Frame.EntrySP, when)
		if got, want := r.Load(r.End.Step, r.Frame.EntrySP, r.word), r.Frame.ReturnAddress; got != want {
			r.fail(r.Offset(r.End.Step), "the return address is not intact %s", when).
				values(text.Hex(want, r.word), text.Hex(got, r.word)).foundAt(r.End.Step, InMemory(r.Frame.EntrySP), got^want)
		}
	case r.missed() && (r.Handover != nil || r.Frame.Entry == Verified):
		r.fail(r.Offset(r.End.Step), "the stub goes to ic_miss instead of returning").unless(ProbeCheck, ClassCheck)
	}
}

// checkCallerState holds that the run ended with the given SP, and all else that its caller relies on.
func (r *Run) checkCallerState(sp uint64, when string) {
	isa, end := r.Plan.ISA, &r.End
	same := func(reg cpu.Reg, want, mask uint64) {
		if got := end.Registers[reg].Low; (got^want)&mask != 0 {
			r.fail(r.Offset(end.Step), "%s is not intact %s", RegName(isa, reg), when).apart().
				values(text.Hex(want, r.word), text.Hex(got, r.word)).foundAt(end.Step, Place{Reg: reg}, (got^want)&mask)
		}
	}
	for reg := range r.target.Preserved().All() {
		if reg == isa.SP() {
			same(reg, sp, ^uint64(0))
		} else {
			same(reg, r.Frame.Registers[reg].Low, ^uint64(0))
		}
	}
	same(emu.FPControl, r.rules.control, r.rules.controlBits)
	r.checkDirection(end.Step, end.Registers[emu.Flags].Low, when)
}

func (r *Run) checkDirection(step int, flags uint64, when string) {
	if flags&r.rules.direction != 0 {
		r.fail(r.Offset(step), "the direction flag is set %s", when).foundAt(step, Place{Reg: emu.Flags}, r.rules.direction)
	}
}

// returnedIntact reports whether the caller got control back in good order.
func (r *Run) returnedIntact() bool {
	before := len(r.problems)
	r.checkCallerState(r.Frame.CallerSP, "")
	intact := len(r.problems) == before
	r.problems = r.problems[:before]
	return intact && r.Outcome == Returned
}
