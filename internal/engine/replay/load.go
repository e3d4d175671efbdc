package replay

import (
	"bytes"
	"iter"
	"slices"

	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/machine/address"
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/machine/lift"
	"github.com/stubcheck/stubcheck/internal/machine/term"
	"github.com/stubcheck/stubcheck/internal/program/image"
)

// Unicorn gets only the blocks of an image that a run needs. A proof tells most of them, and a run that
// comes to another starts again with more.

// mostRestarts bounds that. Each adds more blocks than the last.
const mostRestarts = 64

// Expect says which blocks the runs of a contract are likely to need.
func (r *Runner) Expect(c *contract.Contract, blocks image.Blocks) {
	r.expect(c)
	for _, b := range blocks {
		r.blocks.Add(image.Ref(b), 1)
	}
}

func (r *Runner) expect(c *contract.Contract) {
	if r.expected != c {
		r.expected, r.blocks = c, r.blocks[:0]
	}
}

// lacksBlock reports whether the run so far has needed a block that was not loaded, and adds that.
func (r *Runner) lacksBlock(stop emu.Stop, restarts int) (lacks bool) {
	if r.contract.Image.Program == nil {
		return false
	}
	need := func(at uint64, size int) {
		if place, _ := r.world.PlaceOf(term.None, at, 1); place.Region != nil && place.Region.Module != nil && r.blocks.Add(place.RefOf(), size) {
			lacks = true
			r.blocks.Add(place.RefOf(), image.BlockSize<<min(restarts/4, 8))
		}
	}
	for _, a := range r.run.Accesses[r.accesses:] {
		need(a.Address, int(a.Size))
	}
	switch stop.Cause {
	case emu.WildJump, emu.BadEntry, emu.BadRead, emu.BadWrite, emu.Forbidden, emu.Untrusted: // the last two may have been cut short
		need(stop.Address, disasm.MaxLen)
	}
	return lacks
}

// memoryMap is all that a run needs mapped.
type memoryMap struct {
	layout                     image.Layout
	blocks                     image.Blocks
	returnAddress, destination uint64
	regions                    []address.Span
	around                     []address.Span      // may be mapped too, so that a stray access need not fault
	writes                     []contract.Contents // of which those to the image patch it
	signals                    []image.Address     // the instructions after which to stop for one
	pauses                     []uint64
	detours                    bool
	// witness is the script of a run that is one. It stays within its blocks, so it may be given more.
	// The next stub is then likely to find its libraries translated.
	witness *contract.Script
	entries []image.Address // besides the contract's
}

// loaded is an emulator's image, and holds its buffers.
type loaded struct {
	emu.Image
	segments []emu.Segment
	bytes    []byte
	layout   image.Layout
	signals  []image.Address
}

func (l *loaded) equal(other *loaded) bool {
	return slices.Equal(l.Pauses, other.Pauses) && l.KeepsCode == other.KeepsCode && (l.StopsAfter == nil) == (other.StopsAfter == nil) && slices.Equal(l.layout, other.layout) && slices.Equal(l.signals, other.signals) &&
		slices.Equal(l.Gates, other.Gates) && slices.Equal(l.Data, other.Data) &&
		slices.EqualFunc(l.segments, other.segments, func(a, b emu.Segment) bool { return a.Base == b.Base && bytes.Equal(a.Code, b.Code) })
}

func (r *Runner) load(c *contract.Contract, m *memoryMap) error {
	next := &r.next
	next.addCode(c, m)
	next.addData(m)
	next.Pauses, next.KeepsCode, next.StopsAfter, next.layout, next.signals = m.pauses, m.witness != nil, nil, m.layout, m.signals
	if m.detours && c.Image.Program != nil || len(m.signals) > 0 {
		layout, signals := m.layout, m.signals
		next.StopsAfter = func(pc uint64, inst *lift.Inst) bool {
			at := c.Image.Locate(layout, pc)
			return c.Image.Detour(at.Address, inst.Inst) != nil || slices.Contains(signals, at.Address) || shortfall(c.Image, layout, at, inst) != 0
		}
	}
	if r.contract == c && next.equal(&r.loaded) {
		return r.machine.Reset()
	}
	r.contract, r.loaded, r.next = c, r.next, r.loaded
	err := r.machine.Load(r.loaded.Image)
	if err != nil {
		r.contract = nil
	}
	return err
}

// shortfall returns by how much a branch misses its target in a layout, where a linker would have put a veneer or a PLT in between.
func shortfall(im *image.Image, layout image.Layout, at image.Ref, inst *lift.Inst) uint64 {
	if len(layout) == 0 || at.Module == nil || inst.Flow == disasm.Next {
		return 0
	}
	for _, f := range im.FixupsIn(nil, at.Module, at.Address, inst.Len) {
		if f.Bridged {
			return f.Shortfall(layout.Place(f.To), layout.Place(image.Ref{Module: at.Module, Address: f.At}))
		}
	}
	return 0
}

