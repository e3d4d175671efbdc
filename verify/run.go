package verify

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/listing"
	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/stub"
)

// A real routine can take a thousand instructions, so this many calls spend the budget. No wrapper needs a third of them.
const mostCalls = emu.Budget / 1000

// Outcome is how a run ended.
type Outcome uint8

// The outcomes.
const (
	Returned Outcome = iota + 1 // to the caller
	Left                        // for a routine that does not come back, such as ic_miss
	Faulted
	Unjudged // at an instruction or a routine that cannot be run faithfully
)

// Run is what happened in one frame.
type Run struct {
	Stub  *stub.Stub
	Plan  callconv.Plan
	Frame *Frame

	// Steps has each instruction, and one entry for each arrival at a routine or back at the caller.
	Steps    []emu.Step
	Accesses []emu.Access
	Calls    []Call
	Handover *Moment // the first time at the probe or the native call; nil if never
	End      Moment
	Outcome  Outcome

	*session
	memory    memory
	stop      emu.Stop
	left      *binding // where a run that is Left or Unjudged went, if not to an instruction
	handover  Moment
	handovers int
	check     CheckID
	problems  []problem
}

type memory interface {
	Read(address uint64, out []byte) bool
}

// Moment is the state just before a step.
type Moment struct {
	Step      int
	Registers emu.Registers
}

// execute runs one frame into r.
func (s *session) execute(r *Run, f *Frame, recipe recipe, tracing bool) error {
	m := s.machine
	if err := m.Reset(); err != nil {
		return err
	}
	s.build(f, recipe)
	r.Stub, r.Plan, r.Frame, r.session, r.memory = s.stub, s.plan, f, s, m
	r.Calls, r.problems, r.Handover, r.handovers, r.left, r.Outcome = r.Calls[:0], r.problems[:0], nil, 0, nil, 0
	if err := s.kind.prepare(r); err != nil {
		return err
	}
	*m.Registers() = f.Registers
	m.SetTracing(tracing)
	pc := s.stub.Base
	if f.Entry == Verified {
		pc += uint64(s.stub.VerifiedEntry)
	}
	for r.Outcome == 0 {
		var err error
		if r.stop, err = m.Run(pc); err != nil {
			return err
		}
		r.Steps, r.Accesses = m.Steps(), m.Accesses()
		pc = r.serve()
	}
	r.Steps, r.Accesses = m.Steps(), m.Accesses()
	r.capture(&r.End)
	s.kind.ran(r)
	return nil
}

// serve acts on a stop. It returns where to go on, or sets the outcome.
func (r *Run) serve() (pc uint64) {
	switch stop := r.stop; {
	case stop.Cause == emu.Trap && r.kind.trap(r):
		return stop.Address
	case stop.Cause == emu.Untrusted, stop.Cause == emu.Tangled:
		r.Outcome = Unjudged
	case stop.Cause != emu.Gate:
		r.Outcome = Faulted
	case stop.Address == r.Frame.ReturnAddress:
		r.Outcome = Returned
	case len(r.Calls) >= mostCalls:
		r.Outcome, r.stop.Cause = Faulted, emu.OverBudget
	default:
		b := r.bindingAt(stop.Address)
		switch {
		case b.routine == nil:
			r.Outcome, r.left = Unjudged, b
		case b.routine.NoReturn:
			r.Outcome, r.left = Left, b
		default:
			return r.call(b)
		}
	}
	return 0
}

func (s *session) bindingAt(address uint64) *binding {
	if i := slices.IndexFunc(s.bindings, func(b binding) bool { return b.address == address }); i >= 0 {
		return &s.bindings[i]
	}
	return nil
}

func (r *Run) capture(m *Moment) { m.Step, m.Registers = len(r.Steps)-1, *r.machine.Registers() }

// handOver notes that the run is at the probe or the native call.
func (r *Run) handOver() {
	if r.handovers++; r.handovers == 1 {
		r.capture(&r.handover)
		r.Handover = &r.handover
	}
}

// doubt says why a run in which no check found a fault still proves nothing, or returns "".
func (r *Run) doubt() string {
	offset := r.Offset(r.End.Step)
	switch {
	case r.Outcome == Unjudged && r.left != nil:
		return fmt.Sprintf("the instruction at offset %d leads to %s, for which there is no stand-in", offset, text.Printable(string(r.left.symbol)))
	case r.stop.Cause == emu.Tangled:
		return fmt.Sprintf("with the jump at offset %d, the code has over %d computed targets", offset, emu.MostComputedTargets)
	case r.Outcome == Unjudged:
		return fmt.Sprintf("the engine cannot be trusted to run `%s` at offset %d", listing.At(r.Stub, offset).Text, offset)
	case r.Outcome == Faulted:
		return "a frame was cut short, and the check that would say why is skipped"
	case r.Frame.Entry != ClassMiss && r.Handover == nil && !r.Frame.recipe.unpatched:
		return "a frame did not reach " + r.kind.handoverName() + ", and the check that would say so is skipped"
	}
	return ""
}

