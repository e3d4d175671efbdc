package prove

import (
	"fmt"
	"slices"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/lift"
	"github.com/stubcheck/stubcheck/internal/term"
)

// Predicts holds a run against the terms of the last attempt, which must have proved its stub. The run must have
// come to the same gates in the same order, with the same registers at each. It returns how the two differ, or "".
func (pv *Prover) Predicts(t *contract.Transcript) (difference string) {
	r := &pv.record
	index := slices.IndexFunc(r.cases, func(c caseRecord) bool { return slices.Equal(c.values, t.Cases) })
	if index < 0 {
		return "the run is in a case that the proof lacks"
	}
	end := len(r.sightings)
	if index+1 < len(r.cases) {
		end = r.cases[index+1].firstSighting
	}
	// A sighting's condition and registers depend only on the inputs of earlier ones, which are matched by then.
	var matched []int
	pv.evaluator.Reset(func(v term.Term, word int) uint64 { return valueInRun(t, r.variable(v), matched, word) })
	seen := t.Sightings
	for i := r.cases[index].firstSighting; i < end; i++ {
		s := &r.sightings[i]
		switch taken, known := pv.evaluator.Eval(s.when); {
		case !known:
			return "" // from here on, the terms allow the CPU more than one way
		case taken == 0:
			continue
		case len(seen) == 0 || seen[0].Address != s.address:
			return "the run does not come to " + pv.sightingName(s.address)
		}
		if difference := pv.compare(s, &seen[0]); difference != "" {
			return difference
		}
		if seen = seen[1:]; s.isCall {
			matched = append(matched, i)
		}
	}
	if len(seen) > 0 {
		return "the terms do not come to " + pv.sightingName(seen[0].Address)
	}
	return ""
}

func (pv *Prover) compare(predicted *sighting, seen *contract.Sighting) (difference string) {
	for _, info := range lift.Slots(pv.contract.ISA) {
		if info.Slot >= lift.Flags { // CPUs differ in the status that they leave
			continue
		}
		if want, known := pv.evaluator.Eval(predicted.cpu.Get(pv.Arena, info.Slot)); known && want != seen.Slots[info.Slot] {
			return fmt.Sprintf("at %s, %s is %#x by the terms and %#x in the run", pv.sightingName(seen.Address), info.Name, want, seen.Slots[info.Slot])
		}
	}
	return ""
}

func (pv *Prover) sightingName(address uint64) string {
	switch gate := pv.contract.GateAt(address); {
	case address == 0:
		return "the return"
	case gate != nil:
		return gate.Symbol
	}
	return pv.contract.Legend.Handover()
}

// valueInRun returns what a run had for a variable. The calls are the sightings that it has been found to take.
func valueInRun(t *contract.Transcript, v *variable, calls []int, word int) uint64 {
	if v.sighting == inMemory {
		return t.Junk(v.position, v.start+8*int64(word))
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
