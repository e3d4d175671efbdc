package stub

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"

	"github.com/stubcheck/stubcheck/callconv"
)

// linker lays an object's sections out in a stub's code, and relocates them.
type linker struct {
	*object
	stub       *Stub
	tables     map[elf.SectionIndex][]*elf.Section // each section's relocations
	starts     map[elf.SectionIndex]int            // where the placed sections are in the code
	slots      map[elf.Symbol]int                  // likewise the GOT entries
	references []reference
}

// reference is a field of the code that must come to hold a symbol's address.
type reference struct {
	relocation
	offset int // in the code
	symbol elf.Symbol
	addend int64
	slot   int // in the code: the GOT entry, if the relocation uses one
}

// link fills in s.Code and s.Symbols.
func link(obj *object, s *Stub, given map[Symbol]uint64) error {
	l := &linker{object: obj, stub: s, tables: map[elf.SectionIndex][]*elf.Section{}, starts: map[elf.SectionIndex]int{}, slots: map[elf.Symbol]int{}}
	for _, table := range obj.Sections {
		if table.Type == elf.SHT_REL || table.Type == elf.SHT_RELA {
			l.tables[elf.SectionIndex(table.Info)] = append(l.tables[elf.SectionIndex(table.Info)], table)
		}
	}
	if err := l.place(obj.text, 1); err != nil {
		return err
	}
	// Placing what one reference needs can add further references.
	for i := 0; i < len(l.references); i++ {
		if err := l.placeNeeds(i); err != nil {
			return l.references[i].blame(err)
		}
	}
	l.placeRoutines(given)
	for _, ref := range l.references {
		if err := l.apply(ref); err != nil {
			return ref.blame(err)
		}
	}
	return nil
}

func (ref reference) blame(err error) error {
	return fmt.Errorf("the reference at offset %d: %w", ref.offset, err)
}

// extend appends data to the code at an aligned address, and returns its offset.
func (l *linker) extend(data []byte, align uint64) (int, error) {
	code := l.stub.Code
	padding := -(l.stub.Base + uint64(len(code))) % max(align, 1)
	if padding > MaxCodeSize || len(code)+int(padding)+len(data) > MaxCodeSize {
		return 0, errors.New("the code and its data are over the limit of 1 MiB")
	}
	code = append(code, make([]byte, padding)...)
	l.stub.Code = append(code, data...)
	return len(code), nil
}

func (l *linker) place(index elf.SectionIndex, align uint64) error {
	data, err := l.contents(l.Sections[index])
	if err != nil {
		return err
	}
	start, err := l.extend(data, align)
	if err != nil {
		return err
	}
	l.starts[index] = start
	for _, table := range l.tables[index] {
		if err := l.readReferences(table, start, data); err != nil {
			return err
		}
	}
	return nil
}

// readReferences reads the relocations of a section that has the given contents and was placed at start.
func (l *linker) readReferences(table *elf.Section, start int, contents []byte) error {
	data, err := l.contents(table)
	if err != nil {
		return err
	}
	// An entry is an offset, a symbol and type packed together and, in RELA, an addend.
	word := l.machine.isa.WordSize()
	size, typeBits := 2*word, 8
	if table.Type == elf.SHT_RELA {
		size += word
	}
	if word == 8 {
		typeBits = 32
	}
	for ; len(data) >= size; data = data[size:] {
		offset, info := load(data[:word]), load(data[word:2*word])
		symbol, number := info>>typeBits, uint32(info&(1<<typeBits-1))
		if number == 0 { // R_*_NONE
			continue
		}
		how, known := l.machine.relocations[number]
		switch {
		case !known:
			return fmt.Errorf("unknown relocation %s at offset %d; use a direct or pc-relative reference, as -fno-pic gives", l.machine.name(number), uint64(start)+offset)
		case symbol >= uint64(len(l.symbols)) || offset > uint64(len(contents)) || int(offset)+how.size > len(contents):
			return damaged(errors.New("a relocation lies outside its section or symbol table"))
		case len(l.references) == MaxCodeSize:
			return damaged(errors.New("there are more relocations than bytes of code"))
		}
		addend := contents[offset:][:how.size]
		if table.Type == elf.SHT_RELA {
			addend = data[2*word : size]
		}
		l.references = append(l.references, reference{relocation: how, offset: start + int(offset), symbol: l.symbols[symbol], addend: loadSigned(addend)})
	}
	return nil
}

