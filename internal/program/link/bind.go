package link

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/internal/program/image"
	"github.com/stubcheck/stubcheck/internal/program/objfile"
)

// include lists the objects that a linker would take: each that is a file, and from archives only those that something needs.
func (p *program) include(roots ...*objfile.Object) {
	add := func(o *objfile.Object) {
		if !p.isIncluded[o] && linksWith(o, p.main) {
			p.isIncluded[o], p.included = true, append(p.included, o)
		}
	}
	hasArchive := false
	for _, f := range p.files {
		for _, o := range f.Objects {
			if hasArchive = hasArchive || o.Member != ""; o.Member == "" || slices.Contains(roots, o) {
				add(o)
			}
			p.fileOf[o] = f
		}
	}
	given := len(p.included)
	for i := 0; hasArchive && i < len(p.included); i++ {
		for _, s := range p.included[i].Symbols {
			if s.Kind != objfile.Undefined || s.Weak {
				continue
			}
			all := p.definitions(s)
			if len(all) > 0 && !slices.ContainsFunc(all, func(d *objfile.Symbol) bool { return p.isIncluded[d.Object] && !d.Object.Linked }) {
				add(all[0].Object)
			}
		}
	}
	// The members keep their archive's order, so that they lie alike for each caller.
	p.included = p.included[:given]
	for _, f := range p.files {
		for _, o := range f.Objects {
			if p.isIncluded[o] && o.Member != "" && !slices.Contains(roots, o) {
				p.included = append(p.included, o)
			}
		}
	}
}

// definitions returns, in the order of the files, all to which a reference could bind.
func (p *program) definitions(s *objfile.Symbol) (all []*objfile.Symbol) {
	from := cmp.Or(s.Object, p.main)
	for _, f := range p.files {
		for _, d := range f.spelled[s.Name] {
			switch {
			case !d.Exported || d.Section == nil && d.Kind != objfile.Absolute || !linksWith(d.Object, from):
			case !d.Object.Linked && (from.Linked && (d.Protected || from.Format != ELF) || !from.Linked && d.Raw != s.Raw):
			case d.Object.Linked && d.Version != s.Version && (d.OldVersion || s.Version != "" && d.Version != ""):
			case s.Library != "" && s.Library != d.Object.Library && s.Library != strings.ToLower(filepath.Base(f.Path)):
			default:
				all = append(all, d)
			}
		}
	}
	return all
}

// The ranks of definitions. The first of the best rank wins.
const (
	strong = iota
	replaceable
	inProgram
	inLibrary
)

func rankOf(d *objfile.Symbol) int {
	switch {
	case d.Object.IsProgram:
		return inProgram
	case d.Object.Linked:
		return inLibrary
	case d.Weak || d.Section != nil && d.Section.InGroup:
		return replaceable
	}
	return strong
}

// definition returns the symbol, outside one object, to which a reference binds, or nil. A linker would refuse one that has a rival.
func (p *program) definition(s *objfile.Symbol, except *objfile.Object) (found, rival *objfile.Symbol) {
	for _, d := range p.definitions(s) {
		switch {
		case !p.isIncluded[d.Object] || d.Object == except:
		case found == nil || rankOf(d) < rankOf(found):
			found = d
		case rankOf(d) == strong && d.Object != found.Object:
			rival = d
		}
	}
	return found, rival
}

// isOpen reports whether a reference may come to mean another file's symbol. Only ELF's loader replaces one that a linked file has.
func isOpen(s *objfile.Symbol) bool {
	isDefined := s.Kind != objfile.Undefined && s.Kind != objfile.Common
	return s.Global && (!isDefined || s.Object != nil && (!s.Object.Linked || s.Object.Format == ELF && !s.Protected))
}

// binding is what definition says of a symbol.
type binding struct{ found, rival *objfile.Symbol }

func (p *program) bindingOf(s *objfile.Symbol) binding {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	b, known := p.bindings[s]
	if !known {
		b.found, b.rival = p.definition(s, nil)
		p.bindings[s] = b
	}
	return b
}

// bind returns the symbol that a reference comes to mean. It is undefined only if no file has it.
func (p *program) bind(s *objfile.Symbol) *objfile.Symbol {
	if !isOpen(s) {
		return s
	}
	found := p.bindingOf(s).found
	if found == nil || s.Kind == objfile.Common && rankOf(found) != strong {
		return s
	}
	return found
}

func (p *program) isStated(s *objfile.Symbol) bool {
	_, stated := p.stated.symbols[s.Name]
	return stated && (s.Global || s.Section == nil)
}

// refer returns the address of a symbol that an object refers to. It is the zero Ref if the symbol has none.
func (p *program) refer(s *objfile.Symbol, from *objfile.Object) image.Ref {
	if p.isStated(s) && s.Kind != objfile.Absolute {
		return image.Ref{Address: image.Address(p.stated.symbols[s.Name])}
	}
	switch s = p.bind(s); {
	case s.Kind == objfile.Absolute:
		return image.Ref{Address: image.Address(s.Value)}
	case s.Kind == objfile.Anchor && from.Linked:
		return image.Ref{Module: p.origins[from].module, Address: p.origins[from].start}
	case s.Kind == objfile.Anchor:
		return image.Ref{Module: p.anchor, Address: p.anchor.Start}
	case whyMissing(s) != "":
		if r, has := p.rooms[keyOf(s)]; has && !p.isStated(s) {
			m := &p.outsideIn(r).Module
			return image.Ref{Module: m, Address: m.Start}
		}
	}
	return p.placeOf(s.Section, s.Value)
}

func (p *program) placeOf(s *objfile.Section, offset uint64) image.Ref {
	in := p.placed[s]
	if in == nil {
		return image.Ref{}
	}
	return image.Ref{Module: p.atomAt(in, offset), Address: in.start + image.Address(offset)}
}

// global returns the first symbol that C code in any of the files could mean by a name, with its object.
func (p *program) global(name string) (*objfile.Symbol, *objfile.Object) {
	for _, f := range p.files {
		for _, s := range f.spelled[name] {
			from := cmp.Or(s.Object, p.main)
			// Go's linker makes its names local. Where C names have a prefix, a label without it is another name.
			isGo, lacksPrefix := strings.Contains(name, "."), s.Raw == s.Name && from.PrefixesNames && !from.Linked
			if p.isIncluded[from] && !s.OldVersion && (isGo || s.Global && !lacksPrefix) && p.refer(s, from) != (image.Ref{}) {
				return s, from
			}
		}
	}
	return nil, nil
}

func (p *program) Lookup(name string) (at image.Address, found bool) {
	s, from := p.global(name)
	if s == nil {
		return 0, false
	}
	return p.refer(s, from).Address, true
}
