package objfile

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/internal/machine/address"
	"github.com/stubcheck/stubcheck/internal/program/relocation"
	"github.com/stubcheck/stubcheck/internal/text"
)

type elfReader struct {
	*Object
	file    *elf.File
	data    []byte
	machine *elfMachine

	sections []*Section                    // by number; nil for those that are not loaded
	symbols  map[elf.SectionType][]*Symbol // each table's, by number

	signsSlots bool
}

func readELF(data []byte) (*Object, error) {
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return nil, Damaged(err)
	}
	m := findMachine(func(m *machine) bool { return m.elf.number == file.Machine })
	if m != nil && m.elf.checkABI != nil {
		flagsAt := map[elf.Class]uint64{elf.ELFCLASS32: 36, elf.ELFCLASS64: 48}[file.Class] // debug/elf does not keep them
		if err := m.elf.checkABI(file.Class, uint32(relocation.Load(window(data, flagsAt, 4)))); err != nil {
			return nil, err
		}
	}
	switch {
	case m == nil || m.elf.class != file.Class || file.Data != elf.ELFDATA2LSB:
		return nil, unknownMachine(fmt.Sprintf("%v (%v, %v)", file.Machine, file.Class, file.Data))
	case file.Type != elf.ET_REL && file.Type != elf.ET_EXEC && file.Type != elf.ET_DYN:
		return nil, fmt.Errorf("this is an ELF file of type %v, not an object, a program or a library", file.Type)
	}
	r := &elfReader{
		Object: &Object{
			Format: ELF, ISA: m.isa, Linked: file.Type != elf.ET_REL, Fixed: file.Type == elf.ET_EXEC,
			ThreadLocalsFollow: m.elf.threadLocalsFollow, ThreadHeader: m.elf.threadHeader,
		},
		file: file, data: data, machine: &m.elf, symbols: map[elf.SectionType][]*Symbol{},
	}
	// debug/elf would inflate a compressed table, to any size.
	if slices.ContainsFunc(file.Sections, func(s *elf.Section) bool {
		return s.Type != elf.SHT_PROGBITS && (s.Flags&elf.SHF_COMPRESSED != 0 || strings.HasPrefix(s.Name, ".zdebug"))
	}) {
		return nil, errors.New("one of the object's tables is compressed")
	}
	r.IsProgram = r.Fixed || r.segment(elf.PT_INTERP) != nil && !r.has(elf.DT_SONAME, 0)
	r.LacksFrameIndex = r.segment(elf.PT_DYNAMIC) != nil && r.segment(elf.PT_GNU_EH_FRAME) == nil
	r.readSections()
	if err := r.readSymbols(elf.SHT_SYMTAB, file.Symbols); err != nil {
		return nil, err
	}
	if err := r.readSymbols(elf.SHT_DYNSYM, file.DynamicSymbols); err != nil {
		return nil, err
	}
	if r.Linked {
		r.readThreadLocals()
	} else if r.machine.relax != nil {
		r.relax()
	}
	return r.Object, nil
}

func (r *elfReader) contents(s *elf.Section) []byte {
	if s.Type == elf.SHT_NOBITS || s.Flags&elf.SHF_COMPRESSED != 0 {
		return nil
	}
	return window(r.data, s.Offset, s.FileSize)
}

func (r *elfReader) readSections() {
	tables := map[int][]*elf.Section{}
	var dynamicTables []*elf.Section
	for _, s := range r.file.Sections {
		if !holdsRelocations(s) {
			continue
		}
		tables[int(s.Info)] = append(tables[int(s.Info)], s)
		if s.Flags&elf.SHF_ALLOC != 0 { // a linked file's other tables have been applied
			dynamicTables = append(dynamicTables, s)
		}
	}

	r.signsSlots = r.machine.signedSlots != 0 && r.has(r.machine.signedSlots, 0)
	r.sections = make([]*Section, len(r.file.Sections))
	for i, s := range r.file.Sections {
		if i == 0 || r.Linked && s.Flags&elf.SHF_ALLOC == 0 {
			continue
		}
		section := &Section{
			Name: s.Name, Address: s.Addr, Size: s.Size, Align: s.Addralign, FileOffset: s.Offset, data: r.contents(s),
			Executable:  s.Flags&elf.SHF_EXECINSTR != 0,
			Writable:    s.Flags&elf.SHF_WRITE != 0 && !r.isSealed(s),
			ThreadLocal: s.Flags&elf.SHF_TLS != 0,
			HoldsStubs:  r.Linked && (strings.HasPrefix(s.Name, ".plt") || s.Name == ".iplt"),
			Zeroed:      s.Type == elf.SHT_NOBITS,
			InGroup:     s.Flags&elf.SHF_GROUP != 0,
		}
		if s.Flags&elf.SHF_MERGE != 0 {
			section.entrySize, section.holdsStrings = s.Entsize, s.Flags&elf.SHF_STRINGS != 0
		}
		if section.Unloaded = s.Flags&elf.SHF_ALLOC == 0; r.Linked && !section.ThreadLocal {
			i := slices.IndexFunc(r.file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD && s.Addr-p.Vaddr < p.Memsz })
			section.Unloaded, section.Executable = i < 0, section.Executable && i >= 0 && r.file.Progs[i].Flags&elf.PF_X != 0
		}
		section.BindsLazily = section.HoldsStubs && s.Name != ".plt.got" && s.Name != ".iplt" && !r.bindsNow()
		own := tables[i]
		if r.Linked {
			own = dynamicTables
		}
		r.sections[i] = r.add(section, func() ([]Relocation, error) { return r.readTables(own, section, address.Span{Size: section.Size}) })
		r.divide(own, section)
	}
}

