package prove

import (
	"encoding/binary"
	"slices"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/machine/address"
	"github.com/stubcheck/stubcheck/internal/machine/lift"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// scriptWriter holds a script, and the buffers of which its legs have parts.
type scriptWriter struct {
	contract.Script
	slots    []contract.SlotValue
	contents []contract.Contents
	bytes    []byte
	junk     []variableWord // of memory, that the run depends on
	bases    []uint64       // by region
}

// Script returns the run of the chosen frame, for a stub that the last attempt proved, with Predict set. It lasts until
// the next attempt. It is nil if the terms leave the run open, or if the contract has cases or acts between its gates.
func (pv *Prover) Script() *contract.Script {
	r, w := &pv.record, &pv.script
	if len(r.cases) > 1 || pv.world.Contend != nil {
		return nil
	}
	w.Legs, w.Regions, w.slots, w.contents, w.bytes, w.junk, w.bases = w.Legs[:0], w.Regions[:0], w.slots[:0], w.contents[:0], w.bytes[:0], w.junk[:0], w.bases[:0]
	pv.evaluator.Reset(pv.sampleOf)
	w.ReturnAddress, w.Mapped = pv.eval(pv.world.ReturnAddress), pv.world.Mapped
	if w.Destination = 0; pv.world.Destination != term.None {
		w.Destination = pv.eval(pv.world.Destination)
	}
	for _, region := range pv.world.Regions {
		w.bases = append(w.bases, pv.eval(region.Base)+uint64(region.Start))
		if !region.Executable && pv.eval(region.Present) != 0 {
			w.Regions = append(w.Regions, address.Span{Start: w.bases[region.Index], Size: uint64(region.End - region.Start)})
		}
	}
	leg, known := pv.depart(&r.entry, nil)
	seen := r.entry.writes[:0]
	for i := range r.sightings {
		s := &r.sightings[i]
		taken, decided := pv.evaluator.Eval(s.when)
		if !decided || !known {
			return nil
		}
		if taken == 0 {
			continue
		}
		leg.Address, leg.Slots, leg.Memory = s.address, pv.registersAt(s), pv.contentsOf(s.memory, seen)
		w.Legs, seen = append(w.Legs, leg), s.memory
		leg, known = pv.depart(&s.departure, &s.cpu)
	}
	if len(w.Legs) == 0 {
		return nil
	}
	w.Legs[0].Writes = pv.withBackdrop(w.Legs[0].Writes)
	return &w.Script
}

func (pv *Prover) sampleOf(t term.Term, word int) uint64 {
	v := pv.record.variable(t)
	if v.sighting == inMemory {
		pv.script.junk = append(pv.script.junk, variableWord{t, word})
	}
	return v.sample(word)
}

// depart starts a leg. Of the slots, it sets those that differ from an earlier state, or all.
func (pv *Prover) depart(d *departure, before *lift.State) (leg contract.Leg, known bool) {
	w := &pv.script
	if d.next == term.None { // after the trap, the run just goes on
		return leg, true
	}
	leg.Start, known = pv.evaluator.Eval(d.next)
	first := len(w.slots)
	for _, info := range lift.Slots(pv.contract.ISA) {
		if t := d.cpu.Get(pv.Arena, info.Slot); before == nil || info.Slot == lift.Flags || t != before.Get(pv.Arena, info.Slot) {
			value, has := pv.evaluator.Eval(t)
			w.slots, known = append(w.slots, contract.SlotValue{Slot: info.Slot, Value: value}), known && has
		}
	}
	leg.Sets, leg.Writes = w.slots[first:], pv.contentsOf(d.writes, nil)
	return leg, known
}

// registersAt returns the general and vector registers of a sighting, as far as the CPU defines them.
// It leaves out the flags and the floating-point status, in which CPUs differ.
func (pv *Prover) registersAt(s *sighting) []contract.SlotValue {
	w := &pv.script
	first := len(w.slots)
	for _, info := range lift.Slots(pv.contract.ISA) {
		if info.Slot >= lift.Flags {
			break
		}
		if pv.sight == lift.SeesPlainState && lift.IsUpperLane(pv.contract.ISA, info.Slot) { // it was given no junk
			continue
		}
		if value, known := pv.evaluator.Eval(s.cpu.Get(pv.Arena, info.Slot)); known {
			w.slots = append(w.slots, contract.SlotValue{Slot: info.Slot, Value: value})
		}
	}
	return w.slots[first:]
}

// contentsOf returns the cells that have a value and are not among others, which are in order.
func (pv *Prover) contentsOf(cells, others []cell) []contract.Contents {
	w := &pv.script
	first := len(w.contents)
	for _, c := range cells {
		for len(others) > 0 && others[0].start < c.start {
			others = others[1:]
		}
		region, size := pv.world.Regions[c.start>>regionBits], int(c.end-c.start)
		if len(others) > 0 && others[0] == c || pv.eval(region.Present) == 0 {
			continue
		}
		w.bytes = slices.Grow(w.bytes, size+8)
		if out := w.bytes[len(w.bytes):][:size]; pv.evalBytes(c.value, 0, out) {
			w.bytes = w.bytes[:len(w.bytes)+size]
			w.contents = append(w.contents, contract.Contents{Address: w.bases[region.Index] + uint64(c.start&(1<<regionBits-1)), Bytes: out})
		}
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
		sample := pv.record.variable(t).bytes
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
	w := &pv.script
	first := len(w.contents)
	for _, region := range pv.world.Regions {
		if region.Bytes != nil && !region.Executable && pv.eval(region.Present) != 0 {
			w.contents = append(w.contents, contract.Contents{Address: w.bases[region.Index], Bytes: region.Bytes})
		}
	}
	for _, junk := range w.junk {
		v, size := pv.record.variable(junk.variable), min(pv.Width(junk.variable)/8-8*junk.word, 8)
		w.bytes = binary.LittleEndian.AppendUint64(w.bytes, v.sample(junk.word))
		w.contents = append(w.contents, contract.Contents{Address: w.bases[v.position] + 8*uint64(junk.word), Bytes: w.bytes[len(w.bytes)-8:][:size]})
	}
	w.contents = append(w.contents, writes...)
	return w.contents[first:]
}