// placeNeeds places the GOT entry and the section that reference i leads to.
func (l *linker) placeNeeds(i int) (err error) {
	ref := &l.references[i]
	if ref.viaGOT {
		if ref.slot, err = l.slotFor(ref.symbol); err != nil {
			return err
		}
	}
	index := ref.symbol.Section
	if _, placed := l.starts[index]; placed || index == elf.SHN_UNDEF || index == elf.SHN_ABS {
		return nil
	}
	if index == elf.SHN_COMMON {
		return writableData(ref.symbol.Name)
	}
	if int(index) >= len(l.Sections) {
		return damaged(errors.New("its symbol is in no section"))
	}
	section := l.Sections[index]
	if section.Flags&elf.SHF_WRITE != 0 {
		return writableData(cmp.Or(ref.symbol.Name, section.Name))
	}
	return l.place(index, section.Addralign)
}

func writableData(name string) error {
	return fmt.Errorf("%.200q is writable data, which a stub cannot have; keep constants in .text or .rodata, and variables in the frame", name)
}

func (l *linker) slotFor(symbol elf.Symbol) (slot int, err error) {
	if slot, ok := l.slots[symbol]; ok {
		return slot, nil
	}
	l.slots[symbol], err = l.extend(make([]byte, gotEntrySize), gotEntrySize)
	return l.slots[symbol], err
}

// placeRoutines takes a routine's address from the object if `.set` gave it one, and otherwise from given.
func (l *linker) placeRoutines(given map[Symbol]uint64) {
	nextPage := (l.stub.Base + uint64(len(l.stub.Code)) + callconv.PageSize) &^ (callconv.PageSize - 1)
	routines := DefaultSymbols()
	for name, usual := range routines {
		routines[name] = nextPage + usual%callconv.PageSize
	}
	maps.Copy(routines, given)
	for _, symbol := range l.symbols {
		if _, isRoutine := routines[Symbol(symbol.Name)]; isRoutine && symbol.Section == elf.SHN_ABS {
			routines[Symbol(symbol.Name)] = symbol.Value
		}
	}
	l.stub.Symbols = routines
}

func (l *linker) addressOf(symbol elf.Symbol) (uint64, error) {
	switch symbol.Section {
	case elf.SHN_ABS:
		return symbol.Value, nil
	case elf.SHN_UNDEF:
		if address, ok := l.stub.Symbols[Symbol(symbol.Name)]; ok {
			return address, nil
		}
		return 0, fmt.Errorf("undefined symbol %.200q; without an address, a stub can refer only to %s, %s and its own labels", symbol.Name, GetUTF, ICMiss)
	}
	return l.stub.Base + uint64(l.starts[symbol.Section]) + symbol.Value, nil
}

func (l *linker) apply(ref reference) error {
	code, base := l.stub.Code, l.stub.Base
	address, err := l.addressOf(ref.symbol)
	if err != nil {
		return err
	}
	target := address
	if ref.viaGOT {
		binary.LittleEndian.PutUint64(code[ref.slot:], address)
		target = base + uint64(ref.slot)
	}
	value := ref.measure(target+uint64(ref.addend), base+uint64(ref.offset))
	if !ref.fits(value) {
		return fmt.Errorf("the instruction cannot reach or encode %.200q at %#x", ref.symbol.Name, address)
	}
	ref.store(code[ref.offset:][:ref.size], value)
	return nil
}

// load reads a little-endian number of up to 8 bytes.
func load(field []byte) uint64 {
	var wide [8]byte
	copy(wide[:], field)
	return binary.LittleEndian.Uint64(wide[:])
}

func loadSigned(field []byte) int64 {
	spare := 64 - 8*len(field)
	return int64(load(field)<<spare) >> spare
}
