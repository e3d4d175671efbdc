// Package objfile reads ELF, COFF and Mach-O files, and archives of them, into one model that names no format's details.
package objfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/machine/address"
	"github.com/stubcheck/stubcheck/internal/program/relocation"
)

// Format is a family of object files.
type Format string

// The formats. COFF includes Windows programs and DLLs.
const (
	ELF   Format = "ELF"
	COFF  Format = "COFF"
	MachO Format = "Mach-O"
)

// Object is one relocatable object, linked program or shared library.
type Object struct {
	Member string // its name in an archive
	// Library is the name by which other files import from a DLL or a Mach-O library.
	Library  string
	Format   Format
	ISA      cpu.ISA
	Sections []*Section
	Symbols  []*Symbol // those with names
	Table    []*Symbol // all, by their Index

	// Linked says that sections have their addresses, and that most references have no relocation any more.
	Linked bool
	// IsProgram says that a linked file is no library, so that the loader looks in it first.
	IsProgram bool
	// Fixed says that a linked file is loaded at its own addresses, and nowhere else.
	Fixed bool
	// NamesGOT says that an ELF file has a symbol for the GOT's address, which x86-32's code needs if it is to be position-independent.
	NamesGOT bool
	// PrefixesNames says that compilers put a letter before each name of C.
	PrefixesNames bool
	// ThreadLocalsFollow says that thread-local variables start ThreadHeader bytes after the thread pointer. Otherwise they end at it.
	ThreadLocalsFollow bool
	ThreadHeader       uint64
	// ThreadLocals holds the offsets from the thread pointer that a linked program has settled.
	ThreadLocals map[string]int64
	// Base is the address of a linked file's header, in COFF and Mach-O. Their unwind tables count from it.
	Base uint64
	// Functions is where a linked COFF file has its function table.
	Functions address.Span
	// LacksFrameIndex says that a dynamic ELF file has no PT_GNU_EH_FRAME, through which unwinders find its table.
	LacksFrameIndex bool
}

// Section is a run of bytes with one kind of access.
type Section struct {
	Object                  *Object
	Name                    string
	Address, Size, Align    uint64
	FileOffset              uint64 // in ELF
	Executable, ThreadLocal bool
	Writable                bool      // by the program, once it is loaded
	Unloaded                bool      // a linker or a loader leaves it out
	Zeroed                  bool      // what the file does not hold of it is zeros
	InGroup                 bool      // of which a linker keeps one copy, since all are alike
	HoldsStubs              bool      // a PLT
	BindsLazily             bool      // the first jump from each stub runs the loader's resolver
	Symbols                 []*Symbol // those with names, by offset

	// Relocations returns all the section's relocations, by offset. It reads them once.
	Relocations func() ([]Relocation, error)
	// parts, if there are any, each do that for partSize bytes of it. A large library has more than are worth reading.
	parts    []func() ([]Relocation, error)
	partSize uint64

	data []byte // shorter than Size if the file does not hold it all

	// Shrinks are the places, in order, at which a linker may shorten it.
	Shrinks      []relocation.Shrink
	uncutShrinks []uint64     // where they start in the file's section
	paddings     []cutPadding // in order. Its size, its data and all offsets leave out what is cut

	// These say where a linker may cut the section.
	entrySize    uint64 // of the constants that it merges, or of their characters
	holdsStrings bool
	cuts         []uint64 // in order
}

// Kind says what a symbol stands for.
type Kind uint8

// The kinds. Those before Undefined lie in a section.
const (
	Label    Kind = iota // a place of which nothing more is known
	Function             // a place declared to be one
	Variable
	Resolver // an IFUNC: a function that picks another when the program is loaded
	Undefined
	Common   // writable data that has no place yet
	Absolute // a number
	Anchor   // in an object, what offsets into the GOT or the image count from; in a linked file, its address 0
	Lost     // in a section that does not exist
)