// addCode links the blocks, and all of the modules that the stub's description states.
func (l *loaded) addCode(c *contract.Contract, m *memoryMap) {
	im := c.Image
	l.segments, l.bytes, l.Gates, l.Entries = l.segments[:0], l.bytes[:0], l.Gates[:0], l.Entries[:0]
	add := func(at image.Ref, size int) {
		l.bytes = slices.Grow(l.bytes, size)[:len(l.bytes)+size]
		code := l.bytes[len(l.bytes)-size:]
		m.link(im, at, code)
		l.segments = append(l.segments, emu.Segment{Base: m.layout.Place(at), Code: code})
	}
	for _, module := range im.Modules {
		if module.Missing == "" {
			add(image.Ref{Module: module, Address: module.Start}, int(module.Size))
		}
	}
	for at, size := range m.stretches(im) {
		// A gate outside any code costs the emulator less.
		if isBareGate := at.Module.Missing != "" && c.GateOf(at) != nil && size <= image.BlockSize; !isBareGate && !slices.Contains(im.Modules, at.Module) {
			add(at, size)
		}
	}
	for _, write := range m.writes {
		for _, s := range l.segments {
			if offset := write.Address - s.Base; offset < uint64(len(s.Code)) {
				copy(s.Code[offset:], write.Bytes)
			} else if offset := s.Base - write.Address; offset < uint64(len(write.Bytes)) {
				copy(s.Code, write.Bytes[offset:])
			}
		}
	}
	for i := range c.Gates {
		if g := &c.Gates[i]; g.Passed {
			l.Gates = append(l.Gates, m.destination)
		} else if g.Module == nil || m.blocks.Has(g.Ref()) || slices.Contains(im.Modules, g.Module) {
			l.Gates = append(l.Gates, m.layout.Place(g.Ref()))
		}
	}
	l.Gates = append(l.Gates, m.returnAddress)
	l.Base, l.Code, l.More = l.segments[0].Base, l.segments[0].Code, l.segments[1:]
	for _, entry := range c.Entries {
		l.Entries = append(l.Entries, int(m.layout.Place(im.Ref(im.AddressOf(entry)))-l.Base))
	}
	for _, entry := range m.entries {
		l.Entries = append(l.Entries, int(m.layout.Place(im.Ref(entry))-l.Base))
	}
}

// link fills out with a module's bytes. Outside code, a witness needs only the few fields that it reads.
func (m *memoryMap) link(im *image.Image, at image.Ref, out []byte) {
	if m.witness == nil || !m.witness.AllConstants || at.Module.HasCodeIn(at.Address, len(out)) {
		im.Read(at.Module, m.layout, at.Address, out)
		return
	}
	at.Module.Raw(at.Address, out)
	for _, c := range m.witness.Constants {
		if start, end := max(c.Address, at.Address), min(c.Address+image.Address(c.Size), at.Address+image.Address(len(out))); start < end {
			im.Read(at.Module, m.layout, start, out[start-at.Address:end-at.Address])
		}
	}
}

// stretches yields the start and size of each run of blocks. For a witness, code that stubs may share is widened to whole pages,
// and that of a small library is all there.
func (m *memoryMap) stretches(im *image.Image) iter.Seq2[image.Ref, int] {
	return func(yield func(image.Ref, int) bool) {
		var from image.Ref
		var to image.Address
		for i := 0; i < len(m.blocks) && im.Program != nil; i++ {
			b := m.blocks[i]
			start, end := b.Address, b.Address+image.Address(b.Size())
			if isLibrary := !b.Module.Holds(im.Pieces[0].Start); m.witness != nil && end > to && (im.InPlace || isLibrary) && im.IsCodeRef(image.Ref(b)) {
				const page, smallLibrary = address.PageSize, 32 << 10
				if s := b.Module.SegmentAt(start); isLibrary && s.Size <= smallLibrary {
					start, end = s.Start, max(end, s.Start+image.Address(s.Size))
				}
				start, end = max(start&^(page-1), b.Module.Start), min((end+page-1)&^(page-1), b.Module.Start+image.Address(b.Module.Size))
			}
			// Which constants are read differs from stub to stub, so they stay apart from the pages before them.
			followsPages := m.witness != nil && start == to && to%address.PageSize == 0 && !im.IsCode(start)
			if b.Module != from.Module || start > to || followsPages {
				if from.Module != nil && !yield(from, int(to-from.Address)) {
					return
				}
				from, to = image.Ref{Module: b.Module, Address: start}, end
			}
			to = max(to, end)
		}
		if from.Module != nil {
			yield(from, int(to-from.Address))
		}
	}
}

// addData follows addCode.
func (l *loaded) addData(m *memoryMap) {
	l.Data = slices.DeleteFunc(append(l.Data[:0], m.around...), func(s address.Span) bool {
		return slices.ContainsFunc(l.Gates, func(gate uint64) bool { return s.Overlaps(address.Span{Start: gate, Size: 1}) }) ||
			slices.ContainsFunc(m.layout, func(p image.Placement) bool { return s.Overlaps(address.Span{Start: p.Start, Size: p.Module.Size}) })
	})
	around := len(l.Data)
	for _, span := range m.regions {
		if !slices.ContainsFunc(l.Data[:around], func(s address.Span) bool { return s.Holds(span) }) {
			l.Data = append(l.Data, span)
		}
	}
	l.Data = address.Pages(l.Data)
}
