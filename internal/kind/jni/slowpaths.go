package jni

import (
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/kind/vm"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

var (
	pollsOnReturn = vm.StateCheck.Rule("polls once the frame is gone")
	forwardsRight = vm.StateCheck.Rule("forwards just a pending exception")
	savesPollPC   = vm.StateCheck.Rule("saves the poll's PC")
)

// slowPaths holds, for each, whether the JVM has asked for it and the wrapper has yet to take it.
type slowPaths struct {
	entryBarrier, probe, returnPoll contract.Ghost

	returnPollPC contract.Ghost // of the last poll with the frame gone, or 0
}

func (w *Wrapper) declareSlowPaths(p *contract.Path) {
	s := &w.slow
	s.entryBarrier = p.NewGhost(w.Force(p, w.declareEntryBarrier(p), entryBarrierArmed))
	w.DeclareSlowPaths(p)
	s.probe = p.NewGhost(w.askForProbe(p, entryProbe))
	s.returnPoll, s.returnPollPC = p.NewGhost(term.False), p.NewGhost(p.Word(0))
}

func (w *Wrapper) askForProbe(p *contract.Path, e vm.Event) term.Term {
	return p.Or(term.Bool(w.JVM.SlowPaths.AlwaysProbes), w.Force(p, w.Vary(p, "probes", w.JVM.SlowPaths.MethodProbes, e), e))
}

func (w *Wrapper) notePoll(p *contract.Path) {
	if sp, known := p.OffsetIn(p.Stack, p.SP()); known && sp == p.EntryOffset() && p.Handovers() > 0 {
		pc := w.Stub.Base + uint64(p.Offset)
		if w.Target.ISA == cpu.ARM64 { // where the JVM knows the poll by the test that follows this load
			pc += 4
		}
		p.Record(w.slow.returnPollPC, p.Word(pc))
	}
}

func (w *Wrapper) requireProbe(p *contract.Path, which string) {
	w.RequireTaken(p, w.slow.probe, methodProbe.ID, "DTrace would miss the method's "+which)
}

func (w *Wrapper) requireSlowPathsTaken(p *contract.Path, forwards, polls bool) {
	s := &w.slow
	w.RequireSlowPathsTaken(p)
	w.requireProbe(p, "exit")
	pollPC, pending := p.Recall(s.returnPollPC), p.Not(p.IsZero(p.Recall(w.left.exception)))
	if w.JVM.SlowPaths.ReturnPoll || polls {
		p.Require(p.Not(p.IsZero(pollPC)), pollsOnReturn.Key(), func(v *contract.Violation) {
			v.Say("the wrapper leaves with no poll after its frame is gone, so a profiler's sample of that frame would be read too late")
		})
	}
	if polls { // that routine forwards any exception itself
		if saved := w.JVM.Thread.SavedPC; saved != 0 {
			w.RequireField(p, savesPollPC, saved, pollPC, "at "+returnPoll.ID, "so the JVM would not find the poll there, and would crash")
		}
		return
	}
	w.RequireTaken(p, s.returnPoll, returnPoll.ID, "a profiler's sample of its frame would be read after the frame is gone")
	p.Require(p.Eq(pending, term.Bool(forwards)), forwardsRight.Key(), func(v *contract.Violation) {
		if v.Say("the wrapper returns although an exception is pending, so its caller would run on"); forwards {
			v.Say("an exception is forwarded, but none is pending, so the JVM would crash")
		}
	})
}

func (w *Wrapper) callProbe(p *contract.Path, g *contract.Gate, owedAt int) term.Term {
	c := w.CallRuntime(p, g, 2, w.JVM.States.InJava)
	w.RequireThreadArgument(&c, 0)
	if method := uint64(w.JVM.Method); method != 0 {
		vm.RequireArgument(&c, 1, p.Word(method), "method", "the wrapper's own")
	}
	if p.Handovers() == owedAt {
		p.Record(w.slow.probe, term.False)
	}
	return c.Return()
}

// atSafepoint is what else may happen there.
func (w *Wrapper) atSafepoint(p *contract.Path) {
	if armed := w.ArmPoll(p, returnPollArmed); w.JVM.SlowPaths.ReturnPoll {
		p.Record(w.slow.returnPoll, w.Force(p, armed, returnPollArmed))
	}
	w.throw(p) // an asynchronous one
}
