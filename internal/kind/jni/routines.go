package jni

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/kind/hotspot"
	"github.com/stubcheck/stubcheck/internal/term"
	"github.com/stubcheck/stubcheck/stub"
)

func pointer(name string) contract.Field { return contract.Field{Name: name, Type: contract.Pointer} }

var objectParam = contract.Field{Name: "object", Type: contract.Reference}

var (
	nativeFunction = contract.Routine{
		ID: string(stub.NativeFunction), Params: []contract.Field{pointer("env"), pointer("holder")},
		Doc: "The native method. It leaves junk above its result, and meanwhile the JVM moves objects and may ask for any slow path.",
	}
	safepoint = contract.Routine{
		ID: "safepoint", Params: []contract.Field{pointer("thread")},
		Doc: "Stops for a safepoint or a suspension on the way back from native code. It walks the stack, and may leave an exception.",
	}
	returnPoll = contract.Routine{
		ID: "return_poll", NoReturn: true, Doc: "Stops for a safepoint once the frame is gone, and then returns for the wrapper.",
	}
	reguard      = contract.Routine{ID: "reguard", Doc: "Restores the stack's guard pages."}
	entryBarrier = contract.Routine{ID: "entry_barrier", Doc: "Readies the wrapper for a concurrent collector. It keeps every argument register."}
	monitorEnter = contract.Routine{
		ID: "monitor_enter", Params: []contract.Field{objectParam, pointer("lock"), pointer("thread")},
		Doc: "Takes a lock that the wrapper cannot, and inflates it. Objects move meanwhile.",
	}
	monitorExit = contract.Routine{
		ID: "monitor_exit", Params: []contract.Field{objectParam, pointer("lock"), pointer("thread")},
		Doc: "Releases a lock that the wrapper cannot. JDK 8's takes no thread.",
	}
	forwardException = contract.Routine{ID: "forward_exception", NoReturn: true, Doc: "Throws the pending exception in the caller."}
	methodProbe      = contract.Routine{
		ID: "method_probe", Params: []contract.Field{pointer("thread"), pointer("method")},
		Doc: "Fires DTrace's method entry or exit probe, or logs the entry of a redefined method.",
	}
	verifyMXCSR = contract.Routine{ID: "verify_mxcsr", Doc: "Under -Xcheck:jni, looks at mxcsr after the native call. It keeps every register."}
	keepAlive   = contract.Routine{
		ID: "keep_alive", Params: []contract.Field{objectParam, pointer("thread")},
		Doc: "Tells a marking collector of an object that a weak handle gave.",
	}
	loadBarrier = contract.Routine{
		ID: "load_barrier", Params: []contract.Field{objectParam, pointer("address")},
		Doc: "Returns the current address of the object that a result's handle holds.",
	}
)

// Routines lists what a JNI wrapper may reach.
var Routines = []contract.Routine{
	hotspot.ICMiss, nativeFunction, safepoint, returnPoll, reguard, entryBarrier, monitorEnter, monitorExit, forwardException,
	methodProbe, verifyMXCSR, keepAlive, loadBarrier,
}

type standIn func(w *Wrapper, p *contract.Path, g *contract.Gate) term.Term

// callee is one of HotSpot's routines, known by a part of its name that has lasted from JDK 8 to 25.
type callee struct {
	part    string
	routine *contract.Routine
	arrive  standIn
}

var callees = []callee{
	{string(stub.NativeFunction), &nativeFunction, (*Wrapper).callNative},
	{"ic_miss", &hotspot.ICMiss, func(w *Wrapper, p *contract.Path, _ *contract.Gate) term.Term { return w.AtICMiss(p) }},
	{"check_special_condition_for_native_trans", &safepoint, (*Wrapper).callSafepoint},
	{"SafepointBlob", &returnPoll, leave},
	{"reguard_yellow_pages", &reguard, (*Wrapper).callReguard},
	{"method_entry_barrier", &entryBarrier, (*Wrapper).callEntryBarrier},
	{"complete_monitor_locking_C", &monitorEnter, (*Wrapper).callMonitorEnter},
	{"complete_monitor_unlocking_C", &monitorExit, (*Wrapper).callMonitorExit},
	{"forward_exception", &forwardException, leave},
	{"forward exception", &forwardException, leave},
	{"dtrace_method_entry", &methodProbe, probeAfter(0)},
	{"dtrace_method_exit", &methodProbe, probeAfter(1)},
	{"rc_trace_method_entry", &methodProbe, probeAfter(-1)},
	{"verify_mxcsr", &verifyMXCSR, (*Wrapper).callVerifyMXCSR},
	{"g1_wb_pre", &keepAlive, (*Wrapper).callKeepAlive},
	{"write_ref_field_pre", &keepAlive, (*Wrapper).callKeepAlive},
	{"::load_barrier_on_phantom_oop_field_preloaded", &loadBarrier, loadBarrierFor(true)},
	{"::load_barrier_on_oop_field_preloaded", &loadBarrier, loadBarrierFor(false)},
	{"load_reference_barrier_phantom", &loadBarrier, loadBarrierFor(true)},
	{"load_reference_barrier_strong", &loadBarrier, loadBarrierFor(false)},
}

// leave is for the routines that stand for a return. The path's end judges it.
func leave(*Wrapper, *contract.Path, *contract.Gate) term.Term { return term.None }

// probeAfter is for the probe that is owed after so many native calls, or never.
func probeAfter(calls int) standIn {
	return func(w *Wrapper, p *contract.Path, g *contract.Gate) term.Term { return w.callProbe(p, g, calls) }
}

func loadBarrierFor(weak bool) standIn {
	return func(w *Wrapper, p *contract.Path, g *contract.Gate) term.Term { return w.callLoadBarrier(p, g, weak) }
}

func (w *Wrapper) addRoutines() {
	gates := w.Contract().Gates
	for i := range gates {
		g := &gates[i]
		if known := slices.IndexFunc(callees, func(c callee) bool { return strings.Contains(g.Symbol, c.part) }); known >= 0 {
			g.Routine = callees[known].routine.ID
			g.Arrive = func(p *contract.Path) term.Term { return callees[known].arrive(w, p, g) }
		}
	}
}

// callRuntime begins a call of a routine that takes some words, and needs the thread in a state.
func (w *Wrapper) callRuntime(p *contract.Path, g *contract.Gate, words int, state uint32) contract.Call {
	w.requireFPControl(p, "at a call")
	c := p.CallRoutine(g, words)
	if want := p.Const(32, uint64(state)); w.field(p, w.jvm.Thread.State, 4) != want {
		w.requireState(p, state, "at "+g.Routine, "so a collection could run beside that routine")
	}
	return c
}

func (w *Wrapper) callVerifyMXCSR(p *contract.Path, g *contract.Gate) term.Term {
	c := p.CallRoutine(g, 0)
	c.Keeps.Whole = w.Target.ISA.General() | w.Target.ISA.Vectors()
	return c.Return()
}

// requireArgument holds that a routine's argument, which has a name, is the wanted one.
func requireArgument(c *contract.Call, index int, want term.Term, name, wanted string) {
	got := c.Arg(index)
	c.RequireValid(c.Eq(want, got), index, name, func() string { return fmt.Sprintf("its %s, %#x, is not %s", name, c.Number(got), wanted) })
}

func (w *Wrapper) requireThreadArgument(c *contract.Call, index int) {
	requireArgument(c, index, w.thread.Base, "thread", "the current one")
}
