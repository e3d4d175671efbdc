// Package lift gives instructions their meaning, as effects on terms.
//
// A Decoder compiles each encoding once, into a function from a State and a Bus to the next PC. On variables that function is
// the prover's semantics. On constants it stands in for Unicorn, where Unicorn is wrong or lacks the instruction.
package lift

import (
	"sync/atomic"

	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// Inst is a decoded instruction and its meaning. It does not depend on the instruction's address.
type Inst struct {
	// What each step needs comes first, so that it shares a line of the cache.
	run      semantics
	encoding encoding // zero unless a Decoder keeps it
	Order    Order    // of its accesses and its fence
	Sight    Sight
	disasm.Inst

	Lacks string // what stubcheck would need, if the instruction is a user's and is not Modelled
	text  atomic.Pointer[string]
}

// Sight is how much of the CPU's state can bear on what an instruction does. Each includes those before it.
type Sight uint8

const (
	SeesPlainState    Sight = iota // what Unicorn holds
	SeesExtendedState              // the rest, such as the ymm registers' upper halves, the x87's values and FPOptions
	SeesX87Top                     // which of the x87's registers is st0
)

// semantics carries out an instruction. It returns the next PC, or term.None to fall through.
type semantics func(step) term.Term

// Stepper carries out one instruction after another, on one arena and bus.
type Stepper struct {
	*term.Arena
	bus Bus

	state *State
	pc    uint64
	// placement is nil for an instruction that lies at pc and is as it was decoded.
	placement *Placement
}

// NewStepper returns a Stepper.
func NewStepper(a *term.Arena, bus Bus) *Stepper { return &Stepper{Arena: a, bus: bus} }

// step is a Stepper in the midst of an instruction.
type step struct{ *Stepper }

// Modelled reports whether the instruction can be executed.
func (inst *Inst) Modelled() bool { return inst.run != nil }

// Execute applies a modelled instruction at pc to s and bus. The next PC is a constant, a choice between two for a branch,
// or any word for a computed jump. A repeated instruction does one round, and gives its own PC.
func (inst *Inst) Execute(a *term.Arena, s *State, bus Bus, pc uint64) (next term.Term) {
	if next = NewStepper(a, bus).Apply(inst, s, pc, nil); next != term.None {
		return next
	}
	return a.Const(int(s.wordBits), pc+uint64(inst.Len))
}

// Apply is Execute, but may return None for the next instruction. The placement may be nil.
func (x *Stepper) Apply(inst *Inst, s *State, pc uint64, placement *Placement) (next term.Term) {
	x.state, x.pc, x.placement = s, pc, placement
	if next = inst.run(step{x}); x.hasFields() {
		x.refuseUnusedFields()
	}
	return next
}

// word returns a constant as wide as an address.
func (x step) word(value uint64) term.Term { return x.Const(int(x.state.wordBits), value) }

func (x step) faultIf(when term.Term, cause Fault) {
	if when != term.False {
		x.bus.Fault(when, cause)
	}
}

func (x step) unmodelledIf(when term.Term, why string) {
	if when != term.False {
		x.bus.Unmodelled(when, why)
	}
}

func noModelOf(what string) string { return "stubcheck has no model of " + what }
