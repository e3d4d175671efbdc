// Package image is the code and data of a program as a proof sees them: memory with rights and names, at no particular place.
//
// An image is made of modules. A module is what a linker or a loader places as a whole: a section of an object, a shared library,
// or a symbol that lies outside what was given. The image has one layout of its own, its sample, in which every relocation fits.
// An [Address] in that layout names a byte, wherever another [Layout] puts it.
package image

import (
	"fmt"
	"slices"
	"sort"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/machine/address"
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
)

// MaxCodeSize is the most code that a proof may reach, in bytes.
const MaxCodeSize = 1 << 20

// Address is where a byte lies in the sample layout.
type Address uint64

// Image is one stub in its program. It does not change, and is safe for concurrent use.
type Image struct {
	ISA cpu.ISA
	// Pieces say which bytes the stub's own listing shows, and where. The stub's function is the first.
	Pieces []Piece
	// InPlace says that the listing has the sample's addresses, so that NameOf can spell what it refers to.
	InPlace bool
	// Symbols are the addresses that the stub's description names, such as its target's.
	Symbols []Symbol

	// Modules are those that the stub's description states. The Program has the rest, and is nil if there are none.
	Modules []*Module
	Program Program
	Tables  Tables // nil if nothing tells the system about the code
}

// Piece is some bytes of the image that stand at an offset of the stub's listing.
type Piece struct {
	Start        Address
	Offset, Size int
}

// Symbol is an address with a name.
type Symbol struct {
	Name    string
	Address Address
	// Indirect says that the address is that of a variable, which holds the function's.
	Indirect bool
}

// Module is memory that is placed as a whole.
type Module struct {
	Name  string // for messages
	Input string // the name by which a reproducer sets its address
	Start Address
	Size  uint64
	Align uint64
	Fixed bool // it lies at Start in every layout

	Segments  []Segment  // in order. What lies between them is not the program's
	Fragments []Fragment // in order, or nil if a linker changes no distance within it
	// Missing, if not empty, says that the module is a symbol whose contents were not given, and follows its name to say why.
	Missing string
}

// Segment is a part of a module with one set of rights.
type Segment struct {
	Start Address
	Size  uint64
	Bytes []byte // from Start on, before any relocation. Zeros follow them

	Executable bool
	Variable   bool // the program may have changed it, so nothing is known of what a load gives
}

// Program is the files of an image, which are read where they are touched.
type Program interface {
	// ModuleAt returns the module that holds an address, or nil.
	ModuleAt(at Address) *Module
	// ModuleNamed returns the module whose Input has a name, or nil.
	ModuleNamed(input string) *Module
	// Extent returns spans that hold all modules in the sample layout.
	Extent() []address.Span
	// Fixups appends, in order, those that overlap size bytes of one segment.
	Fixups(all []Fixup, at Address, size int) []Fixup
	// Detour returns what may run between a jump and its target, or nil. A direct jump has none unless it has a fixup.
	Detour(at Address, inst disasm.Inst) *Detour

	// Lookup returns what a reference to a global name leads to.
	Lookup(name string) (at Address, found bool)
	// FunctionsIn returns where symbols say that functions start, in size bytes of one segment.
	FunctionsIn(at Address, size int) []Address
	// NameOf spells an address in a module, as in "ffi_call+0x1c".
	NameOf(at Address) string
}

// Detour is code that a linker or a loader may put in the way of a jump. It destroys the status flags and some registers.
type Detour struct {
	Name      string
	Destroys  cpu.RegSet // of a vector register, the low 8 bytes
	Narrows   cpu.RegSet // vector registers whose next 8 bytes it destroys
	UsesStack bool       // below SP
	// GOT, if it has a Module, is the address that the detour needs in GOTRegister.
	GOT         Ref
	GOTRegister cpu.Reg
	// MayBeFixed says that the code may be meant for a program at a fixed address, whose PLT needs no such register.
	MayBeFixed bool
}

// Flat returns the image of code that lies at a stated address. The spans of data are offsets, in order, that cannot be executed.
func Flat(isa cpu.ISA, base uint64, code []byte, data []address.Span) *Image {
	// One allocation holds all that the usual stub needs.
	all := new(struct {
		image   Image
		module  Module
		modules [1]*Module
		piece   [1]Piece
		segment [1]Segment
	})
	start, size := Address(base), uint64(len(code))
	all.module = Module{Name: "the code", Start: start, Size: size, Fixed: true, Segments: all.segment[:0]}
	var done uint64
	add := func(end uint64, executable bool) {
		if done < end {
			all.module.Segments = append(all.module.Segments, Segment{Start: start + Address(done), Size: end - done, Bytes: code[done:], Executable: executable})
		}
		done = end
	}
	for _, span := range data {
		add(span.Start, true)
		add(span.End(), false)
	}
	add(size, true)
	all.modules[0], all.piece[0] = &all.module, Piece{Start: start, Size: len(code)}
	all.image = Image{ISA: isa, Pieces: all.piece[:], Modules: all.modules[:]}
	return &all.image
}

