package jvm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/internal/scan"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

// method is what the JVM records of one of the class's methods.
type method struct {
	address       uint64
	verifiedEntry uint64
	blob          uint64 // 0 if it has no wrapper
}

// methods goes through the class, since what a jmethodID points at is private to the JVM.
func (vm *hotSpot) methods(class uint64) []method {
	array := vm.word(class + vm.field("InstanceKlass::_methods"))
	first := array + vm.field("Array<Method*>::_data")
	entry, code := vm.field("Method::_from_compiled_entry"), vm.field("Method::_code")
	var all []method
	for i := range min(vm.int32(array+vm.field("Array<int>::_length")), maxEntries) {
		address := vm.word(first + uint64(i*vm.wordSize()))
		all = append(all, method{address, vm.word(address + entry), vm.word(address + code)})
	}
	return all
}

// frame returns a blob's frame size in words, and the offset at which its frame is complete.
func (vm *hotSpot) frame(blob uint64) (words, complete int) {
	// The offset has 2 bytes or 4, by version, and always fits 2.
	return vm.int32(blob + vm.field("CodeBlob::_frame_size")),
		int(int16(vm.unsigned(blob+vm.field("CodeBlob::_frame_complete_offset"), 2)))
}

// stubBuilder turns the wrappers of one run into stubs. Its errors are those of the JVM's memory.
type stubBuilder struct {
	vm      *hotSpot
	target  callconv.Target
	shared  stub.JNIData
	methods []method // by verified entry
	scanner *scan.Scanner
	paths   stub.JNISlowPaths
	page    uint64 // to which old JVMs store in place of a fence
}

func newStubBuilder(vm *hotSpot, r *report, d Description) *stubBuilder {
	b := &stubBuilder{vm: vm, target: vm.target(), methods: vm.methods(vm.classOf(vm.word(r.values["local handle"])))}
	b.scanner = scan.New(b.target)
	vm.setName(r.values["native function"], string(stub.NativeFunction))
	main := slices.IndexFunc(b.methods, func(m method) bool { return m.blob == 0 })
	if main < 0 {
		vm.failf("it compiled the agent's own method; a flag must not override -XX:CompileCommand=compileonly")
		return b
	}
	b.shared = vm.layout(r)
	b.shared.JVM = fmt.Sprintf("%.1000s", d)
	if f := (&factFinder{vm, r.values["thread"], vm.nativeEntry(b.target, b.methods[main].address)}); vm.hasSymbols() {
		b.paths = f.slowPaths(b.shared.Thread)
		if vm.hasFlag("UseMembar") && !vm.enabled("UseMembar") {
			b.page = vm.word(vm.symbol("os::_mem_serialize_page"))
		}
	}
	slices.SortFunc(b.methods, func(x, y method) int { return cmp.Compare(x.verifiedEntry, y.verifiedEntry) })
	return b
}

func (b *stubBuilder) build(sig signature.Signature, w wrapper) *stub.Stub {
	data := b.shared
	data.Synchronized = sig.Synchronized
	s := &stub.Stub{Kind: stub.JNI, Target: b.target, Signature: sig, Base: w.base, Code: w.code, JNI: &data}

	i, _ := slices.BinarySearchFunc(b.methods, w.base, func(m method, base uint64) int { return cmp.Compare(m.verifiedEntry, base) })
	if i == len(b.methods) || !s.Contains(b.methods[i].verifiedEntry) {
		b.vm.failf("it does not enter %.200q through the wrapper that it reported", sig)
		return nil
	}
	m := b.methods[i]
	words, complete := b.vm.frame(m.blob)
	s.VerifiedEntry, s.FrameWords, s.FrameComplete = int(m.verifiedEntry-w.base), &words, &complete

	b.addReferences(s)
	b.addSwitches(s)
	if err := s.Validate(); err != nil {
		b.vm.failf("its wrapper for %.200q cannot be checked: %w", sig, err)
	}
	return s
}

// addReferences names all that the code reaches outside itself. That makes it something to run, and decides no rule.
func (b *stubBuilder) addReferences(s *stub.Stub) {
	s.Symbols = map[stub.Symbol]uint64{}
	for _, r := range b.scanner.Scan(s.Code, s.Base, s.VerifiedEntry, 0) {
		switch {
		case r.Kind == scan.Exit:
			s.Symbols[stub.Symbol(b.vm.name(r.Address))] = r.Address
		case r.Kind == scan.Load && !r.InThread:
			b.addGlobal(s.JNI, r.Address, r.Size)
		}
	}
}

// addGlobal leaves out memory that it cannot copy, so that a run which needs it faults.
func (b *stubBuilder) addGlobal(data *stub.JNIData, address uint64, size int) {
	bytes, readable := b.vm.tryBytes(address, size)
	if !readable {
		return
	}
	g := stub.JNIGlobal{Name: b.vm.name(address), Address: stub.HexWord(address), Size: size, Bytes: bytes}
	i := slices.IndexFunc(data.Globals, func(other stub.JNIGlobal) bool { return other.Address == g.Address })
	if i < 0 {
		data.Globals = append(data.Globals, g)
	} else if size > len(data.Globals[i].Bytes) {
		data.Globals[i] = g
	}
}

// addSwitches spells the JVM's triggers as version 1 of the data does.
func (b *stubBuilder) addSwitches(s *stub.Stub) {
	data, p := s.JNI, &b.paths
	if b.page != 0 {
		data.Globals = append(data.Globals, stub.JNIGlobal{Name: "serialization page", Address: stub.HexWord(b.page), Size: callconv.PageSize})
	}
	for _, callee := range slices.Sorted(maps.Keys(s.Symbols)) {
		for part, t := range map[string]*stub.JNITrigger{
			"check_special_condition": p.Poll, "SafepointBlob": p.Poll, "reguard_yellow_pages": p.Guard,
			"method_entry_barrier": p.EntryBarrier, "dtrace_method_": p.MethodProbes,
		} {
			if t == nil || !strings.Contains(string(callee), part) {
				continue
			}
			now := stub.HexWord(b.vm.unsigned(cmp.Or(uint64(t.Global), uint64(data.Thread.Address)+uint64(t.Offset)), t.Size))
			sw := stub.JNISwitch{Callee: callee, Global: t.Global, Offset: t.Offset, Size: t.Size, Fast: now, Slow: now ^ 1}
			if part == "SafepointBlob" {
				sw.Size, sw.Fast, sw.Slow = 1, 0, 1
			} else if len(t.OneOf) > 0 {
				sw.Slow = t.OneOf[0]
			} else if t.AnyOf != 0 {
				sw.Fast, sw.Slow = 0, t.AnyOf
			}
			data.Switches = append(data.Switches, sw)
		}
	}
}
