package verify

import (
	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/disasm"
	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/stub"
)

func checkEntry(r *Run) {
	if r.Frame.ID.Index != 0 { // no frame can show more than the first
		return
	}
	offset := r.Stub.VerifiedEntry
	if problem := r.rules.entryProblem(r.set, r.Stub.Base+uint64(offset), r.Stub.Code[offset:]); problem != "" {
		r.fail(offset, "the verified entry %s", problem)
	}
}

func (r *Run) leftFor(id RoutineID) bool { return r.Outcome == Left && r.left.routine.ID == id }

func (r *Run) missed() bool { return r.leftFor(stub.ICMiss) }

func (r *Run) passedVerifiedEntry() bool {
	return r.Frame.Entry == Verified || r.Handover != nil || r.FirstStepAt(r.Stub.VerifiedEntry) >= 0
}

func checkClass(r *Run) {
	switch entry := r.Frame.Entry; {
	case entry == Verified:
	case r.Outcome == Faulted && !r.passedVerifiedEntry():
		r.failFault("the class check").unless(CompletionCheck)
	case entry == ClassHit && r.missed():
		r.fail(r.firstBranch(), "a receiver of the expected class is sent to ic_miss")
	case entry == ClassHit && r.Outcome != Unjudged && !r.passedVerifiedEntry():
		r.fail(r.firstBranch(), "a receiver of the expected class does not get to run the wrapper")
	case entry == ClassMiss && r.missed():
		r.checkCallIntact()
	case entry == ClassMiss && r.Outcome != Unjudged:
		r.fail(r.firstBranch(), "a receiver of another class does not reach ic_miss; the classes differ in the bits %#x", r.Frame.recipe.classFlip)
	}
}

func (r *Run) firstBranch() int {
	for i, step := range r.Steps {
		if inst := r.machine.InstAt(step.PC); inst != nil && inst.Flow != disasm.Next {
			return r.Offset(i)
		}
	}
	return 0
}

// checkCallIntact holds that ic_miss can make the call again as if the stub had never run.
func (r *Run) checkCallIntact() {
	t, f, sig := r.target, r.Frame, &r.Stub.Signature
	intact := func(name func() string, arg int, place Place, want uint64, size int) {
		if got := r.valueAt(&r.End, place, size); got != want {
			r.fail(r.Offset(r.End.Step), "%s is not intact at ic_miss", name()).about(arg).
				values(hex(want, size), hex(got, size)).foundAt(r.End.Step, place, got^want)
		}
	}
	named := func(name string) func() string { return func() string { return name } }
	if link := t.ISA.Link(); link != cpu.NoReg {
		intact(named("the return address"), stub.NoArg, Place{Reg: link}, f.ReturnAddress, r.word)
	} else {
		intact(named("the return address"), stub.NoArg, InMemory(f.EntrySP), f.ReturnAddress, r.word)
	}
	intact(named("the expected class"), stub.NoArg, Place{Reg: t.ExpectedClass}, f.Registers[t.ExpectedClass].Low, r.word)
	intact(named("the receiver"), stub.NoArg, placeOf(r.Plan.Receiver, f.CallerSP), f.receiver, r.word)
	for arg, param := range sig.Params {
		want, size := f.incoming(t, param.Kind(), arg)
		intact(func() string { return argName(sig, arg) }, arg, placeOf(r.Plan.Java.Args[arg], f.CallerSP), want, size)
	}
	r.checkCallerState(f.EntrySP, "at ic_miss")
}