// isSealed reports whether nothing but the loader writes to a section.
func (r *elfReader) isSealed(s *elf.Section) bool {
	if !r.Linked {
		return strings.HasPrefix(s.Name+".", ".data.rel.ro.")
	}
	relro := r.segment(elf.PT_GNU_RELRO)
	return s.Name == ".got" || s.Name == ".got.plt" || relro != nil && s.Addr >= relro.Vaddr && s.Addr+s.Size <= relro.Vaddr+relro.Memsz
}

// has reports whether the dynamic table has a tag, with some flags in its value.
func (r *elfReader) has(tag elf.DynTag, flags uint64) bool {
	values, _ := r.file.DynValue(tag) // a damaged table has none
	return len(values) > 0 && values[0]&flags == flags
}

func (r *elfReader) bindsNow() bool {
	return r.file.SectionByType(elf.SHT_DYNAMIC) == nil || r.has(elf.DT_BIND_NOW, 0) || r.has(elf.DT_FLAGS, uint64(elf.DF_BIND_NOW)) || r.has(elf.DT_FLAGS_1, uint64(elf.DF_1_NOW))
}

func (r *elfReader) segment(typ elf.ProgType) *elf.Prog {
	if i := slices.IndexFunc(r.file.Progs, func(p *elf.Prog) bool { return p.Type == typ }); i >= 0 {
		return r.file.Progs[i]
	}
	return nil
}

func (r *elfReader) readSymbols(table elf.SectionType, read func() ([]elf.Symbol, error)) error {
	all, err := read()
	if err != nil && !errors.Is(err, elf.ErrNoSymbols) {
		return Damaged(err)
	}
	var extended []byte
	if s := r.file.SectionByType(elf.SHT_SYMTAB_SHNDX); s != nil {
		extended = r.contents(s)
	}
	// A relocation without a symbol refers to an absolute address.
	symbols := append(make([]*Symbol, 0, len(all)+1), &Symbol{Kind: Absolute})
	for i, s := range all {
		number := uint64(s.Section)
		if s.Section == elf.SHN_XINDEX {
			number = relocation.Load(window(extended, 4*uint64(i+1), 4))
		}
		symbol := r.symbol(s, element(r.sections, number))
		if symbol == TheAnchor {
			r.NamesGOT = true
		} else {
			symbol.Exported = symbol.Global && (table == elf.SHT_DYNSYM || !r.Linked)
		}
		symbols = append(symbols, symbol)
	}
	r.symbols[table] = symbols
	r.Symbols = append(r.Symbols, symbols...)
	return nil
}

// elfMarker matches the symbols by which assemblers mark code, data, and an auipc that has no label of its own.
var elfMarker = text.NewPattern(`^(\$[xd]($|\.)|\$xrv|\.L0 $)`)

var elfKinds = map[elf.SymType]Kind{
	elf.STT_NOTYPE: Label, elf.STT_SECTION: Label, elf.STT_FUNC: Function, elf.STT_GNU_IFUNC: Resolver,
	elf.STT_OBJECT: Variable, elf.STT_TLS: Variable, elf.STT_COMMON: Variable,
}

func (r *elfReader) symbol(s elf.Symbol, section *Section) *Symbol {
	name, version, _ := strings.Cut(s.Name, "@") // a version, or vectorcall's size
	symbol := &Symbol{Name: name, Raw: s.Name, Global: elf.ST_BIND(s.Info) != elf.STB_LOCAL, Value: s.Value, Size: s.Size}
	symbol.Weak, symbol.Version, symbol.OldVersion = elf.ST_BIND(s.Info) == elf.STB_WEAK, s.Version, s.HasVersion && s.VersionIndex.IsHidden()
	if strings.Trim(version, "@0123456789") != "" {
		symbol.Version = strings.TrimPrefix(version, "@")
	}
	symbol.Protected = elf.ST_VISIBILITY(s.Other) != elf.STV_DEFAULT
	typ := elf.ST_TYPE(s.Info)
	kind, known := elfKinds[typ]
	switch {
	case name == TheAnchor.Name:
		return TheAnchor
	case s.Section == elf.SHN_UNDEF:
		symbol.Kind, symbol.Value = Undefined, 0
	case !known:
		symbol.Kind = Lost
	case s.Section == elf.SHN_ABS:
		symbol.Kind = Absolute
	case s.Section == elf.SHN_COMMON:
		symbol.Kind, symbol.Value = Common, 0
	default:
		symbol.Kind = kind
		if r.Linked && section != nil && typ != elf.STT_TLS {
			s.Value -= section.Address
		}
		symbol.place(section, s.Value)
	}
	if typ == elf.STT_SECTION || typ == elf.STT_FILE || elfMarker.MatchString(name) {
		symbol.Name = ""
	}
	return symbol
}

// readThreadLocals finds where a program's thread-local variables lie.
func (r *elfReader) readThreadLocals() {
	block := r.segment(elf.PT_TLS)
	if block == nil || !r.IsProgram {
		return
	}
	roundUp := func(n uint64) int64 { return int64(n + -n%max(block.Align, 1)) }
	start := -roundUp(block.Memsz)
	if r.ThreadLocalsFollow {
		start = roundUp(r.ThreadHeader)
	}
	r.ThreadLocals = map[string]int64{}
	for _, s := range r.Symbols {
		if s.Kind == Variable && s.Section.ThreadLocal {
			r.ThreadLocals[s.Name] = start + int64(s.Value)
		}
	}
}
