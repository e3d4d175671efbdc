package jvm

import (
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/input/jvm/scan"
	"github.com/stubcheck/stubcheck/stub"
)

// nativeEntrySize bounds the interpreter's entry for synchronized native methods.
const nativeEntrySize = 16 << 10

// nativeEntry is the code by which the interpreter calls a synchronized native method. It keeps the same protocol
// as a wrapper but comes from another generator, so it is the source of the facts that no table has.
type nativeEntry struct {
	vm      *hotSpot
	scanner *scan.Scanner
	all     []scan.Reference
	callees []string // by reference; empty unless it is an exit
}

func (vm *hotSpot) nativeEntry(target callconv.Target, method uint64) *nativeEntry {
	e := &nativeEntry{vm: vm, scanner: scan.New(target)}
	if target.Thread == cpu.NoReg && vm.hasSymbols() {
		e.scanner.ThreadGetter = vm.symbol(string(stub.CurrentThread))
	}
	start := vm.word(method + vm.field("Method::_i2i_entry"))
	e.all = e.scanner.Scan(vm.bytes(start, nativeEntrySize), start, 0)
	e.callees = make([]string, len(e.all))
	for i, r := range e.all {
		if r.Kind == scan.Exit {
			e.callees[i] = vm.name(r.Address)
		}
	}
	return e
}

// callTo returns the index of the first call of a routine with one of some parts in its name, or -1.
func (e *nativeEntry) callTo(parts ...string) int {
	return slices.IndexFunc(e.callees, func(name string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
	})
}

// last returns the index of the last reference that lies before an index and fits, or -1.
func (e *nativeEntry) last(before int, fits func(scan.Reference) bool) int {
	for before--; before >= 0 && !fits(e.all[before]); {
		before--
	}
	return max(before, -1)
}

func (e *nativeEntry) has(fits func(scan.Reference) bool) bool {
	return slices.ContainsFunc(e.all, fits)
}

func inThread(kind scan.Kind, size int) func(scan.Reference) bool {
	return func(r scan.Reference) bool { return r.InThread && r.Kind == kind && r.Size == size }
}

func atField(kind scan.Kind, offset int) func(scan.Reference) bool {
	return func(r scan.Reference) bool { return r.InThread && r.Kind == kind && r.Address == uint64(offset) }
}

// fieldBefore returns the offset of the last access that fits before a call. The fact is named if there is none.
func (e *nativeEntry) fieldBefore(fact string, fits func(scan.Reference) bool, callee ...string) (index, offset int) {
	if index = e.last(e.callTo(callee...), fits); index < 0 {
		e.vm.lacks(fact + ", in a table or in its interpreter's way to " + callee[0])
		return -1, 0
	}
	return index, int(e.all[index].Address)
}

// test is a thread field by which the interpreter decides whether to call a routine.
type test struct {
	stub.JNITrigger                     // only its place
	goes            func(uint64) uint64 // where the code goes for a value of the field
}

func (e *nativeEntry) testBefore(fact string, size int, callee ...string) test {
	load, offset := e.fieldBefore(fact, inThread(scan.Load, size), callee...)
	t := test{stub.JNITrigger{Offset: offset, Size: size}, func(uint64) uint64 { return 0 }}
	if next := slices.IndexFunc(e.all[load+1:], func(r scan.Reference) bool { return r.Kind == scan.Branch }); load >= 0 && next >= 0 {
		t.goes = func(value uint64) uint64 { return e.scanner.Destination(e.all[load+1+next], e.all[load], value) }
	}
	return t
}

// onBits is for a test of whether any of some bits is set.
func (t test) onBits() *stub.JNITrigger {
	for bit := range 8 * t.Size {
		if t.goes(1<<bit) != t.goes(0) {
			t.AnyOf |= 1 << bit
		}
	}
	return &t.JNITrigger
}

// onValues is for a test against the members of a small enumeration.
func (t test) onValues() *stub.JNITrigger {
	const members = 16
	for value := range uint64(members) {
		if t.goes(value) != t.goes(members) {
			t.OneOf = append(t.OneOf, stub.HexWord(value))
		}
	}
	return &t.JNITrigger
}

// stateAfter returns the state that the thread enters from another, if the code shows it.
func (e *nativeEntry) stateAfter(field int, state uint32) (uint32, bool) {
	var states []uint32
	for _, r := range e.all {
		if value, constant := e.stored(r, field); constant {
			states = append(states, uint32(value))
		}
	}
	if i := slices.Index(states, state); i >= 0 && i+1 < len(states) {
		return states[i+1], true
	}
	return 0, false
}

func (e *nativeEntry) stored(r scan.Reference, field int) (uint64, bool) {
	if !atField(scan.Store, field)(r) {
		return 0, false
	}
	return e.scanner.Stored(r)
}
