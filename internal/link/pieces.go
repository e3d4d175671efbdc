package link

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/stubcheck/stubcheck/internal/objfile"
)

// linker gathers the pieces of one image.
type linker struct {
	Request
	file   *File
	object *objfile.Object // that holds the function

	wholeSections bool     // no code is decoded, since nothing within a section moves
	routines      []string // if not nil, all that may lie outside, but for Symbols
	label         string   // lies within the code, even if it is global
	target        *objfile.Symbol
	targetName    string

	main       *piece
	entry      uint64 // the function's offset in its section
	pieces     []*piece
	made       map[pieceKey]*piece
	references []*reference
	seen       map[referenceKey]bool
	steps      int
	gathered   uint64 // bytes, roughly: it bounds the work before the layout counts them

	outside      []string         // in the order met
	callable     map[string]bool  // for each of those, whether it may be a function
	pinned       map[string]int64 // offsets from the entry that must be kept
	threadLocals []*objfile.Symbol

	jumpsByRegister, hasTable bool
}

func newLinker(f *File, req Request, section *objfile.Section) *linker {
	return &linker{
		Request: req, file: f, object: section.Object,
		made: map[pieceKey]*piece{}, seen: map[referenceKey]bool{}, callable: map[string]bool{}, pinned: map[string]int64{},
	}
}

// piece is a range of a section or, without a section, a word that the linker makes.
type piece struct {
	section    *objfile.Section
	start, end uint64
	executable bool
	direct     bool // a constant that code refers to

	// Code grows as it is decoded, within these bounds.
	low, high uint64
	decoded   map[uint64]int // the length of each instruction
	states    map[walkState]bool

	completed Range // how far its relocations have been taken
	offset    int   // in the image
}

func (p *piece) size() uint64 { return p.end - p.start }

func (p *piece) holds(section *objfile.Section, offset uint64) bool {
	return p.section == section && p.start <= offset && offset < p.end
}

// pieceKey tells pieces apart: by range, or a word by what it holds.
type pieceKey struct {
	section    *objfile.Section
	start, end uint64
	name       string
	kind       pieceKind
}

type pieceKind uint8

const (
	constantPiece pieceKind = iota
	codePiece
	addressWord
	threadOffsetWord
	targetWord
)

// pieceFor returns the piece for key, and whether it is new.
func (l *linker) pieceFor(key pieceKey) (p *piece, isNew bool) {
	if known := l.made[key]; known != nil {
		return known, false
	}
	p = &piece{section: key.section, start: key.start, end: key.end, low: key.start, high: key.end, executable: key.kind == codePiece}
	if key.kind >= addressWord {
		p = &piece{end: uint64(l.object.ISA.WordSize())}
	}
	l.made[key] = p
	l.pieces = append(l.pieces, p)
	return p, true
}

// use is what code does with an address.
type use uint8

const (
	takesAddress use = iota
	loads
	branches
)

// reference is a field of a piece that must come to hold an address.
type reference struct {
	objfile.Relocation
	from *piece
	use  use
	size uint64 // of a load
	// bias is what the CPU adds to the field's value, so that the place meant is Symbol+Addend+bias.
	bias int64

	to, minus place
}

type referenceKey struct {
	from    *piece
	offset  uint64
	number  int
	decoded objfile.Symbol
}

// place is an offset from a piece's section, from something that has a name, or from 0.
type place struct {
	piece           *piece
	outside, thread string
	offset          int64
}

func (l *linker) addRelocation(ref reference) {
	l.add(ref, referenceKey{from: ref.from, offset: ref.Offset, number: ref.Number})
}

// addDecoded adds a reference that has no relocation, and whose Symbol is the very place meant.
func (l *linker) addDecoded(ref reference) {
	ref.Addend = -ref.bias
	l.add(ref, referenceKey{from: ref.from, offset: ref.Offset, decoded: *ref.Symbol})
}

func (l *linker) add(ref reference, key referenceKey) {
	if !l.seen[key] {
		l.seen[key] = true
		l.references = append(l.references, &ref)
	}
}

func (ref *reference) blame(err error) error {
	if ref.from.section == nil {
		return err
	}
	return fmt.Errorf("in %.200q, the reference at offset %d: %w", ref.from.section.Name, ref.Offset, err)
}

