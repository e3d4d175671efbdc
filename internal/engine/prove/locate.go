package prove

import (
	"slices"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/engine/solve"
	"github.com/stubcheck/stubcheck/internal/machine/address"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// mostValues is how many values an address, SP or a jump's target may take at one instruction.
const mostValues = 4096

// Simplify returns a term that equals t on the path in hand, where the facts also hold.
func (pv *Prover) Simplify(t term.Term, facts ...term.Term) term.Term {
	if givens := pv.world.Givens(); len(givens)+len(facts) > 0 {
		pv.facts = append(append(append(pv.facts[:0], pv.path.facts...), givens...), facts...)
		return pv.Under(t, pv.facts)
	}
	return pv.Under(t, pv.path.facts)
}

// arms appends the alternatives that choices within a word offer, each with its condition.
func (pv *Prover) arms(all []branch, when, word term.Term) []branch {
	root, offset := pv.Split(word)
	if root == term.None {
		return append(all, branch{when, word})
	}
	cond, x, y, isChoice := pv.choiceIn(root)
	if !isChoice {
		return append(all, branch{when, word})
	}
	if pv.spend(4); len(all) > mostValues {
		panic(exhausted{})
	}
	for _, arm := range [...]branch{{pv.And(when, cond), x}, {pv.And(when, pv.Not(cond)), y}} {
		if arm.when != term.False {
			all = pv.arms(all, arm.when, pv.AddConst(arm.value, offset))
		}
	}
	return all
}

// choiceIn is Choice, also for a base plus an index that is a choice.
func (pv *Prover) choiceIn(root term.Term) (cond, x, y term.Term, ok bool) {
	if sum := pv.Node(root); sum.Op == term.OpAdd {
		for _, parts := range [...][2]term.Term{{sum.A, sum.B}, {sum.B, sum.A}} {
			if cond, x, y, ok = pv.widenedChoice(parts[0]); ok {
				return cond, pv.Add(x, parts[1]), pv.Add(y, parts[1]), true
			}
		}
	}
	return pv.widenedChoice(root)
}

// widenedChoice is Choice, also for one that is widened by its sign, as an entry of a jump table is.
func (pv *Prover) widenedChoice(t term.Term) (cond, x, y term.Term, ok bool) {
	if n := pv.Node(t); n.Op == term.OpConcat {
		if cond, x, y, ok = pv.Choice(n.B); ok && pv.SignExtend(n.B, pv.Width(t)) == t {
			return cond, pv.SignExtend(x, pv.Width(t)), pv.SignExtend(y, pv.Width(t)), true
		}
	}
	return pv.Choice(t)
}

// Locate appends the places at which an address may lie.
func (pv *Prover) Locate(choices []contract.Choice, address term.Term, size int) []contract.Choice {
	first, byStub := len(choices), pv.stubAccess
	pv.stubAccess = false
	for _, arm := range pv.arms(make([]branch, 0, 4), term.True, pv.Simplify(address)) {
		root, offset := pv.Split(arm.value)
		if at, known := pv.world.PlaceOf(root, offset, size); known {
			choices = append(choices, contract.Choice{When: arm.when, Place: at})
		} else {
			choices = pv.search(choices, arm, size)
		}
	}
	if byStub && len(choices) > first+1 {
		if !pv.options.Unmerged {
			pv.proof.Merged = true // how far the stack has been touched is counted for the worst choice
			return choices
		}
		return append(choices[:first], pv.forkOn(choices[first:]))
	}
	return choices
}

// forkOn keeps one choice for the path in hand, and has other paths run the instruction again for the rest.
func (pv *Prover) forkOn(choices []contract.Choice) contract.Choice {
	kept := slices.IndexFunc(choices, func(c contract.Choice) bool { return pv.Simplify(c.When) == term.True })
	if kept < 0 {
		for _, c := range choices[1:] {
			if pv.isFeasible(c.When) {
				pv.redoWith(c.When).CPU = pv.before
			}
		}
		pv.path.assume(choices[0].When)
	}
	return contract.Choice{When: term.True, Place: choices[max(kept, 0)].Place}
}

// search is Locate for an address that is not a region's base plus a constant.
func (pv *Prover) search(choices []contract.Choice, address branch, size int) []contract.Choice {
	p := pv.path
	inside := func(r *contract.Region) (offset, holds term.Term) {
		start, end := p.Usable(r)
		offset = pv.Sub(address.value, r.Base)
		return offset, pv.And(r.Present, pv.isWithin(offset, start, end-int64(size)))
	}
	add := func(r *contract.Region, when, offset term.Term) {
		if r.Sink {
			choices = append(choices, contract.Choice{When: when, Place: r.At(r.Start)})
			return
		}
		// The condition keeps the address inside, so an offset that lies outside is one of those that it never has.
		start, end := p.Usable(r)
		for _, v := range pv.values(when, offset) {
			if at := p.Signed(p.Number(v.value)); start <= at && at <= end-int64(size) {
				choices = append(choices, contract.Choice{When: v.when, Place: r.At(at)})
			}
		}
	}
	// An index that is masked or narrow plainly keeps the address in one region.
	for _, r := range p.Regions {
		if _, fixed := pv.Value(r.Base); fixed || r == p.Stack || r.Module != nil {
			if offset, holds := inside(r); holds == term.True {
				add(r, address.when, offset)
				return choices
			}
		}
	}
	// Most other addresses can leave every region, so look for that before counting places.
	var regions []*contract.Region
	for rest := address.when; pv.findValues(rest); {
		index := slices.IndexFunc(p.Regions, func(r *contract.Region) bool {
			_, holds := inside(r)
			return (r.Rights != 0 || r == p.Stack) && pv.eval(holds) != 0
		})
		if index < 0 || slices.Contains(regions, p.Regions[index]) {
			// The first gives a counterexample that surely goes nowhere. The second stands for all other values.
			astray := pv.And(rest, pv.Eq(address.value, p.Word(pv.eval(address.value))))
			return append(choices, contract.Choice{When: astray}, contract.Choice{When: pv.And(address.when, pv.Not(astray))})
		}
		_, holds := inside(p.Regions[index])
		regions, rest = append(regions, p.Regions[index]), pv.And(rest, pv.Not(holds))
	}
	rest := address.when
	for i, r := range regions {
		offset, holds := inside(r)
		if i == len(regions)-1 {
			holds = term.True
		}
		add(r, pv.And(rest, holds), offset)
		rest = pv.And(rest, pv.Not(holds))
	}
	return choices
}

// isWithin returns whether a word, read as signed, lies from low to high.
func (pv *Prover) isWithin(word term.Term, low, high int64) term.Term {
	if high < low {
		return term.False
	}
	return pv.Ule(pv.AddConst(word, uint64(-low)), pv.world.Word(uint64(high-low)))
}

// values returns the constants that a word may be when a condition holds. It may include some that it never is.
func (pv *Prover) values(when, word term.Term) (all []branch) {
	add := func(value uint64) term.Term {
		is := pv.Eq(word, pv.world.Word(value))
		if cond := pv.And(when, is); cond != term.False {
			all = append(all, branch{cond, pv.world.Word(value)})
		}
		return is
	}
	root, offset := pv.Split(word)
	if root == term.None {
		return []branch{{when, word}}
	}
	// Listing a narrow range is far cheaper than asking the solver for each value.
	const mostListed = 256
	zeros, ones := pv.KnownBits(root)
	if low, high := pv.Min(root), pv.Max(root); high-low < mostValues {
		var possible []uint64
		for i := range high - low + 1 {
			if v := low + i; v&zeros == 0 && v&ones == ones {
				possible = append(possible, v+offset)
			}
		}
		if len(possible) <= mostListed {
			for _, v := range possible {
				add(v)
			}
			return all
		}
	}
	for rest := when; pv.findValues(rest); {
		value, known := pv.evaluator.Eval(word)
		if !known || len(all) >= mostValues {
			panic(exhausted{})
		}
		rest = pv.And(rest, pv.Not(add(value)))
	}
	return all
}

// realignments returns the values that SP may have if it is its old value, or another register's, rounded down. That is common,
// and needs no solver. Otherwise it returns nil.
func (pv *Prover) realignments(old term.Term) []branch {
	all := pv.roundings(old)
	for reg := range pv.contract.ISA.General().All() {
		if _, inStack := pv.world.OffsetIn(pv.world.Stack, pv.path.Reg(reg)); inStack && all == nil {
			all = pv.roundings(pv.path.Reg(reg))
		}
	}
	return all
}

func (pv *Prover) roundings(before term.Term) (all []branch) {
	const mostBits = 6
	for bits := 3; bits <= mostBits && all == nil; bits++ {
		mask := uint64(1)<<bits - 1
		if pv.path.SP() != pv.And(before, pv.world.Word(^mask)) {
			continue
		}
		low := pv.Extract(before, 0, bits)
		zeros, ones := pv.KnownBits(low)
		for excess := range mask + 1 {
			if when := pv.Simplify(pv.Eq(low, pv.Const(bits, excess))); excess&zeros == 0 && excess&ones == ones && when != term.False {
				all = append(all, branch{when, pv.AddConst(before, -excess)})
			}
		}
	}
	return all
}

// stackPointers returns the values that SP may have, each the base of a stack plus a constant. Any other is a fault.
func (pv *Prover) stackPointers(sp term.Term) (all []branch) {
	p := pv.path
	stacks := p.Stacks()
	leaves := func(arm branch, stack *contract.Region) term.Term {
		low, high := p.SPRange(stack)
		return pv.And(arm.when, pv.Not(pv.isWithin(pv.Sub(arm.value, stack.Base), low, high)))
	}
	for _, arm := range pv.arms(nil, term.True, pv.Simplify(sp)) {
		stack := stacks[0]
		if len(stacks) > 1 && pv.findValues(leaves(arm, stack)) {
			stack = stacks[1]
		}
		if pv.mayFault(leaves(arm, stack)) {
			continue
		}
		for _, v := range pv.values(arm.when, pv.Sub(arm.value, stack.Base)) {
			all = append(all, branch{v.when, pv.Add(stack.Base, v.value)})
		}
	}
	return all
}

// targets appends where a jump may go, each as tryToArrive takes it. Anywhere else is a fault.
func (pv *Prover) targets(all []branch, target term.Term) []branch {
	p := pv.path
	for _, arm := range pv.arms(make([]branch, 0, 2), term.True, pv.Simplify(target)) {
		if _, plain := p.Resolve(arm.value); plain || arm.value == p.ReturnAddress || arm.value == p.Destination {
			all = append(all, arm)
		} else {
			all = pv.searchTargets(all, arm)
		}
	}
	return all
}

// searchTargets is for a target that takes the solver to place.
func (pv *Prover) searchTargets(all []branch, target branch) []branch {
	p, c := pv.path, pv.contract
	exits := []term.Term{p.ReturnAddress}
	for i := range c.Gates {
		if g := &c.Gates[i]; g.Module == nil {
			exits = append(exits, p.AddressOfGate(g))
		}
	}
	known := term.False
	for _, exit := range exits {
		known = pv.Or(known, pv.Eq(target.value, exit))
	}
	// Of a symbol that lies outside the files, only the start is known.
	inside := func(r *contract.Region) term.Term {
		if r.Module.Missing != "" {
			return pv.Eq(target.value, r.Base)
		}
		return pv.isWithin(pv.Sub(target.value, r.Base), r.Start, r.End-1)
	}
	for _, r := range p.Modules() {
		known = pv.Or(known, inside(r))
	}
	if pv.mayFault(pv.And(target.when, pv.Not(known))) {
		return all
	}
	take := func(cond term.Term) (when term.Term, possible bool) {
		if when = pv.And(target.when, cond); when == term.False || !pv.findValues(when) {
			return when, false
		}
		target.when = pv.And(target.when, pv.Not(cond))
		return when, true
	}
	for _, r := range p.Modules() {
		if when, possible := take(inside(r)); possible {
			for _, offset := range pv.values(when, pv.Sub(target.value, r.Base)) {
				if r.Holds(p.Signed(p.Number(offset.value)), 1) {
					all = append(all, branch{offset.when, pv.Add(r.Base, offset.value)})
				}
			}
		}
	}
	for _, exit := range exits {
		if when, possible := take(pv.Eq(target.value, exit)); possible {
			all = append(all, branch{when, exit})
		}
	}
	return all
}

// mayFault reports whether a condition can hold, and if so makes that a fault. With that doubt
// standing, the caller need not follow the values for which it does not.
func (pv *Prover) mayFault(when term.Term) bool {
	if !pv.findValues(when) {
		return false
	}
	pv.owe(when, pv.faultHere())
	return true
}

// findValues looks for values that take the path in hand and meet a condition, and leaves them for eval.
func (pv *Prover) findValues(cond term.Term) bool {
	answer := pv.satisfy(pv.factsWith(cond))
	if pv.spend(0); answer == solve.Unknown {
		panic(exhausted{})
	}
	return answer == solve.Satisfiable
}

// isFeasible is a quicker findValues, which ignores the premises and may err towards yes.
func (pv *Prover) isFeasible(cond term.Term) bool {
	answer := pv.check(pv.factsWith(cond))
	pv.spend(0)
	return answer != solve.Unsatisfiable
}

func (pv *Prover) factsWith(cond term.Term) []term.Term {
	return slices.Concat(pv.path.facts, pv.world.Givens(), []term.Term{cond})
}

// stray is for an access by the stub that has left the region from which its address counts.
func (pv *Prover) stray(at term.Term, size int) {
	p := pv.path
	if reason := p.WhyNowhereIsUnsure(); reason != "" {
		pv.GiveUp(term.True, reason)
		return
	}
	if number, constant := pv.Value(at); constant && number < address.PageSize && p.AtNullFault != nil && len(p.Givens()) == 0 {
		p.AtNullFault(&p.Path)
		p.ended = true
		return
	}
	// A run shows the fault only if the access does not hit some other region by chance, so such values are tried first.
	misses := term.True
	for _, r := range p.Regions {
		if r.Rights != 0 && r.Module == nil {
			misses = pv.And(misses, pv.Not(pv.And(r.Present, pv.isWithin(pv.Sub(at, r.Base), r.Start, r.End-int64(size)))))
		}
	}
	pv.fault(misses)
	pv.fault(term.True)
}