// Offset returns the offset of a step's instruction. For an arrival outside the code it is that of the
// instruction that led there, and NoOffset if there is none.
func (r *Run) Offset(step int) int {
	for ; step >= 0; step-- {
		if pc := r.Steps[step].PC; r.Stub.Contains(pc) {
			return int(pc - r.Stub.Base)
		}
	}
	return NoOffset
}

// FirstStepAt returns the first step at an offset, or -1.
func (r *Run) FirstStepAt(offset int) int {
	for i := range r.Steps {
		if r.Steps[i].PC == r.Stub.Base+uint64(offset) {
			return i
		}
	}
	return -1
}

// Read fills out with memory as it was just before a step, and reports whether that is known.
func (r *Run) Read(step int, address uint64, out []byte) bool {
	if !r.memory.Read(address, out) {
		return false
	}
	span := emu.Span{Start: address, Size: uint64(len(out))}
	for i := len(r.Accesses) - 1; i >= 0 && int(r.Accesses[i].Step) >= step; i-- {
		if a := &r.Accesses[i]; a.Write && span.Overlaps(spanOf(a)) {
			for b := range uint64(a.Size) {
				if at := a.Address + b - address; at < span.Size {
					out[at] = byte(a.Old >> (8 * b))
				}
			}
		}
	}
	return true
}

func spanOf(a *emu.Access) emu.Span { return emu.Span{Start: a.Address, Size: uint64(a.Size)} }

// Load reads a number of up to 8 bytes as it was just before a step. Unknown memory gives junk that no check wants.
func (r *Run) Load(step int, address uint64, size int) uint64 {
	bytes := r.number[:]
	clear(bytes)
	if !r.Read(step, address, bytes[:size]) {
		return lowBytes(0xdead_dead_dead_dead, size)
	}
	return binary.LittleEndian.Uint64(bytes)
}

// now reads a number as it is while a routine runs, or after the run.
func (r *Run) now(address uint64, size int) uint64 {
	r.Accesses = r.machine.Accesses() // a write may have moved the log
	return r.Load(len(r.Steps), address, size)
}

// Place is a byte of a register or of memory.
type Place struct {
	Reg     cpu.Reg // NoReg for memory
	Address uint64  // in a register, the byte's index
}

// InMemory returns the place of an address.
func InMemory(address uint64) Place { return Place{cpu.NoReg, address} }

func (p Place) plus(bytes int) Place { return Place{p.Reg, p.Address + uint64(bytes)} }

// placeOf resolves a location against the SP from which its offset counts.
func placeOf(at callconv.Location, sp uint64) Place {
	if at.OnStack() {
		return InMemory(sp + uint64(at.Offset))
	}
	return Place{Reg: at.Reg}
}

// valueAt reads the first size bytes of a register, or memory, at a moment.
func (r *Run) valueAt(m *Moment, p Place, size int) uint64 {
	if p.Reg == cpu.NoReg {
		return r.Load(m.Step, p.Address, size)
	}
	return lowBytes(m.Registers[p.Reg].Low, size)
}

// SP returns the stub's SP just before a step. On arrival at a routine, that is SP before the call.
func (r *Run) SP(step int) uint64 {
	at := &r.Steps[step]
	if r.Stub.Contains(at.PC) || step == r.End.Step && r.Outcome != 0 && r.Outcome != Faulted {
		return at.SP
	}
	return r.Plan.ISA.Wrap(at.SP + uint64(r.Plan.ISA.PushedByCall()))
}

// handoverSP returns the SP from which the outgoing arguments count.
func (r *Run) handoverSP() uint64 { return r.SP(r.Handover.Step) }

// outgoing returns where a parameter is handed over.
func (r *Run) outgoing(arg int) Place { return placeOf(r.Plan.Out.Args[arg], r.handoverSP()) }

// Argument returns the bits that were handed over for a declared parameter. Handover must be set.
func (r *Run) Argument(arg int) uint64 {
	return r.valueAt(r.Handover, r.outgoing(arg), r.Plan.Out.Args[arg].Size)
}

// ownStack returns what a stub with the given SP may use: its frame, through its incoming arguments.
func (r *Run) ownStack(sp uint64) emu.Span {
	low, high := sp-uint64(r.Stub.Target.RedZone), r.Frame.CallerSP+uint64(r.Plan.Java.StackSize)
	if low < r.space.stack.Start || low > high {
		return emu.Span{}
	}
	return emu.Span{Start: low, Size: high - low}
}
