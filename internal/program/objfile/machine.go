package objfile

import (
	"debug/elf"
	"debug/macho"
	"fmt"
	"strings"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/machine/perisa"
	"github.com/stubcheck/stubcheck/internal/program/relocation"
)

// machine is an instruction set as the three formats know it.
type machine struct {
	isa   cpu.ISA
	elf   elfMachine
	coff  coffMachine
	macho machoMachine
}

var machines perisa.Table[*machine]

// findMachine returns the machine that a file's header names, or nil.
func findMachine(isNamed func(*machine) bool) *machine {
	for _, m := range machines.All() {
		if isNamed(m) {
			return m
		}
	}
	return nil
}

func unknownMachine(name string) error {
	var known []string
	for isa := range machines.All() {
		known = append(known, isa.String())
	}
	return fmt.Errorf("the object is for %s, and stubcheck knows only little-endian %s", name, strings.Join(known, ", "))
}

type elfMachine struct {
	number elf.Machine
	class  elf.Class
	elfTypes
	// These two are as in an Object.
	threadLocalsFollow bool
	threadHeader       uint64
	// checkABI, if set, refuses a file whose header names an ABI that is not known.
	checkABI func(class elf.Class, flags uint32) error
	// join, if set, takes the entries of an object's section, and what each means alone. It returns what they mean together.
	join func(section *Section, entries []elfEntry, alone []Relocation) []Relocation
	// relax, if set, takes the entries of an object's section before anything is read of it. It may cut the section's padding.
	relax func(section *Section, entries []elfEntry)
	// amend, if set, corrects a relocation whose type alone does not say what it means.
	amend func(r *Relocation, section *Section, hasAddend bool)
	// signedSlots, if set, is the tag by which a linked file asks the loader to sign its jump slots.
	signedSlots elf.DynTag
}

type elfTypes struct {
	types map[uint32]elfType
	// These are the types that add the load address, that fill a jump slot, that run an IFUNC, and that copy a library's variable.
	rebase, jump, resolve, copy uint32
	name                        func(number uint32) string
}

// elfType is the meaning of a type of relocation.
type elfType struct {
	relocation.Field
	toAnchor, fromAnchor bool
	dynamic, imports     bool
}

type elfNumber interface {
	~int
	String() string
}

// elfLoaderTypes are the types that only a linked file has.
type elfLoaderTypes[R elfNumber] struct{ rebase, data, jump, resolve, thread, copy R }

func newELFTypes[R elfNumber](isa cpu.ISA, loader elfLoaderTypes[R], toAnchor, fromAnchor, plain map[R]relocation.Field) elfTypes {
	word := relocation.Pointer(isa.WordSize())
	types := map[uint32]elfType{
		uint32(loader.rebase):  {Field: word, dynamic: true},
		uint32(loader.data):    {Field: word, dynamic: true, imports: true},
		uint32(loader.jump):    {Field: word, dynamic: true, imports: true},
		uint32(loader.resolve): {Field: word, dynamic: true},
		uint32(loader.thread):  {Field: word.Thread(), dynamic: true},
		uint32(loader.copy):    {dynamic: true},
	}
	for number, field := range plain {
		types[uint32(number)] = elfType{Field: field}
	}
	for number, field := range toAnchor {
		types[uint32(number)] = elfType{Field: field, toAnchor: true}
	}
	for number, field := range fromAnchor {
		types[uint32(number)] = elfType{Field: field, fromAnchor: true}
	}
	return elfTypes{types, uint32(loader.rebase), uint32(loader.jump), uint32(loader.resolve), uint32(loader.copy), func(number uint32) string { return R(number).String() }}
}

type coffMachine struct {
	number uint16
	types  map[uint16]coffType
	// prefixes are the letters of which compilers put one before a C name.
	prefixes string
}

// coffType is the meaning of a type of relocation. One that has only a name cannot be applied.
type coffType struct {
	name       string
	field      relocation.Field
	end        int64                   // how far past the field's start a relative value counts from
	fromAnchor bool                    // the value counts from the image's base
	addend     func(inst uint32) int64 // nil if the whole field holds it
	inPage     bool                    // the instruction's scale decides the field
}

type machoMachine struct {
	number macho.Cpu
	fields map[machoShape]relocation.Field
	typeOf func(number uint8) fmt.Stringer
	// fixed says that a linked file holds absolute addresses, which the loader changes by tables that are not read here.
	fixed bool
	// amend, if set, corrects the addend that a relocation's bytes seem to hold.
	amend func(r *Relocation, entry macho.Reloc, content []byte)
}

// machoShape is all that a relocation says of its field.
type machoShape struct {
	typ      uint8
	size     int
	relative bool
}

func shapeOf[T ~int](typ T, size int, relative bool) machoShape {
	return machoShape{uint8(typ), size, relative}
}
