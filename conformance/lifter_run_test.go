//go:build conformance

package conformance

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/machine/lift"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// slotValues holds a number for each slot.
type slotValues [lift.SlotCount]uint64

// lifterTrial is a few instructions, to be run from trialStart, and the state that they start from.
type lifterTrial struct {
	name  string // of the kind of instruction on trial
	code  []byte
	slots slotValues
	data  []byte // at trialData
}

// lifted is where the lifter took a trial.
type lifted struct {
	pc          uint64
	slots       slotValues
	unknown     slotValues // the bits that are undefined or opaque, and read as 0
	data        []byte
	unknownData map[uint64]byte // likewise, by address
	faults      []lift.Fault
	unmodelled  bool
	strayed     bool   // it accessed memory that is not there, or wrote its code
	stray       uint64 // the first such address
	firstLoad   uint64 // its address, or 0
	lost        bool   // an address or a condition was unknown
}

// lifterRun is a bus with a trial's memory. On variables, it evaluates what it must know to go on.
type lifterRun struct {
	*term.Arena
	isa         cpu.ISA
	decoder     *lift.Decoder
	evaluator   *term.Evaluator
	page        []byte // of code, at trialPage
	onVariables bool
	values      map[term.Term]uint64 // of the variables
	first, last lift.State
	stored      map[uint64]term.Term // bytes
	end         lifted
}

func newLifterRun(isa cpu.ISA) *lifterRun {
	a := term.New()
	return &lifterRun{
		Arena: a, isa: isa, decoder: lift.NewDecoder(isa), evaluator: a.NewEvaluator(),
		values: map[term.Term]uint64{}, stored: map[uint64]term.Term{},
	}
}

// run executes the trial, whose code is in page, until it leaves that code.
func (r *lifterRun) run(trial *lifterTrial, page []byte, onVariables bool) lifted {
	r.Reset()
	clear(r.values)
	clear(r.stored)
	r.evaluator.Reset(func(v term.Term, _ int) uint64 { return r.values[v] })
	r.page, r.onVariables = page, onVariables
	r.end = lifted{pc: trialStart, data: slices.Clone(trial.data), unknownData: map[uint64]byte{}}
	r.first.Start(r.Arena, r.isa)
	for _, info := range lift.Slots(r.isa) {
		r.first.Set(r.Arena, info.Slot, r.input(info.Width, trial.slots[info.Slot]))
	}
	r.last = r.first
	for steps := 0; r.end.pc-trialStart < uint64(len(trial.code)) && !r.end.strayed && !r.end.lost; steps++ {
		inst := r.decoder.Decode(page[r.end.pc-trialPage:])
		if !inst.Modelled() || steps == 1000 {
			r.end.unmodelled = true
			break
		}
		r.end.pc = r.must(inst.Execute(r.Arena, &r.last, r, r.end.pc))
	}
	for _, info := range lift.Slots(r.isa) {
		r.end.slots[info.Slot], r.end.unknown[info.Slot] = r.evaluate(r.last.Get(r.Arena, info.Slot))
	}
	for address, stored := range r.stored {
		value, unknown := r.evaluate(stored)
		r.end.data[address-trialData] = byte(value)
		if unknown != 0 {
			r.end.unknownData[address] = byte(unknown)
		}
	}
	return r.end
}

func (r *lifterRun) input(width int, value uint64) term.Term {
	if !r.onVariables {
		return r.Const(width, value)
	}
	v := r.Var(width)
	r.values[v] = value & (1<<width - 1)
	return v
}

func (r *lifterRun) evaluate(t term.Term) (value, unknown uint64) {
	if whole, known := r.evaluator.Eval(t); known {
		return whole, 0
	}
	for i := range r.Width(t) {
		if bit, known := r.evaluator.Eval(r.Extract(t, i, 1)); known {
			value |= bit << i
		} else {
			unknown |= 1 << i
		}
	}
	return value, unknown
}

func (r *lifterRun) must(t term.Term) uint64 {
	value, known := r.evaluator.Eval(t)
	r.end.lost = r.end.lost || !known
	return value
}

func (r *lifterRun) strayTo(address uint64) {
	if !r.end.strayed {
		r.end.strayed, r.end.stray = true, address
	}
}

func (r *lifterRun) byteAt(address uint64) term.Term {
	switch {
	case r.stored[address] != term.None:
		return r.stored[address]
	case address-trialData < trialDataLen:
		return r.input(8, uint64(r.end.data[address-trialData]))
	case address-trialPage < uint64(len(r.page)):
		return r.input(8, uint64(r.page[address-trialPage]))
	}
	r.strayTo(address)
	return r.Const(8, 0)
}

func (r *lifterRun) Load(address term.Term, size int, _ lift.Order) term.Term {
	start := r.must(address)
	r.end.firstLoad = cmp.Or(r.end.firstLoad, start)
	value := r.byteAt(start)
	for i := uint64(1); i < uint64(size); i++ {
		value = r.Concat(r.byteAt(start+i), value)
	}
	return value
}

func (r *lifterRun) Store(address, value term.Term, _ lift.Order) {
	for i := range r.Width(value) / 8 {
		if at := r.must(address) + uint64(i); at-trialData < trialDataLen {
			r.stored[at] = r.Extract(value, 8*i, 8)
		} else {
			r.strayTo(at)
		}
	}
}

func (r *lifterRun) Fence(lift.Order) {}

func (r *lifterRun) Fault(when term.Term, cause lift.Fault) {
	if r.must(when) != 0 {
		r.end.faults = append(r.end.faults, cause)
	}
}

func (r *lifterRun) Unmodelled(when term.Term, _ string) {
	r.end.unmodelled = r.end.unmodelled || r.must(when) != 0
}

func (r *lifterRun) Decide(cond term.Term) bool { return r.must(cond) != 0 }

// opaqueInputs returns the bits of the first state that the unknown bits of the last are said to depend on.
// It follows a run on variables, and reports false if any bit is undefined rather than opaque.
func (r *lifterRun) opaqueInputs() (inputs slotValues, opaque bool) {
	read, seen := map[term.Term]uint64{}, map[term.Term]bool{term.None: true}
	opaque = true
	var visit func(term.Term)
	visit = func(t term.Term) {
		if seen[t] {
			return
		}
		seen[t] = true
		switch node := r.Node(t); {
		case node.Op == term.OpUndefined:
			opaque = false
		case node.Op == term.OpVar:
			read[t] = ^uint64(0)
		case node.Op == term.OpExtract && r.Node(node.A).Op == term.OpVar:
			read[node.A] |= (1<<node.Width - 1) << node.K
		default:
			visit(node.A)
			visit(node.B)
			visit(node.C)
		}
	}
	for _, info := range lift.Slots(r.isa) {
		for rest := r.end.unknown[info.Slot]; rest != 0; rest &= rest - 1 {
			visit(r.Extract(r.last.Get(r.Arena, info.Slot), bits.TrailingZeros64(rest), 1))
		}
	}
	for _, info := range lift.Slots(r.isa) {
		inputs[info.Slot] = read[r.first.Get(r.Arena, info.Slot)]
	}
	return inputs, opaque
}
