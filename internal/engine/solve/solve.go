// Package solve decides whether conditions over terms can hold together.
//
// A query goes through these stages until one answers it:
//  1. Rewriting, with a few case splits (normalise.go).
//  2. Translation to gates (blast.go), which fall into parts that share no input (cone.go).
//  3. Simulation of each part on likely inputs, or on all if they are few (simulate.go).
//  4. Search by CaDiCaL (search.go).
//
// Answers, models and costs depend only on the arena, the budget and the calls since Reset.
package solve

import (
	"cmp"
	"iter"
	"slices"

	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// Answer is the outcome of a query.
type Answer uint8

// Unknown means that the query needs more than the budget, or too much memory.
const (
	Unknown Answer = iota
	Unsatisfiable
	Satisfiable
)

func (a Answer) String() string { return [...]string{"unknown", "unsatisfiable", "satisfiable"}[a] }

// Solver answers queries about the terms of one arena. It is not safe for concurrent use.
// Undefined and Opaque terms may take any values: a model says nothing of them.
type Solver struct {
	left       meter
	normaliser normaliser
	blaster    blaster
	cone       cone
	simulator  simulator
	searcher   searcher
	roots      []literal
	model      []modelWord // sorted
}

type modelWord struct {
	wordKey
	bits, mask uint64
}

// New returns a solver with a budget of 5,000,000. It must be closed.
func New(arena *term.Arena) *Solver {
	s := &Solver{normaliser: normaliser{arena: arena}, blaster: blaster{arena: arena}}
	s.blaster.reset()
	s.SetBudget(defaultBudget)
	return s
}

// Close frees what the solver holds outside Go's heap.
func (s *Solver) Close() { s.searcher.stop() }

// Reset must follow a Reset of the arena. It keeps the budget.
func (s *Solver) Reset() {
	s.left -= s.left % unit
	s.model = s.model[:0]
	if len(s.blaster.bits) > 0 {
		s.forgetCircuit()
	}
}

func (s *Solver) forgetCircuit() {
	s.searcher.stop()
	s.blaster.reset()
	s.simulator.random.Seed(0, 0)
}

// Check decides whether all the conditions can hold. It is fastest with the newest condition last.
func (s *Solver) Check(conds ...term.Term) Answer {
	s.model = s.model[:0]
	switch {
	case slices.Contains(conds, term.False):
		return Unsatisfiable
	case !slices.ContainsFunc(conds, func(cond term.Term) bool { return cond != term.True }):
		return Satisfiable
	case !s.left.pay(priceQuery):
		return Unknown
	}
	conds, refuted := s.normaliser.normalise(conds, &s.left)
	if refuted {
		return Unsatisfiable
	}
	if s.blaster.fuller(2) {
		s.forgetCircuit()
	}
	s.roots = s.roots[:0]
	for _, cond := range conds {
		root, ok := s.blaster.blast(cond, &s.left)
		switch {
		case !ok:
			return Unknown
		case root == zero:
			return Unsatisfiable
		case root != one:
			s.roots = append(s.roots, root)
		}
	}
	return s.decide()
}

func (s *Solver) decide() Answer {
	c := &s.blaster.circuit
	parts := s.cone.split(c, s.roots)
	if !s.left.pay(priceVisit * int64(len(s.cone.gates)+len(s.roots))) {
		return Unknown
	}
	for _, p := range parts {
		answer := s.simulator.simulate(c, p, &s.left)
		if answer == Unknown {
			answer = s.searcher.search(c, p, &s.left)
		}
		if answer != Satisfiable {
			return answer
		}
	}
	s.readModel()
	return Satisfiable
}

func (s *Solver) readModel() {
	b := &s.blaster
	for _, id := range s.cone.gates {
		if g := &b.gates[id]; g.kind == inputGate {
			w := &b.words[g.x]
			if w.mask == 0 && b.arena.Node(w.v).Op == term.OpVar {
				s.model = append(s.model, modelWord{wordKey: w.wordKey})
			}
			w.mask |= 1 << g.y
		}
	}
	for i := range s.model {
		m := &s.model[i]
		m.bits, m.mask = b.takeWord(m.wordKey)
	}
	slices.SortFunc(s.model, func(x, y modelWord) int { return compareWord(x, y.wordKey) })
}

func compareWord(m modelWord, key wordKey) int {
	return cmp.Or(cmp.Compare(m.v, key.v), cmp.Compare(m.index, key.index))
}

// Word gives, after Satisfiable, the bits of v from 64*word up, and a mask of those that the query depends on.
// Any values for the rest satisfy it too, if they keep Bounded variables in range.
// The mask of a Bounded variable is 0 or whole.
func (s *Solver) Word(v term.Term, word int) (bits, mask uint64) {
	i, ok := slices.BinarySearchFunc(s.model, wordKey{v, int32(word)}, compareWord)
	if !ok {
		return 0, 0
	}
	return s.model[i].bits, s.model[i].mask
}

// Words lists in order the variables and words whose mask is not 0.
func (s *Solver) Words() iter.Seq2[term.Term, int] {
	return func(yield func(term.Term, int) bool) {
		for _, m := range s.model {
			if !yield(m.v, int(m.index)) {
				return
			}
		}
	}
}
