package image

import (
	"cmp"
	"iter"

	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/program/relocation"
)

// Fixup is a field that a linker or a loader fills with To less Minus.
type Fixup struct {
	relocation.Field
	At        Address
	To, Minus Ref
	// These are the fragments of the two symbols, or nil. An addend may take To out of its own, but not keep it from moving with that.
	ToFragment, MinusFragment *Fragment
	Addend                    int64 // that To includes
	// Sealed says that only the loader writes the field, even in a segment that is Variable.
	Sealed bool
	// Bridged says that it is a branch which a linker makes reach at any distance, through a PLT or a veneer.
	Bridged bool
	// Problem, if set, says why the field's value is not known.
	Problem error
}

// Ref is an address that moves with a module, though it may lie outside it. With no Module it is a plain number.
type Ref struct {
	Module  *Module
	Address Address
}

// Span is some bytes of a module.
type Span struct {
	Ref
	Size int
}

func (im *Image) fixups(all []Fixup, at Address, size int) []Fixup {
	if im.Program == nil {
		return all
	}
	return im.Program.Fixups(all, at, size)
}

// Store applies a fixup of a module to the bytes of its field, under a layout. It reports whether the value fits.
func (f *Fixup) Store(field []byte, in *Module, l Layout) bool {
	return f.Field.Store(field, f.Difference(l.Place(f.To), l.Place(f.Minus)), l.Place(Ref{in, f.At}))
}

// Raw copies into out a module's bytes from an address on, before any relocation. What no segment holds is zeros.
func (m *Module) Raw(at Address, out []byte) {
	done := 0
	for s, part := range m.overlap(at, len(out)) {
		if offset, start := uint64(part.Start-s.Start), int(part.Start-at); offset < uint64(len(s.Bytes)) {
			clear(out[done:start])
			done = start + copy(out[start:][:part.Size], s.Bytes[offset:])
		}
	}
	clear(out[done:])
}

// overlap yields each segment that holds some of size bytes, with that part of them.
func (m *Module) overlap(at Address, size int) iter.Seq2[*Segment, Piece] {
	return func(yield func(*Segment, Piece) bool) {
		all, end := m.segmentsFrom(at), at+Address(size)
		for i := 0; i < len(all) && all[i].Start < end; i++ {
			start := max(at, all[i].Start)
			if !yield(&all[i], Piece{Start: start, Size: int(min(end, all[i].end()) - start)}) {
				return
			}
		}
	}
}

// HasCodeIn reports whether any of size bytes can be executed.
func (m *Module) HasCodeIn(at Address, size int) bool {
	for s := range m.overlap(at, size) {
		if s.Executable {
			return true
		}
	}
	return false
}

// FixupsIn appends, in order, those that overlap size bytes of a module.
func (im *Image) FixupsIn(all []Fixup, m *Module, at Address, size int) []Fixup {
	if im.Program != nil {
		for _, part := range m.overlap(at, size) {
			all = im.fixups(all, part.Start, part.Size)
		}
	}
	return all
}

// Read copies into out a module's bytes from an address on, as they are when it is linked under a layout.
func (im *Image) Read(m *Module, l Layout, at Address, out []byte) {
	m.link(l, at, out, im.FixupsIn(nil, m, at, len(out)))
}

// link is Read, given the fixups that overlap the bytes.
func (m *Module) link(l Layout, at Address, out []byte, fixups []Fixup) {
	m.Raw(at, out)
	for i := range fixups {
		f := &fixups[i]
		if f.Problem != nil {
			continue
		}
		var field [8]byte
		m.Raw(f.At, field[:f.Size])
		f.Store(field[:], m, l)
		skipped := max(at, f.At) - f.At
		copy(out[f.At+skipped-at:], field[skipped:f.Size])
	}
}

// Instruction returns the bytes that an instruction at an address of code could have, in the sample layout.
func (im *Image) Instruction(at Address) []byte {
	s := im.segmentAt(at)
	offset := uint64(at - s.Start)
	if im.Program == nil && offset < uint64(len(s.Bytes)) {
		return s.Bytes[offset:]
	}
	code := make([]byte, min(disasm.MaxLen, s.Size-offset))
	im.Read(im.ModuleAt(at), nil, at, code)
	return code
}

// Mutability says what a load can learn from some bytes.
type Mutability uint8

// The answers.
const (
	Constant Mutability = iota
	Variable
	Unmapped // some byte is not the program's
)

// ContentsOf says what size bytes of a module are. The error says why the value of a constant is not known all the same.
func (im *Image) ContentsOf(m *Module, at Address, size int) (contents Mutability, problem error) {
	return m.Contents(at, size, im.FixupsIn(nil, m, at, size))
}

// Contents is ContentsOf, given what FixupsIn returns for the bytes.
func (m *Module) Contents(at Address, size int, fixups []Fixup) (contents Mutability, problem error) {
	mapped := 0
	for s, part := range m.overlap(at, size) {
		sealed := 0
		for i := range fixups {
			f := &fixups[i]
			if f.Sealed {
				start := max(f.At, part.Start)
				sealed += int(max(min(f.At+Address(f.Size), part.Start+Address(part.Size)), start) - start)
			}
			problem = cmp.Or(problem, f.Problem)
		}
		if mapped += part.Size; s.Variable && sealed < part.Size {
			contents = Variable
		}
	}
	switch {
	case mapped < size:
		return Unmapped, nil
	case contents == Variable:
		return Variable, nil
	}
	return Constant, problem
}
