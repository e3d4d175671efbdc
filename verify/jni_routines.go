package verify

import (
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/stub"
)

const (
	safepointRoutine    RoutineID = "safepoint"
	returnPollRoutine   RoutineID = "return_poll"
	reguardRoutine      RoutineID = "reguard"
	entryBarrierRoutine RoutineID = "entry_barrier"
	monitorEnterRoutine RoutineID = "monitor_enter"
	monitorExitRoutine  RoutineID = "monitor_exit"
	forwardRoutine      RoutineID = "forward_exception"
	methodProbeRoutine  RoutineID = "method_probe"
	verifyMXCSRRoutine  RoutineID = "verify_mxcsr"
	keepAliveRoutine    RoutineID = "keep_alive"
	loadBarrierRoutine  RoutineID = "load_barrier"
)

// jvmCallees knows HotSpot's routines by the parts of their names that have lasted from JDK 8 to 25.
var jvmCallees = []struct {
	name    string
	routine RoutineID
}{
	{"ic_miss", stub.ICMiss},
	{"check_special_condition_for_native_trans", safepointRoutine},
	{"SafepointBlob", returnPollRoutine},
	{"reguard_yellow_pages", reguardRoutine},
	{"method_entry_barrier", entryBarrierRoutine},
	{"complete_monitor_locking_C", monitorEnterRoutine},
	{"complete_monitor_unlocking_C", monitorExitRoutine},
	{"forward_exception", forwardRoutine},
	{"dtrace_method_", methodProbeRoutine},
	{"verify_mxcsr", verifyMXCSRRoutine},
	{"g1_wb_pre", keepAliveRoutine},
	{"write_ref_field_pre", keepAliveRoutine},
	{"load_barrier_on_", loadBarrierRoutine},
	{"load_reference_barrier", loadBarrierRoutine},
}

func jniRoutines() []Routine {
	thread, object := Param{"thread", Pointer}, Param{"object", Reference}
	general := cpu.AMD64.General()
	routines := []Routine{
		{ID: stub.NativeFunction, Run: nativeFunction, Params: []Param{{"env", Pointer}, {"holder", Pointer}},
			Doc: "The native method. It leaves junk above its result, and meanwhile the JVM may move objects or ask for a slow path."},
		{ID: safepointRoutine, Run: safepoint, Params: []Param{thread},
			Doc: "Stops for a safepoint or a suspension on the way back from native code. The result and the locked object may move."},
		{ID: returnPollRoutine, NoReturn: true, unwinds: true,
			Doc: "Stops for a safepoint once the frame is gone, and then returns for the wrapper."},
		{ID: reguardRoutine, Run: func(*Call) {},
			Doc: "Restores the stack's guard pages."},
		{ID: entryBarrierRoutine, Run: entryBarrier, keeps: general | cpu.SetOf(cpu.Span(cpu.Vector(0), 8)...),
			Doc: "Readies the wrapper for a concurrent collector. It keeps every argument register."},
		{ID: monitorEnterRoutine, Run: monitorEnter, Params: []Param{object, {"lock", Pointer}, thread},
			Doc: "Takes a contended lock, and inflates it."},
		{ID: monitorExitRoutine, Run: monitorExit, Params: []Param{object, {"lock", Pointer}},
			Doc: "Releases an inflated lock."},
		{ID: forwardRoutine, NoReturn: true, unwinds: true,
			Doc: "Throws the pending exception in the caller."},
		{ID: methodProbeRoutine, Run: func(c *Call) { c.run.jni().checkThreadArgument(c, 0) }, Params: []Param{thread, {"method", Pointer}},
			Doc: "Fires DTrace's method entry or exit probe."},
		{ID: verifyMXCSRRoutine, Run: func(*Call) {}, keeps: general | cpu.AMD64.Vectors(),
			Doc: "Under -Xcheck:jni, looks at mxcsr after the native call. It keeps every register."},
		{ID: keepAliveRoutine, Run: func(c *Call) { c.run.jni().checkThreadArgument(c, 1) }, Params: []Param{object, thread},
			Doc: "Tells a marking collector of an object that a weak handle gave."},
		{ID: loadBarrierRoutine, Run: func(c *Call) { c.Return(c.run.jni().call.result) }, Params: []Param{object, {"address", Pointer}},
			Doc: "Returns the current address of the object that a result's handle holds."},
	}
	for i := range routines {
		routines[i].Kind = stub.JNI
	}
	return routines
}

func nativeFunction(c *Call) {
	r, k := c.run, c.run.jni()
	r.handOver()
	c.owned = r.Plan.Out.StackSize
	if r.Stub.Signature.Synchronized {
		if k.call.lock == inflatedDuringCall {
			k.store(k.call.object, k.inflatedMark(), 8)
		}
		k.call.handleOfObject = c.Arg(1)
		k.moveLockedObject(r)
	}
	k.setSwitches((*jniSwitch).waitsForNative, true)
	k.store(k.handleTop(), 1, 4)
	if k.call.exception {
		k.call.pending = r.space.round.Start + pageSize + 64
		k.store(k.field(k.Thread.PendingException), k.call.pending, 8)
	}
	if c.Return(k.nativeResult(r.Frame)); r.Stub.Signature.Return.Kind().IsFloating() {
		c.resultReg = cpu.Vector(0)
	}
}

func safepoint(c *Call) {
	k := c.run.jni()
	k.checkThreadArgument(c, 0)
	if r := c.run; r.Handover != nil {
		k.moveResult(r.Frame)
		if r.Stub.Signature.Synchronized {
			k.moveLockedObject(r)
		}
	}
	k.setSwitches(func(sw *jniSwitch) bool { return sw.routine == safepointRoutine }, false)
}

func entryBarrier(c *Call) {
	c.run.jni().setSwitches(func(sw *jniSwitch) bool { return sw.routine == entryBarrierRoutine }, false)
}

func (k *jniKind) checkThreadArgument(c *Call, index int) bool {
	if c.Arg(index) != k.thread {
		c.rejectArg(index, "its thread, %#x, is not the current one", c.Arg(index))
	}
	return c.rejected == nil
}