// Symbol is a place, with or without a name.
type Symbol struct {
	Name    string // as C spells it
	Raw     string // as the file does
	Kind    Kind
	Global  bool
	Entry   bool    // in an executable section: it starts a function, as far as one can tell
	Object  *Object // whose table has it; nil if none does
	Section *Section
	Value   uint64 // the offset in Section, or the number
	Size    uint64 // 0 if not known
	Index   int

	Exported   bool // other files may bind to it
	Protected  bool // no other file's symbol can take its place, nor can it take that of a library's
	Weak       bool
	Library    string // that an import names, if it does
	Version    string
	OldVersion bool // only a reference that names the version binds to it
	// ShrinksBefore counts those of its section that lie before it. Its Value does not tell, since padding may be empty.
	ShrinksBefore int
}

// Relocation asks for Symbol+Addend-Minus in a field. A field that is relative counts from its own first byte.
type Relocation struct {
	relocation.Field
	Number int // its position in the file's table
	Offset uint64
	Symbol *Symbol
	Addend int64
	Minus  *Symbol // nil for none

	// Import says that the field is a pointer which only the loader writes, whatever its section allows.
	Import bool
	// Copy says that the loader fills all of Symbol with the bytes of a library's variable of that name.
	Copy bool
	// Problem says why the relocation cannot be applied. It matters only if the field is needed.
	Problem error
}

// TheAnchor is the symbol of kind Anchor.
var TheAnchor = &Symbol{Name: "_GLOBAL_OFFSET_TABLE_", Kind: Anchor}

// At returns a nameless symbol for an offset in the section.
func (s *Section) At(offset uint64) *Symbol { return &Symbol{Section: s, Value: offset} }

// Bytes returns the section's contents from start to end. They must not be changed.
func (s *Section) Bytes(start, end uint64) ([]byte, error) {
	if start > end || end > uint64(len(s.data)) {
		return nil, fmt.Errorf("section %.200q is compressed, has no contents, or ends early", s.Name)
	}
	return s.data[start:end], nil
}

// Held returns as much of the section as the file holds. It must not be changed.
func (s *Section) Held() []byte { return window(s.data, 0, s.Size) }

// AtomAt returns the bytes round an offset that a linker keeps together: one merged constant, one of Mach-O's subsections, or else all.
func (s *Section) AtomAt(offset uint64) (start, end uint64) {
	switch size := s.entrySize; {
	case s.Object.Linked || offset >= s.Size:
	case size != 0:
		start = offset - offset%size
		goesOn := func(at uint64) bool { return s.holdsStrings && relocation.Load(window(s.data, at, size)) != 0 }
		for end = start; goesOn(end); {
			end += size
		}
		for start > 0 && goesOn(start-size) {
			start -= size
		}
		return start, min(end+size, s.Size)
	default:
		bounds := sort.Search(len(s.cuts), func(i int) bool { return s.cuts[i] > offset })
		if end = s.Size; bounds < len(s.cuts) {
			end = min(end, s.cuts[bounds])
		}
		if bounds > 0 {
			start = s.cuts[bounds-1]
		}
		return start, end
	}
	return 0, s.Size
}

// SymbolsUpTo returns the section's symbols that lie at or before an offset.
func (s *Section) SymbolsUpTo(offset uint64) []*Symbol {
	return s.Symbols[:sort.Search(len(s.Symbols), func(i int) bool { return s.Symbols[i].Value > offset })]
}

// SymbolsAt returns those that lie at it.
func (s *Section) SymbolsAt(offset uint64) []*Symbol { return s.SymbolsIn(offset, offset) }

// SymbolsIn returns those that lie from a first offset to a last.
func (s *Section) SymbolsIn(first, last uint64) []*Symbol {
	upTo := s.SymbolsUpTo(last)
	return upTo[sort.Search(len(upTo), func(i int) bool { return upTo[i].Value >= first }):]
}

// At returns a nameless symbol for an address, or nil if no section holds it.
func (o *Object) At(address uint64) *Symbol {
	for _, s := range o.Sections {
		if !s.ThreadLocal && address-s.Address < s.Size {
			return s.At(address - s.Address)
		}
	}
	return nil
}

// add adds a section, whose relocations read gives in any order.
func (o *Object) add(s *Section, read func() ([]Relocation, error)) *Section {
	s.Object, s.Relocations = o, s.inOrder(read)
	o.Sections = append(o.Sections, s)
	return s
}

