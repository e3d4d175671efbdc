package replay

import (
	"bytes"
	"slices"

	"github.com/stubcheck/stubcheck/internal/address"
	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/term"
)

// load maps the code, as Enter has patched it, and the data.
func (r *Runner) load(c *contract.Contract) error {
	image, w := &r.image, &r.world
	image.Base, image.Entries, image.Code, image.Gates = c.Base, c.Entries, append(image.Code[:0], c.Code...), image.Gates[:0]
	image.Pauses = w.Contend != nil
	for _, write := range r.pending {
		if c.Contains(write.at) {
			r.ReadBytes(write.value, image.Code[c.Offset(write.at):])
		}
	}
	for i := range c.Gates {
		image.Gates = append(image.Gates, c.Gates[i].Address)
	}
	image.Gates = append(image.Gates, w.Number(w.ReturnAddress))

	caller := address.Span{Start: w.Number(w.ReturnAddress), Size: 1}
	image.Data = slices.DeleteFunc(append(image.Data[:0], w.Mapped...), caller.Overlaps)
	around := len(image.Data)
	for _, region := range w.Regions {
		span := r.spanOf(region)
		if region.Present == term.True && !region.Executable && !slices.ContainsFunc(image.Data[:around], func(s address.Span) bool { return s.Holds(span) }) {
			image.Data = append(image.Data, span)
		}
	}
	image.Data = address.Pages(image.Data)

	if old := &r.loaded; r.contract == c && old.Pauses == image.Pauses && bytes.Equal(old.Code, image.Code) && slices.Equal(old.Gates, image.Gates) && slices.Equal(old.Data, image.Data) {
		return r.machine.Reset()
	}
	r.contract, r.loaded, r.image = c, r.image, r.loaded
	return r.machine.Load(r.loaded)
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
		r.write(write.at, write.value)
	}
}

func (r *Runner) write(at uint64, value term.Term) {
	size := r.Width(value) / 8
	r.bytes = slices.Grow(r.bytes[:0], size)[:size]
	r.ReadBytes(value, r.bytes)
	r.machine.Write(at, r.bytes)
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
	to := r.world.Number(r.world.AddressOf(at))
	if r.entering {
		r.pending = append(r.pending, write{to, value})
		return
	}
	r.write(to, value)
	r.run.refresh(r.machine)
}

// Locate is never needed, as every address is a constant.
func (r *Runner) Locate(choices []contract.Choice, _ term.Term, _ int) []contract.Choice {
	return choices
}

// Forget leaves the bytes as they are, which is one of the things that may happen to them.
func (r *Runner) Forget(contract.Place, int) {}
