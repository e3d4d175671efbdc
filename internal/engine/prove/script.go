package prove

import (
	"encoding/binary"
	"slices"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/machine/address"
	"github.com/stubcheck/stubcheck/internal/machine/lift"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// Script is the run of the chosen frame, with the buffers of which its legs have parts. It outlasts the proof.
type Script struct {
	contract.Script
	slots    []contract.SlotValue
	contents []contract.Contents
	bytes    []byte
	junk     []variableWord // of memory, that the run depends on
	bases    []base         // by region
}

// Size returns about how many bytes it takes.
func (w *Script) Size() int { return len(w.bytes) + 16*len(w.slots) + 32*len(w.contents) }

// base is where a region starts in the run.
type base struct {
	address uint64
	present bool
}

// writeScript writes the run of the case in hand, which has no doubts. It fails if the terms
// leave the run open, or if another thread has a part in it.
func (pv *Prover) writeScript() (written bool) {
	r, w := &pv.record, pv.options.Script
	w.Legs, w.Regions, w.Written, w.bases = w.Legs[:0], w.Regions[:0], w.Written[:0], w.bases[:0]
	w.slots, w.contents, w.bytes, w.junk = w.slots[:0], w.contents[:0], w.bytes[:0], w.junk[:0]
	w.Touched, w.Entries = append(w.Touched[:0], pv.touched...), append(w.Entries[:0], pv.graph.roots...)
	w.Constants, w.AllConstants = pv.world.AppendConstants(w.Constants[:0])
	if pv.evaluator.Reset(pv.sampleOf); pv.isDisturbed() {
		return false
	}
	w.ReturnAddress, w.Mapped = pv.eval(pv.world.ReturnAddress), pv.world.Mapped
	if w.Destination = 0; pv.world.Destination != term.None {
		w.Destination = pv.eval(pv.world.Destination)
	}
	for _, region := range pv.world.Regions {
		span := address.Span{Start: pv.eval(region.Base) + uint64(region.Start), Size: uint64(region.End - region.Start)}
		present := pv.eval(region.Present) != 0
		if w.bases = append(w.bases, base{span.Start, present}); !present || region.Executable {
			continue
		}
		if w.Regions = append(w.Regions, span); region.Sink { // it has no cells
			w.Written = append(w.Written, span)
		}
	}
	var fresh lift.State
	fresh.Start(pv.Arena, pv.contract.ISA)
	leg, known := pv.depart(&r.entry, &fresh)
	seen := r.entry.writes[:0]
	for i := range r.sightings {
		s := &r.sightings[i]
		taken, decided := pv.evaluator.Eval(s.when)
		if !decided || !known {
			return false
		}
		if taken == 0 {
			continue
		}
		first := len(w.slots)
		w.slots = pv.appendRegisters(w.slots, s)
		leg.Address, leg.Slots, leg.Memory = s.address, w.slots[first:], pv.contentsOf(s.memory, seen)
		w.Legs, seen = append(w.Legs, leg), s.memory
		leg, known = pv.depart(&s.departure, &s.cpu)
	}
	if len(w.Legs) == 0 {
		return false
	}
	w.Legs[0].Writes = pv.withBackdrop(w.Legs[0].Writes)
	w.noteWritten(seen)
	return true
}

// addressOf returns where a byte lies, unless its region is not present.
func (w *Script) addressOf(at key) (address uint64, present bool) {
	base := w.bases[at>>regionBits]
	return base.address + uint64(at&(1<<regionBits-1)), base.present
}

// noteWritten adds the cells of the last memory, and any short gaps between them.
func (w *Script) noteWritten(cells []cell) {
	const shortGap = 512
	for len(cells) > 0 {
		start, end := cells[0].start, cells[0].end
		for cells = cells[1:]; len(cells) > 0 && cells[0].start-end < shortGap; cells = cells[1:] {
			end = cells[0].end
		}
		if at, present := w.addressOf(start); present {
			w.Written = append(w.Written, address.Span{Start: at, Size: uint64(end - start)})
		}
	}
}

func (pv *Prover) sampleOf(t term.Term, word int) uint64 {
	v := pv.variable(t)
	if v.sighting == inMemory {
		pv.options.Script.junk = append(pv.options.Script.junk, variableWord{t, word})
	}
	return v.sample(word)
}

// depart starts a leg. Of the slots, it sets those that differ from an earlier state.
func (pv *Prover) depart(d *departure, before *lift.State) (leg contract.Leg, known bool) {
	w := pv.options.Script
	if d.next == term.None { // after the trap, the run just goes on
		return leg, true
	}
	leg.Start, known = pv.evaluator.Eval(d.next)
	first := len(w.slots)
	for _, info := range lift.Slots(pv.contract.ISA) {
		if slot := info.Slot; slot == lift.Flags || d.cpu.Held(slot) != before.Held(slot) {
			value, has := d.cpu.Eval(pv.Arena, pv.evaluator, slot)
			w.slots, known = append(w.slots, contract.SlotValue{Slot: info.Slot, Value: value}), known && has
		}
	}
	leg.Sets, leg.Writes = w.slots[first:], pv.contentsOf(d.writes, nil)
	return leg, known
}

// contentsOf returns the cells that have a value and are not among others, which are in order. It joins neighbours.
func (pv *Prover) contentsOf(cells, others []cell) []contract.Contents {
	w := pv.options.Script
	first, end := len(w.contents), key(-1)
	for _, c := range cells {
		for len(others) > 0 && others[0].start < c.start {
			others = others[1:]
		}
		at, present := w.addressOf(c.start)
		if len(others) > 0 && others[0] == c || !present {
			continue
		}
		size := int(c.end - c.start)
		if w.bytes = slices.Grow(w.bytes, size); !pv.evalBytes(c.value, 0, w.bytes[len(w.bytes):][:size]) {
			continue
		}
		if c.start != end {
			w.contents = append(w.contents, contract.Contents{Address: at})
		}
		last := &w.contents[len(w.contents)-1]
		w.bytes, end = w.bytes[:len(w.bytes)+size], c.end
		last.Bytes = w.bytes[len(w.bytes)-size-len(last.Bytes):]
	}
	return w.contents[first:]
}

// evalBytes fills out with a term's bytes from an index on, and reports whether they are known.
// Long stretches of a region's junk are not, since the run is not given them.
func (pv *Prover) evalBytes(t term.Term, from int, out []byte) bool {
	var word [8]byte
	switch n := pv.Node(t); {
	case n.Width <= 64:
		value, known := pv.evaluator.Eval(t)
		binary.LittleEndian.PutUint64(word[:], value)
		copy(out, word[from:])
		return known
	case n.Op == term.OpVar:
		sample := pv.variable(t).bytes // a wide variable has a source
		return sample != nil && copy(out, sample[from:]) > 0
	case n.Op == term.OpIte:
		cond, known := pv.evaluator.Eval(n.A)
		if cond == 0 {
			n.B = n.C
		}
		return known && pv.evalBytes(n.B, from, out)
	case n.Op == term.OpExtract && n.K%8 == 0:
		return pv.evalBytes(n.A, from+int(n.K/8), out)
	case n.Op == term.OpConcat && pv.Width(n.B)%8 == 0:
		low := min(max(pv.Width(n.B)/8-from, 0), len(out))
		return (low == 0 || pv.evalBytes(n.B, from, out[:low])) && (low == len(out) || pv.evalBytes(n.A, from+low-pv.Width(n.B)/8, out[low:]))
	}
	for at := 0; at < len(out); at += 8 {
		part := out[at:min(at+8, len(out))]
		if !pv.evalBytes(pv.Extract(t, 8*(from+at), 8*len(part)), 0, part) {
			return false
		}
	}
	return true
}

// withBackdrop puts before the caller's writes what the regions hold at first, as far as the run depends on it.
func (pv *Prover) withBackdrop(writes []contract.Contents) []contract.Contents {
	w := pv.options.Script
	first := len(w.contents)
	for _, region := range pv.world.Regions {
		if base := w.bases[region.Index]; region.Bytes != nil && !region.Executable && base.present {
			w.contents = append(w.contents, contract.Contents{Address: base.address, Bytes: region.Bytes})
		}
	}
	for _, junk := range w.junk {
		v, size := pv.variable(junk.variable), min(pv.Width(junk.variable)/8-8*junk.word, 8)
		w.bytes = binary.LittleEndian.AppendUint64(w.bytes, v.sample(junk.word))
		w.contents = append(w.contents, contract.Contents{Address: w.bases[v.position].address + 8*uint64(junk.word), Bytes: w.bytes[len(w.bytes)-8:][:size]})
	}
	w.contents = append(w.contents, writes...)
	return w.contents[first:]
}
