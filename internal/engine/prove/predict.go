package prove

import (
	"slices"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/machine/lift"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// Predicts holds a run against the terms of the last attempt, which proved its stub with Predict set. The run must have
// come to the same gates in the same order, with the same registers at each. It returns how the two differ, or "".
func (pv *Prover) Predicts(t *contract.Transcript) (difference string) {
	r := &pv.record
	index := slices.IndexFunc(r.cases, func(c caseRecord) bool {
		return slices.EqualFunc(c.values, t.Cases, func(proved, run int) bool { return proved == run || proved == eitherValue })
	})
	if index < 0 {
		return "the run is in a case that the proof lacks"
	}
	end := len(r.sightings)
	if index+1 < len(r.cases) {
		end = r.cases[index+1].firstSighting
	}
	// A sighting's condition and registers depend only on the inputs of earlier ones, which are matched by then.
	var matched []int
	pv.evaluator.Reset(func(v term.Term, word int) uint64 { return valueInRun(t, pv.variable(v), matched, word) })
	seen := t.Sightings
	for i := r.cases[index].firstSighting; i < end; i++ {
		s := &r.sightings[i]
		switch taken, known := pv.evaluator.Eval(s.when); {
		case !known:
			return "" // from here on, the terms allow the CPU more than one way
		case taken == 0:
			continue
		case len(seen) == 0 || seen[0].Address != s.address:
			return "the run does not come to " + pv.contract.StopName(s.address)
		}
		pv.slots = pv.appendRegisters(pv.slots[:0], s)
		for _, want := range pv.slots {
			if got := seen[0].Slots[want.Slot]; got != want.Value {
				return pv.contract.Differs(s.address, want, got)
			}
		}
		if seen = seen[1:]; s.isCall {
			matched = append(matched, i)
		}
	}
	if len(seen) > 0 {
		return "the terms do not come to " + pv.contract.StopName(seen[0].Address)
	}
	return ""
}

// appendRegisters appends the general and vector registers of a sighting, as far as the CPU defines them.
// It leaves out the flags and the floating-point status, in which CPUs differ.
func (pv *Prover) appendRegisters(slots []contract.SlotValue, s *sighting) []contract.SlotValue {
	for _, info := range lift.Slots(pv.contract.ISA) {
		if info.Slot >= lift.Flags {
			break
		}
		if pv.sight == lift.SeesPlainState && lift.IsUpperLane(pv.contract.ISA, info.Slot) { // it was given no junk
			continue
		}
		if value, known := pv.evaluator.Eval(s.cpu.Held(info.Slot)); known {
			slots = append(slots, contract.SlotValue{Slot: info.Slot, Value: value})
		}
	}
	return slots
}

// valueInRun returns what a run had for a variable. The calls are the sightings that it has been found to take.
func valueInRun(t *contract.Transcript, v *variable, calls []int, word int) uint64 {
	if v.sighting == inMemory {
		return t.Junk(v.position, v.start+8*int64(word))
	}
	if v.sighting == inLayout {
		return t.Layout.StartOf(v.module)
	}
	call, taken := slices.BinarySearch(calls, v.sighting)
	inputs := t.Inputs
	switch {
	case v.sighting == atEntry:
	case !taken:
		return v.sample(word)
	default:
		inputs = inputs[t.Calls[call]:]
	}
	index := v.position
	if index >= len(inputs) || inputs[index].Name != v.name {
		index = slices.IndexFunc(inputs, func(in contract.Input) bool { return in.Name == v.name })
	}
	switch {
	case index < 0: // the run had no need of it
		return v.sample(word)
	case inputs[index].Bytes != nil:
		return wordOf(inputs[index].Bytes, word)
	}
	return inputs[index].Sample
}
