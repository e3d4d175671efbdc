package prove

import (
	"fmt"

	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// These let a monitor keep terms that it can hold against those of another stub's proof.

// CasesBegun returns how many cases the attempt has begun, the one in hand included.
func (pv *Prover) CasesBegun() int { return len(pv.record.cases) }

// Reached returns the condition under which the path in hand is taken, and its givens hold.
func (pv *Prover) Reached() term.Term {
	return pv.And(pv.path.All(pv.path.facts...), pv.path.All(pv.world.Givens()...))
}

// NameOf names a variable of the last attempt by where it comes from. All calls of one gate share their names.
func (pv *Prover) NameOf(variable term.Term) string {
	v := pv.variable(variable)
	switch {
	case v.sighting == inMemory:
		return fmt.Sprintf("%s[region %d]", v.name, v.position)
	case v.sighting >= 0:
		return fmt.Sprintf("%#x.%s", pv.record.sightings[v.sighting].address, v.name)
	}
	return v.name
}

// SampleOf returns the first 64 bits that the chosen frame gives such a variable.
func (pv *Prover) SampleOf(variable term.Term) uint64 { return pv.variable(variable).sample(0) }
