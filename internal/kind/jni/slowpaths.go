package jni

import (
	"fmt"
	"math/bits"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/term"
	"github.com/stubcheck/stubcheck/stub"
)

var (
	takesSlowPath  = stateCheck.Rule("takes a slow path when the JVM asks")
	pollsOnReturn  = stateCheck.Rule("polls once the frame is gone")
	forwardsRight  = stateCheck.Rule("forwards just a pending exception")
	savesPollPC    = stateCheck.Rule("saves the poll's PC")
	barrierInFrame = stateCheck.Rule("enters the barrier with its frame built")
)

// slowPaths holds, for each, whether the JVM has asked for it and the wrapper has yet to take it.
type slowPaths struct {
	entryBarrier, probe, safepoint, guard, returnPoll contract.Ghost

	returnPollPC contract.Ghost // of the last poll with the frame gone, or 0
	idlePoll     term.Term
	watermark    term.Term // whether that is this frame's SP
}

func (w *Wrapper) declareSlowPaths(p *contract.Path) {
	s := &w.slow
	s.entryBarrier = p.NewGhost(w.force(p, w.vary(p, "entry-barrier", w.jvm.SlowPaths.EntryBarrier, entryBarrierArmed), entryBarrierArmed))
	s.watermark = term.False
	if poll := w.jvm.SlowPaths.Poll; poll != nil {
		s.idlePoll = idle(p, "poll", poll)
		if c := w.jvm.Collector; c != nil && c.Watermarks && poll.Size == w.word && w.Stub.FrameWords != nil {
			s.watermark = p.Flag("watermark", w.scenario.has(watermark))
			s.idlePoll = p.Ite(s.watermark, w.frameSP(p), s.idlePoll)
		}
	}
	s.probe = p.NewGhost(w.askForProbe(p, entryProbe))
	s.safepoint, s.guard, s.returnPoll, s.returnPollPC = p.NewGhost(term.False), p.NewGhost(term.False), p.NewGhost(term.False), p.NewGhost(p.Word(0))
}

// vary gives a trigger any value, and returns whether that asks for its path. The sample does in the scenarios with an event.
func (w *Wrapper) vary(p *contract.Path, name string, t *stub.JNITrigger, e event) term.Term {
	if t == nil {
		return term.False
	}
	if t.OneOf != nil || bits.OnesCount64(uint64(t.AnyOf)) == 1 {
		return w.arm(p, name, t, e, idle(p, name, t))
	}
	value := p.Input(name, 8*t.Size, sampleOf(t, w.scenario.has(e)))
	p.Store(w.triggerAddress(p, t), value)
	return asks(p, t, value)
}

// idle declares what a trigger holds unless it is armed. That may be anything, since a slow path taken in vain must work too.
func idle(p *contract.Path, name string, t *stub.JNITrigger) term.Term {
	return p.Input("idle-"+name, 8*t.Size, sampleOf(t, false))
}

// arm is vary as a choice between two values, for which the wrapper's test comes out plain.
func (w *Wrapper) arm(p *contract.Path, name string, t *stub.JNITrigger, e event, idle term.Term) term.Term {
	asked, value := p.Flag(name, w.scenario.has(e)), p.Or(idle, p.Const(8*t.Size, uint64(t.AnyOf)))
	for i, armed := range t.OneOf {
		if constant := p.Const(8*t.Size, uint64(armed)); i == 0 {
			value = constant
		} else {
			value = p.Ite(p.Flag(fmt.Sprint(name, i), false), constant, value)
		}
	}
	p.Store(w.triggerAddress(p, t), p.Ite(asked, value, idle))
	return asked
}

// armPoll is vary for the poll, which keeps one idle value throughout.
func (w *Wrapper) armPoll(p *contract.Path, e event) term.Term {
	if w.jvm.SlowPaths.Poll == nil || w.jvm.SlowPaths.Poll.OneOf == nil {
		return w.vary(p, "poll", w.jvm.SlowPaths.Poll, e)
	}
	return w.arm(p, "poll", w.jvm.SlowPaths.Poll, e, w.slow.idlePoll)
}

