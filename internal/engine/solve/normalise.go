package solve

import "github.com/stubcheck/stubcheck/internal/machine/term"

// maxSplits bounds the case splits of one query.
const maxSplits = 24

// normaliser tries to refute a query by rewriting alone.
type normaliser struct {
	arena     *term.Arena
	seen      term.Map[bool] // whether each atom is stated or denied
	pending   []term.Term
	conjuncts []term.Term
	newest    int // the first conjunct of the last condition
	facts     []term.Term
	splits    int

	paidSteps int64
	paidTerms int
}

// normalise returns conditions that are equivalent to conds, or that those cannot hold.
func (n *normaliser) normalise(conds []term.Term, left *meter) (simpler []term.Term, refuted bool) {
	a := n.arena
	n.paidSteps, n.paidTerms = a.Steps(), a.Len()
	defer n.pay(left)
	consistent := n.flatten(conds)
	if !consistent || !left.pay(priceTermStep*int64(len(n.conjuncts))) {
		return n.conjuncts, !consistent
	}
	// Plain conjuncts are facts, under which the others and the newest are simplified.
	goal, newest := term.True, term.True
	n.facts = n.facts[:0]
	for i, conjunct := range n.conjuncts {
		if i == len(n.conjuncts)-1 || a.Pivot(conjunct) != term.None {
			if goal = a.And(goal, conjunct); i >= n.newest {
				newest = a.And(newest, conjunct)
			}
		} else {
			n.facts = append(n.facts, conjunct)
		}
		if i%1024 == 1023 && !n.pay(left) {
			return n.conjuncts, false
		}
	}
	// The older conditions often have nothing to do with it, and would use up the splits.
	if n.splits = 0; newest != goal && n.refute(a.Under(newest, n.facts), left) {
		return nil, true
	}
	goal = a.Under(goal, n.facts)
	n.splits = 0
	if n.refute(goal, left) {
		return nil, true
	}
	n.facts = append(n.facts, goal)
	return n.facts, false
}

// flatten lists the conjuncts of conds once each, and reports whether none denies another.
func (n *normaliser) flatten(conds []term.Term) bool {
	n.seen.Reset()
	n.seen.Set(term.True, true)
	n.conjuncts = n.conjuncts[:0]
	for _, cond := range conds {
		if n.arena.Width(cond) != 1 {
			panic("solve: a condition must have width 1")
		}
		n.pending, n.newest = append(n.pending[:0], cond), len(n.conjuncts)
		for len(n.pending) > 0 {
			conjunct := n.pending[len(n.pending)-1]
			n.pending = n.pending[:len(n.pending)-1]
			n.paidSteps--
			node, atom := n.arena.Node(conjunct), conjunct
			if node.Op == term.OpXorConst {
				atom = node.A
			}
			stated, seen := n.seen.Get(atom)
			switch {
			case seen && stated != (atom == conjunct):
				return false
			case seen:
			case node.Op == term.OpAnd:
				n.pending = append(n.pending, node.B, node.A)
			default:
				n.conjuncts = append(n.conjuncts, conjunct)
			}
			n.seen.Set(atom, atom == conjunct)
		}
	}
	return true
}

// refute reports whether goal, which is simplified under the facts, is False in every case of a few splits.
func (n *normaliser) refute(goal term.Term, left *meter) bool {
	a := n.arena
	pivot := a.Pivot(goal)
	if pivot == term.None || n.splits == maxSplits || !n.pay(left) {
		return goal == term.False
	}
	n.splits++
	for _, fact := range [2]term.Term{pivot, a.Not(pivot)} {
		n.facts = append(n.facts, fact)
		refuted := n.refute(a.Under(goal, n.facts), left)
		n.facts = n.facts[:len(n.facts)-1]
		if !refuted {
			return false
		}
	}
	return true
}

// pay pays for the arena's work since the last payment.
func (n *normaliser) pay(left *meter) bool {
	steps, terms := n.arena.Steps()-n.paidSteps, n.arena.Len()-n.paidTerms
	n.paidSteps, n.paidTerms = n.arena.Steps(), n.arena.Len()
	return left.pay(priceTermStep*steps + priceNewTerm*int64(terms))
}
