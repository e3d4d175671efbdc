package replay

import (
	"bytes"
	"slices"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/machine/address"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// load maps the code, with any of the writes that patch it, and the data: the regions, within what is mapped around them.
func (r *Runner) load(c *contract.Contract, returnAddress, destination uint64, mapped, regions []address.Span, writes []contract.Contents, pauses bool) error {
	image := &r.image
	image.Base, image.Entries, image.Code, image.Gates = c.Base, c.Entries, append(image.Code[:0], c.Code...), image.Gates[:0]
	image.Pauses = pauses
	for _, write := range writes {
		if c.Contains(write.Address) {
			copy(image.Code[c.Offset(write.Address):], write.Bytes)
		}
	}
	for i := range c.Gates {
		if g := &c.Gates[i]; g.Passed {
			image.Gates = append(image.Gates, destination)
		} else {
			image.Gates = append(image.Gates, g.Address)
		}
	}
	image.Gates = append(image.Gates, returnAddress)

	image.Data = slices.DeleteFunc(append(image.Data[:0], mapped...), func(s address.Span) bool {
		return s.Overlaps(address.Span{Start: returnAddress, Size: 1}) || s.Overlaps(address.Span{Start: destination, Size: 1})
	})
	around := len(image.Data)
	for _, span := range regions {
		if !slices.ContainsFunc(image.Data[:around], func(s address.Span) bool { return s.Holds(span) }) {
			image.Data = append(image.Data, span)
		}
	}
	image.Data = address.Pages(image.Data)

	if old := &r.loaded; r.contract == c && old.Pauses == image.Pauses && bytes.Equal(old.Code, image.Code) && slices.Equal(old.Gates, image.Gates) && slices.Equal(old.Data, image.Data) {
		return r.machine.Reset()
	}
	r.contract, r.loaded, r.image = c, r.image, r.loaded
	err := r.machine.Load(r.loaded)
	if err != nil {
		r.contract = nil
	}
	return err
}

// loadWorld is load for what Enter has declared.
func (r *Runner) loadWorld(c *contract.Contract) error {
	w := &r.world
	r.regions = r.regions[:0]
	for _, region := range w.Regions {
		if region.Present == term.True && !region.Executable {
			r.regions = append(r.regions, r.spanOf(region))
		}
	}
	var destination uint64
	if w.Destination != term.None {
		destination = w.Number(w.Destination)
	}
	return r.load(c, w.Number(w.ReturnAddress), destination, w.Mapped, r.regions, r.pending, w.Contend != nil)
}

func (r *Runner) spanOf(region *contract.Region) address.Span {
	return address.Span{Start: r.world.Number(region.Base) + uint64(region.Start), Size: uint64(region.End - region.Start)}
}

// fillMemory gives each region its contents, then any junk that is set, and then what Enter wrote.
func (r *Runner) fillMemory() {
	for _, region := range r.world.Regions {
		if region.Bytes != nil && region.Present == term.True && !region.Executable {
			r.machine.Write(r.spanOf(region).Start, region.Bytes)
		}
	}
	for _, junk := range r.inputs.junk {
		r.machine.Write(junk.at, junk.bytes)
	}
	for _, write := range r.pending {
		r.machine.Write(write.Address, write.Bytes)
	}
}

func (r *Runner) initialWord(region int, offset int64) uint64 {
	in := r.world.Regions[region]
	return r.run.Load(0, r.world.Number(in.Base)+uint64(offset), int(min(in.End-offset, 8)))
}

// Read returns the bytes at a place. Memory that is not mapped gives junk that no check wants.
func (r *Runner) Read(at contract.Place, size int) term.Term {
	r.bytes = slices.Grow(r.bytes[:0], size)[:size]
	if !r.run.Read(r.readsAt, r.world.Number(r.world.AddressOf(at)), r.bytes) {
		for i := range r.bytes {
			r.bytes[i] = unmappedByte
		}
	}
	return r.Bytes(r.bytes)
}

// Write is for what the caller and callees write.
func (r *Runner) Write(at contract.Place, value term.Term) {
	to, size := r.world.Number(r.world.AddressOf(at)), r.Width(value)/8
	r.written = slices.Grow(r.written, size)[:len(r.written)+size]
	bytes := r.written[len(r.written)-size:]
	if r.ReadBytes(value, bytes); r.entering {
		r.pending = append(r.pending, contract.Contents{Address: to, Bytes: bytes})
		return
	}
	r.machine.Write(to, bytes)
	r.run.refresh(r.machine)
}

// Locate is never needed, as every address is a constant.
func (r *Runner) Locate(choices []contract.Choice, _ term.Term, _ int) []contract.Choice {
	return choices
}

// Forget leaves the bytes as they are, which is one of the things that may happen to them.
func (r *Runner) Forget(contract.Place, int) {}

// SameJunk is always true: a run has only one memory.
func (r *Runner) SameJunk(_, _ *contract.Region) term.Term { return term.True }
