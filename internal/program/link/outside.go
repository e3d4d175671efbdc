package link

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/stubcheck/stubcheck/internal/program/image"
	"github.com/stubcheck/stubcheck/internal/program/objfile"
	"github.com/stubcheck/stubcheck/internal/text"
)

// outside is a symbol whose contents no file has. It is made when it is first needed, since a library lacks many and a stub uses few.
type outside struct {
	image.Module
	symbol *objfile.Symbol
}

// outsideKey tells apart what has no contents in the files: an IFUNC by its place, and anything else by its name.
type outsideKey struct {
	name    string
	section *objfile.Section
	offset  uint64
}

func keyOf(s *objfile.Symbol) outsideKey {
	if s.Kind == objfile.Resolver {
		return outsideKey{section: s.Section, offset: s.Value}
	}
	return outsideKey{name: s.Name}
}

// room is where a symbol lies among those that an object lacks.
type room struct {
	in    *part
	index int
}

// addOutside makes room for each symbol that an object lacks, unless an earlier one lacks it too.
// A linked file's imports are not looked for yet, so their room may stay unused. It has no short references that such gaps would break.
func (p *program) addOutside(o *objfile.Object) {
	in := &part{object: o}
	for _, s := range o.Symbols {
		if whyMissing(s) != "" && p.rooms[keyOf(s)].in == nil && (o.Linked && s.Kind == objfile.Undefined || p.needsRoom(s)) {
			p.rooms[keyOf(s)], in.lacking = room{in, len(in.lacking)}, append(in.lacking, s)
		}
	}
	if in.size = in.spacing() * uint64(len(in.lacking)); in.size > 0 {
		in.start, p.parts = image.Address(p.allocate(in.size, in.spacing())), append(p.parts, in)
	}
}

// needsRoom reports whether a symbol is still missing once it is bound, and has not come to mean what lies in another room.
func (p *program) needsRoom(s *objfile.Symbol) bool {
	bound := p.bind(s)
	return whyMissing(bound) != "" && keyOf(bound) == keyOf(s) && !p.isStated(s)
}

// spacing returns how far apart the rooms of a part lie. Nothing says how large the symbols are, so it is a guess, on which no proof relies.
func (in *part) spacing() uint64 {
	return max(uint64(4*pageSize)>>bits.Len(uint(max(len(in.lacking), 3))), 64)
}

// outsideAt returns the symbol at or just before an address, or nil if the part has no room for one there.
func (p *program) outsideAt(in *part, at image.Address) *outside {
	if in.lacking == nil || uint64(at-in.start) >= in.size {
		return nil
	}
	return p.outsideIn(room{in, int(uint64(at-in.start) / in.spacing())})
}

// outsideIn returns the symbol in a room.
func (p *program) outsideIn(r room) *outside {
	s, spacing := r.in.lacking[r.index], r.in.spacing()
	start := r.in.start + image.Address(uint64(r.index)*spacing)
	if p.needsRoom(s) { // or else the room serves only references of that name which find no definition
		s = p.bind(s)
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.outside[start] == nil {
		m := image.Module{
			Name: quoted(s.Name), Input: inputName(s.Name), Start: start, Size: spacing / 2, Align: 1,
			Segments: []image.Segment{{Start: start, Size: spacing / 2, Variable: true}}, Missing: whyMissing(s),
		}
		if m.Input != image.InputPrefix+keyOf(s).name || p.inputs[m.Input] != nil { // another module may have that name
			m.Input += fmt.Sprintf(".%x", start)
		}
		p.outside[start] = &outside{m, s}
	}
	return p.outside[start]
}

// whyMissing says why what a symbol stands for is not known, or returns "" if it is.
func whyMissing(s *objfile.Symbol) string {
	switch {
	case s.Kind == objfile.Undefined && s.Library != "":
		return "which has no stand-in; give " + text.Printable(s.Library) + " with --link"
	case s.Kind == objfile.Resolver && s.Section.Object.Format == COFF:
		return "which its DLL forwards to another; give only that one with --link"
	case s.Kind == objfile.Undefined:
		return "which has no stand-in and is in none of the files; give the file that has it with --link, or declare a routine of the runtime with --helper"
	case s.Kind == objfile.Resolver:
		return "an IFUNC, which is picked only when the program is loaded"
	case s.Kind == objfile.Common, s.Weak && s.Section != nil && !s.Section.Executable && !s.Section.InGroup && !s.Section.ThreadLocal:
		return "a variable that another file may define"
	}
	return ""
}

// mayBeNull reports whether every reference to that version of an undefined symbol is weak.
func (p *program) mayBeNull(s *objfile.Symbol) bool {
	return s.Kind == objfile.Undefined && s.Weak && !slices.ContainsFunc(p.files, func(f *File) bool {
		return slices.ContainsFunc(f.spelled[s.Name], func(other *objfile.Symbol) bool {
			return other.Kind == objfile.Undefined && !other.Weak && other.Version == s.Version && p.isIncluded[other.Object] && p.bind(other) == other
		})
	})
}
