package symbols

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// symbolTable holds a table as the file does. elf.File.Symbols would make a string of every name.
type symbolTable struct {
	entries, names []byte
	entrySize      int
}

func readSymbolTable(file *elf.File, kind elf.SectionType) (symbolTable, error) {
	section := file.SectionByType(kind)
	entrySize := elf.Sym64Size
	if file.Class == elf.ELFCLASS32 {
		entrySize = elf.Sym32Size
	}
	switch {
	case file.Data != elf.ELFDATA2LSB:
		return symbolTable{}, errors.New("not a little-endian ELF file")
	case section == nil:
		return symbolTable{}, elf.ErrNoSymbols
	case section.Size%uint64(entrySize) != 0 || int(section.Link) >= len(file.Sections):
		return symbolTable{}, errors.New("the symbol table is damaged")
	}
	entries, entriesErr := section.Data()
	names, namesErr := file.Sections[section.Link].Data()
	return symbolTable{entries[:len(entries)-len(entries)%entrySize], names, entrySize}, cmp.Or(entriesErr, namesErr)
}

// all yields each entry. The zero table has none.
func (t symbolTable) all() iter.Seq[[]byte] { return slices.Chunk(t.entries, max(t.entrySize, 1)) }

// lookup finds the smallest function or variable that holds address, and of equals the first.
func (t symbolTable) lookup(address uint64) (Location, bool) {
	var best elf.Sym64
	for entry := range t.all() {
		s := decodeSymbol(entry)
		if address-s.Value < s.Size && (best.Size == 0 || s.Size < best.Size) && t.isPlace(s) {
			best = s
		}
	}
	if best.Size == 0 {
		return Location{}, false
	}
	name, _, _ := bytes.Cut(t.names[best.Name:], []byte{0})
	return Location{demangle.Filter(string(name), demangle.NoParams), address - best.Value}, true
}

// find mangles the name as far as its parameters, so that no other symbol need be demangled.
func (t symbolTable) find(name string) (value uint64, found bool) {
	starts := []string{name + "\x00"}
	if parts := strings.Split(name, "::"); len(parts) > 1 {
		var nested strings.Builder
		for _, part := range parts {
			fmt.Fprint(&nested, len(part), part)
		}
		starts = []string{"_ZN" + nested.String() + "E", "_ZNK" + nested.String() + "E"}
	}
	// A linker may let a name be the end of another, so each place where it stands is a candidate.
	var places []uint32
	for _, start := range starts {
		for at := 0; ; at++ {
			next := bytes.Index(t.names[at:], []byte(start))
			if next < 0 {
				break
			}
			at += next
			places = append(places, uint32(at))
		}
	}
	for entry := range t.all() {
		if slices.Contains(places, binary.LittleEndian.Uint32(entry)) && t.isPlace(decodeSymbol(entry)) {
			return decodeSymbol(entry).Value, true
		}
	}
	return 0, false
}

func decodeSymbol(entry []byte) elf.Sym64 {
	order := binary.LittleEndian
	if len(entry) == elf.Sym32Size {
		return elf.Sym64{
			Name: order.Uint32(entry), Value: uint64(order.Uint32(entry[4:])), Size: uint64(order.Uint32(entry[8:])), Info: entry[12], Shndx: order.Uint16(entry[14:]),
		}
	}
	return elf.Sym64{
		Name:  order.Uint32(entry),
		Info:  entry[4],
		Shndx: order.Uint16(entry[6:]),
		Value: order.Uint64(entry[8:]),
		Size:  order.Uint64(entry[16:]),
	}
}

// isPlace reports whether s has a name, and a value that is an address in this file.
func (t symbolTable) isPlace(s elf.Sym64) bool {
	kind := elf.ST_TYPE(s.Info)
	return (kind == elf.STT_FUNC || kind == elf.STT_OBJECT) &&
		elf.SectionIndex(s.Shndx) != elf.SHN_UNDEF && int(s.Name) < len(t.names) && t.names[s.Name] != 0
}
