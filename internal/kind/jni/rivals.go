package jni

import (
	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/machine/term"
	"github.com/stubcheck/stubcheck/stub"
)

// This is what the collector, other threads and the native function may do to the lock behind the wrapper's back.

// rivals are the other threads that get in between the wrapper's read of the mark and its atomic update.
type rivals struct {
	inflates, changes [2]term.Term   // whether one does, by the number of native calls
	underWay          bool           // an inflation during the call has yet to finish, so the mark is 0
	outdated          contract.Ghost // the mark is still as it was before that change
}

// declareRivals leaves the mark as it is when the wrapper first reads it.
func (w *Wrapper) declareRivals(p *contract.Path) {
	l, never := &w.lock, [...]term.Term{term.False, term.False}
	l.inflates, l.changes = never, never
	// A race matters only where the wrapper may try to change the mark.
	if w.mayChangeMark() != term.False && l.state != biasedToUs {
		l.inflates = [...]term.Term{p.Flag("race-to-lock", w.Scenario.Has(raceToLock)), p.Flag("race-to-unlock", w.Scenario.Has(raceToUnlock))}
	}
	if w.needsAtomics() && w.JVM.Locks.Mode != stub.OnlyMonitors && (l.state == unlocked || l.state == heldByAnother || l.state == biasedToAnother) {
		l.changes[0] = p.Flag("change-before-lock", false)
		if l.state == unlocked && w.JVM.Locks.Mode == stub.LockStack {
			l.changes[1] = p.Flag("change-before-unlock", false)
		}
	}
	l.underWay = (w.displaces() || l.takesBias()) && p.Case("inflating", 2, 0) == 1
	if l.inflates != never || l.changes != never {
		p.Contend = w.contend
	}
	earlier := w.withOtherHash(p, l.free)
	if l.state == biasedToAnother { // which had no owner then
		earlier = p.And(l.first, p.Word(1<<w.BiasOwnerShift()-1))
	}
	p.Write(w.objects.holder[atEntry].At(0), p.Ite(l.changes[0], earlier, l.first))
	l.outdated = p.NewGhost(l.changes[0])
}

func (w *Wrapper) withOtherHash(p *contract.Path, mark term.Term) term.Term {
	return p.Xor(mark, p.Word(hashBits))
}

// contend comes before each atomic instruction.
func (w *Wrapper) contend(p *contract.Path) {
	calls := p.Handovers()
	if calls > 1 || calls == 1 && w.lock.takesBias() {
		return
	}
	p.Given(p.Not(w.SeemsNative(p)), func() { w.updateMark(p) })
	race := p.And(w.lock.inflates[calls], p.Not(w.SeemsNative(p)))
	p.Given(w.Force(p, race, raceToLock<<calls), func() { w.inflate(p) })
}

// updateMark makes the change that a rival has in store.
func (w *Wrapper) updateMark(p *contract.Path) {
	l, mark := &w.lock, w.lock.first
	if p.Handovers() > 0 {
		mark = w.lightlyLocked(p, l.freed)
	}
	p.Given(p.Recall(l.outdated), func() {
		w.Force(p, p.Not(p.Eq(w.mark(p), mark)), markChanges)
		p.Store(w.holder(p), mark)
		p.Record(l.heldMark, mark)
	})
	p.Record(l.outdated, term.False)
}

// lightlyLocked returns a free mark as it is while its object is on a lock stack.
func (w *Wrapper) lightlyLocked(p *contract.Path, free term.Term) term.Term {
	return p.Xor(free, p.Word(uint64(w.JVM.Locks.Unlocked)))
}

// disturbLock is all that may happen to it during the native call.
func (w *Wrapper) disturbLock(p *contract.Path) {
	if !w.Stub.Signature.Synchronized {
		return
	}
	w.ageDuringCall(p)
	if w.JVM.Locks.Mode == stub.LockStack {
		w.waitDuringCall(p)
		w.dropOlderLock(p)
	}
	w.contendDuringCall(p)
	if offset := w.JVM.Locks.HeldCount; offset != 0 { // JNI has functions that lock and unlock
		count := p.Input("later-held-locks", p.WordBits(), sampleHeldLocks)
		p.Record(w.lock.count, count)
		w.SetField(p, offset, p.AddConst(count, 1))
	}
}

// ageDuringCall changes the rest of the mark of a lock that has no monitor, wherever that now lies.
func (w *Wrapper) ageDuringCall(p *contract.Path) {
	switch l := &w.lock; {
	case w.displaces():
		p.Given(p.Not(p.Or(p.Recall(l.entered), p.IsZero(p.Recall(l.word)))), func() { w.setLockWord(p, p.Simplify(p.Recall(l.word)), l.freed) })
	case w.JVM.Locks.Mode == stub.LockStack:
		held := w.lightlyLocked(p, l.freed)
		held = p.Ite(l.changes[1], w.withOtherHash(p, held), held)
		p.Given(p.Not(p.Recall(l.isInflated)), func() {
			p.Store(w.holder(p), held)
			p.Record(l.heldMark, held)
			p.Record(l.outdated, l.changes[1])
		})
	}
}

// contendDuringCall inflates the lock. To end a bias, the JVM first fills in the frame's lock word.
func (w *Wrapper) contendDuringCall(p *contract.Path) {
	l := &w.lock
	if l.takesBias() && w.JVM.LockRecord == nil {
		return
	}
	p.Given(w.Happens(p, "inflates", inflationInCall), func() {
		p.Given(p.And(term.Bool(l.takesBias()), p.Not(p.Recall(l.entered))), func() {
			w.setLockWord(p, w.lockWord(p), p.Word(notRecursive))
		})
		w.inflate(p)
	})
}
