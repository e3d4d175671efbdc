package verify

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

// jniKind is a JVM's wrapper for a native method. It runs against a copy of that JVM's thread.
type jniKind struct {
	*session
	*stub.JNIData
	thread   uint64
	switches []jniSwitch
	call     jniCall
}

// jniSwitch is a value by which the wrapper decides on a slow path.
type jniSwitch struct {
	stub.JNISwitch
	routine RoutineID
}

// scenario is what the JVM does to one native call.
type scenario struct {
	slow      uint64 // a bit for each switch that is thrown
	exception bool   // the native function leaves one pending
	lock      lockState
	handle    resultHandle
}

// resultHandle is how an object result comes back.
type resultHandle uint8

const (
	localHandle resultHandle = iota
	nullHandle
	globalHandle
	weakHandle
)

// jniCall is the state of the frame in hand.
type jniCall struct {
	scenario
	class   uint64 // the receiver's, as its header holds it
	result  uint64 // what the caller must get
	pending uint64 // the exception
	monitor
}

// What the verifier keeps after the copy of the thread, as offsets from the thread.
const (
	handleBlockAt = 64 << 10
	inlineCacheAt = handleBlockAt + pageSize
	resultWordAt  = inlineCacheAt + pageSize
	movedObjectAt = resultWordAt + 64
	movedAgainAt  = movedObjectAt + 64

	jniHeaderSize = 16
)

func (r *Run) jni() *jniKind { return r.kind.(*jniKind) }

func (k *jniKind) plan() callconv.Plan  { return k.target.NativePlan(k.stub.Signature) }
func (k *jniKind) handoverName() string { return "the native call" }
func (k *jniKind) needsSearch() bool    { return false }
func (k *jniKind) encore() []recipe     { return nil }
func (k *jniKind) trap(*Run) bool       { return false }
func (k *jniKind) ran(*Run)             {}

func (k *jniKind) mirror() emu.Span {
	return emu.Span{Start: uint64(k.Class.Mirror), Size: jniHeaderSize}
}

func (k *jniKind) prototype() emu.Span {
	return emu.Span{Start: uint64(k.Class.Address) + uint64(k.Marks.PrototypeOffset), Size: 8}
}

func spanOfGlobal(g *stub.JNIGlobal) emu.Span {
	return emu.Span{Start: uint64(g.Address), Size: uint64(g.Size)}
}

func (k *jniKind) fixedMemory() []emu.Region {
	spans := []emu.Span{k.mirror()}
	if k.Marks.Biased != 0 {
		spans = append(spans, k.prototype())
	}
	for i := range k.Globals {
		spans = append(spans, spanOfGlobal(&k.Globals[i]))
	}
	return emu.Pages(spans)
}

func (k *jniKind) routineID(symbol stub.Symbol) RoutineID {
	name := strings.ReplaceAll(string(symbol), " ", "_")
	for _, callee := range jvmCallees {
		if strings.Contains(name, callee.name) {
			return callee.routine
		}
	}
	return symbol
}

func (k *jniKind) recipes(list []recipe) []recipe {
	k.thread = k.space.threadAddress()
	// The exported fields are thrown whether or not the code was seen to test them.
	k.switches = []jniSwitch{{stub.JNISwitch{Offset: k.Thread.SuspendFlags, Size: 4, Slow: 1}, safepointRoutine}}
	for _, sw := range k.Switches {
		exported := sw.Global == 0 && (sw.Offset == k.Thread.SuspendFlags || sw.Offset == k.Thread.PendingException)
		if !exported {
			k.switches = append(k.switches, jniSwitch{sw, k.routineID(sw.Callee)})
		}
	}
	add := func(s scenario) {
		list = append(list, recipe{theme: [...]theme{typical, negative}[len(list)%2], scenario: s})
	}
	var all uint64
	for i, sw := range k.switches {
		if sw.routine == loadBarrierRoutine || sw.routine == keepAliveRoutine {
			continue // a collector's barrier reads tables that the capture does not hold
		}
		add(scenario{slow: 1 << i})
		if k.stub.Signature.Synchronized { // unlocking saves the result too, but not this lock's
			add(scenario{slow: 1 << i, lock: alreadyHeld})
		}
		if sw.routine != returnPollRoutine {
			all |= 1 << i
		}
	}
	add(scenario{exception: true})
	if k.stub.Signature.Return.Kind().IsReference() {
		for _, handle := range []resultHandle{nullHandle, globalHandle, weakHandle} {
			add(scenario{handle: handle})
		}
	}
	for _, lock := range k.lockStates() {
		add(scenario{lock: lock})
	}
	add(scenario{slow: all, lock: inflated})
	add(scenario{slow: all, lock: inflated, exception: true})
	return list
}