// inOrder returns a function that reads some relocations once, checks them and sorts them.
func (s *Section) inOrder(read func() ([]Relocation, error)) func() ([]Relocation, error) {
	return sync.OnceValues(func() ([]Relocation, error) {
		all, err := read()
		for i := range all {
			r := &all[i]
			if r.Number = i; r.Offset > s.Size || uint64(r.Size) > s.Size-r.Offset {
				return nil, errOutside
			}
		}
		slices.SortStableFunc(all, func(a, b Relocation) int { return cmp.Compare(a.Offset, b.Offset) })
		return all, err
	})
}

// RelocationsIn returns, by offset, those whose fields start from start up to end. They must not be changed.
func (s *Section) RelocationsIn(start, end uint64) (found []Relocation, err error) {
	within := func(read func() ([]Relocation, error)) ([]Relocation, error) {
		all, err := read()
		first := func(offset uint64) int {
			return sort.Search(len(all), func(i int) bool { return all[i].Offset >= offset })
		}
		return all[first(start):first(max(start, end))], err
	}
	if s.parts == nil {
		return within(s.Relocations)
	}
	for i := start / s.partSize; i < uint64(len(s.parts)) && i*s.partSize < end && err == nil; i++ {
		var more []Relocation
		more, err = within(s.parts[i])
		found = append(found, more...)
	}
	return found, err
}

// place puts a symbol in a section, which is nil if the file names one that it lacks.
func (s *Symbol) place(section *Section, offset uint64) {
	if section == nil {
		s.Kind = Lost
		return
	}
	s.Section, s.Value = section, offset
}

// index lists each section's symbols.
func (o *Object) index() {
	o.Table = o.Symbols
	for i, symbol := range o.Table {
		if symbol != TheAnchor {
			symbol.Index, symbol.Object = i, o
		}
	}
	o.Symbols = slices.DeleteFunc(slices.Clone(o.Symbols), func(s *Symbol) bool { return s.Name == "" })
	for _, symbol := range o.Symbols {
		if section := symbol.Section; section != nil && symbol.Value <= section.Size {
			section.Symbols = append(section.Symbols, symbol)
			symbol.Entry = section.Executable && symbol.Kind != Variable && (symbol.Entry || symbol.Global || symbol.Kind != Label)
		}
	}
	for _, section := range o.Sections {
		slices.Sort(section.cuts)
		sortByValue(section.Symbols)
	}
}

// sortByValue is stable. It sorts copies of the keys, since a library's symbols do not fit in a CPU's cache.
func sortByValue(symbols []*Symbol) {
	type key struct {
		value uint64
		index int
	}
	keys, unsorted := make([]key, len(symbols)), slices.Clone(symbols)
	for i, s := range symbols {
		keys[i] = key{s.Value, i}
	}
	slices.SortFunc(keys, func(a, b key) int {
		if a.value != b.value {
			return cmp.Compare(a.value, b.value)
		}
		return a.index - b.index
	})
	for i, k := range keys {
		symbols[i] = unsorted[k.index]
	}
}

// ErrDamaged is part of each error for a file that is not whole.
var ErrDamaged = errors.New("the object is truncated or damaged")

// Damaged wraps a sign of that.
func Damaged(err error) error { return fmt.Errorf("%w: %w", ErrDamaged, err) }

var errOutside = Damaged(errors.New("a relocation lies outside its section or symbol table"))

func unknownRelocation(offset uint64, name string) Relocation {
	return Relocation{Offset: offset, Symbol: TheAnchor, Problem: fmt.Errorf("unknown relocation %s", name)}
}

// window returns as much as data holds of size bytes from offset.
func window(data []byte, offset, size uint64) []byte {
	data = data[min(offset, uint64(len(data))):]
	return data[:min(size, uint64(len(data)))]
}

// element returns nil for an index past the end.
func element[T any](list []*T, index uint64) *T {
	if index >= uint64(len(list)) {
		return nil
	}
	return list[index]
}

// CopyAt returns the relocation that has the loader copy a variable to an offset, or nil.
func (s *Section) CopyAt(offset uint64) *Relocation {
	if !s.Object.Linked || s.Executable || s.parts != nil {
		return nil
	}
	before, _ := s.RelocationsIn(0, offset+1) // whoever reads the section meets any error
	if last := len(before) - 1; last >= 0 && before[last].Copy && offset-before[last].Offset < before[last].Symbol.Size {
		return &before[last]
	}
	return nil
}
