package verify

import (
	"slices"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

// isLiveHandle reports whether a word will outlast the native call: it lies above the callee's stack arguments.
func (r *Run) isLiveHandle(address uint64) bool {
	sp := r.handoverSP()
	return address%8 == 0 && address >= sp+uint64(r.Plan.Out.StackSize) && r.ownStack(sp).Holds(emu.Span{Start: address, Size: 8})
}

func checkHandles(r *Run) {
	k, step, sig := r.jni(), r.Handover.Step, &r.Stub.Signature
	env := placeOf(r.Plan.Leading[0], r.handoverSP())
	if got, want := r.valueAt(r.Handover, env, 8), k.field(k.Thread.Env); got != want {
		r.fail(r.Offset(step), "the first argument is not the thread's JNIEnv").values(text.Hex(want, 8), text.Hex(got, 8)).foundAt(step, env, got^want)
	}
	name := "the receiver"
	if sig.Static {
		name = "the class"
	}
	r.checkHandle(placeOf(r.Plan.Leading[1], r.handoverSP()), k.call.firstObject, func(format string) *problem {
		return r.fail(r.Offset(step), format, name, r.Plan.Leading[1].Format(r.Plan.ISA))
	})
	for arg, param := range sig.Params {
		if param.Kind().IsReference() {
			r.checkHandle(r.outgoing(arg), r.Frame.refs[arg], func(format string) *problem { return r.failArg(arg, format) })
		}
	}
}

// checkHandle holds that a place has a handle to an object. fail takes a format for the value's name and location.
func (r *Run) checkHandle(place Place, object uint64, fail func(format string) *problem) {
	step, handle := r.Handover.Step, r.valueAt(r.Handover, place, 8)
	switch {
	case object == 0 && handle != 0:
		fail("%s is null, but %s is not 0").values(text.Hex(0, 8), text.Hex(handle, 8)).foundAt(step, place, handle)
	case object == 0:
	case !r.isLiveHandle(handle):
		fail("%s has no handle in %s").values("the address of a live word of the frame", r.describeAddress(step, handle)).foundAt(step, place, 0)
	default:
		if held := r.Load(step, handle, 8); held != object {
			fail("%s is not what the handle in %s holds").values(text.Hex(object, 8), text.Hex(held, 8)).foundAt(step, InMemory(handle), held^object)
		}
	}
}

// cameBack reports whether the wrapper finished: by returning, or by a jump that stands for a return.
func (r *Run) cameBack() bool {
	return r.Outcome == Returned || r.Outcome == Left && r.left.routine.unwinds
}

func checkResult(r *Run) {
	k, kind := r.jni(), r.Stub.Signature.Return.Kind()
	if kind == signature.Void || !r.cameBack() || k.call.exception {
		return
	}
	place, size := Place{Reg: cpu.RAX}, max(kind.Size(), 4)
	if kind.IsFloating() {
		place.Reg = cpu.Vector(0)
	}
	if kind.IsReference() {
		kind, size = signature.Object, 8
	}
	if got, want := r.valueAt(&r.End, place, size), lowBytes(k.call.result, size); got != want {
		r.fail(r.Offset(r.End.Step), "the result (%s) is wrong in %s", text.Printable(r.Stub.Signature.Return.String()), RegName(r.Plan.ISA, place.Reg)).
			values(formatBits(kind, want, size), formatBits(kind, got, size)).foundAt(r.End.Step, place, got^want)
	}
}

func checkThreadState(r *Run) {
	k := r.jni()
	if r.handovers > 1 && r.Outcome != Faulted || r.handovers == 0 && r.cameBack() && r.Frame.Entry != ClassMiss {
		r.Fail(r.End.Step, "the native function is called %d times", r.handovers)
	}
	for i := range r.Calls {
		r.checkStateAtCall(k, &r.Calls[i])
	}
	if r.Handover == nil {
		return
	}
	if r.Stub.Signature.Synchronized {
		r.checkMonitor(k)
	}
	if r.cameBack() {
		r.checkStateOnReturn(k)
		r.checkSlowPathsTaken(k)
	}
}

func (r *Run) wantField(step int, field emu.Span, want uint64, name, when string) {
	size := int(field.Size)
	if got := r.Load(step, field.Start, size); got != want {
		r.fail(r.Offset(step), "%s is wrong %s", name, when).apart().
			values(text.Hex(want, size), text.Hex(got, size)).foundAt(step, InMemory(field.Start), got^want)
	}
}

func (k *jniKind) wordField(offset int) emu.Span { return emu.Span{Start: k.field(offset), Size: 8} }

func (r *Run) wantState(k *jniKind, step int, state uint32, when string) {
	r.wantField(step, emu.Span{Start: k.field(k.Thread.State), Size: 4}, uint64(state), "the thread's state", when)
}

func (r *Run) checkStateAtCall(k *jniKind, c *Call) {
	when, state, walks := "at "+string(c.routine.ID), k.States.InJava, false
	switch c.routine.ID {
	case stub.NativeFunction:
		state, walks = k.States.InNative, true
	case safepointRoutine:
		state, walks = k.States.InNativeTrans, true
	case monitorEnterRoutine:
		walks = true
	case monitorExitRoutine:
		r.wantField(c.Step, k.wordField(k.Thread.PendingException), 0, "the pending exception", when)
	case verifyMXCSRRoutine:
		return
	}
	r.wantState(k, c.Step, state, when)
	if !walks || r.Handover == nil {
		return
	}
	// The JVM may walk the stack during these calls, and starts from the anchor.
	r.wantField(c.Step, k.wordField(k.Thread.AnchorSP), r.handoverSP(), "the frame anchor's SP", when)
	if pc := r.Load(c.Step, k.field(k.Thread.AnchorPC), 8); !r.Stub.Contains(pc) {
		r.fail(r.Offset(c.Step), "the frame anchor's PC is wrong %s", when).apart().
			values("an address in the wrapper", text.Hex(pc, 8)).foundAt(c.Step, InMemory(k.field(k.Thread.AnchorPC)), 0)
	}
}

func (r *Run) checkStateOnReturn(k *jniKind) {
	const when = "on return"
	step := r.End.Step
	r.wantState(k, step, k.States.InJava, when)
	r.wantField(step, k.wordField(k.Thread.AnchorSP), 0, "the frame anchor's SP", when)
	r.wantField(step, k.wordField(k.Thread.AnchorPC), 0, "the frame anchor's PC", when)
	r.wantField(step, k.wordField(k.Thread.PendingException), k.call.pending, "the pending exception", when)
	r.wantField(step, emu.Span{Start: k.handleTop(), Size: 4}, 0, "the count of local handles", when)
	switch forwarded := r.leftFor(forwardRoutine); {
	case forwarded && !k.call.exception:
		r.Fail(step, "an exception is forwarded, but none is pending")
	case !forwarded && k.call.exception:
		r.Fail(step, "the wrapper returns although an exception is pending")
	}
}

func (r *Run) checkSlowPathsTaken(k *jniKind) {
	for i, sw := range k.switches {
		if k.call.slow>>i&1 == 0 {
			continue
		}
		called := slices.ContainsFunc(r.Calls, func(c Call) bool {
			return c.routine.ID == sw.routine && (c.Symbol == sw.Callee || sw.Callee == "")
		})
		reads := func(a emu.Access) bool { return !a.Write && k.spanOfSwitch(&sw).Overlaps(spanOf(&a)) }
		switch name := text.Printable(string(sw.routine)); {
		case !called && !r.leftFor(sw.routine):
			r.fail(r.Offset(r.End.Step), "the JVM asks for the %s path, and the wrapper does not take it", name).apart()
		case k.call.slow == 1<<i && !slices.ContainsFunc(r.Accesses, reads):
			r.fail(r.Offset(r.End.Step), "the wrapper takes the %s path without reading whether the JVM asks for it", name).apart()
		}
	}
}
