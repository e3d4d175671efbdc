package lift

import (
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// A linker that joins the two halves of an address drops the upper one, and gives the lower one another base register.
// So the upper half's result is sealed: nothing is known of it, but that a lower half can open it.

// sealing is the opaque function that does that. No instruction has its number.
const sealing = 1<<32 - 1

// IsSealed reports whether a term is such a result.
func IsSealed(a *term.Arena, t term.Term) bool {
	n := a.Node(t)
	return n.Op == term.OpOpaque && n.K == sealing
}

// sealed returns what an upper half leaves in its register.
func (x riscvStep) sealed(upper term.Term) term.Term {
	if x.hasFields() && x.placement.Fields[0].Seals {
		return x.Opaque(sealing, 64, upper, term.None, term.None)
	}
	return upper
}

// opened returns what a lower half makes of its base register.
func (x riscvStep) opened(base term.Term) term.Term {
	if !x.hasFields() || !x.placement.Fields[0].Opens {
		return base
	}
	from := x.word(0)
	if x.placement.Fields[0].FromThread {
		from = x.general(cpu.TP.Number())
	}
	upper, isSealed := x.unseal(x.Sub(base, from), mostChoices)
	x.unmodelledIf(x.Not(isSealed), "a linker may replace its base register, which holds more than the upper half of its address; use `.option norelax`")
	return x.Add(upper, from)
}

// mostChoices is how deep among the merged values of a register an upper half is looked for.
const mostChoices = 8

func (x riscvStep) unseal(t term.Term, choices int) (upper, isSealed term.Term) {
	if IsSealed(x.Arena, t) {
		return x.Node(t).A, term.True
	}
	cond, one, other, isChoice := x.Choice(t)
	if !isChoice || choices == 0 {
		return t, term.False
	}
	one, isOne := x.unseal(one, choices-1)
	other, isOther := x.unseal(other, choices-1)
	return x.Ite(cond, one, other), x.Ite(cond, isOne, isOther)
}
