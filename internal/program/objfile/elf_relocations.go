package objfile

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/stubcheck/stubcheck/internal/machine/address"
	"github.com/stubcheck/stubcheck/internal/program/relocation"
)

// elfRELR is the type of a packed table of relative relocations.
const elfRELR elf.SectionType = 19

// holdsRelocations also knows tables in packed forms that cannot be read, so that they are not passed over.
func holdsRelocations(s *elf.Section) bool {
	const crel, androidREL, androidRELA, androidRELR = 0x4000_0014, 0x6000_0001, 0x6000_0002, 0x6fff_ff00
	switch s.Type {
	case elf.SHT_REL, elf.SHT_RELA, elfRELR, crel, androidREL, androidRELA, androidRELR:
		return true
	case elf.SHT_PROGBITS, elf.SHT_NOBITS:
		return false
	}
	return s.Flags&elf.SHF_INFO_LINK != 0 || strings.HasPrefix(s.Name, ".rel") || strings.HasPrefix(s.Name, ".crel")
}

// elfEntry is an entry of a table of relocations.
type elfEntry struct {
	place, symbol uint64
	typ           uint32
	hasAddend     bool // or else it stands in the field
	addend        int64
	target        *Symbol // the one of that number, once it is looked up
}

// A library's large section of data has its relocations read in so many parts. Each takes a pass over the tables.
const (
	leastDivided = 256 << 10
	partCount    = 32
)

// divide gives a section its parts. That of a program has none, since what a loader copies there may start in another.
func (r *elfReader) divide(tables []*elf.Section, section *Section) {
	if !r.Linked || r.Fixed || r.segment(elf.PT_INTERP) != nil || section.Executable || section.Size < leastDivided {
		return
	}
	refuseCopies := sync.OnceValue(func() (err error) {
		for _, table := range tables {
			_ = r.eachEntry(table, address.Span{Start: section.Address, Size: section.Size}, func(e elfEntry) { // each part meets any error
				if e.typ == r.machine.copy {
					err = errors.New("a variable is copied into a library, which only a program may ask for")
				}
			})
		}
		return err
	})
	section.partSize = section.Size/partCount + 1
	for i := range uint64(partCount) {
		part := address.Span{Start: i * section.partSize, Size: min(section.partSize, section.Size-i*section.partSize)}
		section.parts = append(section.parts, section.inOrder(func() ([]Relocation, error) {
			all, err := r.readTables(tables, section, part)
			return all, cmp.Or(err, refuseCopies())
		}))
	}
}

// relax has the machine do to each section of an object what every linker would, and moves the symbols to match.
func (r *elfReader) relax() {
	symbols, entries := r.symbols[elf.SHT_SYMTAB], map[*Section][]elfEntry{}
	for _, table := range r.file.Sections {
		if s := element(r.sections, uint64(table.Info)); holdsRelocations(table) && s != nil && !s.Unloaded {
			_ = r.eachEntry(table, address.Span{}, func(e elfEntry) { // a proof that comes there gets any error
				e.target = element(symbols, e.symbol)
				entries[s] = append(entries[s], e)
			})
		}
	}
	for s, own := range entries {
		r.machine.relax(s, own)
	}
	for _, s := range symbols {
		if s.Section != nil {
			s.followCuts()
		}
	}
}

