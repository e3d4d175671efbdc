package contract

import (
	"maps"
	"slices"

	"github.com/stubcheck/stubcheck/internal/machine/abi"
	"github.com/stubcheck/stubcheck/internal/machine/address"
	"github.com/stubcheck/stubcheck/internal/machine/term"
	"github.com/stubcheck/stubcheck/internal/program/image"
	"github.com/stubcheck/stubcheck/internal/program/relocation"
	"github.com/stubcheck/stubcheck/internal/text"
)

// A module of the image becomes a region when a path first needs its address. So a proof has a variable, and premises,
// only for the few modules that it touches.

// regionOf returns the region of a module, or of one fragment if it has any. In the stub's own module, the region's offsets are those
// of the stub's listing.
func (w *World) regionOf(m *image.Module, fragment *image.Fragment) *Region {
	if fragment != nil && w.fragments[fragment] != nil {
		return w.fragments[fragment]
	}
	var start term.Term
	switch i := slices.IndexFunc(w.modules, func(r *Region) bool { return r.Module == m }); {
	case i >= 0 && fragment == nil:
		return w.modules[i]
	case i >= 0:
		start = w.modules[i].moduleStart
	case m.Fixed:
		start = w.Word(uint64(m.Start))
	default:
		start = w.engine.StartOf(m)
	}
	r := Region{Name: m.Name, Rights: Readable, Executable: true, Module: m, fragment: fragment, moduleStart: start, origin: m.Start}
	if own := w.Contract.Image.Pieces[0]; m.Holds(own.Start) {
		r.origin = own.Start - image.Address(own.Offset)
	}
	r.Start = int64(m.Start - r.origin)
	r.Base, r.End = w.AddConst(start, uint64(-r.Start)), r.Start+int64(m.Size)
	// A proof does not know how far apart two fragments lie. A run has the code as it stands, and reaches all of it through any.
	if fragment != nil && !w.IsConcrete() {
		r.Start, r.End = int64(fragment.Start-r.origin), min(int64(fragment.End-r.origin)+1, r.End) // a jump may lead to the next shrink
		if fragment.Moves() {
			r.Base = w.Sub(r.Base, w.engine.Removed(fragment))
		}
	}
	declared := w.Declare(r)
	if w.modules = append(w.modules, declared); fragment != nil {
		w.fragments[fragment] = declared
	}
	return declared
}

// IsRelaxable reports whether a linker may shorten some module that has been needed.
func (w *World) IsRelaxable() bool { return len(w.fragments) > 0 }

// Modules returns the regions of the modules that have been needed so far. One that has fragments may have a region for each.
func (w *World) Modules() []*Region { return w.modules }

// RefOf returns the byte of the image that a place in a module's region is.
func (at Place) RefOf() image.Ref {
	return image.Ref{Module: at.Region.Module, Address: at.Region.origin + image.Address(at.Offset)}
}

// PlaceOfRef is the reverse of RefOf.
func (w *World) PlaceOfRef(ref image.Ref) Place { return w.placeFrom(ref.Fragment(), ref) }

// placeFrom is PlaceOfRef for a byte that keeps its distance from a fragment. That is nil if the module has none.
func (w *World) placeFrom(fragment *image.Fragment, ref image.Ref) Place {
	if ref.Module == nil {
		return Place{nil, int64(ref.Address)}
	}
	r := w.regionOf(ref.Module, fragment)
	return r.At(int64(ref.Address - r.origin))
}

// AddressOfRef returns where a byte of the image lies in the call in hand.
func (w *World) AddressOfRef(ref image.Ref) term.Term { return w.AddressOf(w.PlaceOfRef(ref)) }

// CountFromInstruction is AddressOfRef as the instruction at an address reckons it. If a linker may shorten that instruction, it counts
// with the fragment that follows, where its return address lies. Its second byte is the first to move with that.
func (w *World) CountFromInstruction(pc image.Address, to image.Ref) term.Term {
	return w.AddressOf(w.placeFrom(image.Ref{Module: to.Module, Address: pc + 1}.Fragment(), to))
}

