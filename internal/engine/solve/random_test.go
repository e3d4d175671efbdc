package solve

import (
	"flag"
	"slices"
	"testing"

	"github.com/stubcheck/stubcheck/internal/machine/term"
	"github.com/stubcheck/stubcheck/internal/machine/term/termtest"
)

var seeds = flag.Uint64("solve.seeds", 300, "how many pools of random terms to check")

func newSolver(t testing.TB) (*term.Arena, *Solver) {
	a := term.New()
	s := New(a)
	t.Cleanup(s.Close)
	return a, s
}

func restart(a *term.Arena, s *Solver) {
	a.Reset()
	s.Reset()
	s.SetBudget(defaultBudget)
}

// checkModel evaluates the conditions on the model, with the bits that it leaves open all 0 and all 1.
func checkModel(t *testing.T, a *term.Arena, s *Solver, conds ...term.Term) {
	t.Helper()
	e := a.NewEvaluator()
	for _, open := range []uint64{0, ^uint64(0)} {
		e.Reset(func(v term.Term, word int) uint64 {
			bits, mask := s.Word(v, word)
			if a.Width(v) > 64 {
				return bits | open&^mask
			}
			r := a.Bounds(v)
			if mask == 0 {
				return r.Min&^open | r.Max&open
			}
			value := (bits | open&^mask) & (1<<a.Width(v) - 1)
			if value < r.Min || value > r.Max || value&(1<<r.AlignBits-1) != 0 {
				t.Fatalf("t%d is %#x, outside %+v", v, value, r)
			}
			return value
		})
		for _, cond := range conds {
			if value, _ := e.Eval(cond); value != 1 {
				t.Fatalf("t%d is false in the model", cond)
			}
		}
	}
}

// searchOnly decides without normalising or simulating, which would answer for all small formulas.
func searchOnly(s *Solver, conds []term.Term) Answer {
	s.model = s.model[:0]
	var roots []literal
	for _, cond := range conds {
		root, _ := s.blaster.blast(cond, &s.left)
		if root == zero {
			return Unsatisfiable
		}
		if root != one {
			roots = append(roots, root)
		}
	}
	for _, p := range s.cone.split(&s.blaster.circuit, roots) {
		answer := s.searcher.search(&s.blaster.circuit, p, &s.left)
		if answer != Satisfiable {
			return answer
		}
	}
	s.readModel()
	return Satisfiable
}

func TestAnswersAgreeWithBruteForce(t *testing.T) {
	a, s := newSolver(t)
	var counts [3]int
	for seed := range *seeds {
		restart(a, s)
		g := termtest.New(a, seed, 2+int(seed%2))
		for range 30 {
			g.Next()
		}
		for query := range 12 {
			var conds []term.Term
			holds := slices.Repeat([]bool{true}, g.Worlds)
			for range 1 + query%3 {
				sample := g.Next()
				value := (seed + uint64(query)) % (1 << sample.Width)
				conds = append(conds, a.Eq(sample.Term, a.Const(sample.Width, value)))
				for world := range holds {
					holds[world] = holds[world] && sample.Values[world] == value
				}
			}
			want := Unsatisfiable
			if slices.Contains(holds, true) {
				want = Satisfiable
			}
			counts[want]++
			for _, check := range []func() Answer{func() Answer { return s.Check(conds...) }, func() Answer { return searchOnly(s, conds) }} {
				got := check()
				if got != want {
					t.Fatalf("seed %d: %v are %v, want %v\n%v", seed, conds, got, want, g)
				}
				if want == Satisfiable {
					checkModel(t, a, s, conds...)
				}
			}
		}
	}
	if min(counts[Satisfiable], counts[Unsatisfiable]) < int(*seeds) {
		t.Errorf("too few of one answer: %v", counts)
	}
}

func TestGatesComputeThePlainValues(t *testing.T) {
	a, s := newSolver(t)
	for seed := range *seeds {
		restart(a, s)
		g := termtest.New(a, seed, []int{64, 32, 8, 13, 64, 5}[seed%6])
		for range 25 {
			g.Next()
		}
		b := &s.blaster
		for _, sample := range g.Pool {
			b.blast(sample.Term, &s.left)
		}
		var all part
		for id := 1; id < len(b.gates); id++ {
			all.gates = append(all.gates, gateID(id))
			if input := &b.gates[id]; input.kind == inputGate {
				for world := range g.Worlds {
					input.lanes |= g.Assignment(world)(b.words[input.x].v, 0) >> input.y & 1 << world
				}
			}
		}
		evaluate(&b.circuit, all)
		for _, sample := range g.Pool {
			for world, want := range sample.Values {
				var got uint64
				for i, l := range b.vector(sample.Term) {
					got |= (b.gates[l.gate()].lanes>>world ^ uint64(l)) & 1 << i
				}
				if got != want {
					t.Fatalf("seed %d: t%d = %s is %#x, want %#x\n%v", seed, sample.Term, sample.Text, got, want, g)
				}
			}
		}
	}
}

// The plain form of an operation is built on fresh variables, of which no rewrite can make use,
// and those are then wired to the gates of the real operands.
func TestRewritesEqualThePlainFormForAllValues(t *testing.T) {
	a, s := newSolver(t)
	b := &s.blaster
	var counts [3]int
	for seed := range *seeds / 2 {
		restart(a, s)
		g := termtest.New(a, seed, []int{5, 8, 16, 32, 64, 6}[seed%6])
		for range 20 {
			g.Next()
		}
		for _, sample := range g.Pool {
			s.SetBudget(defaultBudget)
			var fresh [3]term.Term
			for i, operand := range sample.Operands {
				if operand != term.None {
					b.blast(operand, &s.left)
					start, _ := b.starts.Get(operand)
					fresh[i] = a.Var(a.Width(operand))
					b.starts.Set(fresh[i], start)
				}
			}
			plain := sample.Build(fresh)
			b.blast(plain, &s.left)
			b.blast(sample.Term, &s.left)
			s.roots = append(s.roots[:0], b.equal(b.vector(plain), b.vector(sample.Term)).not())
			s.SetBudget(10_000)
			answer := Unsatisfiable
			if s.roots[0] != zero {
				answer = s.decide()
			}
			if answer == Satisfiable || s.roots[0] == one {
				t.Fatalf("seed %d: t%d = %s is not %s\n%v", seed, sample.Term, sample.Text, a.Format(sample.Term), g)
			}
			counts[answer]++
		}
	}
	t.Logf("%d proved, %d too hard", counts[Unsatisfiable], counts[Unknown])
	if counts[Unknown]*20 > counts[Unsatisfiable] {
		t.Error("too few were proved")
	}
}