func (w *Wrapper) triggerAddress(p *contract.Path, t *stub.JNITrigger) term.Term {
	if t.Global != 0 {
		return p.Word(uint64(t.Global))
	}
	return p.AddressOf(w.thread.At(int64(t.Offset)))
}

func asks(p *contract.Path, t *stub.JNITrigger, value term.Term) term.Term {
	constant := func(c stub.HexWord) term.Term { return p.Const(8*t.Size, uint64(c)) }
	switch {
	case t.Unless != nil:
		return p.Not(p.Eq(value, constant(*t.Unless)))
	case t.AnyOf != 0:
		return p.Not(p.IsZero(p.And(value, constant(t.AnyOf))))
	}
	matches := term.False
	for _, c := range t.OneOf {
		matches = p.Or(matches, p.Eq(value, constant(c)))
	}
	return matches
}

func sampleOf(t *stub.JNITrigger, asking bool) uint64 {
	switch {
	case t.Unless != nil && asking:
		return uint64(*t.Unless ^ 1)
	case t.Unless != nil:
		return uint64(*t.Unless)
	case t.AnyOf != 0 && asking:
		return 1 << bits.TrailingZeros64(uint64(t.AnyOf))
	case asking:
		return uint64(t.OneOf[0])
	case t.AnyOf == 0 && t.Global == 0: // an idle poll word lies above every frame
		return ^uint64(t.OneOf[0]) & (1<<(8*t.Size) - 1)
	}
	return 0
}

func (w *Wrapper) askForProbe(p *contract.Path, e event) term.Term {
	return p.Or(term.Bool(w.jvm.SlowPaths.AlwaysProbes), w.force(p, w.vary(p, "probes", w.jvm.SlowPaths.MethodProbes, e), e))
}

// askForSlowPaths is done during the native call, so that a test made before it misses the request.
func (w *Wrapper) askForSlowPaths(p *contract.Path) {
	s, paths := &w.slow, &w.jvm.SlowPaths
	armed := w.force(p, w.armPoll(p, safepointPending), safepointPending)
	flags := stub.JNITrigger{Offset: w.jvm.Thread.SuspendFlags, Size: 4, AnyOf: 1<<32 - 1}
	suspended := w.force(p, w.vary(p, "suspend", &flags, suspension), suspension)
	p.Record(s.safepoint, p.Or(w.force(p, s.watermark, watermark), p.Or(armed, suspended)))
	p.Record(s.guard, w.force(p, w.vary(p, "guard", paths.Guard, guardOff), guardOff))
	p.Record(s.probe, w.askForProbe(p, exitProbe))
}

func (w *Wrapper) atPoll(p *contract.Path) {
	w.requireVisible(p, "the poll")
	if sp, known := p.OffsetIn(p.Stack, p.SP()); known && sp == p.EntryOffset() && p.Handovers() > 0 {
		p.Record(w.slow.returnPollPC, p.Word(w.Stub.Base+uint64(p.Offset)))
	}
}

// requireTaken holds that a slow path is no longer owed. It asks only once.
func (w *Wrapper) requireTaken(p *contract.Path, owed contract.Ghost, path, harm string) {
	if cond := p.Recall(owed); cond != term.False {
		p.Require(p.Not(cond), takesSlowPath.On(path), func(v *contract.Violation) {
			v.Say("the JVM asks for the %s path, and the wrapper does not take it, so %s", path, harm)
		})
		if !p.Contract.Skips(stateCheck.ID) {
			p.Record(owed, term.False)
		}
	}
}

func (w *Wrapper) requireEntryBarrier(p *contract.Path) {
	w.requireTaken(p, w.slow.entryBarrier, entryBarrier.ID, "it would use a stale mirror, or run while the collector unloads it")
}

func (w *Wrapper) requireProbe(p *contract.Path, which string) {
	w.requireTaken(p, w.slow.probe, methodProbe.ID, "DTrace would miss the method's "+which)
}

