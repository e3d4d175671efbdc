package jni

import (
	"math/bits"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/kind/vm"
	"github.com/stubcheck/stubcheck/internal/machine/term"
	"github.com/stubcheck/stubcheck/stub"
)

var (
	staysAtTop = vm.StateCheck.Rule("stays at the lock stack's top")
	listsLock  = vm.StateCheck.Rule("keeps its lock on the lock stack")
)

// lockStack is the thread's list of the objects that it has locked without a monitor. It may have any depth.
type lockStack struct {
	top       term.Term        // at the entry, as an offset in the thread
	lastTop   contract.Ghost   // once the lock is released
	window    *contract.Region // the word below that top, and the free one at it; under a caller's lock, one more below
	neighbour term.Term        // how far from the holder the object in the word below lies
}

func (w *Wrapper) declareLockStack(p *contract.Path) {
	s, facts, word := &w.lock.stack, &w.JVM.Locks, uint64(w.Word)
	tops := term.Range{Min: uint64(facts.StackBase), Max: uint64(facts.StackEnd) - word, AlignBits: bits.TrailingZeros64(word)}
	others := term.Range{Min: 1, Max: w.Target.ISA.Wrap(^uint64(0))}
	window := contract.Region{Name: "lock-stack", Start: -int64(word), End: int64(word), Window: true, Rights: contract.Readable | contract.Writable}
	switch w.lock.state {
	case lockStackFull:
		s.top, s.neighbour, window.End = p.Const(32, uint64(facts.StackEnd)), p.Input("lock-neighbour", p.WordBits(), 0), 0
	case heldByCaller:
		tops.Min, window.Start = tops.Min+word, 2*window.Start
		s.top, s.neighbour = p.Bounded("lock-top", 32, tops, tops.Min), p.Word(0)
	default:
		s.top, s.neighbour = p.Bounded("lock-top", 32, tops, tops.Min), p.Bounded("lock-neighbour", p.WordBits(), others, 64)
	}
	// Releases that lock recursively keep a word that is no object below an empty stack. The others never look below the top.
	if facts.StackTop+4 > facts.StackBase-w.Word {
		window.Start = 0
	}
	window.Base, window.Permit = p.Add(w.Thread.Base, p.ZeroExtend(s.top, p.WordBits())), w.watchLockStack
	s.window = p.Declare(window)
	w.SetField(p, facts.StackTop, s.top)
	if window.End > 0 {
		w.setEntry(p, 0, p.Input("lock-stack", p.WordBits(), 0))
	}
	w.setEntry(p, -1, p.Add(w.holder(p), s.neighbour))
	if window.Start < -int64(word) {
		w.setEntry(p, -2, p.Input("older-lock", p.WordBits(), 0))
	}
}

// entry returns the address of a word of the lock stack, counting from the first free one at the entry.
func (w *Wrapper) entry(p *contract.Path, index int) term.Term {
	return p.AddConst(w.lock.stack.window.Base, uint64(index*w.Word))
}

func (w *Wrapper) setEntry(p *contract.Path, index int, value term.Term) {
	if w.lock.stack.window.Holds(int64(index*w.Word), w.Word) {
		p.Store(w.entry(p, index), value)
	}
}

func (w *Wrapper) isInLockStack(a contract.Access) bool {
	facts := &w.JVM.Locks
	return facts.Mode == stub.LockStack && (vm.Overlaps(a, facts.StackBase, facts.StackEnd-facts.StackBase) || vm.Overlaps(a, facts.StackBase-w.Word, w.Word) && !vm.Overlaps(a, facts.StackTop, 4))
}

func (w *Wrapper) watchLockFields(p *contract.Path, a contract.Access) (judged bool) {
	if judged = w.isInLockStack(a); judged {
		w.watchLockStack(p, a)
	} else if vm.IsField(a, w.JVM.Locks.StackTop, 4) {
		w.RequireInCharge(p, "the lock stack")
	}
	return judged
}

// watchLockStack sees an access through the window or, if the top is a constant, through the thread.
func (w *Wrapper) watchLockStack(p *contract.Path, a contract.Access) term.Term {
	w.RequireInCharge(p, "the lock stack")
	ok := false
	if w.Stub.Signature.Synchronized {
		window := w.lock.stack.window
		offset, known := p.Value(p.Sub(p.AddressOf(a.Place), window.Base))
		ok = known && window.Holds(p.Signed(offset), a.Size) && (!a.Write || p.Signed(offset) >= 0)
	}
	p.Require(term.Bool(ok), staysAtTop.Key(), func(v *contract.Violation) {
		v.Say("the wrapper touches the lock stack away from its top, so it would overflow, or mistake which locks the thread holds")
	})
	return term.True
}

func (w *Wrapper) pushedTop(p *contract.Path) term.Term {
	return p.AddConst(w.lock.stack.top, uint64(w.Word))
}

// requireStillListed holds that the runtime finds on the lock stack a lock that it has not taken off itself.
func (w *Wrapper) requireStillListed(p *contract.Path, when string) {
	if w.JVM.Locks.Mode != stub.LockStack || w.lock.stack.window.End == 0 {
		return
	}
	p.Require(p.Or(p.Recall(w.lock.entered), p.Eq(p.Load(w.entry(p, 0), w.Word), w.holder(p))), listsLock.Key(), func(v *contract.Violation) {
		v.Say("the lock stack has lost the locked object %s, so the runtime would not find that the thread holds it", when)
	})
}

// waitDuringCall is a native function that calls wait. That gives this thread the monitor, and takes the holder off the
// lock stack, for a caller's lock too. The words above the new top keep what they held.
func (w *Wrapper) waitDuringCall(p *contract.Path) {
	l, facts := &w.lock, &w.JVM.Locks
	if !w.Stub.Signature.Synchronized || facts.Mode != stub.LockStack || l.state != unlocked && l.state != heldByCaller {
		return
	}
	hasMonitor, lowered := p.Or(p.Recall(l.entered), w.Force(p, p.Flag("waits", false), waitInCall)), l.stack.top
	w.setEntry(p, 0, w.holder(p))
	w.setEntry(p, -1, p.Add(w.holder(p), l.stack.neighbour))
	if l.state == heldByCaller {
		lowered = p.AddConst(lowered, -uint64(w.Word))
		p.Given(hasMonitor, func() { w.setEntry(p, -2, p.AddConst(w.holder(p), vm.HeaderSize)) })
	}
	top := p.Ite(hasMonitor, lowered, w.pushedTop(p)) // one choice, as a nested one would need the solver
	w.SetField(p, facts.StackTop, top)
	p.Record(l.heldTop, top)
	p.Record(l.stack.lastTop, p.Ite(hasMonitor, lowered, l.stack.top))
	p.Record(l.entered, hasMonitor)
	p.Given(hasMonitor, func() { w.inflate(p) })
}

// mendLockStack follows the holder to a new address. The runtime takes it off the stack when it gives this thread its monitor.
func (w *Wrapper) mendLockStack(p *contract.Path, to, hasMonitor term.Term) {
	s, facts := &w.lock.stack, &w.JVM.Locks
	if facts.Mode != stub.LockStack {
		return
	}
	w.setEntry(p, -1, p.Ite(hasMonitor, p.AddConst(to, vm.HeaderSize), p.Add(to, s.neighbour)))
	if s.window.End > 0 {
		w.setEntry(p, 0, p.Ite(p.Eq(w.Field(p, facts.StackTop, 4), w.pushedTop(p)), to, p.Load(w.entry(p, 0), w.Word)))
	}
}
