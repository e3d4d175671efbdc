package link

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"path"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/stubcheck/stubcheck/internal/machine/abi"
	"github.com/stubcheck/stubcheck/internal/machine/address"
	"github.com/stubcheck/stubcheck/internal/program/image"
	"github.com/stubcheck/stubcheck/internal/program/objfile"
	"github.com/stubcheck/stubcheck/internal/text"
)

// program is some files, with an address in the sample layout for all that they hold. Its stubs share it.
//
// An object's code comes first, then the symbols that it lacks, its data and its GOT, so that short references reach.
type program struct {
	files  []*File
	stated stated
	// The objects of the function and of its target say which others of an archive belong, and where all lie.
	main, target *objfile.Object

	included   []*objfile.Object
	isIncluded map[*objfile.Object]bool
	fileOf     map[*objfile.Object]*File

	parts   []*part // in order of address
	placed  map[*objfile.Section]*part
	origins map[*objfile.Object]*part // an object's GOT, or a linked file's address 0
	near    map[*objfile.Object]*part // the slots that an object needs close to the anchor
	rooms   map[outsideKey]room
	anchor  *image.Module
	spare   image.Address // a page for routines that nothing refers to
	extent  []address.Span

	taken  []address.Span // by what cannot move
	next   uint64
	inputs map[string]*image.Module
	err    error

	mutex    sync.Mutex
	slots    map[image.Address]*slot
	bindings map[*objfile.Symbol]binding
	atoms    map[image.Address]*image.Module
	outside  map[image.Address]*outside
}

// stated is the addresses that the user gave.
type stated struct {
	section *objfile.Section // or nil
	start   uint64           // of that section
	symbols map[string]uint64
}

// part is a range of addresses: a section, an object's GOT, or the room for the symbols that an object lacks.
type part struct {
	start   image.Address
	size    uint64
	module  *image.Module    // nil if each slot or symbol is a module of its own
	section *objfile.Section // or nil
	object  *objfile.Object
	table   []*objfile.Symbol // whose slots a GOT has
	lacking []*objfile.Symbol // that it has room for
}

// No real section is this large, and the prover counts a module's bytes in 32 bits.
const maxModuleSize = 1 << 31

// A library starts at a multiple of one of these, so that it lies alike behind objects of different sizes, and is translated once.
const (
	linkedSpacing  = 64 << 10
	archiveSpacing = pageSize // a short branch may lead into one
)

var errTooWide = errors.New("its sections span more than 2 GiB, or do not fit the address space at that base")

// programFor returns the program of a file and those that are linked with it. It has the objects of the function and of its target.
func (f *File) programFor(main, target *objfile.Object, link []*File, given stated) (*program, error) {
	files, isPlain := append([]*File{f}, link...), given.section == nil && len(given.symbols) == 0
	if p := f.program.Load(); isPlain && p != nil && slices.Equal(p.files, files) && p.main == main && p.target == target {
		return p, nil
	}
	for _, other := range link {
		if err := other.suits(main); err != nil {
			return nil, err
		}
	}
	usual := 24 * len(link) // of a small library's sections, or of the symbols that it lacks
	p := &program{
		files: files, main: main, target: target, stated: given, placed: make(map[*objfile.Section]*part, usual), rooms: make(map[outsideKey]room, usual),
		origins: map[*objfile.Object]*part{}, inputs: map[string]*image.Module{}, slots: map[image.Address]*slot{},
		isIncluded: map[*objfile.Object]bool{}, fileOf: map[*objfile.Object]*File{}, atoms: map[image.Address]*image.Module{},
		bindings: map[*objfile.Symbol]binding{}, outside: map[image.Address]*outside{},
	}
	p.include(main, target)
	if p.layOut(); p.err == nil && isPlain {
		f.program.Store(p)
	}
	return p, p.err
}

func (p *program) layOut() {
	p.next = DefaultBase
	for _, at := range p.stated.symbols {
		p.taken = append(p.taken, address.Span{Start: at, Size: 1})
	}
	for _, o := range p.included {
		p.addFixed(o)
	}
	// The anchor lies below the rest, since some relocations hold the distance from it as a number without a sign.
	lowest := p.next
	if p.stated.section != nil {
		lowest = p.stated.start
	}
	below := p.addAnchor(lowest)
	for i, o := range p.included {
		switch {
		case i == 0 || p.fileOf[o] == p.fileOf[p.included[i-1]]:
		case o.Linked:
			p.next += -p.next % linkedSpacing
		case o.Member != "":
			p.next += -p.next % archiveSpacing
		}
		p.addMovable(o)
	}
	p.spare = image.Address(p.allocate(pageSize, pageSize))
	slices.SortFunc(p.parts, func(a, b *part) int { return cmp.Compare(a.start, b.start) })
	p.extent = address.Pages(append(p.taken, below, address.Span{Start: lowest, Size: p.next - lowest}))
}

