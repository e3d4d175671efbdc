package prove

import (
	"slices"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/engine/solve"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// check asks the solver, out of the budget.
func (pv *Prover) check(conds []term.Term) solve.Answer {
	units := max(pv.ticksLeft()/ticksPerUnit, 0)
	pv.solver.SetBudget(units)
	answer := pv.solver.Check(conds...)
	pv.budget.ticks += (units - pv.solver.Budget()) * ticksPerUnit
	return answer
}

// satisfy looks for values that meet some conditions and every premise, and leaves them for eval.
// The premises are many and rarely matter, so the solver gets one only once its answer has broken it.
func (pv *Prover) satisfy(conds []term.Term) solve.Answer {
	pv.assign(false)
	if !slices.ContainsFunc(conds, func(cond term.Term) bool { return pv.eval(cond) == 0 }) {
		return solve.Satisfiable
	}
	for {
		if answer := pv.check(append(slices.Clip(pv.lemmas), conds...)); answer != solve.Satisfiable {
			return answer
		}
		pv.assign(true)
		pv.budget.ticks += int64(16 * len(pv.world.Regions))
		known := len(pv.lemmas)
		for premise := range pv.path.PremisesAtRisk(pv.eval, pv.isSolvedFor) {
			if pv.ticksLeft() < 0 || pv.bytesKept() > mostBytes*5/4 {
				return solve.Unknown
			}
			if pv.eval(premise.Holds) == 0 {
				pv.lemmas = append(pv.lemmas, premise.Holds)
			}
		}
		if len(pv.lemmas) == known {
			return solve.Satisfiable
		}
	}
}

// assign has eval use the samples, overlaid if asked with the solver's last answer.
func (pv *Prover) assign(solved bool) {
	pv.record.solved = solved
	pv.evaluator.Reset(pv.valueOf)
}

func (pv *Prover) valueOf(v term.Term, word int) uint64 {
	value := pv.variable(v).sample(word)
	if pv.record.solved {
		bits, mask := pv.solver.Word(v, word)
		value = bits&mask | value&^mask
	}
	return value
}

func (pv *Prover) isSolvedFor(input term.Term) bool {
	for word := range (pv.Width(input) + 63) / 64 {
		if _, mask := pv.solver.Word(input, word); mask != 0 {
			return true
		}
	}
	return false
}

// eval returns a term's value under the last assignment, or 0 if it has none.
func (pv *Prover) eval(t term.Term) uint64 {
	if value, known := pv.evaluator.Eval(t); known {
		return value
	}
	return 0
}

type variableWord struct {
	variable term.Term
	word     int
}

// settings turns the values that satisfy last found into changes to the chosen frame.
// They are exact if they make the conditions hold whatever the CPU leaves undefined.
func (pv *Prover) settings(conds []term.Term) (all []contract.Setting, exact bool) {
	var needed []variableWord
	if pv.record.solved {
		for v, word := range pv.solver.Words() {
			needed = append(needed, variableWord{v, word})
		}
	}
	pv.evaluator.Reset(func(v term.Term, word int) uint64 {
		needed = append(needed, variableWord{v, word})
		return pv.valueOf(v, word)
	})
	exact = !slices.ContainsFunc(conds, func(cond term.Term) bool { return pv.eval(cond) == 0 })
	calls := pv.numberCalls(func(s *sighting) bool { return pv.eval(s.when) != 0 })
	all, seen := pv.record.caseSettings(), map[variableWord]bool{}
	for _, n := range needed {
		v, value := pv.variable(n.variable), pv.valueOf(n.variable, n.word)
		call, reached := calls[v.sighting]
		if width := pv.Width(n.variable) - 64*n.word; width < 64 {
			value &= 1<<width - 1
		}
		// Only what is declared at the entry has the same sample in a run as here.
		if isSample := (v.sighting == atEntry || v.sighting == inLayout) && value == v.sample(n.word); reached && !isSample && !seen[n] {
			seen[n], all = true, append(all, contract.Setting{Name: v.settingName(call, n.word), Value: value})
		}
	}
	return all, exact
}

// numberCalls returns the number that a run would give each sighting's call, if it is taken.
func (pv *Prover) numberCalls(taken func(*sighting) bool) map[int]int {
	calls, count := map[int]int{atEntry: 0, inMemory: 0, inLayout: 0}, 0
	for i := pv.record.current().firstSighting; i < len(pv.record.sightings); i++ {
		if s := &pv.record.sightings[i]; s.isCall && taken(s) {
			count++
			calls[i] = count
		}
	}
	return calls
}

// doubtHere returns the doubt of a walk that ran out of budget, with values that lead to where it was.
func (pv *Prover) doubtHere() Doubt {
	doubt := Doubt{Key: contract.Completes.Key(), PC: pv.path.PC, Reason: pv.overBudget(), OutOfBudget: true}
	if doubt.HasSettings = pv.satisfy(pv.path.facts) == solve.Satisfiable; doubt.HasSettings {
		doubt.Settings, _ = pv.settings(pv.path.facts)
	}
	return doubt
}
