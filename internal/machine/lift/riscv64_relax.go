package lift

import (
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// Relaxable is an instruction's part in an address that takes several, and that a linker may join. That drops the upper half, and
// gives the lower one another base register. So the upper half's result is withheld: nothing is known of it, but that the next
// instruction for the same symbol can take it. The zero value is for any other instruction.
type Relaxable struct {
	Symbol    term.Term // its address
	Withholds bool
	// Unless Takes is None, the base register must hold that value, withheld. It is then read as Gives.
	Takes, Gives term.Term
	FromThread   bool // both count from the thread pointer
}

// withholding is the opaque function of such a result. No instruction has its number.
const withholding = 1<<32 - 1

// IsWithheld reports whether a term is a withheld result.
func IsWithheld(a *term.Arena, t term.Term) bool {
	n := a.Node(t)
	return n.Op == term.OpOpaque && n.K == withholding
}

// withheld returns what a result leaves in its register. No two that are withheld are known to be equal.
func (x riscvStep) withheld(result term.Term) term.Term {
	if x.hasFields() && x.placement.Fields[0].Relaxable.Withholds {
		return x.Opaque(withholding, 64, result, x.placement.Fields[0].Relaxable.Symbol, x.Undefined(64))
	}
	return result
}

// taken returns what the instruction makes of its base register.
func (x riscvStep) taken(base term.Term) term.Term {
	if !x.hasFields() || x.placement.Fields[0].Relaxable.Takes == term.None {
		return base
	}
	f := &x.placement.Fields[0]
	r := f.Relaxable
	if f.used = f.used || f.Mask == 0; r.FromThread {
		tp := x.general(cpu.TP.Number())
		r.Takes, r.Gives = x.Add(r.Takes, tp), x.Add(r.Gives, tp)
	}
	x.unmodelledIf(x.Not(x.canTake(&r, base, mostChoices)),
		"a linker may replace its base register, which must hold just the upper half of the same address; use `.option norelax`")
	return r.Gives
}

// mostChoices is how deep among the merged values of a register a withheld one is looked for.
const mostChoices = 12

// canTake returns whether a value is the withheld one that an instruction needs.
func (x riscvStep) canTake(r *Relaxable, value term.Term, choices int) term.Term {
	if n := x.Node(value); IsWithheld(x.Arena, value) {
		return x.And(x.Eq(n.A, r.Takes), x.Eq(n.B, r.Symbol))
	}
	if cond, one, other, isChoice := x.Choice(value); isChoice && choices > 0 {
		return x.Ite(cond, x.canTake(r, one, choices-1), x.canTake(r, other, choices-1))
	}
	return term.False
}