// addFixed adds what cannot move of an object.
func (p *program) addFixed(o *objfile.Object) {
	var m *image.Module
	given := p.stated.section
	switch isStated := given != nil && given.Object == o; {
	case isStated && !o.Linked:
		m = p.addSection(given, p.stated.start)
	case isStated || o.Fixed:
		span := spanOf(o)
		if isStated {
			span.Start += p.stated.start - given.Address
		}
		m = p.addLinked(o, span)
	default:
		return
	}
	span := address.Span{Start: uint64(m.Start), Size: m.Size}
	if slices.ContainsFunc(p.taken[len(p.stated.symbols):], span.Overlaps) {
		p.err = cmp.Or(p.err, fmt.Errorf("%s lies at the same fixed addresses as another file", m.Name))
	}
	m.Fixed, p.taken = true, append(p.taken, span)
	if p.checkFits(span); given != nil && given.Object == o {
		p.next = span.End()
	}
}

func (p *program) addMovable(o *objfile.Object) {
	addSections := func(executable bool) {
		for _, s := range o.Sections {
			if s.Executable == executable && isLoaded(s) && p.placed[s] == nil && !o.Linked {
				p.addSection(s, p.allocate(s.Size, p.alignmentOf(s)))
			}
		}
	}
	if span := spanOf(o); o.Linked && !o.Fixed && (p.stated.section == nil || p.stated.section.Object != o) {
		p.addLinked(o, address.Span{Start: p.allocate(span.Size, pageSize), Size: span.Size})
	}
	addSections(true)
	p.addOutside(o)
	addSections(false)
	if size := 2 * slotSpacing * uint64(len(o.Table)); !o.Linked {
		p.parts = append(p.parts, &part{start: image.Address(p.allocate(size, slotSpacing)), size: size, object: o, table: o.Table})
		p.origins[o] = p.parts[len(p.parts)-1]
	}
}

func isLoaded(s *objfile.Section) bool { return !s.ThreadLocal && !s.Unloaded }

// alignmentOf returns what a section's address is a multiple of. No linker puts code where it cannot run.
func (p *program) alignmentOf(s *objfile.Section) uint64 {
	align := uint64(1) << min(bits.TrailingZeros64(max(s.Align, 1)), 24)
	if s.Executable {
		return max(align, uint64(p.main.ISA.InstructionAlignment()))
	}
	return align
}

// allocate returns free addresses, with a gap before them.
func (p *program) allocate(size, align uint64) uint64 {
	const gap = 16
	for align = max(align, gap); ; {
		span := address.Span{Start: p.next + -p.next%align, Size: min(size, maxModuleSize+1)}
		clash := slices.IndexFunc(p.taken, address.Span{Start: span.Start - gap, Size: span.Size + 2*gap}.Overlaps)
		if p.checkFits(span); clash < 0 || p.err != nil {
			p.next = span.End() + gap
			return span.Start
		}
		p.next = p.taken[clash].End() + gap
	}
}

func (p *program) checkFits(span address.Span) {
	if limit := abi.For(p.main.ISA).AddressLimit; span.Size > maxModuleSize || span.Start > limit-span.Size {
		p.err = cmp.Or(p.err, errTooWide)
	}
}

func (p *program) newModule(name, input string, start, size, align uint64) *image.Module {
	m := &image.Module{Name: name, Input: inputName(input), Start: image.Address(start), Size: max(size, 1), Align: align}
	for p.inputs[m.Input] != nil {
		m.Input += fmt.Sprint(".", len(p.inputs))
	}
	p.inputs[m.Input] = m
	return m
}

// inputName keeps the letters, digits, dots and dashes of a name, and puts an underscore for each run of other characters.
func inputName(name string) string {
	input, inRun := append(make([]byte, 0, 128), image.InputPrefix...), false
	for _, c := range []byte(strings.TrimLeft(name[:min(len(name), 100)], ".")) {
		isKept := 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '_' || c == '.' || c == '-'
		if isKept {
			input = append(input, c)
		} else if !inRun {
			input = append(input, '_')
		}
		inRun = !isKept
	}
	return string(input)
}

func quoted(name string) string { return "`" + text.Printable(name) + "`" }

func (p *program) addSection(s *objfile.Section, start uint64) *image.Module {
	name := quoted(s.Name)
	if o := s.Object; p.fileOf[o] != p.files[0] || o.Member != "" {
		name += " of " + p.nameOf(o)
	}
	m := p.newModule(name, s.Name, start, s.Size, p.alignmentOf(s))
	p.addSegment(m, s, m.Start)
	m.Cut(s.Shrinks, p.main.ISA.InstructionAlignment())
	return m
}

func (p *program) addSegment(m *image.Module, s *objfile.Section, start image.Address) {
	p.placed[s] = &part{start: start, size: max(s.Size, 1), module: m, section: s, object: s.Object}
	if last := len(m.Segments) - 1; s.Size > 0 && (last < 0 || m.Segments[last].Start+image.Address(m.Segments[last].Size) <= start) {
		m.Segments = append(m.Segments, image.Segment{Start: start, Size: s.Size, Bytes: s.Held(), Executable: s.Executable, Variable: s.Writable})
		p.parts = append(p.parts, p.placed[s])
	}
}