func (w *Wrapper) requireStopped(p *contract.Path) {
	w.requireTaken(p, w.slow.safepoint, safepoint.ID, "Java code would run during a collection, or while its thread is suspended")
}

func (w *Wrapper) requireSlowPathsTaken(p *contract.Path, forwards, polls bool) {
	s := &w.slow
	w.requireStopped(p)
	w.requireProbe(p, "exit")
	w.requireTaken(p, s.guard, reguard.ID, "the next stack overflow would kill the process")
	pollPC, pending := p.Recall(s.returnPollPC), p.Not(p.IsZero(p.Recall(w.thread.exception)))
	if w.jvm.SlowPaths.ReturnPoll || polls {
		p.Require(p.Not(p.IsZero(pollPC)), pollsOnReturn.Key(), func(v *contract.Violation) {
			v.Say("the wrapper leaves with no poll after its frame is gone, so a profiler's sample of that frame would be read too late")
		})
	}
	if polls { // that routine forwards any exception itself
		if saved := w.jvm.Thread.SavedPC; saved != 0 {
			w.requireField(p, savesPollPC, saved, pollPC, "at "+returnPoll.ID, "so the JVM would not find the poll there, and would crash")
		}
		return
	}
	w.requireTaken(p, s.returnPoll, returnPoll.ID, "a profiler's sample of its frame would be read after the frame is gone")
	p.Require(p.Eq(pending, term.Bool(forwards)), forwardsRight.Key(), func(v *contract.Violation) {
		if v.Say("the wrapper returns although an exception is pending, so its caller would run on"); forwards {
			v.Say("an exception is forwarded, but none is pending, so the JVM would crash")
		}
	})
}

func (w *Wrapper) callSafepoint(p *contract.Path, g *contract.Gate) term.Term {
	c := w.callRuntime(p, g, 1, w.jvm.States.InNativeTrans)
	w.requireThreadArgument(&c, 0)
	w.requireWalkable(p, "at "+safepoint.ID)
	p.Record(w.slow.safepoint, term.False)
	p.Record(w.thread.unfenced, term.False)
	w.setField(p, w.jvm.Thread.SuspendFlags, p.Const(32, 0))
	if armed := w.armPoll(p, returnPollArmed); w.jvm.SlowPaths.ReturnPoll {
		p.Record(w.slow.returnPoll, w.force(p, armed, returnPollArmed))
	}
	w.throw(p) // an asynchronous one
	return c.Return()
}

func (w *Wrapper) callReguard(p *contract.Path, g *contract.Gate) term.Term {
	c := w.callRuntime(p, g, 0, w.jvm.States.InJava)
	p.Record(w.slow.guard, term.False)
	return c.Return()
}

func (w *Wrapper) callEntryBarrier(p *contract.Path, g *contract.Gate) term.Term {
	c := w.callRuntime(p, g, 0, w.jvm.States.InJava)
	p.Require(term.Bool(w.Stub.FrameWords == nil || c.SP == w.frameSP(p)), barrierInFrame.Key(), func(v *contract.Violation) {
		v.Say("the entry barrier is called without just the wrapper's frame on the stack, so it could not unwind that frame")
	})
	p.Record(w.slow.entryBarrier, term.False)
	c.Keeps.Whole |= w.Target.ISA.General()
	for _, reg := range w.Target.Java.Floats {
		c.Keeps.Low |= 1 << reg
	}
	return c.Return()
}

func (w *Wrapper) callProbe(p *contract.Path, g *contract.Gate, owedAt int) term.Term {
	c := w.callRuntime(p, g, 2, w.jvm.States.InJava)
	w.requireThreadArgument(&c, 0)
	if method := uint64(w.jvm.Method); method != 0 {
		requireArgument(&c, 1, p.Word(method), "method", "the wrapper's own")
	}
	if p.Handovers() == owedAt {
		p.Record(w.slow.probe, term.False)
	}
	return c.Return()
}
