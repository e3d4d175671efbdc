package jni

import (
	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/lift"
	"github.com/stubcheck/stubcheck/internal/term"
)

// From its store of the native state, a thread is at the collector's mercy. It is back in charge only once it has
//
//  1. stored the transition state,
//  2. made that visible to other threads,
//  3. then read the poll and the suspend flags, and stopped if they asked for it.
//
// Until then it may touch no object, handle or collector's field, and its anchor must stand.

var (
	hasState       = stateCheck.Rule("has the right state")
	entersStates   = stateCheck.Rule("enters the states in order")
	writesOwnField = stateCheck.Rule("writes only its own fields")
	leavesField    = stateCheck.Rule("leaves a field right")
	pollsLast      = orderCheck.Rule("polls after the transition is visible")
	waitsForHeap   = orderCheck.Rule("leaves the heap alone while in native")
	restoresFP     = contract.PreservedCheck.Rule("restores floating-point control")
)

// thread is the JavaThread, and how far it has come.
type thread struct {
	*contract.Region
	handles *contract.Region

	inNative  contract.Ghost // the state that it last stored
	unfenced  contract.Ghost // it has left that state, but others may not see that yet
	exception contract.Ghost // the one that must be pending
}

func (w *Wrapper) declareThread(p *contract.Path) {
	layout, t, alignment := &w.jvm.Thread, &w.thread, w.word
	if w.jvm.Locks.Biased != 0 {
		alignment = 1 << biasOwnerShift // a mark holds the thread's address above its other bits
	}
	t.Region = w.DeclareThread(p, layout.Size, alignment)
	t.Rights, t.Permit = contract.Readable|contract.Writable, w.watchThread
	if w.jvm.Snapshot != nil {
		t.Bytes = w.jvm.Snapshot.Thread
	}
	w.setField(p, layout.State, p.Const(32, uint64(w.jvm.States.InJava)))
	for _, offset := range []int{layout.AnchorSP, layout.AnchorPC, layout.AnchorFP, layout.PendingException} {
		w.setField(p, offset, p.Word(0))
	}
	top := int64(w.jvm.Handles.BlockTop)
	t.handles = p.Declare(contract.Region{
		Name: "handles", Base: w.besideThread(p, "handles", w.jvm.Handles.BlockSize, handleBlockAt), Start: top, End: top + 4,
		Rights: contract.Readable | contract.Writable, Role: handleBlockRegion,
	})
	t.inNative, t.unfenced, t.exception = p.NewGhost(term.False), p.NewGhost(term.False), p.NewGhost(p.Word(0))
	p.Stack.Permit = w.watchStack
	if control := w.jvm.RestoredFPControl; control != 0 {
		p.CPU.Set(p.Arena, lift.FPControl, p.Const(32, uint64(control)))
	}
}

func (w *Wrapper) field(p *contract.Path, offset, size int) term.Term {
	return p.Read(w.thread.At(int64(offset)), size)
}

func (w *Wrapper) setField(p *contract.Path, offset int, value term.Term) {
	p.Write(w.thread.At(int64(offset)), value)
}

// requireField holds that a thread field has a value. Its message ends in what would otherwise go wrong.
func (w *Wrapper) requireField(p *contract.Path, rule *contract.Rule, offset int, want term.Term, when, harm string) {
	if got := w.field(p, offset, p.Width(want)/8); got != want {
		name := "the thread's " + w.jvm.FieldName(offset)
		p.RequireSame(want, got, contract.InMemory(p.Number(w.thread.Base)+uint64(offset)), rule.On(name+" "+when), func(v *contract.Violation) {
			v.Say("%s is wrong %s, %s", name, when, harm)
		})
	}
}

func (w *Wrapper) requireState(p *contract.Path, state uint32, when, harm string) {
	w.requireField(p, hasState, w.jvm.Thread.State, p.Const(32, uint64(state)), when, harm)
}

func overlaps(a contract.Access, offset, size int) bool {
	return a.Offset < int64(offset+size) && int64(offset) < a.Offset+int64(a.Size)
}

