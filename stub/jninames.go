package stub

import (
	"fmt"
)

// Addresses names the JVM's data whose addresses a wrapper may hold.
func (j *JNIData) Addresses() map[uint64]string {
	names := map[uint64]string{
		uint64(j.HeapBase): "heap base", uint64(j.Class.Base): "class base", uint64(j.Class.Mirror): "mirror",
		uint64(j.Method): "method", uint64(j.SerializationPage()): "serialization page",
	}
	if j.Collector != nil && j.Collector.Forwarding != nil {
		names[uint64(j.Collector.Forwarding.CollectionSet)] = "collection set"
	}
	for _, g := range j.Globals {
		names[uint64(g.Address)] = g.Name
	}
	delete(names, 0)
	return names
}

// fieldName names the thread's field at an offset. It is empty for one that the data does not know.
func (j *JNIData) fieldName(offset int) string {
	t, l := &j.Thread, &j.Locks
	names := map[int]string{
		t.Env: "JNIEnv", t.State: "state", t.AnchorSP: "anchor SP", t.AnchorPC: "anchor PC", t.AnchorFP: "anchor FP",
		t.PendingException: "pending exception", t.ActiveHandles: "handle block", t.SuspendFlags: "suspend flags",
		t.SavedPC: "saved PC", t.PendingJNICheck: "pending JNI check", t.NativeFrameMark: "native frame mark",
		l.StackTop: "lock stack top", l.HeldCount: "count of held locks",
	}
	add := func(trigger *JNITrigger, name string) {
		if trigger != nil {
			names[trigger.Offset] = name
		}
	}
	add(j.SlowPaths.Poll, "poll word")
	add(j.SlowPaths.Guard, "stack guard state")
	add(j.SlowPaths.EntryBarrier, "entry barrier value")
	if c := j.Collector; c != nil {
		if m := c.Marking; m != nil {
			names[m.Active.Offset], names[m.Index], names[m.Buffer] = "marking flag", "marking queue index", "marking queue"
		}
		if c.Forwarding != nil {
			add(&c.Forwarding.Global, "collector state")
		}
		if c.Colours != nil {
			names[c.Colours.WeakMask] = "mask of unmarked colours"
			names[c.Colours.GlobalMask] = "mask of bad colours"
		}
	}
	delete(names, 0)
	return names[offset]
}

// Name spells a thread's state.
func (s JNIStates) Name(state uint32) string {
	switch state {
	case s.InJava:
		return "in Java"
	case s.InNative:
		return "in native"
	case s.InNativeTrans:
		return "in transition"
	}
	return fmt.Sprint(state)
}

// ThreadFieldName names the thread's field at an offset. It is empty for one that the stub's facts do not know.
func (s *Stub) ThreadFieldName(offset int) string {
	switch {
	case s.JNI == nil:
		return ""
	case s.Adapter != nil && offset == s.Adapter.CalleeTarget:
		return "callee"
	}
	return s.JNI.fieldName(offset)
}
