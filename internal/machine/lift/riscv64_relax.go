package lift

import (
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// Relaxable is an instruction's part in an address that takes several, and that a linker may join. That drops the upper half, and
// gives the lower one another base register. So the upper half's result is sealed: nothing is known of it, but that the next
// instruction for the same symbol can open it. The zero value is for any other instruction.
type Relaxable struct {
	Symbol term.Term // its address
	Seals  bool
	// Unless Opens is None, the base register must hold that value under seal. It is then read as Gives.
	Opens, Gives term.Term
	FromThread   bool // both count from the thread pointer
}

// sealing is the opaque function that seals. No instruction has its number.
const sealing = 1<<32 - 1

// IsSealed reports whether a term is a sealed result.
func IsSealed(a *term.Arena, t term.Term) bool {
	n := a.Node(t)
	return n.Op == term.OpOpaque && n.K == sealing
}

// sealed returns what a result leaves in its register. No two seals are known to be equal.
func (x riscvStep) sealed(result term.Term) term.Term {
	if x.hasFields() && x.placement.Fields[0].Relaxable.Seals {
		return x.Opaque(sealing, 64, result, x.placement.Fields[0].Relaxable.Symbol, x.Undefined(64))
	}
	return result
}

// opened returns what the instruction makes of its base register.
func (x riscvStep) opened(base term.Term) term.Term {
	if !x.hasFields() || x.placement.Fields[0].Relaxable.Opens == term.None {
		return base
	}
	f := &x.placement.Fields[0]
	r := f.Relaxable
	if f.used = f.used || f.Mask == 0; r.FromThread {
		tp := x.general(cpu.TP.Number())
		r.Opens, r.Gives = x.Add(r.Opens, tp), x.Add(r.Gives, tp)
	}
	x.unmodelledIf(x.Not(x.opens(&r, base, mostChoices)),
		"a linker may replace its base register, which must hold just the upper half of the same address; use `.option norelax`")
	return r.Gives
}

// mostChoices is how deep among the merged values of a register a seal is looked for.
const mostChoices = 12

// opens returns whether a value is the seal that an instruction needs.
func (x riscvStep) opens(r *Relaxable, value term.Term, choices int) term.Term {
	if n := x.Node(value); IsSealed(x.Arena, value) {
		return x.And(x.Eq(n.A, r.Opens), x.Eq(n.B, r.Symbol))
	}
	if cond, one, other, isChoice := x.Choice(value); isChoice && choices > 0 {
		return x.Ite(cond, x.opens(r, one, choices-1), x.opens(r, other, choices-1))
	}
	return term.False
}
