package verify

import (
	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/text"
)

// lockState is how a synchronized method finds its object.
type lockState uint8

const (
	unlocked lockState = iota
	inflated
	inflatedDuringCall
	alreadyHeld
	heldByAnother
	lockStackFull
	biasable
	biasedToUs
	biasExpired
	biasRevoked
	biasedToAnother
)

// Facts of the mark word and the lock stack that a JVM does not export.
const (
	lockBits      = 3     // 0 in a lock that a thread holds without a monitor
	biasLowBits   = 0x7ff // below the thread's address in a biased mark
	biasEpoch     = 0x100
	lockStackSize = 8 * 8
)

// monitor is the object that a synchronized method locks, and what has happened to it.
type monitor struct {
	object         uint64 // the receiver or the mirror, wherever it now lies
	handleOfObject uint64 // as the native function got it
	firstObject    uint64
	firstMark      uint64
	firstTop       uint64 // of the lock stack
	enters, exits  int    // calls of the runtime
}

func (k *jniKind) lockStates() []lockState {
	if !k.stub.Signature.Synchronized {
		return nil
	}
	states := []lockState{inflated, inflatedDuringCall, alreadyHeld, heldByAnother}
	if k.hasLockStack() {
		states = append(states, lockStackFull)
	}
	if k.Marks.Biased != 0 {
		states = append(states, biasable, biasedToUs, biasExpired, biasRevoked, biasedToAnother)
	}
	return states
}

func (k *jniKind) hasLockStack() bool { return k.Thread.LockStackTop != 0 }

func (k *jniKind) prepareMonitor(f *Frame) {
	c, class := &k.call, &k.Class
	if c.object = f.receiver; k.stub.Signature.Static {
		c.object, c.class = uint64(class.Mirror), class.Compress(uint64(class.Address))
	}
	const hashAndAge = 0x7fff_f878
	mark, prototype := f.dice.roll()&hashAndAge|uint64(k.Marks.Unlocked), uint64(k.Marks.Biased)
	top := uint64(k.Thread.LockStackBase)
	switch biased := uint64(k.Marks.Biased); c.lock {
	case inflated:
		mark = k.inflatedMark()
	case alreadyHeld: // by a caller: the mark points at its frame, and the lock stack names the object
		mark = f.CallerSP + uint64(k.session.plan.Java.StackSize) + 64
		if k.hasLockStack() {
			k.store(k.thread+top, c.object, 8)
			top += 8
		}
	case heldByAnother: // the mark points into that thread's stack
		mark = f.CallerSP - 2*stackSize
	case lockStackFull:
		top += lockStackSize
	case biasable:
		mark = biased
	case biasedToUs:
		mark = biased | k.thread
	case biasExpired:
		mark = biased | biasEpoch | (k.thread + threadSize)
	case biasRevoked:
		mark, prototype = biased, uint64(k.Marks.Unlocked)
	case biasedToAnother:
		mark = biased | (k.thread + threadSize)
	}
	if class.FieldOffset == 0 { // a compact header
		mark = mark&(1<<class.FieldShift-1) | c.class<<class.FieldShift
	} else {
		k.store(c.object+uint64(class.FieldOffset), c.class<<class.FieldShift, class.FieldSize)
	}
	c.firstObject, c.firstMark, c.firstTop = c.object, mark, top
	k.store(c.object, mark, 8)
	if k.hasLockStack() {
		k.store(k.field(k.Thread.LockStackTop), top, 4)
	}
	if k.Marks.Biased != 0 {
		k.store(k.prototype().Start, prototype, 8)
	}
}

func (k *jniKind) inflatedMark() uint64 { return 0x3_5a5a_1000 | uint64(k.Marks.Monitor) }

