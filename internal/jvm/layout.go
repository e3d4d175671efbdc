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
		Thread:   vm.threadLayout(r.values["thread"], r.values["env"]),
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

func (vm *hotSpot) threadLayout(address, env uint64) stub.JNIThread {
	field := vm.threadField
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
	tag := handle % 8
	return stub.JNIHandle{Tag: int(tag), Word: stub.HexWord(vm.word(handle - tag))}
}

func (vm *hotSpot) class(mirror uint64) stub.JNIClass {
	c := stub.JNIClass{
		Address:    stub.HexWord(vm.classOf(mirror)),
		Mirror:     stub.HexWord(mirror),
		Compressed: vm.enabled("UseCompressedClassPointers") || vm.enabled("UseCompactObjectHeaders"),
	}
	switch {
	case vm.enabled("UseCompactObjectHeaders"):
		c.FieldOffset, c.FieldSize = vm.offset("oopDesc::_mark"), vm.wordSize()
		c.FieldShift = int(vm.constant("markWord::klass_shift"))
	case c.Compressed:
		c.FieldOffset, c.FieldSize = vm.offset("oopDesc::_metadata._compressed_klass"), 4
	default:
		c.FieldOffset, c.FieldSize = vm.offset("oopDesc::_metadata._klass"), vm.wordSize()
	}
	if c.Compressed {
		encoding := func(part string) uint64 {
			return vm.field("CompressedKlassPointers::"+part, "CompressedKlassPointers::_narrow_klass."+part, "Universe::_narrow_klass."+part)
		}
		c.Base, c.Shift = stub.HexWord(vm.word(encoding("_base"))), vm.int32(encoding("_shift"))
	}
	if vm.release >= 23 && vm.hasSymbols() {
		c.InlineCache = new(vm.offset("CompiledICData::_speculated_klass"))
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

// factFinder gathers the facts that all wrappers of one run share. It never looks at a wrapper.
type factFinder struct {
	*hotSpot
	thread      uint64 // the address of the agent's
	interpreter *nativeEntry
}

func (vm *hotSpot) threadField(name string) int {
	return vm.offset("JavaThread::"+name, "Thread::"+name, "ThreadShadow::"+name)
}

func (vm *hotSpot) classOf(mirror uint64) uint64 {
	return vm.word(mirror + uint64(vm.int32(vm.field("java_lang_Class::_klass_offset"))))
}