// readTables reads the relocations of one section. A linked file's tables serve all its sections, so there it takes those of a part.
func (r *elfReader) readTables(tables []*elf.Section, section *Section, part address.Span) ([]Relocation, error) {
	symbols := r.symbols[elf.SHT_SYMTAB]
	if r.Linked {
		symbols = r.symbols[elf.SHT_DYNSYM]
	}
	var own []elfEntry
	places := address.Span{Start: section.Address + part.Start, Size: part.Size}
	for _, table := range tables {
		err := r.eachEntry(table, places, func(e elfEntry) {
			if !r.Linked {
				e.place = section.afterCuts(e.place)
				own = append(own, e)
			} else if e.place -= section.Address; !section.ThreadLocal {
				own = append(own, e)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	own = slices.DeleteFunc(own, func(e elfEntry) bool { return e.typ == 0 }) // R_*_NONE
	all := make([]Relocation, len(own))
	for i := range own {
		e := &own[i]
		if e.target = element(symbols, e.symbol); e.target == nil {
			return nil, errOutside
		}
		all[i] = r.relocation(*e, section, e.target)
	}
	if r.machine.join != nil && !r.Linked {
		return r.machine.join(section, own, all), nil
	}
	return all, nil
}

// eachEntry visits all the entries of an object, or those of a linked file that are for some places.
func (r *elfReader) eachEntry(table *elf.Section, places address.Span, visit func(elfEntry)) error {
	word := r.ISA.WordSize()
	size := word * map[elf.SectionType]int{elfRELR: 1, elf.SHT_REL: 2, elf.SHT_RELA: 3}[table.Type]
	data := r.contents(table)
	switch {
	case size == 0 || table.Type == elfRELR && !r.Linked:
		return fmt.Errorf("the relocation section %.200q has the unknown type %#x", table.Name, uint32(table.Type))
	case uint64(len(data)) != table.Size || len(data)%size != 0:
		return Damaged(fmt.Errorf("the relocation section %.200q ends early", table.Name))
	case table.Type == elfRELR:
		return r.unpackRELR(data, func(e elfEntry) {
			if e.place-places.Start < places.Size {
				visit(e)
			}
		})
	}
	typeBits := map[int]int{4: 8, 8: 32}[word]
	for ; len(data) > 0; data = data[size:] {
		place := r.ISA.Wrap(binary.LittleEndian.Uint64(data)) // an entry has two words at least
		if r.Linked && place-places.Start >= places.Size {
			continue
		}
		info := relocation.Load(data[word : 2*word])
		e := elfEntry{place: place, symbol: info >> typeBits, typ: uint32(info & (1<<typeBits - 1))}
		if e.hasAddend = table.Type == elf.SHT_RELA; e.hasAddend {
			e.addend = relocation.LoadSigned(data[2*word : size])
		}
		visit(e)
	}
	return nil
}

// unpackRELR reads words that are each an address, or, if odd, a bitmap of the words that come next.
func (r *elfReader) unpackRELR(data []byte, visit func(elfEntry)) error {
	word := uint64(r.ISA.WordSize())
	wordsLeft := len(r.data) / int(word) // each entry needs one in the file
	for next := uint64(0); len(data) > 0; data = data[word:] {
		bitmap, count := relocation.Load(data[:word]), 8*word-1
		if bitmap&1 == 0 {
			next, bitmap, count = bitmap, 0b11, 1
		}
		for i := range count {
			if bitmap>>(i+1)&1 != 0 {
				visit(elfEntry{place: next + i*word, typ: r.machine.rebase})
				wordsLeft--
			}
		}
		if next += count * word; wordsLeft < 0 {
			return errOutside
		}
	}
	return nil
}

func (r *elfReader) relocation(e elfEntry, section *Section, symbol *Symbol) Relocation {
	how, known := r.machine.types[e.typ]
	if !known || how.dynamic && !r.Linked {
		return unknownRelocation(e.place, r.machine.name(e.typ))
	}
	rel := Relocation{Field: how.Field, Offset: e.place, Symbol: symbol, Import: how.imports, Copy: e.typ == r.machine.copy}
	if e.hasAddend {
		rel.Addend = e.addend
	} else if !how.imports && !rel.Copy { // an import's field holds where to go until it is bound
		rel.Addend = relocation.LoadSigned(window(section.data, e.place, uint64(how.Size)))
	}
	switch {
	case e.typ == r.machine.resolve:
		rel.Import, rel.Symbol, rel.Addend = true, r.resolverAt(r.ISA.Wrap(uint64(rel.Addend))), 0
		if rel.Symbol == nil {
			rel.Symbol, rel.Problem = TheAnchor, errors.New("leads to an IFUNC, a function that is picked only when the program is loaded")
		}
	case e.typ == r.machine.jump && r.signsSlots:
		rel.Problem = errors.New("is to be signed by the loader, which glibc 2.36 does not do; link without -z pac-plt, or give the object")
	case e.typ == r.machine.rebase || how.toAnchor:
		rel.Symbol = TheAnchor
	case how.fromAnchor:
		rel.Minus = TheAnchor
	}
	if r.machine.amend != nil {
		r.machine.amend(&rel, section, e.hasAddend)
	}
	if rel.Problem != nil {
		rel.Problem = fmt.Errorf("%s %w", r.machine.name(e.typ), rel.Problem)
	}
	return rel
}

// resolverAt returns the IFUNC at an address, by its shortest name, or nil.
func (r *elfReader) resolverAt(place uint64) (found *Symbol) {
	if at := r.At(place); at != nil {
		for _, s := range at.Section.SymbolsAt(at.Value) {
			if s.Kind == Resolver && (found == nil || len(s.Name) < len(found.Name)) {
				found = s
			}
		}
	}
	return found
}
