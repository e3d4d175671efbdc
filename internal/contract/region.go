package contract

import (
	"github.com/stubcheck/stubcheck/internal/machine/lift"
	"github.com/stubcheck/stubcheck/internal/machine/term"
	"github.com/stubcheck/stubcheck/internal/program/image"
)

// Rights say what a stub may do with a region.
type Rights uint8

// The rights.
const (
	Readable Rights = 1 << iota
	Writable
)

func (r Rights) allow(write bool) bool { return write && r&Writable != 0 || !write && r&Readable != 0 }

// Region is a piece of memory. That no two overlap is a premise.
type Region struct {
	Name       string // in a Setting
	Base       term.Term
	Start, End int64         // its extent, from Base
	Present    term.Term     // whether it exists; None for always
	Bytes      []byte        // what it holds at first, from Start on; nil for junk
	Executable bool          // it may share a page with code, and with nothing that can be written
	Module     *image.Module // if it is one of the image's, which then says what it holds
	// Window says that the region is a part of an earlier one, at an offset that varies. On constants an access finds the earlier
	// region. On variables, the kind must see to it that those bytes are reached only through the window.
	Window bool
	Sink   bool // nothing ever reads it, so one byte of it is as good as another

	Rights Rights
	// Permit, if set, sees each access that the rights allow, and returns whether it is right at this point.
	Permit func(p *Path, a Access) term.Term
	// Contend, if set, comes before each read by the stub, and calls Interfere with what other threads may have left there.
	Contend func(p *Path, a Access)
	// Undescribed, if set, names the bytes of an access if nothing says what they are, and otherwise returns "".
	Undescribed func(a Access) string
	// Share, if two regions both have it, returns the condition under which they may be one and the same.
	Share func(p *Path, one, other *Region) term.Term

	Role  int    // for the kind's own use
	Label string // for the kind's own use, too
	OfArg bool   // whether it is what the parameter Arg refers to
	Arg   int

	Index      int
	root       term.Term // Base is root + rootOffset
	rootOffset uint64

	// These are for a region that has a Module.
	fragment    *image.Fragment // or nil
	moduleStart term.Term
	origin      image.Address // of offset 0
}

// Place is a byte of a region. With no Region it is nowhere, and in a run on constants Offset is then its address.
type Place struct {
	Region *Region
	Offset int64
}

// At returns the place at an offset from the region's base.
func (r *Region) At(offset int64) Place { return Place{r, offset} }

// Holds reports whether size bytes at an offset lie in the region.
func (r *Region) Holds(offset int64, size int) bool {
	return r.Start <= offset && offset <= r.End-int64(size)
}

// Choice is where an address lies when a condition holds.
type Choice struct {
	When term.Term
	Place
}

// Access is a read or write by the stub.
type Access struct {
	Place
	Size  int
	Write bool
	Value term.Term // what is written
	Order lift.Order
}

// Declare adds a region, during Enter.
func (w *World) Declare(r Region) *Region {
	count := len(w.Regions)
	if count < cap(w.Regions) && w.Regions[:count+1][count] != nil {
		w.Regions = w.Regions[:count+1]
	} else {
		w.Regions = append(w.Regions, new(Region))
	}
	w.define(w.Regions[count], r, count)
	return w.Regions[count]
}

func (w *World) define(into *Region, r Region, index int) {
	if r.Present == term.None {
		r.Present = term.True
	}
	if r.Index = index; r.Base != term.None {
		r.root, r.rootOffset = w.Split(r.Base)
	}
	*into = r
}

// AddressOf returns the address of a place.
func (w *World) AddressOf(at Place) term.Term {
	if at.Region == nil {
		return w.Word(uint64(at.Offset))
	}
	return w.AddConst(at.Region.Base, uint64(at.Offset))
}

// Signed reads a word as a signed number.
func (w *World) Signed(word uint64) int64 {
	spare := -w.wordBits % 64
	return int64(word<<spare) >> spare
}

// OffsetIn returns how far an address lies from a region's base, if that is a constant.
func (w *World) OffsetIn(r *Region, address term.Term) (offset int64, constant bool) {
	root, from := w.Split(address)
	return w.Signed(from - r.rootOffset), root == r.root
}

// PlaceOf returns the place of size bytes at root + offset, where root is None for a constant address.
// It is known if the root is that of some region but a window, even when the bytes lie outside it, and so nowhere.
func (w *World) PlaceOf(root term.Term, offset uint64, size int) (at Place, known bool) {
	for _, r := range w.Regions {
		if r.root == root && r.Present != term.False && (root != term.None || r.Module == nil || r.Module.Missing == "") {
			if from := w.Signed(offset - r.rootOffset); r.Holds(from, size) {
				return Place{r, from}, true
			}
			known = known || !r.Window
		}
	}
	if root == term.None {
		if at := w.PlaceOfRef(w.find(offset)); at.Region != nil && at.Region.Holds(at.Offset, size) {
			return at, true
		}
	}
	return Place{nil, int64(offset)}, known || root == term.None
}

// Find is PlaceOf for an address.
func (w *World) Find(address term.Term, size int) (at Place, known bool) {
	root, offset := w.Split(address)
	return w.PlaceOf(root, offset, size)
}

// Each visits the places at which size bytes at an address may lie, each under its condition, as Given does.
func (p *Path) Each(address term.Term, size int, visit func(at Place, when term.Term)) {
	if at, known := p.Find(address, size); known {
		visit(at, term.True)
		return
	}
	first := len(p.choices)
	p.choices = p.engine.Locate(p.choices, address, size)
	for _, choice := range p.choices[first:] {
		p.Given(choice.When, func() { visit(choice.Place, choice.When) })
	}
	p.choices = p.choices[:first]
}

// Load returns the bytes at an address. Unlike the stub's own loads, it breaks no rule.
func (p *Path) Load(address term.Term, size int) term.Term {
	return p.Gather(address, size, func(at Place) term.Term { return p.Read(at, size) })
}

// Gather is Each for a function with a result, and returns the result for the place where the address does lie.
func (p *Path) Gather(address term.Term, size int, value func(at Place) term.Term) term.Term {
	result := term.None
	p.Each(address, size, func(at Place, when term.Term) {
		if v := value(at); result == term.None {
			result = v
		} else {
			result = p.Ite(when, v, result)
		}
	})
	if result == term.None { // no values lead here, so any result serves
		return value(Place{})
	}
	return result
}

// Store writes a value at an address, as the caller or a callee does.
func (p *Path) Store(address, value term.Term) {
	p.Each(address, p.Width(value)/8, func(at Place, _ term.Term) { p.Write(at, value) })
}

// Read is Load for a place.
func (p *Path) Read(at Place, size int) term.Term { return p.engine.Read(at, size) }

// Write is Store for a place.
func (p *Path) Write(at Place, value term.Term) {
	if depth, inStack := p.depthOf(at); inStack {
		p.noteStackWrite(depth, p.Width(value)/8)
	}
	p.engine.Write(at, value)
}