// moveLockedObject does what a collection may do during any native call or safepoint, so that a stale pointer shows.
func (k *jniKind) moveLockedObject(r *Run) {
	old, moved, handle := k.call.object, k.field(movedObjectAt), k.call.handleOfObject
	if old == moved {
		moved = k.field(movedAgainAt)
	}
	for offset := uint64(0); offset < jniHeaderSize; offset += 8 {
		k.store(moved+offset, r.now(old+offset, 8), 8)
	}
	if !r.isLiveHandle(handle) || r.now(handle, 8) != old {
		return // the handle check reports it
	}
	k.store(handle, moved, 8)
	for entry := uint64(0); k.hasLockStack() && entry < lockStackSize; entry += 8 {
		if at := k.field(k.Thread.LockStackBase) + entry; r.now(at, 8) == old {
			k.store(at, moved, 8)
		}
	}
	k.call.object = moved
}

func (k *jniKind) checkMonitorArguments(c *Call) bool {
	switch {
	case c.Arg(0) != k.call.object:
		c.rejectArg(0, "its object, %#x, is not the one that the method locks", c.Arg(0))
	case !c.InFrame(c.Arg(1), 8):
		c.rejectArg(1, "its lock, %#x, is not a word of the frame", c.Arg(1))
	}
	return c.rejected == nil
}

func monitorEnter(c *Call) {
	k := c.run.jni()
	k.call.enters++
	if mark := c.run.now(k.call.object, 8); mark != k.call.firstMark && mark&lockBits == 0 {
		c.Reject("the wrapper has just taken that lock itself")
	}
	if k.checkMonitorArguments(c) && k.checkThreadArgument(c, 2) {
		const notRecursive = 3
		k.store(c.Arg(1), notRecursive, 8)
		k.store(k.call.object, k.inflatedMark(), 8)
	}
}

func monitorExit(c *Call) {
	k := c.run.jni()
	k.call.exits++
	k.checkMonitorArguments(c)
	if !k.hasLockStack() {
		return
	}
	// The runtime takes the object off the lock stack, if locking put it there.
	top := k.field(k.Thread.LockStackTop)
	if c.run.Handover != nil && c.run.now(top, 4) != c.run.Load(c.run.Handover.Step, top, 4) {
		c.Reject("the lock stack is not as locking left it")
	}
	k.store(top, k.call.firstTop, 4)
}

// isHeld reports whether a mark shows that this thread has taken the lock.
func (k *jniKind) isHeld(mark uint64) bool {
	biasedToUs := k.Marks.Biased != 0 && mark&7 == uint64(k.Marks.Biased) && mark&^biasLowBits == k.thread
	return k.call.enters == 1 || k.call.enters == 0 && k.call.lock != heldByAnother && (mark&lockBits == 0 || biasedToUs)
}

// checkMonitor holds that the lock is held during the native call, and as before after it.
func (r *Run) checkMonitor(k *jniKind) {
	c, step := &k.call, r.Handover.Step
	if !k.isHeld(r.Load(step, c.firstObject, 8)) {
		r.Fail(step, "the native function of a synchronized method is called without the lock")
	}
	if k.hasLockStack() && r.Load(step, k.field(k.Thread.LockStackTop), 4) > uint64(k.Thread.LockStackBase+lockStackSize) {
		r.Fail(step, "the lock stack has overflowed")
	}
	if !r.cameBack() {
		return
	}
	mark := r.now(c.object, 8)
	switch isMonitor := mark&lockBits == uint64(k.Marks.Monitor)&lockBits; {
	case isMonitor && c.exits != 1, !isMonitor && c.exits != 0:
		r.Fail(r.End.Step, "the runtime is asked %d times to release the lock, whose mark is %#x", c.exits, mark)
	case !isMonitor && mark != c.firstMark && (c.lock < biasable || mark&lockBits == 0):
		r.fail(r.Offset(r.End.Step), "the lock is not released").values(text.Hex(c.firstMark, 8), text.Hex(mark, 8)).
			foundAt(r.End.Step, InMemory(c.object), mark^c.firstMark).evidence.aside = true
	case k.hasLockStack():
		r.wantField(r.End.Step, emu.Span{Start: k.field(k.Thread.LockStackTop), Size: 4}, c.firstTop, "the lock stack's top", "on return")
	}
}
