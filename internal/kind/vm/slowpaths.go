package vm

import (
	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/machine/term"
	"github.com/stubcheck/stubcheck/stub"
)

var takesSlowPath = StateCheck.Rule("takes a slow path when the JVM asks")

// slowPaths are those on the way back from native code.
type slowPaths struct {
	guard     contract.Ghost // the JVM has asked for it, and the stub has yet to take it
	idlePoll  term.Term
	watermark term.Term // whether that is this frame's SP
}

// DeclareSlowPaths is for a stub that leaves Java.
func (w *Code) DeclareSlowPaths(p *contract.Path) {
	s := &w.slow
	s.watermark = term.False
	if poll := w.JVM.SlowPaths.Poll; poll != nil {
		s.idlePoll = idle(p, "poll", poll)
		// The JVM puts a watermark only at the frame of a method.
		if c := w.JVM.Collector; c != nil && c.Watermarks && !w.Bare && poll.Size == w.Word && w.Stub.FrameWords != nil {
			s.watermark = p.Flag("watermark", w.Scenario.Has(Watermark))
			s.idlePoll = p.Ite(s.watermark, w.FrameSP(p), s.idlePoll)
		}
	}
	s.guard = p.NewGhost(term.False)
}

// ArmPoll is vary for the poll, which keeps one idle value throughout.
func (w *Code) ArmPoll(p *contract.Path, e Event) term.Term {
	if w.JVM.SlowPaths.Poll == nil || w.JVM.SlowPaths.Poll.OneOf == nil {
		return w.Vary(p, "poll", w.JVM.SlowPaths.Poll, e)
	}
	return w.arm(p, "poll", w.JVM.SlowPaths.Poll, e, w.slow.idlePoll)
}

// AskForSlowPaths is done during the native call, so that a test made before it misses the request.
func (w *Code) AskForSlowPaths(p *contract.Path) {
	s, paths := &w.slow, &w.JVM.SlowPaths
	armed := w.Force(p, w.ArmPoll(p, SafepointPending), SafepointPending)
	flags := stub.JNITrigger{Offset: w.JVM.Thread.SuspendFlags, Size: 4, AnyOf: 1<<32 - 1}
	if release := w.JVM.Release; 17 <= release && release <= 25 { // no table lists the flags, but these have all in the lowest byte
		w.SetField(p, flags.Offset, p.Const(32, 0))
		flags.Size, flags.AnyOf = 1, 0xff
	}
	suspended := w.Force(p, w.Vary(p, "suspend", &flags, Suspension), Suspension)
	p.Record(w.Thread.safepoint, p.Or(w.Force(p, s.watermark, Watermark), p.Or(armed, suspended)))
	p.Record(s.guard, w.Force(p, w.Vary(p, "guard", paths.Guard, GuardOff), GuardOff))
}

// RequireTaken holds that a slow path is no longer owed. It asks only once.
func (w *Code) RequireTaken(p *contract.Path, owed contract.Ghost, path, harm string) {
	if cond := p.Recall(owed); cond != term.False {
		p.Require(p.Not(cond), takesSlowPath.On(path), func(v *contract.Violation) {
			v.Say("the JVM asks for the %s path, and the wrapper does not take it, so %s", path, harm)
		})
		if !p.Contract.Skips(StateCheck.ID) {
			p.Record(owed, term.False)
		}
	}
}

func (w *Code) requireStopped(p *contract.Path) {
	w.RequireTaken(p, w.Thread.safepoint, Safepoint.ID, "Java code would run during a collection, or while its thread is suspended")
}

func (w *Code) callReguard(p *contract.Path, g *contract.Gate) term.Term {
	c := w.CallRuntime(p, g, 0, w.JVM.States.InJava)
	p.Record(w.slow.guard, term.False)
	return c.Return()
}

// RequireSlowPathsTaken holds that neither a safepoint nor the stack's guard is still owed.
func (w *Code) RequireSlowPathsTaken(p *contract.Path) {
	w.requireStopped(p)
	w.RequireTaken(p, w.slow.guard, Reguard.ID, "the next stack overflow would kill the process")
	if paths := &w.JVM.SlowPaths; paths.Poll == nil || paths.Guard == nil {
		p.GiveUp(term.True, "ends a path, but the saved facts do not say when the JVM asks for a safepoint or for its stack guard")
	}
}

func (w *Code) atPoll(p *contract.Path) {
	if w.requireVisible(p, "the poll"); w.Polls != nil {
		w.Polls(p)
	}
}

func (w *Code) callSafepoint(p *contract.Path, g *contract.Gate) term.Term {
	c := w.CallRuntime(p, g, 1, w.JVM.States.InNativeTrans)
	w.RequireThreadArgument(&c, 0)
	w.RequireWalkable(p, "at "+Safepoint.ID)
	p.Require(p.Not(p.Recall(w.Thread.backInHeap)), waitsForHeap.On("again"), func(v *contract.Violation) {
		v.Say("the wrapper stops for a safepoint after it has touched what a collection changes, so what it read would be stale")
	})
	p.Record(w.Thread.safepoint, term.False)
	p.Record(w.Thread.unfenced, term.False)
	w.SetField(p, w.JVM.Thread.SuspendFlags, p.Const(32, 0))
	if w.Stops != nil {
		w.Stops(p)
	}
	return c.Return()
}
