package jni

import (
	"fmt"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/kind/vm"
	"github.com/stubcheck/stubcheck/internal/lift"
	"github.com/stubcheck/stubcheck/internal/term"
	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/stub"
)

var (
	holdsLock      = vm.StateCheck.Rule("holds the lock during the call")
	releasesLock   = vm.StateCheck.Rule("releases the lock")
	keepsLockField = vm.StateCheck.Rule("keeps the thread's record of its locks")
	sparesMark     = vm.StateCheck.Rule("leaves a mark that is not its own")
	marksFrame     = vm.StateCheck.Rule("marks its frame as native while it blocks")
	updatesAtomic  = vm.OrderCheck.Rule("updates the mark atomically")
)

func (w *Wrapper) mark(p *contract.Path) term.Term { return p.Load(w.holder(p), w.Word) }

func (w *Wrapper) inflate(p *contract.Path) {
	p.Store(w.holder(p), w.lock.inflated)
	p.Record(w.lock.isInflated, term.True)
}

// takesBias reports whether the fast way to lock is by a bias. A thread that holds one can lose it only at a safepoint.
func (l *lock) takesBias() bool { return l.state >= biasable && l.state != biasRevoked }

// contend is another thread that inflates the lock, after this one has read the mark and before it updates it.
func (w *Wrapper) contend(p *contract.Path) {
	calls := p.Handovers()
	if calls > 1 || calls == 1 && w.lock.takesBias() {
		return
	}
	race := p.And(w.lock.races[calls], p.Not(w.SeemsNative(p)))
	p.Given(w.Force(p, race, raceToLock<<calls), func() { w.inflate(p) })
}

func (w *Wrapper) contendDuringCall(p *contract.Path) {
	if w.Stub.Signature.Synchronized && !w.lock.takesBias() {
		p.Given(w.Happens(p, "inflates", inflationInCall), func() { w.inflate(p) })
	}
}

// mayChangeMark returns whether the mark, as it was at the entry, is one that this thread may replace.
func (w *Wrapper) mayChangeMark() term.Term {
	l := &w.lock
	if l.takesBias() {
		return l.mayBias
	}
	return term.Bool(w.JVM.Locks.Mode != stub.OnlyMonitors && (l.state == unlocked || l.state == biasRevoked))
}

func (w *Wrapper) storeMark(p *contract.Path, a contract.Access) {
	l := &w.lock
	if o := w.JVM.Ordering; o != nil && !o.OneProcessor {
		p.Require(term.Bool(a.Order&lift.Atomic != 0), updatesAtomic.Key(), func(v *contract.Violation) {
			v.Say("the mark word is updated without an atomic instruction, so two threads could both take the lock, or one sleep for ever")
		})
	}
	ours := p.And(w.mayChangeMark(), p.Not(p.Or(p.Recall(l.isInflated), p.Recall(l.exited))))
	p.Given(p.Not(ours), func() {
		p.Require(p.Eq(a.Value, p.Read(a.Place, a.Size)), sparesMark.Key(), func(v *contract.Violation) {
			v.Say("the wrapper overwrites a mark that is not its to change, so the lock's owner or its waiters would lose it")
		})
	})
}

// requireLockFields holds that the thread's record of its locks has so many more than at the entry.
func (w *Wrapper) requireLockFields(p *contract.Path, more uint64, top term.Term, when string) {
	facts := &w.JVM.Locks
	if facts.HeldCount != 0 {
		w.RequireField(p, keepsLockField, facts.HeldCount, p.AddConst(w.lock.count, more), when, "so a virtual thread would stay pinned, or unmount with the lock")
	}
	if facts.Mode == stub.LockStack {
		w.RequireField(p, keepsLockField, facts.StackTop, top, when, "so the JVM would mistake which locks the thread holds")
	}
}

func (w *Wrapper) firstTop(p *contract.Path) term.Term { return p.Const(32, uint64(w.lock.top)) }

// requireLockArguments holds what both of the runtime's routines need. It reports whether the method has a lock at all.
func (w *Wrapper) requireLockArguments(c *contract.Call, inTurn term.Term, turn string) bool {
	c.RequireValid(inTurn, contract.NoArgument, "turn", func() string { return turn })
	if inTurn == term.False {
		return false
	}
	vm.RequireArgument(c, 0, w.holder(c.Path), "object", "the one that the method locks")
	word := c.Arg(1)
	c.RequireValid(w.isLockWord(c, word), 1, "lock", func() string {
		return fmt.Sprintf("its lock, %#x, is not a free word of the frame", c.Number(word))
	})
	return true
}

