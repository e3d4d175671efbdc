package prove

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/machine/lift"
	"github.com/stubcheck/stubcheck/internal/machine/term"
	"github.com/stubcheck/stubcheck/internal/program/image"
)

// record ties an attempt's variables to the inputs of a run, in both directions.
type record struct {
	variables   []variable
	sources     []source // holds those of the variables
	samples     []byte   // holds those of long inputs
	sightings   []sighting
	entry       departure
	cells       []cell // holds the sightings' memories and the departures' writes
	writing     bool   // whether Write is to add to those
	cases       []caseRecord
	choices     []choice // of the case in hand
	chosen      int      // how many of them Enter has asked for
	stage       int      // the sighting whose gate is being served, or atEntry
	skippedCase bool     // for a stricter one
	solved      bool     // whether the solver's answer overlays the samples

	interferences []interference
}

// The sightings of variables that no gate declared.
const (
	atEntry  = -1
	inMemory = -2
	inLayout = -3
	inLinker = -4 // no run can set these
)

type variable struct {
	name     string
	sighting int
	position int // among the inputs of that sighting; in memory, the region's index
	value    uint64
	*source  // nil for a plain number, as most are
}

// source is what more there is to say of some variables.
type source struct {
	bytes  []byte        // of a long input
	start  int64         // in memory, the region's first offset
	module *image.Module // in the layout
}

// sighting is the CPU on arrival at a gate, at the trap or back at the caller.
type sighting struct {
	when          term.Term
	address       uint64
	isCall        bool
	firstVariable int

	// Only an attempt with Predict set fills these.
	cpu       lift.State
	memory    []cell
	departure departure
}

// departure is how the caller, or a gate that comes back, leaves things.
type departure struct {
	next   term.Term // None if there is no such thing
	cpu    lift.State
	writes []cell // in the order in which they were made
}

type caseRecord struct {
	values                       []int
	firstVariable, firstSighting int
}

type choice struct {
	name                 string
	count, sample, tried int
}

func (c choice) value() int { return (c.sample + c.tried) % c.count }

func (r *record) reset() {
	r.sources = r.sources[:0]
	r.cells, r.writing, r.skippedCase, r.interferences = r.cells[:0], false, false, r.interferences[:0]
	r.variables, r.samples, r.sightings, r.cases, r.choices = r.variables[:0], r.samples[:0], r.sightings[:0], r.cases[:0], r.choices[:0]
}

func (r *record) beginCase() {
	r.cases = append(r.cases, caseRecord{firstVariable: len(r.variables), firstSighting: len(r.sightings)})
	r.chosen, r.stage = 0, atEntry
}

func (r *record) current() *caseRecord { return &r.cases[len(r.cases)-1] }

// nextCase counts the choices on, as an odometer does, and reports whether any are left.
func (r *record) nextCase() bool {
	for last := len(r.choices) - 1; last >= 0; last-- {
		if r.choices[last].tried++; r.choices[last].tried < r.choices[last].count {
			r.choices = r.choices[:last+1]
			return true
		}
	}
	return false
}

func (r *record) caseSettings() (all []contract.Setting) {
	for _, c := range r.choices {
		if c.tried > 0 {
			all = append(all, contract.Setting{Name: c.name, Value: uint64(c.value())})
		}
	}
	return all
}

// Case returns the alternative that is being tried.
func (pv *Prover) Case(name string, count, sample int) int {
	r := &pv.record
	if r.chosen == len(r.choices) {
		r.choices = append(r.choices, choice{name: name, count: count, sample: sample})
	}
	value := r.choices[r.chosen].value()
	r.chosen++
	r.current().values = append(r.current().values, value)
	return value
}

// eitherValue stands for the value of a case whose proof covers the other one too.
const eitherValue = -1

// Stricter is true, or else is tried both ways.
func (pv *Prover) Stricter(name string) bool {
	if !pv.options.StricterFirst {
		return pv.Case(name, 2, 0) == 1
	}
	r := &pv.record
	r.current().values, r.skippedCase = append(r.current().values, eitherValue), true
	return true
}

