package verify

import (
	"github.com/stubcheck/stubcheck/cpu"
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
	case entry == ClassHit && r.Handover != nil && r.FirstStepAt(r.Stub.VerifiedEntry) < 0:
		r.fail(r.firstBranch(), "a receiver of the expected class bypasses the verified entry, so a jump written there would not stop it").unless(StackBangCheck)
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
				values(text.Hex(want, size), text.Hex(got, size)).foundAt(r.End.Step, place, got^want)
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
