package lift

import (
	"math/bits"

	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// This file is for arm64's exclusive loads and stores, and for RISC-V's lr and sc, which work alike.

// An exclusive store may fail for no reason, any number of times. The slot SpuriousFailures decides: bits 2k and 2k+1 fail the
// first and second attempts after k stores have succeeded. A third attempt always succeeds, so a retry loop ends.
//
// That loses nothing if the third attempt starts from just the state that the second did, with no store between them,
// since then so would every later one. Where that is not so, as in a loop that counts its attempts, the store is unmodelled.
const (
	mostFailures = 2
	mostStores   = 64 / mostFailures
)

var exclusiveSlots = []SlotInfo{
	{MonitorArmed, "monitor.armed", 1}, {MonitorAddress, "monitor.address", 64}, {MonitorSize, "monitor.size", 8},
	{SpuriousFailures, "exclusive.spurious", 64}, {ExclusiveStores, "exclusive.stores", 6}, {ExclusiveFailures, "exclusive.failures", 2},
}

// aligned returns an address that must be a multiple of size. Some CPUs ask less, but a stub may meet any.
func (x step) aligned(address term.Term, size int) term.Term {
	x.requireAligned(address, size, MisalignedOperand)
	return address
}

func (x step) requireAligned(address term.Term, size int, cause Fault) {
	if size == 1 {
		return
	}
	if low := x.Extract(address, 0, bits.TrailingZeros(uint(size))); x.Max(low) != 0 {
		x.bus.Fault(isNonzero(x.Arena, low), cause)
	}
}

// storeData is the one way to memory, since any store bears on an exclusive one.
func (x step) storeData(address, value term.Term, order Order) {
	x.disturbExclusives()
	x.bus.Store(address, value, order)
}

func (x step) armMonitor(address term.Term, size int) {
	slots := &x.state.slots
	slots[MonitorArmed], slots[MonitorAddress], slots[MonitorSize] = term.True, address, x.Const(8, uint64(size))
}

func (x step) isLastAttempt() term.Term {
	failures := x.state.slots[ExclusiveFailures]
	return x.Eq(failures, constLike(x.Arena, failures, mostFailures))
}

// decideExclusive picks whether an exclusive store succeeds. It must come before any effect.
func (x step) decideExclusive() (succeeds bool) {
	slots := &x.state.slots
	choice := x.Add(x.Mul(x.ZeroExtend(slots[ExclusiveStores], 64), x.word(mostFailures)), x.ZeroExtend(slots[ExclusiveFailures], 64))
	spurious := x.And(x.Not(x.isLastAttempt()), x.Extract(x.LShr(slots[SpuriousFailures], choice), 0, 1))
	return x.bus.Decide(x.And(slots[MonitorArmed], x.Not(spurious)))
}

// attemptExclusive carries that out, and returns the status: 0 if it has stored, and 1 if not.
func (x step) attemptExclusive(succeeds bool, address term.Term, size int, store func()) (status term.Term) {
	slots := &x.state.slots
	armed, failures, stores := slots[MonitorArmed], slots[ExclusiveFailures], slots[ExclusiveStores]
	paired := x.And(x.Eq(address, slots[MonitorAddress]), x.Eq(slots[MonitorSize], x.Const(8, uint64(size))))
	x.unmodelledIf(x.And(armed, x.Not(paired)), "CPUs differ on an exclusive store unless an exclusive load of the same bytes comes first, with no other access, call or indirect branch between them")
	if _, chosen := x.Value(slots[SpuriousFailures]); !chosen { // one chosen run needs no argument about all the others
		x.unmodelledIf(x.Eq(stores, constLike(x.Arena, stores, mostStores)), "the prover follows at most 32 exclusive stores on a path")
		x.compareAttempts(x.And(armed, x.isLastAttempt()))
	}
	if slots[MonitorArmed] = term.False; !succeeds {
		slots[ExclusiveFailures] = x.Ite(armed, x.AddConst(failures, 1), failures)
		return x.word(1)
	}
	store()
	slots[ExclusiveFailures], slots[ExclusiveStores] = constLike(x.Arena, failures, 0), x.AddConst(stores, 1)
	return x.word(0)
}

// compareAttempts records the state, which must be as last recorded when the condition holds.
func (x step) compareAttempts(when term.Term) {
	now := x.word(x.pc)
	for _, info := range Slots(x.state.isa) {
		if info.Slot != ExclusiveFailures {
			now = x.Concat(x.state.Get(x.Arena, info.Slot), now)
		}
	}
	if when != term.False && x.state.attempt != term.None {
		when = x.And(when, x.Not(x.Eq(now, x.state.attempt)))
	}
	x.unmodelledIf(when, "it may fail any number of times, and the attempts are not all alike")
	x.state.attempt = now
}

// disturbExclusives notes a store.
func (x step) disturbExclusives() {
	x.disturbMonitor()
	x.state.attempt = term.None
}

// disturbMonitor notes something that clears the monitor on some CPUs, so no size matches afterwards.
func (x step) disturbMonitor() {
	if x.state.slots[MonitorArmed] != term.False {
		x.state.slots[MonitorSize] = x.Const(8, 0)
	}
}

// mergeAttempts lets a fresh value, which equals no state for certain, stand in for a missing record.
func mergeAttempts(a *term.Arena, cond, ours, theirs term.Term) term.Term {
	switch {
	case ours == term.None:
		ours = a.Undefined(a.Width(theirs))
	case theirs == term.None:
		theirs = a.Undefined(a.Width(ours))
	}
	return a.Ite(cond, ours, theirs)
}