// spanOf returns the pages of a linked file, by its own addresses.
func spanOf(o *objfile.Object) address.Span {
	low, high := ^uint64(0), uint64(0)
	for _, s := range o.Sections {
		if o.Linked && isLoaded(s) {
			low, high = min(low, s.Address&^(pageSize-1)), max(high, s.Address+min(s.Size, maxModuleSize+1), s.Address)
		}
	}
	return address.Span{Start: low, Size: high - min(low, high)}
}

func (p *program) addLinked(o *objfile.Object, span address.Span) *image.Module {
	name, bias := p.nameOf(o), span.Start-spanOf(o).Start
	m := p.newModule(name, name, span.Start, span.Size, pageSize)
	m.Segments = make([]image.Segment, 0, len(o.Sections))
	byAddress := func(a, b *objfile.Section) int { return cmp.Compare(a.Address, b.Address) }
	for _, s := range slices.SortedStableFunc(slices.Values(o.Sections), byAddress) {
		if isLoaded(s) {
			p.addSegment(m, s, image.Address(s.Address+bias))
		}
	}
	p.origins[o] = &part{start: image.Address(bias), module: m}
	return m
}

// nameOf returns an object's name for a message.
func (p *program) nameOf(o *objfile.Object) string {
	if path := p.fileOf[o].Path; o.Member == "" && path != "" {
		return text.Printable(filepath.Base(path))
	}
	return text.Printable(cmp.Or(o.Member, "the file"))
}

// partAt returns the last part that starts at or before an address, or nil.
func (p *program) partAt(at image.Address) *part {
	after := sort.Search(len(p.parts), func(i int) bool { return p.parts[i].start > at })
	if after == 0 {
		return nil
	}
	return p.parts[after-1]
}

func (p *program) ModuleAt(at image.Address) *image.Module {
	in := p.partAt(at)
	if in == nil {
		return nil
	}
	m := in.module
	if s := p.slotAt(in, at); s != nil {
		m = &s.Module
	} else if o := p.outsideAt(in, at); o != nil {
		m = &o.Module
	} else if in.section != nil {
		m = p.atomAt(in, uint64(at-in.start))
	}
	if m == nil || !m.Holds(at) {
		return nil
	}
	return m
}

// atomAt returns the module that holds an offset of a section. Where a linker may cut that, each part is one, made when it is first needed.
func (p *program) atomAt(in *part, offset uint64) *image.Module {
	s, whole := in.section, in.module
	from, to := s.AtomAt(offset)
	if to-from == s.Size || whole.Fixed {
		return whole
	}
	start := in.start + image.Address(from)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.atoms[start] == nil {
		m := &image.Module{Name: fmt.Sprintf("%s+%#x", whole.Name, from), Input: fmt.Sprintf("%s.%x", whole.Input, start), Start: start, Size: to - from}
		if named := symbolAt(s, from); named != nil {
			m.Name = quoted(named.Name)
		}
		m.Align = uint64(1) << bits.TrailingZeros64(from|whole.Align)
		m.Segments = []image.Segment{whole.Segments[0]}
		m.Segments[0].Start, m.Segments[0].Size, m.Segments[0].Bytes = start, m.Size, s.Held()[min(from, uint64(len(s.Held()))):]
		p.atoms[start] = m
	}
	return p.atoms[start]
}

func (p *program) ModuleNamed(input string) *image.Module {
	var at image.Address
	if _, err := fmt.Sscanf(path.Ext(input), ".%x", &at); err == nil && p.ModuleAt(at) != nil && p.ModuleAt(at).Input == input {
		return p.ModuleAt(at)
	}
	if r, has := p.rooms[outsideKey{name: strings.TrimPrefix(input, image.InputPrefix)}]; has && p.outsideIn(r).Input == input {
		return &p.outsideIn(r).Module
	}
	return p.inputs[input]
}

func (p *program) Extent() []address.Span { return p.extent }

func (p *program) FunctionsIn(at image.Address, size int) (starts []image.Address) {
	if section, offset := p.sectionOf(at); section != nil {
		for _, s := range section.SymbolsIn(offset, offset+uint64(size)-1) {
			if s.Entry {
				starts = append(starts, at+image.Address(s.Value-offset))
			}
		}
	}
	return slices.Compact(starts)
}

func (p *program) NameOf(at image.Address) string {
	in := p.partAt(at)
	name, offset := strings.Trim(p.ModuleAt(at).Name, "`"), uint64(at-p.ModuleAt(at).Start)
	if s := in.section; s != nil {
		if holder := holderOf(s, uint64(at-in.start)); holder != nil {
			name, offset = text.Printable(cmp.Or(demangled(holder), holder.Name)), uint64(at-in.start)-holder.Value
		} else if slot, _ := s.RelocationsIn(uint64(at-in.start), uint64(at-in.start)+1); len(slot) > 0 && slot[0].Import {
			name, offset = text.Printable(slot[0].Symbol.Name)+"@GOT", 0
		} else if name, offset = strings.Trim(in.module.Name, "`"), uint64(at-in.start); in.object.Linked { // as objdump counts
			offset += s.Address
		}
	}
	if offset == 0 {
		return name
	}
	return fmt.Sprintf("%s+%#x", name, offset)
}