// AddressOfOffset is AddressOfRef for an offset in the stub's listing.
func (w *World) AddressOfOffset(offset int) term.Term {
	im := w.Contract.Image
	return w.AddressOfRef(im.Ref(im.AddressOf(offset)))
}

// find returns the byte of the image at a constant address. A proof knows that only of a module that cannot move.
func (w *World) find(at uint64) image.Ref {
	layout, known := w.engine.Layout()
	ref := w.Contract.Image.Locate(layout, at)
	if m := ref.Module; m != nil && !known && (!m.Fixed || ref.Fragment().Moves()) {
		ref.Module = nil
	}
	return ref
}

// Resolve returns the byte of the image at an address, or a Ref with no Module for a constant outside the image. It reports false
// if the address is neither a constant nor a known distance into a module.
func (w *World) Resolve(address term.Term) (ref image.Ref, plain bool) { return w.resolve(address, 0) }

// resolve is Resolve for an address that may also lie some bytes before its region.
func (w *World) resolve(address term.Term, margin int64) (ref image.Ref, plain bool) {
	root, offset := w.Split(address)
	if root == term.None {
		return w.find(offset), true
	}
	for _, r := range slices.Backward(w.modules) { // of many fragments, the latest is the likeliest
		if from := w.Signed(offset - r.rootOffset); r.root == root && r.Start-margin <= from && from < r.End {
			return r.At(from).RefOf(), true
		}
	}
	return ref, false
}

// WhyNotFollowed returns why a path that comes to a byte of the image cannot be judged, or "" if it can.
// The gate is the one there, or nil.
func WhyNotFollowed(at image.Ref, g *Gate) string {
	switch {
	case g != nil && g.StandIn != 0:
	case at.Module != nil && at.Module.Missing != "" && (g != nil || at.Address == at.Module.Start):
		return "leads to " + at.Module.Name + ", " + at.Module.Missing
	case g != nil:
		return "leads to " + text.Printable(g.Symbol) + ", for which there is no stand-in"
	}
	return ""
}

// DescribeVariable says, during Enter, what a variable of the image holds. The stub may then read it, and may not write it.
func (p *Path) DescribeVariable(at image.Address, value term.Term) {
	ref, size := p.Contract.Image.Ref(at), p.Width(value)/8
	if place := p.PlaceOfRef(ref); place.Region.Holds(place.Offset, size) {
		p.described = append(p.described, address.Span{Start: uint64(at), Size: uint64(size)})
		p.Write(place, value)
	}
}

func (w *World) contentsOf(at image.Ref, size int) (image.Mutability, error) {
	for _, span := range w.described {
		if span.Holds(address.Span{Start: uint64(at.Address), Size: uint64(size)}) {
			return image.Constant, nil
		}
	}
	if _, known := w.constants[image.Span{Ref: at, Size: size}]; known {
		return image.Constant, nil
	}
	return w.Contract.Image.ContentsOf(at.Module, at.Address, size)
}

// IsVariable reports whether an access is to a variable of the image that nothing describes.
func (w *World) IsVariable(a Access) bool {
	if a.Region == nil || a.Region.Module == nil {
		return false
	}
	contents, _ := w.contentsOf(a.RefOf(), a.Size)
	return contents == image.Variable
}

// touchImage reports false if the stub may not make an access to the image. Where that cannot be judged, it tells the engine and
// reports true.
func (p *Path) touchImage(a Access) bool {
	at, im := a.RefOf(), p.Contract.Image
	contents, problem := p.contentsOf(at, a.Size)
	switch {
	case contents == image.Variable && a.Write:
		p.GiveUpAndDistrust("writes to the variable `" + im.NameOf(at.Address) + "`, which nothing describes")
	case contents == image.Variable:
		p.engine.Distrust("reads the variable `" + im.NameOf(at.Address) + "`, whose value is not known, and the verdict may depend on it")
	case contents == image.Unmapped || a.Write:
		return false
	case problem != nil:
		p.GiveUpAndDistrust("reads `" + im.NameOf(at.Address) + "`, whose value is not known: " + problem.Error())
	case a.Region.fragment != nil && !p.IsConcrete() && at.Address+image.Address(a.Size) > a.Region.fragment.End:
		p.GiveUp(term.True, "reads code that the linker may shorten")
	case im.Program != nil && p.IsConcrete():
		p.ImageBytes(a.Place, a.Size) // for its premises
	}
	return true
}

