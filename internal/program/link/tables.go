package link

import (
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/stubcheck/stubcheck/internal/machine/landing"
	"github.com/stubcheck/stubcheck/internal/program/image"
	"github.com/stubcheck/stubcheck/internal/program/objfile"
	"github.com/stubcheck/stubcheck/internal/program/relocation"
	"github.com/stubcheck/stubcheck/internal/program/unwind"
)

// objectTables is what one object tells the system about its code. All programs that have the object share it.
//
// Its unwind table speaks of its own code, whatever a name comes to mean. So that is read with the object laid out alone.
type objectTables struct {
	object     *objfile.Object
	sections   []*objfile.Section // in order of address
	starts     map[*objfile.Section]uint64
	relocated  sync.Map      // from a *objfile.Section to an unwind.Section
	unwind     *unwind.Table // nil if there is none
	protection landing.Protection
}

func (f *File) tablesOf(o *objfile.Object) *objectTables {
	t, known := f.tables.Load(o)
	if !known {
		t, _ = f.tables.LoadOrStore(o, readTables(o))
	}
	return t.(*objectTables)
}

func (p *program) tablesOf(o *objfile.Object) *objectTables { return p.fileOf[o].tablesOf(o) }

// UnwindTableOf returns the table that would describe a section of the file, or nil, and the address that the section has there.
func (f *File) UnwindTableOf(s *objfile.Section) (table *unwind.Table, start uint64) {
	t := f.tablesOf(s.Object)
	return t.unwind, t.starts[s]
}

func readTables(o *objfile.Object) *objectTables {
	t := &objectTables{object: o, starts: map[*objfile.Section]uint64{}, protection: o.Protection()}
	next := uint64(pageSize)
	for _, s := range o.Sections {
		switch {
		case s.ThreadLocal || len(s.Held()) == 0 || s.Unloaded && o.Format != MachO: // whose compact unwind counts as debugging data
			continue
		case o.Linked:
			t.starts[s] = s.Address
		case o.Format == MachO: // which leaves out the relocation of a distance between two sections
			t.starts[s] = pageSize + s.Address
		case o.Format == ELF: // a runtime such as wasmtime maps its object as it lies, and so needs no relocations
			t.starts[s] = pageSize + s.FileOffset
		default:
			t.starts[s], next = next, (next+uint64(len(s.Held()))+32)&^15
		}
		t.sections = append(t.sections, s)
	}
	sort.SliceStable(t.sections, func(i, j int) bool { return t.starts[t.sections[i]] < t.starts[t.sections[j]] })
	t.unwind = t.readUnwindTable()
	return t
}

func (t *objectTables) readUnwindTable() *unwind.Table {
	o := t.object
	named := func(names ...string) (all []unwind.Section) {
		for _, s := range t.sections {
			if stem, _, _ := strings.Cut(s.Name, "$"); slices.Contains(names, stem) || o.Format == COFF && strings.HasPrefix(stem, names[0]+".") {
				all = append(all, t.contents(s))
			}
		}
		return all
	}
	first := func(name string) unwind.Section { return append(named(name), unwind.Section{})[0] }
	if o.Format == COFF && unwind.HasFunctionTables(o.ISA) {
		functions := unwind.FunctionTable{Base: o.Base, Sorted: o.Linked, Memory: t}
		if at := o.Functions; !o.Linked {
			functions.Sections = named(".pdata")
		} else if at.Size > 0 {
			functions.Sections = []unwind.Section{t.SectionAt(at.Start).Part(at.Start, at.Size)}
		}
		return unwind.ReadFunctionTable(o.ISA, functions)
	}
	var table *unwind.Table
	if frames := named(".eh_frame", ".eh_fram", "__TEXT,__eh_frame"); frames != nil { // a Windows program's names are cut short
		table = unwind.ReadEHFrame(o.ISA, unwind.EHFrame{Sections: frames, Header: first(".eh_frame_hdr"), Apple: o.Format == MachO, Unindexed: o.LacksFrameIndex, GoesStale: t.goesStale})
	}
	if entries, info := first("__LD,__compact_unwind"), first("__TEXT,__unwind_info"); o.Format == MachO && len(entries.Bytes)+len(info.Bytes) > 0 {
		table = unwind.ReadCompactUnwind(o.ISA, unwind.CompactUnwind{Entries: entries, Info: info, Base: o.Base, Memory: t, DWARF: table})
	}
	return table
}

// goesStale reports whether a linker may change the distance between two addresses of code, but not the field that holds it.
func (t *objectTables) goesStale(field, from, to uint64) bool {
	code := t.sectionAt(from)
	if code == nil || !mayShrinkBetween(code, from-t.starts[code], to-t.starts[code]) {
		return false
	}
	_, relocated := t.Destination(field)
	return !relocated
}

