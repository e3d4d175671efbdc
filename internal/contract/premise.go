package contract

import (
	"cmp"
	"slices"

	"github.com/stubcheck/stubcheck/internal/address"
	"github.com/stubcheck/stubcheck/internal/term"
)

// premise is something that a proof takes for granted, besides the ranges of inputs.
type premise struct {
	statement string
	about     term.Term
	build     func() term.Term
	holds     term.Term // once built
}

// Assume adds a premise, during Enter, that holds if one input keeps its sample, or about None, on any inputs. Most proofs never need it, so it is built only on demand.
// Too strong a premise is a false pass: docs/proof.md gives the reason for each.
func (w *World) Assume(statement string, about term.Term, build func() term.Term) {
	w.premises = append(w.premises, premise{statement: statement, about: about, build: build})
}

// Premise is a condition on the inputs.
type Premise struct {
	Statement string
	Holds     term.Term
}

// BrokenPremises returns premises that some values of the inputs do not meet, or none if they meet all.
func (p *Path) BrokenPremises(value func(term.Term) uint64, changed func(input term.Term) bool) []Premise {
	var broken []Premise
	try := func(statement string, holds term.Term) {
		if value(holds) == 0 {
			broken = append(broken, Premise{statement, holds})
		}
	}
	for i := range p.premises {
		premise := &p.premises[i]
		if premise.about != term.None && !changed(premise.about) {
			continue
		}
		if premise.holds == term.None {
			premise.holds = premise.build()
		}
		try(premise.statement, premise.holds)
	}
	// Only regions that come within a page of each other need the exact condition.
	regions := p.sortedRegions(value)
	for i, r := range regions {
		for _, other := range regions[i+1:] {
			if other.start > r.start+uint64(r.End-r.Start)+address.PageSize {
				break
			}
			try(r.Name+" and "+other.Name+" lie apart", p.apart(r.Region, other.Region))
		}
	}
	return broken
}

type placedRegion struct {
	*Region
	start uint64
}

// sortedRegions returns the regions that are present, and one for each gate, from the lowest address up.
func (w *World) sortedRegions(value func(term.Term) uint64) []placedRegion {
	var all []placedRegion
	for _, r := range w.Regions {
		if value(r.Present) != 0 && !r.Window {
			all = append(all, placedRegion{r, value(r.Base) + uint64(r.Start)})
		}
	}
	for _, g := range w.Contract.Gates {
		all = append(all, placedRegion{&Region{Name: g.Symbol, Base: w.Word(g.Address), End: 1, Present: term.True, Executable: true}, g.Address})
	}
	slices.SortStableFunc(all, func(a, b placedRegion) int { return cmp.Compare(a.start, b.start) })
	return all
}

// apart returns the condition that two regions share no byte, and that data shares no page with code.
func (p *Path) apart(one, other *Region) term.Term {
	extent := func(r *Region) (start, size term.Term) {
		start, end := p.AddressOf(r.At(r.Start)), p.AddressOf(r.At(r.End))
		if r.Executable && one.Executable != other.Executable {
			page := p.Word(^uint64(address.PageSize - 1))
			start, end = p.And(start, page), p.And(p.AddConst(end, address.PageSize-1), page)
		}
		return start, p.Sub(end, start)
	}
	a, aSize := extent(one)
	b, bSize := extent(other)
	clash := p.All(one.Present, other.Present, p.Or(p.Ult(p.Sub(b, a), aSize), p.Ult(p.Sub(a, b), bSize)))
	if one.Share != nil && other.Share != nil {
		return p.Implies(clash, p.And(p.Eq(one.Base, other.Base), one.Share(p, one, other)))
	}
	return p.Not(clash)
}