func (w *Wrapper) isLockWord(c *contract.Call, word term.Term) term.Term {
	return c.Gather(word, w.Word, func(at contract.Place) term.Term {
		if !w.isFrameWord(c, at) {
			return term.False
		}
		return c.Or(term.Bool(w.JVM.Snapshot != nil), c.Not(w.isMapped(c.Path, at)))
	})
}

// requireEmptyCache is for a JVM that looks in the lock word for the object's monitor.
func (w *Wrapper) requireEmptyCache(c *contract.Call) {
	if w.JVM.Locks.MonitorTable {
		c.RequireValid(c.IsZero(c.Load(c.Arg(1), w.Word)), 1, "cache", func() string {
			return "its lock word is not cleared, so the runtime would take junk for the object's monitor"
		})
	}
}

func (w *Wrapper) callMonitorEnter(p *contract.Path, g *contract.Gate) term.Term {
	const when, notRecursive = "at monitor_enter", 3
	c, l := w.CallRuntime(p, g, 3, w.JVM.States.InJava), &w.lock
	inTurn := term.False
	if w.Stub.Signature.Synchronized && p.Handovers() == 0 {
		mark := w.mark(p)
		inTurn = p.And(p.Not(p.Recall(l.entered)), p.Or(p.Recall(l.isInflated), p.Or(p.Eq(mark, l.first), p.Eq(mark, l.free))))
		if l.takesBias() { // a bias is no hold on the lock
			inTurn = p.Or(inTurn, p.And(p.Not(p.Recall(l.entered)), w.hasBias(p, mark)))
		}
	}
	if !w.requireLockArguments(&c, inTurn, "the wrapper has already taken that lock, or has none to take, so it would stay locked") {
		return c.Return()
	}
	w.RequireThreadArgument(&c, 2)
	w.requireEmptyCache(&c)
	w.RequireWalkable(p, when)
	w.requireLockFields(p, 0, w.firstTop(p), when)
	if mark := w.JVM.Thread.NativeFrameMark; mark != 0 {
		p.Require(p.Ule(c.SP, w.Field(p, mark, w.Word)), marksFrame.Key(), func(v *contract.Violation) {
			v.Say("the thread's native frame mark is not set %s, so a virtual thread that blocks there would be frozen as if it had only Java frames", when)
		})
	}
	w.collect(p, term.None, afterMonitorEnter)
	w.inflate(p)
	p.Record(l.entered, term.True)
	p.Record(l.word, c.Arg(1))
	p.Record(l.wordHolds, p.Word(notRecursive))
	if !c.Rejected {
		p.Store(c.Arg(1), p.Word(notRecursive))
	}
	if count := w.JVM.Locks.HeldCount; count != 0 {
		w.SetField(p, count, p.AddConst(l.count, 1))
	}
	return c.Return()
}

func (w *Wrapper) hasBias(p *contract.Path, mark term.Term) term.Term {
	return p.Eq(p.And(mark, p.Word(^uint64(biasAge))), w.lock.biased)
}

func (w *Wrapper) requireLocked(c *contract.Call) {
	p, l, facts := c.Path, &w.lock, &w.JVM.Locks
	if !w.Stub.Signature.Synchronized {
		return
	}
	entered, mark := p.Recall(l.entered), w.mark(p)
	p.Given(p.Not(entered), func() {
		p.Require(w.holdsFastLock(c, p.Simplify(mark)), holdsLock.Key(), func(v *contract.Violation) {
			v.Say("the native function of a synchronized method is called without the lock, so two threads could run it at once")
		})
	})
	p.Given(p.Not(p.IsZero(p.Recall(l.word))), func() {
		p.ClaimAt(p.Simplify(p.Recall(l.word)), contract.Part{Role: roleLock, Arg: contract.NoArg, Size: w.Word})
	})
	w.requireLockFields(p, 1, p.Ite(entered, w.firstTop(p), p.AddConst(w.firstTop(p), uint64(w.Word))), "at the native call")
	p.Record(l.heldMark, mark)
	if facts.Mode == stub.LockStack {
		p.Record(l.heldTop, w.Field(p, facts.StackTop, 4))
	}
}