// doubt notices a slow path that no frame could force, because the capture found no test that leads there.
func (k *jniKind) doubt() string {
	for _, id := range []RoutineID{safepointRoutine, reguardRoutine} {
		if !slices.ContainsFunc(k.switches[1:], func(sw jniSwitch) bool { return sw.routine == id }) {
			return fmt.Sprintf("no test that leads to the %s path was found in the code, so that path did not run", id)
		}
	}
	return ""
}

// setClasses keeps the method's real class on one side, since the code can hold its base.
func (k *jniKind) setClasses(f *Frame, expected, actual uint64) {
	class, own := &k.Class, k.Class.Compress(uint64(k.Class.Address))
	usable := 47
	if class.Compressed {
		usable = min(32, 8*class.FieldSize-class.FieldShift)
	}
	cached, held := own, own
	if flip := uint64(1) << min(bits.TrailingZeros64(expected^actual), usable-1); expected < actual {
		held ^= flip
	} else if expected > actual {
		cached ^= flip
	}
	k.call.class = held
	register := &f.Registers[k.target.ExpectedClass].Low
	if class.InlineCache == nil {
		*register = uint64(class.Base) + cached<<class.Shift
		return
	}
	*register = k.thread + inlineCacheAt
	k.store(k.inlineCache().Start, cached, int(k.inlineCache().Size))
}

func (k *jniKind) inlineCache() emu.Span {
	span := emu.Span{Start: k.thread + inlineCacheAt + uint64(*cmp.Or(k.Class.InlineCache, new(0))), Size: 8}
	if k.Class.Compressed {
		span.Size = 4
	}
	return span
}

func (k *jniKind) field(offset int) uint64 { return k.thread + uint64(offset) }

func (k *jniKind) handleTop() uint64 { return k.field(handleBlockAt + k.Handles.BlockTop) }

func (k *jniKind) prepare(r *Run) error {
	f, thread := r.Frame, &k.Thread
	k.call = jniCall{scenario: f.recipe.scenario, class: k.call.class}
	if k.target.CompressedOops {
		f.Registers[k.target.HeapBase].Low = uint64(k.HeapBase)
	}
	// The copy was taken during a native call.
	k.machine.Write(k.thread, thread.Bytes)
	k.store(k.field(thread.State), uint64(k.States.InJava), 4)
	for _, offset := range []int{thread.AnchorSP, thread.AnchorPC, thread.AnchorFP, thread.PendingException} {
		k.store(k.field(offset), 0, 8)
	}
	k.store(k.field(thread.ActiveHandles), k.field(handleBlockAt), 8)
	k.store(k.handleTop(), 0, 4)
	for _, global := range k.Globals {
		k.machine.Write(uint64(global.Address), global.Bytes)
	}
	k.setSwitches(func(*jniSwitch) bool { return true }, false)
	k.setSwitches(func(sw *jniSwitch) bool { return !sw.waitsForNative() }, true)
	k.prepareMonitor(f)
	return nil
}

// waitsForNative reports whether the switch is thrown during the native call, so that a test made too early misses it.
func (sw *jniSwitch) waitsForNative() bool {
	return sw.routine == safepointRoutine || sw.routine == returnPollRoutine || sw.routine == reguardRoutine
}

func (k *jniKind) spanOfSwitch(sw *jniSwitch) emu.Span {
	return emu.Span{Start: cmp.Or(uint64(sw.Global), k.field(sw.Offset)), Size: uint64(sw.Size)}
}

// setSwitches resets the chosen switches, or throws those of them that the scenario wants.
func (k *jniKind) setSwitches(chosen func(*jniSwitch) bool, throw bool) {
	for i := range k.switches {
		sw := &k.switches[i]
		address := k.spanOfSwitch(sw).Start
		switch {
		case !chosen(sw):
		case !throw:
			k.store(address, uint64(sw.Fast), sw.Size)
		case k.call.slow>>i&1 != 0:
			k.store(address, uint64(sw.Slow), sw.Size)
		}
	}
}