// isField reports whether an access is to just one field, which must be present.
func isField(a contract.Access, offset, size int) bool {
	return offset != 0 && a.Offset == int64(offset) && a.Size == size
}

func (w *Wrapper) watchThread(p *contract.Path, a contract.Access) term.Term {
	layout := &w.jvm.Thread
	if w.isLockField(a) || w.isCollectorField(a) {
		w.requireInCharge(p, "a field that the collector uses")
	}
	switch {
	case !a.Write:
		if poll := w.jvm.SlowPaths.Poll; poll != nil && poll.Global == 0 && overlaps(a, poll.Offset, poll.Size) {
			w.atPoll(p)
		} else if overlaps(a, layout.SuspendFlags, 4) {
			w.requireVisible(p, "the suspend flags")
		}
	case isField(a, layout.State, 4):
		w.storeState(p, a.Value)
	case isField(a, layout.AnchorSP, w.word):
		w.storeAnchorSP(p, a.Value)
	case isField(a, layout.AnchorPC, w.word), isField(a, layout.AnchorFP, w.word):
		w.requireNoAnchor(p, int(a.Offset))
	case isField(a, layout.PendingException, w.word):
		w.requireInCharge(p, "the pending exception")
	case isField(a, layout.SavedPC, w.word), isField(a, layout.PendingJNICheck, w.word), w.mayWriteForLock(a), w.mayWriteForBarrier(p, a):
	case w.jvm.Snapshot == nil:
		p.Forbid(writesOwnField.Key(), func(v *contract.Violation) {
			v.About(contract.InMemory(p.Number(p.AddressOf(a.Place))))
			v.Say("the wrapper writes %d bytes at %s, which would corrupt a part of the thread that is not its business",
				a.Size, p.Describe(p.Number(p.AddressOf(a.Place))))
		})
	}
	return term.True
}

func (w *Wrapper) storeState(p *contract.Path, state term.Term) {
	t, states := &w.thread, &w.jvm.States
	is := func(value uint32) term.Term { return p.Eq(state, p.Const(32, uint64(value))) }
	wasNative, toNative := p.Recall(t.inNative), is(states.InNative)
	next := p.Ite(wasNative, is(states.InNativeTrans), is(states.InJava))
	if p.Handovers() == 0 {
		next = p.Or(toNative, p.And(is(states.InJava), p.Not(wasNative)))
	}
	p.Require(next, entersStates.Key(), func(v *contract.Violation) {
		v.Say("the thread's state becomes %s out of turn, so the JVM would misjudge whether it must wait for the thread at a safepoint",
			states.Name(uint32(p.Number(state))))
	})
	p.Given(toNative, func() { w.requireWalkable(p, "when the state becomes native") })
	p.Given(p.And(p.Not(wasNative), is(states.InJava)), func() { w.requireStopped(p) })
	if o := w.jvm.Ordering; o != nil && !o.SystemBarrier && !o.OneProcessor {
		p.Record(t.unfenced, p.Or(p.Recall(t.unfenced), p.And(wasNative, p.Not(toNative))))
	}
	p.Record(t.inNative, toNative)
}

func (w *Wrapper) atFence(p *contract.Path, order lift.Order) {
	if order&lift.StoreLoad != 0 {
		p.Record(w.thread.unfenced, term.False)
	}
}

// atSerializationPage takes a store as a fence: the JVM protects the page, and so waits for the stores before it.
func (w *Wrapper) atSerializationPage(p *contract.Path, _ contract.Access) term.Term {
	p.Record(w.thread.unfenced, term.False)
	return term.True
}

func (w *Wrapper) requireVisible(p *contract.Path, what string) {
	const harm = "so a safepoint could start unseen, and move objects under running Java code"
	p.Require(p.Not(p.Recall(w.thread.inNative)), pollsLast.Key(), func(v *contract.Violation) {
		v.Say("the wrapper reads %s while the state is still native, %s", what, harm).Unless(stateCheck.ID)
	})
	p.Require(p.Not(p.Recall(w.thread.unfenced)), pollsLast.Key(), func(v *contract.Violation) {
		v.Say("no fence lies between the store of the transition state and the read of %s, %s", what, harm)
	})
}

