package vm

import (
	"slices"

	"github.com/stubcheck/stubcheck/internal/address"
	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/term"
)

var reachesGiven = contract.CallCheck.Rule("goes where it was told")

// destination is code whose address a stub learns only when it runs. A gate needs a fixed address, so there are two,
// which differ in every bit that an address of code can have.
type destination struct {
	at    [2]uint64
	other term.Term // whether the call in hand has the second
}

// AddDestination gives the stub such code, under a routine's name.
func (w *Code) AddDestination(routine contract.Routine, arrive func(p *contract.Path, g *contract.Gate) term.Term) {
	c, d := w.Contract(), &w.destination
	all := (uint64(1)<<min(8*w.Word, 47) - 1) &^ uint64(c.ISA.InstructionAlignment()-1)
	taken := slices.Concat(c.CodePages(), w.Space.Mapped(), address.Pages(w.fixedMemory()))
	isTaken := func(at uint64) bool { return slices.ContainsFunc(taken, address.Span{Start: at, Size: 1}.Overlaps) }
	first := 0x2a5a_59c3_a5a5 & all
	for isTaken(first) || isTaken(all^first) {
		first += 1 << 20
	}
	d.at = [2]uint64{first, all ^ first}
	for i, at := range d.at {
		c.Gates = append(c.Gates, contract.Gate{Symbol: routine.ID, Routine: routine.ID, Address: at, Arrive: func(p *contract.Path) term.Term {
			given := p.Eq(d.other, term.Bool(i == 1))
			p.Require(given, reachesGiven.Key(), func(v *contract.Violation) { v.Say("the stub does not go to the address that it was given") })
			return arrive(p, c.GateAt(at))
		}})
	}
}

// DeclareDestination returns its address.
func (w *Code) DeclareDestination(p *contract.Path) term.Term {
	d := &w.destination
	d.other = p.Flag("other-destination", w.Recipe.ID.Index%2 == 1)
	return p.Ite(d.other, p.Word(d.at[1]), p.Word(d.at[0]))
}
