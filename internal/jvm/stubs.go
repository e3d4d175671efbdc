package jvm

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/internal/symbols"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

// stubBuilder turns the wrappers of one run into stubs. Its errors are those of the JVM's memory.
type stubBuilder struct {
	vm      *hotSpot
	target  callconv.Target
	shared  stub.JNIData
	methods []compiledMethod // by verified entry
	decoder *decoder

	symbols *symbols.Table
	names   map[uint64]string
	taken   map[string]bool
}

func newStubBuilder(vm *hotSpot, r *report, d Description) *stubBuilder {
	b := &stubBuilder{
		vm:      vm,
		target:  vm.target(),
		shared:  vm.layout(r),
		decoder: newDecoder(),
		symbols: &r.symbols,
		names:   map[uint64]string{r.values["native function"]: string(stub.NativeFunction)},
		taken:   map[string]bool{string(stub.NativeFunction): true},
	}
	b.shared.JVM = fmt.Sprintf("%.1000s", d)
	b.methods = vm.compiledMethods(uint64(b.shared.Class.Address))
	slices.SortFunc(b.methods, func(x, y compiledMethod) int { return cmp.Compare(x.verifiedEntry, y.verifiedEntry) })
	return b
}

func (b *stubBuilder) build(sig signature.Signature, w wrapper) *stub.Stub {
	data := b.shared
	data.Synchronized = sig.Synchronized
	s := &stub.Stub{Kind: stub.JNI, Target: b.target, Signature: sig, Base: w.base, Code: w.code, JNI: &data}

	i, _ := slices.BinarySearchFunc(b.methods, w.base, func(m compiledMethod, base uint64) int { return cmp.Compare(m.verifiedEntry, base) })
	if i == len(b.methods) || !s.Contains(b.methods[i].verifiedEntry) {
		b.vm.failf("it does not enter %.200q through the wrapper that it reported", sig)
		return nil
	}
	s.VerifiedEntry = int(b.methods[i].verifiedEntry - w.base)
	words, complete := b.vm.frame(b.methods[i])
	s.FrameWords, s.FrameComplete = &words, &complete

	b.addReferences(s, b.decoder.trace(w, s.VerifiedEntry))
	if err := s.Validate(); err != nil {
		b.vm.failf("its wrapper for %.200q cannot be checked: %w", sig, err)
	}
	return s
}

// addReferences adds all that the code reaches outside itself.
func (b *stubBuilder) addReferences(s *stub.Stub, code *reachable) {
	s.Symbols = map[stub.Symbol]uint64{}
	for step := range code.all() {
		if target, leaves := code.exit(step); leaves {
			s.Symbols[stub.Symbol(b.name(target))] = target
		}
		if address, fixed := code.fixedAddress(step); fixed {
			b.addGlobal(s.JNI, step.operands, address)
		}
		if offset, found := step.inlineCacheOffset(); found && step.offset < s.VerifiedEntry {
			s.JNI.Class.InlineCache = &offset
		}
	}
	for step := range code.all() {
		if sw, found := code.switchAt(step, b.name); found && isKnown(s.JNI, sw) {
			s.JNI.Switches = append(s.JNI.Switches, sw)
		}
	}
}

// isKnown reports whether the stub holds the memory that a switch lies in.
func isKnown(data *stub.JNIData, sw stub.JNISwitch) bool {
	if sw.Global == 0 {
		return sw.Offset >= 0 && sw.Offset+sw.Size <= len(data.Thread.Bytes)
	}
	return slices.ContainsFunc(data.Globals, func(g stub.JNIGlobal) bool { return g.Address == sw.Global })
}

// addGlobal leaves out memory that it cannot copy, so that a run which needs it faults.
func (b *stubBuilder) addGlobal(data *stub.JNIData, op *operands, address uint64) {
	g := stub.JNIGlobal{Address: stub.HexWord(address), Size: op.size}
	switch {
	case !op.indexed():
		bytes, readable := b.vm.tryBytes(address, g.Size)
		if !readable {
			return
		}
		g.Name, g.Bytes = b.name(address), bytes
	case op.onlyStores():
		// Old JVMs replace a fence with a store to the thread's own word of this page.
		g.Name, g.Size = "serialization page", callconv.PageSize
	default:
		return
	}
	i := slices.IndexFunc(data.Globals, func(other stub.JNIGlobal) bool { return other.Address == g.Address })
	if i < 0 {
		data.Globals = append(data.Globals, g)
	} else if g.Size > data.Globals[i].Size {
		data.Globals[i] = g
	}
}

// name gives each address a name of its own, although overloads and blobs can share one.
func (b *stubBuilder) name(address uint64) string {
	name, known := b.names[address]
	if !known {
		if name = b.symbols.Lookup(address).String(); b.taken[name] {
			name = fmt.Sprintf("%s@%#x", name, address)
		}
		b.names[address], b.taken[name] = name, true
	}
	return name
}