// exposed returns whether a collection can be under way.
func (w *Wrapper) exposed(p *contract.Path) term.Term {
	return p.Or(p.Or(p.Recall(w.thread.inNative), p.Recall(w.thread.unfenced)), p.Recall(w.slow.safepoint))
}

// requireInCharge holds that none can, while the wrapper touches something.
func (w *Wrapper) requireInCharge(p *contract.Path, what string) {
	if exposed := w.exposed(p); exposed != term.False {
		p.Require(p.Not(exposed), waitsForHeap.Key(), func(v *contract.Violation) {
			v.Say("the wrapper touches %s between leaving Java and passing the poll, when a collection may be changing it", what).Unless(stateCheck.ID)
		})
	}
}

// useJNI leaves the thread as JNI's functions may.
func (w *Wrapper) useJNI(p *contract.Path) {
	layout, t := &w.jvm.Thread, &w.thread
	w.setField(p, layout.ActiveHandles, t.handles.Base) // only now, since the function can change blocks
	p.Write(t.handles.At(t.handles.Start), p.Input("local-handles", 32, 1))
	if layout.PendingJNICheck != 0 {
		w.setField(p, layout.PendingJNICheck, p.Input("jni-check", p.WordBits(), w.Space.Round))
	}
	w.throw(p)
}

// throw may leave an exception pending.
func (w *Wrapper) throw(p *contract.Path) {
	var sample uint64
	if w.scenario.has(exception) {
		sample = w.Space.Round + 64
	}
	pending := p.Input("exception", p.WordBits(), sample)
	w.force(p, p.Not(p.IsZero(pending)), exception)
	w.setField(p, w.jvm.Thread.PendingException, pending)
	p.Record(w.thread.exception, pending)
}

func (w *Wrapper) requireBackInJava(p *contract.Path) {
	const when = "on return"
	layout, zero := &w.jvm.Thread, p.Word(0)
	w.requireState(p, w.jvm.States.InJava, when, "so the JVM would misjudge whether it must wait for the thread at a safepoint")
	for _, offset := range []int{layout.AnchorSP, layout.AnchorPC, layout.AnchorFP} {
		w.requireField(p, leavesField, offset, zero, when, "so a later walk of the stack would start from a frame that is gone")
	}
	w.requireField(p, leavesField, layout.PendingException, p.Recall(w.thread.exception), when, "so an exception would be lost or made up")
	if layout.PendingJNICheck != 0 {
		w.requireField(p, leavesField, layout.PendingJNICheck, zero, when, "so -Xcheck:jni would warn of a missed exception check in some later native method")
	}
	top := w.thread.handles.At(w.thread.handles.Start)
	p.RequireSame(p.Const(32, 0), p.Read(top, 4), contract.InMemory(p.Number(p.AddressOf(top))), leavesField.On("handles"), func(v *contract.Violation) {
		v.Say("the count of local handles is wrong %s, so their objects would never be freed", when)
	})
}

// spoilFPControl is the native function that -XX:+RestoreMXCSROnJNICalls is for.
func (w *Wrapper) spoilFPControl(p *contract.Path) {
	const roundTowardsZero = 0x6000
	if control := uint64(w.jvm.RestoredFPControl); control != 0 {
		p.CPU.Set(p.Arena, lift.FPControl, p.ZeroExtend(p.Input("fp-control", 16, control^roundTowardsZero), 32))
	}
}

func (w *Wrapper) requireFPControl(p *contract.Path, when string) {
	if w.jvm.RestoredFPControl != 0 && p.Handovers() > 0 {
		p.RequireFPControl(restoresFP, when+", although the JVM was asked to restore it; Java's arithmetic would round as the native function left it")
	}
}
