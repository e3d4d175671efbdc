package link

import (
	"fmt"
	"slices"

	"github.com/stubcheck/stubcheck/internal/machine/address"
	"github.com/stubcheck/stubcheck/internal/program/image"
	"github.com/stubcheck/stubcheck/internal/program/objfile"
	"github.com/stubcheck/stubcheck/internal/program/relocation"
	"github.com/stubcheck/stubcheck/internal/text"
)

// An object's GOT has room for two slots for each symbol: one for its address, and one for its offset from the thread pointer.
// Each slot is a module, since a linker may put them in any order.
const (
	slotSpacing = 16
	slotInput   = image.InputPrefix + "got.%x"
)

// slot is an entry of a GOT. It is made when it is first needed.
type slot struct {
	image.Module
	content objfile.Relocation
}

// addAnchor puts the GOT's start below an address, and after it the slots that must be near. It returns the room that they take.
func (p *program) addAnchor(limit uint64) address.Span {
	p.near = map[*objfile.Object]*part{}
	size := uint64(0)
	for _, o := range p.included {
		if table := nearSymbols(o); table != nil {
			p.near[o] = &part{start: image.Address(size + slotSpacing), size: 2 * slotSpacing * uint64(len(table)), object: o, table: table}
			size += p.near[o].size
		}
	}
	room := address.Span{Start: (limit - min(limit, size+pageSize)) &^ (slotSpacing - 1), Size: size + slotSpacing}
	p.anchor = p.newModule("the GOT", "got", room.Start, 1, uint64(p.main.ISA.WordSize()))
	p.parts = append(p.parts, &part{start: p.anchor.Start, size: 1, module: p.anchor})
	if room.End() > limit || slices.ContainsFunc(p.taken, room.Overlaps) {
		clear(p.near) // a reference then says that it cannot reach its slot
	}
	for _, near := range p.near {
		near.start += p.anchor.Start
		p.parts = append(p.parts, near)
	}
	return room
}

// nearSymbols returns those whose slots an object's code reaches from the page of the GOT's start.
func nearSymbols(o *objfile.Object) (all []*objfile.Symbol) {
	if o.Linked || !instructionSets.For(o.ISA).nearGOT || !slices.Contains(o.Table, objfile.TheAnchor) {
		return nil
	}
	seen := map[*objfile.Symbol]bool{}
	for _, s := range o.Sections {
		if !s.Executable {
			continue
		}
		relocations, _ := s.Relocations() // a proof that comes there gets the error
		for _, r := range relocations {
			if r.FromPage && !seen[r.Symbol] {
				seen[r.Symbol], all = true, append(all, r.Symbol)
			}
		}
	}
	return all
}

// slotFor returns the address of the slot that a relocation means.
func (p *program) slotFor(r *objfile.Relocation, from *objfile.Object) (ref image.Ref, ok bool) {
	got, index := p.origins[from], r.Symbol.Index
	if near := p.near[from]; near != nil && r.FromPage {
		got, index = near, slices.Index(near.table, r.Symbol)
	}
	if index < 0 || index >= len(got.table) || got.table[index] != r.Symbol {
		return ref, false
	}
	ref.Address = got.start + image.Address(2*slotSpacing*index)
	if r.ThreadOffset {
		ref.Address += slotSpacing
	}
	ref.Module = &p.slotAt(got, ref.Address).Module
	return ref, true
}

// slotAt returns the slot at or just before an address, or nil if the part is not a GOT that reaches there.
func (p *program) slotAt(in *part, at image.Address) *slot {
	index := uint64(at-in.start) / slotSpacing
	if in.table == nil || uint64(at-in.start) >= in.size {
		return nil
	}
	start, word := in.start+image.Address(index*slotSpacing), uint64(in.object.ISA.WordSize())
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.slots[start] == nil {
		s := &slot{content: objfile.Relocation{Field: relocation.Pointer(int(word)), Symbol: in.table[index/2]}}
		s.content.ThreadOffset = index%2 == 1
		s.Module = image.Module{
			Name: text.Printable(s.content.Symbol.Name) + "@GOT", Input: fmt.Sprintf(slotInput, start),
			Start: start, Size: word, Align: word, Segments: []image.Segment{{Start: start, Size: word}},
		}
		p.slots[start] = s
	}
	return p.slots[start]
}