// holdsFastLock returns whether the wrapper has taken the lock without the runtime.
func (w *Wrapper) holdsFastLock(c *contract.Call, mark term.Term) term.Term {
	p, l, mode := c.Path, &w.lock, w.JVM.Locks.Mode
	held := term.False
	switch {
	case mode == stub.OnlyMonitors:
	case l.takesBias():
		held = p.And(l.mayBias, w.hasBias(p, mark))
	case l.state == heldByCaller:
		held = p.Eq(mark, l.first)
	case l.state != unlocked && l.state != biasRevoked:
	case mode == stub.LockStack:
		held = p.Eq(mark, p.Xor(l.free, p.Word(uint64(w.JVM.Locks.Unlocked))))
	default:
		held = p.And(w.isLockWord(c, mark), p.Eq(p.Load(mark, w.Word), l.free))
		p.Record(l.word, mark)
		p.Record(l.wordHolds, l.free)
	}
	if mode == stub.LockStack && held != term.False {
		held = p.And(held, p.Eq(w.Field(p, l.top, w.Word), w.holder(p)))
	}
	return held
}

func (w *Wrapper) callMonitorExit(p *contract.Path, g *contract.Gate) term.Term {
	const when = "at monitor_exit"
	c, l, facts := w.CallRuntime(p, g, 3, w.JVM.States.InJava), &w.lock, &w.JVM.Locks
	inTurn := term.False
	if w.Stub.Signature.Synchronized && p.Handovers() > 0 {
		untouched := p.And(p.Eq(w.mark(p), p.Recall(l.heldMark)), term.Bool(!l.takesBias()))
		inTurn = p.And(p.Not(p.Recall(l.exited)), p.Or(p.Recall(l.isInflated), untouched))
	}
	if !w.requireLockArguments(&c, inTurn, "the wrapper holds no lock that the runtime could release, so it would release another's") {
		return c.Return()
	}
	if w.JVM.Release > 8 {
		w.RequireThreadArgument(&c, 2)
	}
	w.requireSameLockWord(&c)
	w.RequireField(p, vm.LeavesField, w.JVM.Thread.PendingException, p.Word(0), when, "which that routine treats as fatal")
	w.requireLockFields(p, 1, p.Recall(l.heldTop), when)
	p.Record(l.exited, term.True)
	if facts.HeldCount != 0 {
		w.SetField(p, facts.HeldCount, l.count)
	}
	if facts.Mode == stub.LockStack {
		w.SetField(p, facts.StackTop, w.firstTop(p))
	}
	return c.Return()
}

func (w *Wrapper) requireSameLockWord(c *contract.Call) {
	l := &w.lock
	unknown := c.IsZero(c.Recall(l.word))
	holds := func(want term.Term) {
		c.RequireValid(c.Eq(c.Load(c.Arg(1), w.Word), want), 1, "lock word", func() string {
			return "its lock word is not as locking left it, so the wrong lock would be released, or none"
		})
	}
	c.Given(c.Not(unknown), func() {
		vm.RequireArgument(c, 1, c.Recall(l.word), "lock", "the one with which the lock was taken")
		holds(c.Recall(l.wordHolds))
	})
	c.Given(unknown, func() {
		if w.requireEmptyCache(c); w.JVM.Locks.Mode == stub.DisplacedMark {
			holds(c.Word(0)) // which says that a caller holds the lock
		}
	})
}

func (w *Wrapper) requireUnlocked(p *contract.Path) {
	const when = "on return"
	l := &w.lock
	if !w.Stub.Signature.Synchronized {
		return
	}
	p.Given(p.Not(p.Recall(l.exited)), func() {
		mark, want := w.mark(p), l.free
		released := p.Eq(mark, want)
		if l.state == heldByCaller || l.takesBias() {
			want = p.Recall(l.heldMark)
			released = p.Or(p.Recall(l.isInflated), p.Eq(mark, want))
		}
		p.Require(p.And(p.Not(p.Recall(l.entered)), released), releasesLock.Key(), func(v *contract.Violation) {
			v.Say("the lock is not released, so the next thread that wants it would wait for ever")
			if got := p.Number(mark); p.Recall(l.isInflated) == term.False {
				v.Values(text.Hex(p.Number(want), w.Word), text.Hex(got, w.Word)).FoundAt(contract.InMemory(p.Number(w.holder(p))), got^p.Number(want)).Aside = true
			}
		})
	})
	w.requireLockFields(p, 0, w.firstTop(p), when)
	if mark := w.JVM.Thread.NativeFrameMark; mark != 0 {
		w.RequireField(p, marksFrame, mark, l.outer, when, "so a virtual thread's frames would be frozen the wrong way")
	}
}