// Input returns a new variable.
func (pv *Prover) Input(in contract.Input) (t term.Term) {
	if in.Range != (term.Range{}) {
		t = pv.Bounded(in.Width, in.Range)
	} else {
		t = pv.Var(in.Width)
	}
	r := &pv.record
	first := r.current().firstVariable
	if r.stage != atEntry {
		first = r.sightings[r.stage].firstVariable
	}
	v := pv.addVariable(t)
	v.name, v.sighting, v.position, v.value = in.Name, r.stage, len(r.variables)-1-first, in.Sample&(1<<uint(in.Width)-1)
	if in.OfOccasion {
		v.sighting = atEntry
	}
	if in.Bytes != nil {
		r.samples = append(r.samples, in.Bytes...)
		v.source = r.newSource(source{bytes: r.samples[len(r.samples)-len(in.Bytes):]})
	}
	return t
}

// StartOf returns a variable for a module's address.
func (pv *Prover) StartOf(m *image.Module) term.Term {
	t := pv.Bounded(pv.world.WordBits(), pv.contract.RangeOf(m))
	*pv.addVariable(t) = variable{name: m.Input, sighting: inLayout, value: uint64(m.Start), source: pv.record.newSource(source{module: m})}
	return t
}

// Removed returns a variable whose sample is 0.
func (pv *Prover) Removed(before *image.Fragment) term.Term {
	t := pv.Bounded(pv.world.WordBits(), term.Range{Max: before.MostRemoved, AlignBits: bits.TrailingZeros64(before.Step)})
	pv.addVariable(t).sighting = inLinker
	return t
}

// Layout is not known.
func (pv *Prover) Layout() (image.Layout, bool) { return nil, false }

// newJunk returns a variable for all that a region holds at first.
func (pv *Prover) newJunk(r *contract.Region) term.Term {
	const sample = 0x6b5a_c3d2_a5b4_7896
	t := pv.Var(8 * int(r.End-r.Start))
	*pv.addVariable(t) = variable{name: r.Name, sighting: inMemory, position: r.Index, value: sample, source: pv.record.newSource(source{start: r.Start})}
	return t
}

func (pv *Prover) addVariable(t term.Term) *variable {
	r := &pv.record
	pv.Label(t, len(r.variables))
	r.variables = append(r.variables, variable{})
	return &r.variables[len(r.variables)-1]
}

func (r *record) newSource(s source) *source {
	r.sources = append(r.sources, s)
	return &r.sources[len(r.sources)-1]
}

func (pv *Prover) variable(t term.Term) *variable { return &pv.record.variables[pv.LabelOf(t)] }

func (v *variable) sample(word int) uint64 {
	if v.source == nil || v.bytes == nil {
		return v.value
	}
	return wordOf(v.bytes, word)
}

func wordOf(bytes []byte, word int) uint64 {
	var padded [8]byte
	copy(padded[:], bytes[8*word:])
	return binary.LittleEndian.Uint64(padded[:])
}

func (v *variable) settingName(call, word int) string {
	name := contract.InputName(call, v.name)
	if v.source != nil && v.sighting != inLayout {
		return contract.WordName(name, v.start+8*int64(word))
	}
	return name
}

// noteArrival notes that the path in hand has arrived at an address. The inputs that follow are that call's, if it is one.
func (pv *Prover) noteArrival(address uint64, isCall bool) {
	r, p := &pv.record, pv.path
	if isCall {
		r.stage = len(r.sightings)
	}
	pv.budget.ticks += 16
	when := pv.And(p.All(p.facts...), p.All(p.Givens()...))
	r.sightings = slices.Grow(r.sightings, 1)[:len(r.sightings)+1]
	s := &r.sightings[len(r.sightings)-1]
	s.when, s.address, s.isCall, s.firstVariable, s.departure.next = when, address, isCall, len(r.variables), term.None
	if pv.options.Predict {
		pv.spend(len(p.memory) / 4)
		r.cells = append(r.cells, p.memory...)
		s.cpu, s.memory = p.CPU, r.cells[len(r.cells)-len(p.memory):]
	}
}

// watch calls the part of a contract that makes or serves a call, and notes what it did.
func (pv *Prover) watch(d *departure, act func() term.Term) term.Term {
	r := &pv.record
	first := len(r.cells)
	r.writing = pv.options.Predict
	next := act()
	if r.writing {
		d.next, d.cpu, d.writes, r.writing = next, pv.path.CPU, r.cells[first:], false
	}
	return next
}