// WithVariable returns the image, or a copy if need be, in which some module holds size bytes at an address.
func (im *Image) WithVariable(name string, at Address, size uint64) *Image {
	if im.ModuleAt(at) != nil {
		return im
	}
	more := *im
	more.Modules = append(slices.Clip(im.Modules), &Module{Name: name, Start: at, Size: size, Fixed: true, Segments: []Segment{{Start: at, Size: size, Variable: true}}})
	return &more
}

// WithFunction returns a copy of the image that also has a function whose code is not given, and which may lie anywhere.
func (im *Image) WithFunction(name string, sample Address) *Image {
	more := *im
	more.Modules = append(slices.Clip(im.Modules), &Module{
		Name: "`" + name + "`", Input: fmt.Sprint(InputPrefix, "helper", len(im.Modules)), Start: sample, Size: 1, Align: 1, Missing: "whose code is not given",
	})
	return &more
}

// ModuleNamed returns the module whose Input has a name, or nil.
func (im *Image) ModuleNamed(input string) *Module {
	if i := slices.IndexFunc(im.Modules, func(m *Module) bool { return m.Input == input }); i >= 0 {
		return im.Modules[i]
	}
	if im.Program == nil {
		return nil
	}
	return im.Program.ModuleNamed(input)
}

// ModuleAt returns the module that holds an address, or nil.
func (im *Image) ModuleAt(at Address) *Module {
	for _, m := range im.Modules {
		if m.Holds(at) {
			return m
		}
	}
	if im.Program == nil {
		return nil
	}
	return im.Program.ModuleAt(at)
}

// Holds reports whether an address lies within the module's extent.
func (m *Module) Holds(at Address) bool { return uint64(at-m.Start) < m.Size }

// segmentAt returns the segment that holds an address, or nil.
func (im *Image) segmentAt(at Address) *Segment {
	if m := im.ModuleAt(at); m != nil {
		return m.SegmentAt(at)
	}
	return nil
}

// SegmentAt returns the segment that holds an address, or nil.
func (m *Module) SegmentAt(at Address) *Segment {
	if all := m.segmentsFrom(at); len(all) > 0 && all[0].Start <= at {
		return &all[0]
	}
	return nil
}

// segmentsFrom returns those that end after an address.
func (m *Module) segmentsFrom(at Address) []Segment {
	return m.Segments[sort.Search(len(m.Segments), func(i int) bool { return m.Segments[i].end() > at }):]
}

func (s *Segment) end() Address { return s.Start + Address(s.Size) }

// IsCode reports whether an instruction may start at an address.
func (im *Image) IsCode(at Address) bool { return im.IsCodeRef(im.Ref(at)) }

// IsCodeRef is IsCode for an address whose module is known.
func (im *Image) IsCodeRef(at Ref) bool {
	if at.Module == nil {
		return false
	}
	s := at.Module.SegmentAt(at.Address)
	return s != nil && s.Executable && at.Address&Address(im.ISA.InstructionAlignment()-1) == 0
}

// AppendExtent appends spans that hold all modules in the sample layout.
func (im *Image) AppendExtent(spans []address.Span) []address.Span {
	for _, m := range im.Modules {
		spans = append(spans, address.Span{Start: uint64(m.Start), Size: m.Size})
	}
	if im.Program != nil {
		spans = append(spans, im.Program.Extent()...)
	}
	return spans
}

// NoOffset stands for an offset in the listing where there is none.
const NoOffset = -1

// OffsetOf returns where the stub's listing shows an address, or NoOffset.
func (im *Image) OffsetOf(at Address) int {
	for _, p := range im.Pieces {
		if uint64(at-p.Start) < uint64(p.Size) {
			return p.Offset + int(at-p.Start)
		}
	}
	return NoOffset
}

// AddressOf returns the address of an offset in the listing. One that is in no piece counts from the stub's function.
func (im *Image) AddressOf(offset int) Address {
	p := im.Pieces[max(slices.IndexFunc(im.Pieces, func(p Piece) bool { return p.Offset <= offset && offset < p.Offset+p.Size }), 0)]
	return p.Start + Address(offset-p.Offset)
}

// NameOf spells an address by the symbol before it. It returns "" outside the program's files.
func (im *Image) NameOf(at Address) string {
	if im.Program == nil || im.Program.ModuleAt(at) == nil {
		return ""
	}
	return im.Program.NameOf(at)
}

// Lookup returns what a reference to a global name leads to in the program's files.
func (im *Image) Lookup(name string) (at Address, found bool) {
	if im.Program == nil {
		return 0, false
	}
	return im.Program.Lookup(name)
}

// Detour returns what may run between the instruction at an address and its target, or nil.
func (im *Image) Detour(at Address, inst disasm.Inst) *Detour {
	if im.Program == nil || inst.Flow == disasm.Next {
		return nil
	}
	return im.Program.Detour(at, inst)
}
