package jvm

import (
	"iter"
	"strings"
)

// hotSpot reads a JVM through the tables that it exports for debuggers.
// A name that it lacks is an error of its memory.
type hotSpot struct {
	*memory
	fields    map[string]uint64 // "Type::field": its offset or, if static, its address
	sizes     map[string]uint64 // of types
	constants map[string]uint64
	flags     map[string]uint64 // the address of each -XX flag's value
}

// maxEntries bounds a table whose end is not found.
const maxEntries = 100_000

func readHotSpot(m *memory) *hotSpot {
	vm := &hotSpot{m, map[string]uint64{}, map[string]uint64{}, map[string]uint64{}, map[string]uint64{}}

	structs := vm.table("Struct")
	field, isStatic := structs.column("FieldName"), structs.column("IsStatic")
	offset, address := structs.column("Offset"), structs.column("Address")
	for owner, entry := range structs.entries("TypeName") {
		place := offset
		if vm.int32(entry+isStatic) != 0 {
			place = address
		}
		vm.fields[owner+"::"+vm.text(entry+field)] = vm.word(entry + place)
	}
	vm.table("Type").read(vm.sizes, "TypeName", "Size", wordSize)
	vm.table("IntConstant").read(vm.constants, "Name", "Value", 4)
	vm.table("LongConstant").read(vm.constants, "Name", "Value", wordSize)
	vm.readFlags()
	return vm
}

// table is an exported array, such as gHotSpotVMTypes. Other exports give its layout.
type table struct {
	*memory
	prefix string
}

func (vm *hotSpot) table(kind string) table { return table{vm.memory, "gHotSpotVM" + kind} }

func (t table) column(name string) uint64 {
	return t.word(t.export(t.prefix + "Entry" + name + "Offset"))
}

// entries yields each entry's name and address. The entry after the last has no name.
func (t table) entries(nameColumn string) iter.Seq2[string, uint64] {
	first, stride := t.word(t.export(t.prefix+"s")), t.word(t.export(t.prefix+"EntryArrayStride"))
	column := t.column(nameColumn)
	return func(yield func(string, uint64) bool) {
		for i := range uint64(maxEntries) {
			entry := first + i*stride
			if name := t.text(entry + column); name == "" || !yield(name, entry) {
				return
			}
		}
		t.failf("its table %ss has no end", t.prefix)
	}
}

func (t table) read(into map[string]uint64, nameColumn, valueColumn string, size int) {
	value := t.column(valueColumn)
	for name, entry := range t.entries(nameColumn) {
		into[name] = t.unsigned(entry+value, size)
	}
}

func (vm *hotSpot) readFlags() {
	flag := "JVMFlag"
	if _, renamed := vm.sizes[flag]; !renamed {
		flag = "Flag"
	}
	first, count := vm.word(vm.field(flag+"::flags")), vm.word(vm.field(flag+"::numFlags"))
	size, name, address := uint64(vm.size(flag)), vm.field(flag+"::_name"), vm.field(flag+"::_addr")
	for i := range min(count, maxEntries) {
		entry := first + i*size
		vm.flags[vm.text(entry+name)] = vm.word(entry + address)
	}
}

// find takes several names where HotSpot has moved or renamed a thing.
func (vm *hotSpot) find(in map[string]uint64, names ...string) uint64 {
	for _, name := range names {
		if value, ok := in[name]; ok {
			return value
		}
	}
	vm.failf("it does not export %s, so this version of HotSpot is not supported", strings.Join(names, " or "))
	return 0
}

func (vm *hotSpot) field(names ...string) uint64    { return vm.find(vm.fields, names...) }
func (vm *hotSpot) offset(names ...string) int      { return int(vm.field(names...)) }
func (vm *hotSpot) size(name string) int            { return int(vm.find(vm.sizes, name)) }
func (vm *hotSpot) constant(names ...string) uint64 { return vm.find(vm.constants, names...) }

func (vm *hotSpot) hasField(name string) bool {
	_, has := vm.fields[name]
	return has
}

// enabled reads a boolean flag. One that this JVM lacks is off.
func (vm *hotSpot) enabled(flag string) bool {
	address := vm.flags[flag]
	return address != 0 && vm.unsigned(address, 1) != 0
}

// smallFlag reads the low half of an integer flag, which is right whatever the flag's width.
func (vm *hotSpot) smallFlag(flag string) int { return vm.int32(vm.find(vm.flags, flag)) }