// mayShrinkBetween reports whether a linker may change the distance between two offsets of a section.
func mayShrinkBetween(s *objfile.Section, one, other uint64) bool {
	first := sort.Search(len(s.Shrinks), func(i int) bool { return s.Shrinks[i].Offset+s.Shrinks[i].Size > min(one, other) })
	return first < len(s.Shrinks) && s.Shrinks[first].Offset < max(one, other)
}

// contents returns a section with its relocations applied, unless it is code.
func (t *objectTables) contents(s *objfile.Section) unwind.Section {
	out := unwind.Section{Address: t.starts[s], Bytes: s.Held()}
	if t.object.Linked || s.Executable {
		return out
	}
	if known, is := t.relocated.Load(s); is {
		return known.(unwind.Section)
	}
	relocations, err := s.Relocations()
	out.Bytes, out.Damage = slices.Clone(out.Bytes), err
	for i := range relocations {
		r := &relocations[i]
		to, known := t.valueOf(r)
		if !known || r.Offset+uint64(r.Size) > uint64(len(out.Bytes)) || !r.Store(out.Bytes[r.Offset:], to, out.Address+r.Offset) {
			out.Unknown = append(out.Unknown, out.Address+r.Offset)
		}
	}
	t.relocated.Store(s, out)
	return out
}

// valueOf returns what a relocation asks for, if that lies in the object.
func (t *objectTables) valueOf(r *objfile.Relocation) (value uint64, known bool) {
	address := func(s *objfile.Symbol) uint64 {
		if s == nil || s.Kind == objfile.Anchor {
			return 0
		}
		start, placed := t.starts[s.Section]
		known = known && (placed || s.Kind == objfile.Absolute)
		return start + s.Value
	}
	s := r.Symbol
	known = r.Problem == nil && !r.ViaGOT && (s.Section == nil || r.Addend == 0 || !mayShrinkBetween(s.Section, s.Value, s.Value+uint64(r.Addend)))
	value = r.Difference(address(r.Symbol)+uint64(r.Addend), address(r.Minus))
	return value, known
}

func (t *objectTables) sectionAt(at uint64) *objfile.Section {
	i := sort.Search(len(t.sections), func(i int) bool { return t.starts[t.sections[i]] > at }) - 1
	if i < 0 || at-t.starts[t.sections[i]] >= t.sections[i].Size {
		return nil
	}
	return t.sections[i]
}

func (t *objectTables) SectionAt(at uint64) unwind.Section {
	if s := t.sectionAt(at); s != nil {
		return t.contents(s)
	}
	return unwind.Section{}
}

func (t *objectTables) Destination(field uint64) (at uint64, relocated bool) {
	s := t.sectionAt(field)
	if s == nil || t.object.Linked {
		return 0, false
	}
	found, _ := s.RelocationsIn(field-t.starts[s], field-t.starts[s]+1) // a proof that comes there gets the error
	if len(found) == 0 {
		return 0, false
	}
	if value, known := t.valueOf(&found[0]); known {
		at = value + uint64(relocation.Relative32.Size) // it counts from the field's end
	}
	return at, true
}

// sectionOf returns the section that holds an address, and the offset there.
func (p *program) sectionOf(at image.Address) (s *objfile.Section, offset uint64) {
	if in := p.partAt(at); in != nil && in.section != nil {
		return in.section, uint64(at - in.start)
	}
	return nil, 0
}

func (p *program) HasUnwindTable() bool {
	return slices.ContainsFunc(p.included, func(o *objfile.Object) bool { return p.tablesOf(o).unwind != nil })
}

func (p *program) UnwindTableAt(at image.Address) (table *unwind.Table, own uint64) {
	s, offset := p.sectionOf(at)
	if s == nil {
		return nil, 0
	}
	table, start := p.fileOf[s.Object].UnwindTableOf(s)
	return table, start + offset
}

func (p *program) HasProtection() bool {
	return slices.ContainsFunc(p.included, func(o *objfile.Object) bool { return p.tablesOf(o).protection != landing.Protection{} })
}

func (p *program) ProtectionAt(at image.Address) landing.Protection {
	if s, _ := p.sectionOf(at); s != nil {
		return p.tablesOf(s.Object).protection
	}
	return landing.Protection{}
}

func (p *program) IsGlobal(at image.Address) bool {
	s, offset := p.sectionOf(at)
	return s != nil && slices.ContainsFunc(s.SymbolsAt(offset), func(s *objfile.Symbol) bool { return s.Global })
}

func (p *program) FunctionStart(at image.Address) (start image.Address, known bool) {
	if s, offset := p.sectionOf(at); s != nil {
		if holder := holderOf(s, offset); holder != nil {
			return at - image.Address(offset-holder.Value), true
		}
	}
	return 0, false
}

func (p *program) IsOutlined(at image.Address) bool {
	s, offset := p.sectionOf(at)
	if s == nil {
		return false
	}
	holder := holderOf(s, offset)
	return holder != nil && (strings.HasPrefix(holder.Name, outlinedPrefix) || hasAnyPrefix(holder.Name, instructionSets.For(s.Object.ISA).savers...))
}
