package jvm

import (
	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/stub"
)

func (vm *hotSpot) target() callconv.Target {
	t := callconv.X64()
	t.CompressedOops = vm.enabled("UseCompressedOops")
	t.ShadowPages = vm.smallFlag("StackShadowPages")
	return t
}

// layout returns the JNI data that all wrappers of one run share.
func (vm *hotSpot) layout(r *report) stub.JNIData {
	return stub.JNIData{
		Version:  stub.JNIVersion,
		HeapBase: stub.HexWord(vm.word(vm.field("CompressedOops::_base", "CompressedOops::_narrow_oop._base", "Universe::_narrow_oop._base"))),
		Thread:   vm.thread(r.values["thread"], r.values["env"]),
		States: stub.JNIStates{
			InJava:        uint32(vm.constant("_thread_in_Java")),
			InNative:      uint32(vm.constant("_thread_in_native")),
			InNativeTrans: uint32(vm.constant("_thread_in_native_trans")),
		},
		Handles: stub.JNIHandles{
			BlockSize: vm.size("JNIHandleBlock"),
			BlockTop:  vm.offset("JNIHandleBlock::_top"),
			Global:    vm.handle(r.values["global handle"]),
			Weak:      vm.handle(r.values["weak handle"]),
		},
		Class: vm.class(vm.word(r.values["local handle"])),
		Marks: vm.marks(),
	}
}

func (vm *hotSpot) thread(address, env uint64) stub.JNIThread {
	field := func(name string) int { return vm.offset("JavaThread::"+name, "Thread::"+name, "ThreadShadow::"+name) }
	anchor := field("_anchor")
	t := stub.JNIThread{
		Address:          stub.HexWord(address),
		Bytes:            vm.bytes(address, vm.size("JavaThread")),
		Env:              int(env - address),
		State:            field("_thread_state"),
		AnchorSP:         anchor + vm.offset("JavaFrameAnchor::_last_Java_sp"),
		AnchorPC:         anchor + vm.offset("JavaFrameAnchor::_last_Java_pc"),
		AnchorFP:         anchor + vm.offset("JavaFrameAnchor::_last_Java_fp"),
		PendingException: field("_pending_exception"),
		ActiveHandles:    field("_active_handles"),
		SuspendFlags:     field("_suspend_flags"),
	}
	if vm.hasField("LockStack::_top") {
		t.LockStackTop = field("_lock_stack") + vm.offset("LockStack::_top")
		t.LockStackBase = field("_lock_stack") + vm.offset("LockStack::_base[0]")
	}
	return t
}

func (vm *hotSpot) handle(handle uint64) stub.JNIHandle {
	tag := handle % wordSize
	return stub.JNIHandle{Tag: int(tag), Word: stub.HexWord(vm.word(handle - tag))}
}

func (vm *hotSpot) class(mirror uint64) stub.JNIClass {
	c := stub.JNIClass{
		Address:    stub.HexWord(vm.word(mirror + uint64(vm.int32(vm.field("java_lang_Class::_klass_offset"))))),
		Mirror:     stub.HexWord(mirror),
		Compressed: vm.enabled("UseCompressedClassPointers") || vm.enabled("UseCompactObjectHeaders"),
	}
	switch {
	case vm.enabled("UseCompactObjectHeaders"):
		c.FieldOffset, c.FieldSize = vm.offset("oopDesc::_mark"), wordSize
		c.FieldShift = int(vm.constant("markWord::klass_shift"))
	case c.Compressed:
		c.FieldOffset, c.FieldSize = vm.offset("oopDesc::_metadata._compressed_klass"), 4
	default:
		c.FieldOffset, c.FieldSize = vm.offset("oopDesc::_metadata._klass"), wordSize
	}
	if c.Compressed {
		encoding := func(part string) uint64 {
			return vm.field("CompressedKlassPointers::"+part, "CompressedKlassPointers::_narrow_klass."+part, "Universe::_narrow_klass."+part)
		}
		c.Base, c.Shift = stub.HexWord(vm.word(encoding("_base"))), vm.int32(encoding("_shift"))
	}
	return c
}

func (vm *hotSpot) marks() stub.JNIMarks {
	mark := func(name string) stub.HexWord {
		return stub.HexWord(vm.constant("markWord::"+name, "markOopDesc::"+name))
	}
	m := stub.JNIMarks{Unlocked: mark("unlocked_value"), Monitor: mark("monitor_value")}
	if vm.enabled("UseBiasedLocking") {
		m.Biased, m.PrototypeOffset = mark("biased_lock_pattern"), vm.offset("Klass::_prototype_header")
	}
	return m
}

// compiledMethod is what the JVM records of a wrapper, beyond its code.
type compiledMethod struct {
	verifiedEntry uint64
	blob          uint64
}

// compiledMethods goes through the class, since what a jmethodID points at is private to the JVM.
func (vm *hotSpot) compiledMethods(class uint64) []compiledMethod {
	array := vm.word(class + vm.field("InstanceKlass::_methods"))
	first := array + vm.field("Array<Method*>::_data")
	entry, code := vm.field("Method::_from_compiled_entry"), vm.field("Method::_code")
	var all []compiledMethod
	for i := range min(vm.int32(array+vm.field("Array<int>::_length")), maxEntries) {
		method := vm.word(first + uint64(i)*wordSize)
		all = append(all, compiledMethod{vm.word(method + entry), vm.word(method + code)})
	}
	return all
}

// frame returns a compiled method's frame size in words, and the offset at which its frame is complete.
func (vm *hotSpot) frame(m compiledMethod) (words, complete int) {
	// The offset has 2 bytes or 4, by version, and always fits 2.
	return vm.int32(m.blob + vm.field("CodeBlob::_frame_size")),
		int(int16(vm.unsigned(m.blob+vm.field("CodeBlob::_frame_complete_offset"), 2)))
}