func (k *jniKind) wanted(r *Run, arg int) (bits uint64, size int) {
	kind := k.stub.Signature.Params[arg].Kind()
	if kind.IsReference() {
		return 0, 0
	}
	// The ABI leaves the bits above 32 open; compilers count on those below being extended.
	return r.Frame.incoming(k.target, kind, arg)
}

func (k *jniKind) permits(r *Run, a emu.Access) bool {
	span, object := spanOf(&a), k.call.object
	if r.Handover != nil && int(a.Step) < r.Handover.Step {
		object = k.call.firstObject
	}
	within := func(start, size uint64) bool { return emu.Span{Start: start, Size: size}.Holds(span) }
	for i := range k.Globals {
		if g := &k.Globals[i]; spanOfGlobal(g).Holds(span) {
			return a.Write == (len(g.Bytes) == 0)
		}
	}
	if within(k.thread, uint64(len(k.Thread.Bytes))) || within(k.handleTop(), 4) || k.stub.Signature.Synchronized && within(object, 8) {
		return true
	}
	return !a.Write && (within(object, jniHeaderSize) || within(k.field(resultWordAt), 8) ||
		k.prototype().Holds(span) || k.inlineCache().Holds(span))
}

func (k *jniKind) describe(address uint64) string {
	t := &k.Thread
	switch offset := int(address - k.thread); {
	case address == uint64(k.Class.Mirror):
		return "the class's mirror"
	case address == k.handleTop():
		return "the handle block's top"
	case offset == resultWordAt:
		return "the result's handle"
	case offset == movedObjectAt, offset == movedAgainAt:
		return "the locked object, after a collection moved it"
	case offset >= 0 && offset < len(t.Bytes):
		fields := map[int]string{
			t.State: "state", t.AnchorSP: "anchor SP", t.AnchorPC: "anchor PC", t.PendingException: "pending exception",
			t.ActiveHandles: "handle block", t.SuspendFlags: "suspend flags", t.Env: "JNIEnv",
		}
		if name := fields[offset]; name != "" {
			return "the thread's " + name
		}
	}
	for i := range k.Globals {
		if spanOfGlobal(&k.Globals[i]).Holds(emu.Span{Start: address, Size: 1}) {
			return text.Printable(k.Globals[i].Name)
		}
	}
	return ""
}

// nativeResult returns what the native function leaves in its result register, and notes what the caller must get.
func (k *jniKind) nativeResult(f *Frame) uint64 {
	kind, junk := k.stub.Signature.Return.Kind(), f.dice.roll()
	switch {
	case kind == signature.Void:
		return junk
	case kind.IsReference():
		return k.objectResult(f)
	}
	raw := kind.Truncate(f.recipe.theme.number(kind, signature.MaxSlots, &f.dice))
	k.call.result = kind.Extend(raw)
	if kind == signature.Boolean {
		// C's true is any byte but 0. A slow path gets false, which junk does not imitate.
		if raw = [...]uint64{1, 0, 2, 0x80, 0xff}[f.ID.Index%5]; k.call.scenario != (scenario{}) {
			raw = 0
		}
		k.call.result = min(raw, 1)
	}
	return junk ^ kind.Truncate(junk^raw)
}

func (k *jniKind) objectResult(f *Frame) (handle uint64) {
	object := k.resultAddress(f.ID.Index)
	word, tag := object, 0
	switch k.call.handle {
	case nullHandle:
		return 0
	case globalHandle:
		object, word, tag = uint64(k.Class.Mirror), uint64(k.Handles.Global.Word), k.Handles.Global.Tag
	case weakHandle:
		object, word, tag = uint64(k.Class.Mirror), uint64(k.Handles.Weak.Word), k.Handles.Weak.Tag
	}
	k.call.result = object
	k.store(k.field(resultWordAt), word, 8)
	return k.field(resultWordAt + tag)
}

func (k *jniKind) resultAddress(choice int) uint64 {
	// ZGC takes bits 42 to 45 for colours, and sends an address with others than the mirror's to its barrier.
	return [...]uint64{uint64(k.Class.Mirror), 0x4_0000_0000, 0x3_9abc_de80}[choice%3]
}

// moveResult does to an object that the native function returned what a collection may do at a safepoint.
func (k *jniKind) moveResult(f *Frame) {
	if k.stub.Signature.Return.Kind().IsReference() && k.call.handle == localHandle {
		k.call.result = k.resultAddress(f.ID.Index + 1)
		k.store(k.field(resultWordAt), k.call.result, 8)
	}
}