var errTooLarge = errors.New("the code and its data are over the limit of 1 MiB")

func checkExecutable(start *objfile.Symbol) error {
	switch {
	case start.Kind == objfile.Resolver:
		return isResolver(start)
	case !start.Section.Executable:
		return fmt.Errorf("the code is in the section %.200q, which is not executable", start.Section.Name)
	case start.Value >= start.Section.Size:
		return fmt.Errorf("there is no code at %s", shortName(start))
	}
	return nil
}

func (l *linker) takeSection(section *objfile.Section) error {
	if err := checkExecutable(section.At(0)); err != nil {
		return err
	}
	l.wholeSections = true
	l.main, _ = l.pieceFor(pieceKey{section: section, end: section.Size, kind: codePiece})
	return l.gather()
}

func (l *linker) takeFunction(function *objfile.Symbol) error {
	if err := checkExecutable(function); err != nil {
		return err
	}
	section := function.Section
	l.entry = function.Value
	// In an object, what follows a function's declared end may be its constants.
	end := function.Value + min(function.Size, section.Size-function.Value)
	if function.Size == 0 || !l.object.Linked {
		end = l.nextEntry(section, max(end, function.Value+1))
	}
	if l.target != nil && l.target.Section == section && l.target.Value > function.Value {
		end = min(end, l.target.Value)
	}
	l.main, _ = l.pieceFor(pieceKey{section: section, start: function.Value, end: end, kind: codePiece})
	if err := l.walk(l.main, function.Value); err != nil {
		return err
	}
	if err := l.gather(); err != nil {
		return err
	}
	if l.jumpsByRegister && l.hasTable {
		return errors.New("the function may jump through a table, whose entries cannot be told once it is linked; give the object")
	}
	return nil
}

// gather follows every reference. Following one can add pieces, and those further references.
func (l *linker) gather() error {
	for next := 0; ; {
		for ; next < len(l.references); next++ {
			if err := l.follow(l.references[next]); err != nil {
				return l.references[next].blame(err)
			}
		}
		for _, p := range l.pieces {
			if err := l.complete(p); err != nil {
				return err
			}
		}
		if next == len(l.references) {
			return nil
		}
	}
}

// complete adds the references of a piece that decoding it has not met.
func (l *linker) complete(p *piece) error {
	if p.section == nil || p.completed == (Range{int(p.start), int(p.end)}) {
		return nil
	}
	l.gathered += min(p.size(), MaxCodeSize+1) - uint64(p.completed.End-p.completed.Start)
	if l.gathered > MaxCodeSize {
		return errTooLarge
	}
	relocations, err := relocationsIn(p.section, p.start, p.end)
	if err != nil {
		return err
	}
	if len(relocations) > MaxCodeSize {
		return objfile.Damaged(errors.New("there are more relocations than bytes of code"))
	}
	byNumber := func(a, b objfile.Relocation) int { return cmp.Compare(a.Number, b.Number) }
	for _, r := range slices.SortedFunc(slices.Values(relocations), byNumber) {
		p.end = max(p.end, r.Offset+uint64(r.Size))
		ref := reference{Relocation: r, from: p}
		if p.executable && r.Relative && l.isX86() {
			ref.bias = int64(r.Size)
		}
		l.addRelocation(ref)
	}
	p.completed = Range{int(p.start), int(p.end)}
	code, err := p.section.Bytes(p.start, p.end)
	switch {
	case err != nil || l.wholeSections:
		return err
	case p.executable:
		l.sweep(p)
	case l.object.Fixed && p.direct: // to go on would take most of a program's constants
		l.findPointers(p, code)
	}
	return nil
}

// relocationsIn returns those whose fields start from start up to end.
func relocationsIn(section *objfile.Section, start, end uint64) ([]objfile.Relocation, error) {
	all, err := section.Relocations()
	first := func(offset uint64) int {
		return sort.Search(len(all), func(i int) bool { return all[i].Offset >= offset })
	}
	return all[first(start):first(max(start, end))], err
}

// isRelocated reports whether a field starts from start up to end, in a piece whose relocations have been read.
func (p *piece) isRelocated(start, end uint64) bool {
	found, _ := relocationsIn(p.section, start, end)
	return len(found) > 0
}