// GiveUpAndDistrust is GiveUp where a run goes on with a wrong value, so that no later violation counts.
func (p *Path) GiveUpAndDistrust(reason string) {
	p.GiveUp(term.True, reason)
	p.engine.Distrust(reason)
}

// mostConstants bounds what a World remembers of the image.
const mostConstants = 1 << 10

// AppendConstants appends, in no order, the constants of the image that have been read. It reports false if they were too many to keep.
func (w *World) AppendConstants(all []image.Span) (_ []image.Span, complete bool) {
	return slices.AppendSeq(all, maps.Keys(w.constants)), len(w.constants) < mostConstants
}

// ImageBytes returns what a place in a module's region holds once it is linked. Each load of a variable gives another value.
func (w *World) ImageBytes(place Place, size int) term.Term {
	at, im := place.RefOf(), w.Contract.Image
	if value, known := w.constants[image.Span{Ref: at, Size: size}]; known {
		return value
	}
	w.fixups = im.FixupsIn(w.fixups[:0], at.Module, at.Address, size)
	if contents, problem := at.Module.Contents(at.Address, size, w.fixups); contents != image.Constant || problem != nil {
		return w.Undefined(8 * size)
	}
	raw := func(from image.Address, size int) []byte {
		w.scratch = slices.Grow(w.scratch[:0], size)[:size]
		at.Module.Raw(from, w.scratch)
		return w.scratch
	}
	value, done, end := term.None, at.Address, at.Address+image.Address(size)
	add := func(bytes term.Term) {
		if done += image.Address(w.Width(bytes) / 8); value != term.None {
			bytes = w.Concat(bytes, value)
		}
		value = bytes
	}
	for i := range w.fixups {
		f := &w.fixups[i]
		if done < f.At {
			add(w.Bytes(raw(done, int(f.At-done))))
		}
		if f.Bridged {
			return w.Undefined(8 * size)
		}
		field := f.Bytes(w.Arena, w.valueOf(f, at.Module), relocation.Load(raw(f.At, f.Size)))
		add(w.Extract(field, 8*int(done-f.At), 8*int(min(end, f.At+image.Address(f.Size))-done)))
	}
	if done < end {
		add(w.Bytes(raw(done, int(end-done))))
	}
	if len(w.constants) < mostConstants {
		w.constants[image.Span{Ref: at, Size: size}] = value
	}
	return value
}

// isOutsideVariable reports whether a module may be data of any size, which no file has.
func (w *World) isOutsideVariable(m *image.Module) bool {
	isDescribed := slices.ContainsFunc(w.described, func(s address.Span) bool { return m.Holds(image.Address(s.Start)) })
	return m.Missing != "" && !isDescribed && w.Contract.GateAt(uint64(m.Start)) == nil
}

func usesOutside(m *image.Module) string { return "may depend on " + m.Name + ", " + m.Missing }

// WhyNowhereIsUnsure returns why an access that leads to no known memory may be right all the same, or "".
func (w *World) WhyNowhereIsUnsure() string {
	for _, r := range w.modules {
		if w.isOutsideVariable(r.Module) {
			return usesOutside(r.Module)
		}
	}
	return ""
}

// RangeOf returns the addresses at which a module that can move may start.
func (c *Contract) RangeOf(m *image.Module) term.Range {
	limit := max(abi.For(c.ISA).ProcessLimit, uint64(m.Start)+m.Size) // a stated address may have drawn the sample higher
	align := m.Align
	if g := c.GateAt(uint64(m.Start)); g != nil && g.Module == m {
		align = max(align, uint64(c.ISA.InstructionAlignment()))
	}
	return term.Range{Min: min(address.PageSize, uint64(m.Start)), Max: (limit - m.Size) &^ (align - 1), AlignBits: log2(int(align))}
}