func checkPreserved(r *Run) {
	switch {
	case r.Outcome == Returned:
		r.checkCallerState(r.Frame.CallerSP, "on return")
	case r.Outcome == Left && r.left.routine.unwinds:
		when := "at " + text.Printable(string(r.left.symbol))
		r.checkCallerState(r.Frame.EntrySP, when)
		if got, want := r.Load(r.End.Step, r.Frame.EntrySP, r.word), r.Frame.ReturnAddress; got != want {
			r.fail(r.Offset(r.End.Step), "the return address is not intact %s", when).
				values(hex(want, r.word), hex(got, r.word)).foundAt(r.End.Step, InMemory(r.Frame.EntrySP), got^want)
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
				values(hex(want, r.word), hex(got, r.word)).foundAt(end.Step, Place{Reg: reg}, (got^want)&mask)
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

func checkCalls(r *Run) {
	misaligned := r.machine.MisalignedSP()
	if misaligned >= 0 {
		r.Fail(misaligned, "SP is used as a base while %d bytes off 16-byte alignment", r.Steps[misaligned].SP%callconv.StackAlignment)
	}
	for i := range r.Calls {
		c := &r.Calls[i]
		if off := c.SP % callconv.StackAlignment; off != 0 && misaligned < 0 {
			r.Fail(c.Step, "%s is called with SP %d bytes off 16-byte alignment", text.Printable(string(c.Symbol)), off)
		}
		r.checkDirection(c.Step, c.flags, "at a call")
		if c.takesRecord {
			r.Fail(c.Step, "the frame has no room for %s of %s", c.ownedName(), text.Printable(string(c.Symbol)))
		}
		if bad := c.rejected; bad != nil {
			p := r.fail(r.Offset(c.Step), "%s gets an invalid argument: %s", text.Printable(string(c.Symbol)), bad.text)
			if p.topic = bad.format; bad.place != nil {
				p.foundAt(c.Step, *bad.place, bad.cutBits).evidence.aside = true
			}
		}
	}
}

func checkCompletion(r *Run) {
	// A write to the code is the memory check's to report.
	if r.Outcome == Faulted && r.stop.Cause != emu.CodeWrite && r.passedVerifiedEntry() {
		r.failFault("the stub")
	}
}

// failFault reports why the run was cut short.
func (r *Run) failFault(subject string) *problem {
	step, offset := r.End.Step, r.Offset(r.End.Step)
	if step < 0 {
		return r.fail(NoOffset, "%s is entered at %#x, where no instruction can start", subject, r.stop.Address)
	}
	address, inst := r.describeAddress(step, r.stop.Address), r.set.Decode(r.Stub.Code[offset:])
	switch r.stop.Cause {
	case emu.Trap:
		return r.fail(offset, "%s runs a breakpoint that is not the probe", subject)
	case emu.Forbidden:
		return r.fail(offset, "%s runs %s", subject, map[disasm.Class]string{
			disasm.Undefined: "an undefined instruction", disasm.Privileged: "a privileged instruction", disasm.SystemCall: "a system call",
		}[inst.Class])
	case emu.WildJump:
		return r.failWildJump(subject, &inst, address)
	case emu.BadRead:
		return r.blameBase(r.fail(offset, "%s faults reading %s", subject, address), &inst)
	case emu.BadWrite, emu.CodeWrite:
		return r.blameBase(r.fail(offset, "%s faults writing %s", subject, address), &inst)
	case emu.Misaligned:
		return r.fail(offset, "%s faults on %s, which this instruction needs 16-aligned", subject, address)
	case emu.OverBudget:
		return r.fail(offset, "%s is still running after 1,000,000 instructions or 1,000 calls", subject)
	}
	return r.fail(offset, "%s raises a CPU exception, such as a division error", subject)
}

// blameBase asks where the pointer of a faulting access came from.
func (r *Run) blameBase(p *problem, inst *emu.Inst) *problem {
	if inst.HasBase {
		p.foundAt(r.End.Step, Place{Reg: inst.Base}, r.cutBits(r.End.Registers[inst.Base].Low)).evidence.aside = true
	}
	return p
}

func (r *Run) failWildJump(subject string, inst *emu.Inst, address string) *problem {
	step := r.End.Step
	verb := [...]string{disasm.Next: "runs on to", disasm.Branch: "goes to", disasm.Jump: "jumps to", disasm.Call: "calls", disasm.Return: "returns to"}[inst.Flow]
	p := r.fail(r.Offset(step), "%s %s %s, which is not an instruction of its own, its caller or a routine", subject, verb, address)
	switch {
	case inst.Via == disasm.ViaRegister:
		p.foundAt(step, Place{Reg: inst.TargetReg}, 0).evidence.aside = true
	case inst.Flow == disasm.Return:
		p.foundAt(step, InMemory(r.Steps[step].SP), 0).evidence.aside = true
	}
	return p
}
