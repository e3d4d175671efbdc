package contract

import (
	"cmp"
	"iter"
	"slices"

	"github.com/stubcheck/stubcheck/internal/machine/address"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// premise is something that a proof takes for granted, besides the ranges of inputs.
type premise struct {
	statement string
	about     term.Term
	build     func() term.Term
	holds     term.Term // once built
}

// Assume adds a premise. Most proofs never need it, so it is built only on demand: when the input that it is about
// differs from its sample or, if about is None, whenever the solver has an answer.
// Too strong a premise is a false pass: docs/proof.md gives the reason for each.
func (w *World) Assume(statement string, about term.Term, build func() term.Term) {
	w.premises = append(w.premises, premise{statement: statement, about: about, build: build})
}

// Premise is a condition on the inputs.
type Premise struct {
	Statement string
	Holds     term.Term
}

// PremisesAtRisk yields each premise that some values of the inputs might not meet. They meet all the others.
func (p *Path) PremisesAtRisk(value func(term.Term) uint64, changed func(input term.Term) bool) iter.Seq[Premise] {
	return func(yield func(Premise) bool) {
		if p.assumedPremises(changed, yield) {
			p.regionPremises(value, yield)
		}
	}
}

func (p *Path) assumedPremises(changed func(input term.Term) bool, yield func(Premise) bool) bool {
	for i := range p.premises {
		premise := &p.premises[i]
		if premise.about != term.None && !changed(premise.about) {
			continue
		}
		if premise.holds == term.None {
			premise.holds = premise.build()
		}
		if !yield(Premise{premise.statement, premise.holds}) {
			return false
		}
	}
	return true
}

// regionPremises yields the exact condition only for data that overlaps, and for code that comes within a page of something.
func (p *Path) regionPremises(value func(term.Term) uint64, yield func(Premise) bool) {
	regions := p.sortedRegions(value)
	for i, r := range regions {
		end := r.start + uint64(r.End-r.Start)
		for _, other := range regions[i+1:] {
			if other.start > end+address.PageSize {
				break
			}
			atRisk := other.start < end || r.Executable != other.Executable
			if atRisk && !yield(Premise{r.Name + " and " + other.Name + " lie apart", p.apart(r.Region, other.Region)}) {
				return
			}
		}
	}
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
		if !g.Passed && g.Module == nil { // those have regions
			all = append(all, placedRegion{&Region{Name: g.Symbol, Base: w.Word(g.Address), End: 1, Present: term.True, Executable: true}, g.Address})
		}
	}
	slices.SortStableFunc(all, func(a, b placedRegion) int { return cmp.Compare(a.start, b.start) })
	return all
}

// apart returns the condition that two regions share no byte, and that data shares no page with code.
func (p *Path) apart(one, other *Region) term.Term {
	if one.Module != nil && one.Module == other.Module {
		return p.keepOrder(one, other)
	}
	extent := func(r *Region) (start, size term.Term) {
		start, end := p.AddressOf(r.At(r.Start)), p.AddressOf(r.At(r.End))
		if one.Executable && other.Executable && r.Module != nil && r.Module.Missing != "" { // its size is a guess
			return start, p.Word(1)
		}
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
		return p.Implies(clash, p.All(p.Eq(one.Base, other.Base), one.Share(p, one, other), p.engine.SameJunk(one, other)))
	}
	return p.Not(clash)
}

// keepOrder is apart for two fragments of one module. They come closer only by what a linker can remove between them.
func (p *Path) keepOrder(one, other *Region) term.Term {
	if other.fragment.MostRemoved < one.fragment.MostRemoved || other.fragment.MostRemoved == one.fragment.MostRemoved && other.Start < one.Start {
		one, other = other, one
	}
	return p.Not(p.Slt(p.Word(other.fragment.MostRemoved-one.fragment.MostRemoved), p.Sub(one.Base, other.Base)))
}

// Abbreviate returns a flag that equals a long condition. The solver learns that only if a proof needs it, and most do not.
// The sample is the condition's value in the first frame.
func (p *Path) Abbreviate(name string, cond term.Term, sample bool) term.Term {
	if cond == term.True || cond == term.False {
		p.Flag(name, cond == term.True)
		return cond
	}
	flag := p.Flag(name, sample)
	p.Assume(name+" follows from the other inputs", flag, func() term.Term { return p.Eq(flag, cond) })
	return flag
}
