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
	window    *contract.Region // the words from lowest to the free one at that top, and those to which they sink
	lowest    int              // the index of the lowest that the wrapper may need
	sinks     int              // how many older locks leave during the native call: 0 or 1
	neighbour term.Term        // how far from the holder the object in the word below the top lies
}

func (w *Wrapper) declareLockStack(p *contract.Path) {
	s, facts, word := &w.lock.stack, &w.JVM.Locks, uint64(w.Word)
	s.lowest, s.sinks = -1, p.Case("older-lock-leaves", 2, 0)
	tops := term.Range{Min: uint64(facts.StackBase + s.sinks*w.Word), Max: uint64(facts.StackEnd) - word, AlignBits: bits.TrailingZeros64(word)}
	deeper := uint64(s.sinks) * word // so that in some sample a read below the window still lies in the lock stack
	others := term.Range{Min: 1, Max: w.Target.ISA.Wrap(^uint64(0))}
	window := contract.Region{Name: "lock-stack", End: int64(word), Window: true, Rights: contract.Readable | contract.Writable}
	switch w.lock.state {
	case lockStackFull:
		s.top, s.neighbour, window.End = p.Const(32, uint64(facts.StackEnd)), p.Input("lock-neighbour", p.WordBits(), 0), 0
	case heldByCaller:
		tops.Min, s.lowest = tops.Min+word, -2
		s.top, s.neighbour = p.Bounded("lock-top", 32, tops, tops.Min+deeper), p.Word(0)
	default:
		s.top, s.neighbour = p.Bounded("lock-top", 32, tops, tops.Min+deeper), p.Bounded("lock-neighbour", p.WordBits(), others, 64)
	}
	// Releases that lock recursively keep a word that is no object below an empty stack. The others never look below the top.
	if facts.StackTop+4 > facts.StackBase-w.Word {
		s.lowest = 0
	}
	window.Start = int64((s.lowest - s.sinks) * w.Word)
	window.Base, window.Permit = p.Add(w.Thread.Base, p.ZeroExtend(s.top, p.WordBits())), w.watchLockStack
	s.window = p.Declare(window)
	w.SetField(p, facts.StackTop, s.top)
	if window.End > 0 {
		w.setEntry(p, 0, p.Input("lock-stack", p.WordBits(), 0))
	}
	w.setEntry(p, -1, p.Add(w.holder(p), s.neighbour))
	if s.lowest < -1 {
		w.setEntry(p, -2, p.Input("older-lock", p.WordBits(), 0))
	}
}

// entry returns the address of a word of the lock stack, counting from the first free one at the entry.
func (w *Wrapper) entry(p *contract.Path, index int) term.Term {
	return p.AddConst(w.lock.stack.window.Base, uint64(index*w.Word))
}

func (w *Wrapper) setEntry(p *contract.Path, index int, value term.Term) {
	if s := &w.lock.stack; index >= s.lowest && s.window.Holds(int64(index*w.Word), w.Word) {
		p.Store(w.entry(p, index), value)
	}
}

func (w *Wrapper) isInLockStack(a contract.Access) bool {
	facts := &w.JVM.Locks
	return facts.Mode == stub.LockStack && (vm.Overlaps(a, facts.StackBase, facts.StackEnd-facts.StackBase) || vm.Overlaps(a, facts.StackBase-w.Word, w.Word) && !vm.Overlaps(a, facts.StackTop, 4))
}

// watchLockStack sees an access through the window or, if the top is a constant, through the thread.
func (w *Wrapper) watchLockStack(p *contract.Path, a contract.Access) term.Term {
	w.RequireInCharge(p, "the lock stack")
	ok := false
	if s := &w.lock.stack; w.Stub.Signature.Synchronized {
		offset, known := p.Value(p.Sub(p.AddressOf(a.Place), s.window.Base))
		ok = known && s.window.Holds(p.Signed(offset), a.Size) && (!a.Write || p.Signed(offset) >= -int64(s.sinks*w.Word))
	}
	if a.Write {
		w.requireNoEarlyStore(p)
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
	own := p.Load(w.entry(p, -w.lock.stack.sinks), w.Word)
	p.Require(p.Or(p.Recall(w.lock.entered), p.Eq(own, w.holder(p))), listsLock.Key(), func(v *contract.Violation) {
		v.Say("the lock stack has lost the locked object %s, so the runtime would not find that the thread holds it", when)
	})
}

// waitDuringCall is a native function that calls wait. That gives this thread the monitor, and takes the holder off the
// lock stack, for a caller's lock too. The words above the new top keep what they held.
func (w *Wrapper) waitDuringCall(p *contract.Path) {
	l, facts := &w.lock, &w.JVM.Locks
	if l.state != unlocked && l.state != heldByCaller {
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

// dropOlderLock is a native function that waits on a caller's lock of another object. All above that entry sink by a word.
func (w *Wrapper) dropOlderLock(p *contract.Path) {
	l, s, top := &w.lock, &w.lock.stack, w.JVM.Locks.StackTop
	if w.Force(p, term.Bool(s.sinks > 0), olderLockLeaves) == term.False {
		return
	}
	for i := s.lowest; int64(i*w.Word) < s.window.End; i++ {
		p.Store(w.entry(p, i-1), p.Load(w.entry(p, i), w.Word))
	}
	lower := func(top term.Term) term.Term { return p.AddConst(top, -uint64(w.Word)) }
	w.SetField(p, top, lower(w.Field(p, top, 4)))
	p.Record(l.heldTop, lower(p.Recall(l.heldTop)))
	p.Record(s.lastTop, lower(p.Recall(s.lastTop)))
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
