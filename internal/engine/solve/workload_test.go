package solve

import (
	"testing"

	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// A workload asks until it is done or the budget is gone, and returns its last answer.
type workload struct {
	name string
	run  func(a *term.Arena, s *Solver) Answer
}

func distributes(width int) func(*term.Arena, *Solver) Answer {
	return func(a *term.Arena, s *Solver) Answer {
		x, y, z := a.Var(width), a.Var(width), a.Var(width)
		return s.Check(a.Not(a.Eq(a.Mul(x, a.Add(y, z)), a.Add(a.Mul(x, y), a.Mul(x, z)))))
	}
}

// invert asks for an input that a chain of rounds turns into a constant.
func invert(rounds int, round func(a *term.Arena, x term.Term) term.Term) func(*term.Arena, *Solver) Answer {
	return func(a *term.Arena, s *Solver) Answer {
		x := a.Var(64)
		for range rounds {
			x = round(a, x)
		}
		answer := Unknown
		for i := uint64(0); s.Budget() > 0; i++ {
			answer = s.Check(a.Eq(x, a.Const(64, 0x1234_5678_9abc_def0+i)))
		}
		return answer
	}
}

func mix(a *term.Arena, x term.Term) term.Term {
	return a.Add(a.Xor(x, a.LShr(x, a.Const(64, 17))), a.Concat(a.Extract(x, 0, 41), a.Extract(x, 41, 23)))
}

func square(a *term.Arena, x term.Term) term.Term { return a.Xor(a.Mul(x, x), a.UMulHigh(x, x)) }

func many(query func(a *term.Arena, i uint64) term.Term) func(*term.Arena, *Solver) Answer {
	return func(a *term.Arena, s *Solver) Answer {
		answer := Satisfiable
		for i := uint64(0); i < 100_000 && answer != Unknown; i++ {
			answer = s.Check(query(a, i))
		}
		return answer
	}
}

// exhausting holds workloads that no budget is enough for.
var exhausting = []workload{
	{"distribute12", distributes(12)},
	{"distribute32", distributes(32)},
	{"distribute64", distributes(64)},
	{"factor", func(a *term.Arena, s *Solver) Answer {
		x, y := a.ZeroExtend(a.Var(32), 64), a.ZeroExtend(a.Var(32), 64)
		return s.Check(a.Eq(a.Mul(x, y), a.Const(64, 1<<61-1)))
	}},
	{"divide", func(a *term.Arena, s *Solver) Answer {
		x, y, z := a.Var(64), a.Or(a.Var(64), a.Const(64, 1)), a.Or(a.Var(64), a.Const(64, 1))
		return s.Check(a.Not(a.Eq(a.UDiv(a.UDiv(x, y), z), a.UDiv(a.UDiv(x, z), y))))
	}},
	{"pigeons", func(a *term.Arena, s *Solver) Answer {
		var pigeons, apart []term.Term
		for range 33 {
			pigeon := a.Var(5)
			for _, other := range pigeons {
				apart = append(apart, a.Not(a.Eq(pigeon, other)))
			}
			pigeons = append(pigeons, pigeon)
		}
		return s.Check(apart...)
	}},
	{"mix5", invert(5, mix)},
	{"mix60", invert(60, mix)},
	{"mix20", invert(20, mix)},
	{"mix200", invert(200, mix)},
	{"mix800", invert(800, mix)},
	{"mix100000", invert(100_000, mix)},
	{"square2", invert(2, square)},
	{"square16", invert(16, square)},
	{"choices", invert(100_000, func(a *term.Arena, x term.Term) term.Term {
		return a.Ite(a.Ult(x, a.Var(64)), a.AddConst(x, 3), a.Not(x))
	})},
	{"tinySearches", many(func(a *term.Arena, i uint64) term.Term {
		x := a.Var(32)
		return a.Eq(a.Add(x, a.LShr(x, a.Const(32, 3))), a.Const(32, i*0x9e3779b1))
	})},
	{"endlessLoop", func(a *term.Arena, s *Solver) Answer { return loop(a, s, 1<<30, pointerBelowEnd) }},
}

func loop(a *term.Arena, s *Solver, rounds uint64, goesOn func(a *term.Arena, x, y term.Term, i uint64) term.Term) Answer {
	x, y := a.Var(64), a.Var(64)
	var path []term.Term
	for i := range rounds {
		cond := goesOn(a, x, y, i)
		for _, branch := range []term.Term{a.Not(cond), cond} {
			answer := s.Check(append(path, branch)...)
			if answer != Satisfiable {
				return answer
			}
		}
		path = append(path, cond)
	}
	return Satisfiable
}

func pointerBelowEnd(a *term.Arena, pointer, end term.Term, i uint64) term.Term {
	return a.Ult(a.AddConst(pointer, i), end)
}

// enumerate returns Unsatisfiable once it has found just that many values.
func enumerate(a *term.Arena, s *Solver, t term.Term, count int) Answer {
	var others []term.Term
	e := a.NewEvaluator()
	for {
		answer := s.Check(others...)
		if answer != Satisfiable {
			if len(others) != count {
				return Unknown
			}
			return answer
		}
		e.Reset(func(v term.Term, word int) uint64 { bits, _ := s.Word(v, word); return bits })
		value, _ := e.Eval(t)
		others = append(others, a.Not(a.Eq(t, a.Const(64, value))))
	}
}

// ordinary holds workloads that real stubs bring.
var ordinary = []struct {
	want Answer
	workload
}{
	{Satisfiable, workload{"countDown", func(a *term.Arena, s *Solver) Answer {
		return loop(a, s, 256, func(a *term.Arena, x, _ term.Term, i uint64) term.Term { return a.Not(a.IsZero(a.AddConst(x, -i))) })
	}}},
	{Satisfiable, workload{"countUp", func(a *term.Arena, s *Solver) Answer {
		return loop(a, s, 256, func(a *term.Arena, x, _ term.Term, i uint64) term.Term {
			return a.Slt(a.Const(32, i), a.Extract(x, 0, 32))
		})
	}}},
	{Satisfiable, workload{"pointerLoop", func(a *term.Arena, s *Solver) Answer { return loop(a, s, 256, pointerBelowEnd) }}},
	{Unsatisfiable, workload{"enumerateByte", func(a *term.Arena, s *Solver) Answer {
		return enumerate(a, s, a.AddConst(a.Mul(a.ZeroExtend(a.Var(8), 64), a.Const(64, 12)), 0x40_1234), 256)
	}}},
	{Unsatisfiable, workload{"enumerateSum", func(a *term.Arena, s *Solver) Answer {
		index := a.Extract(a.Add(a.Var(32), a.Var(32)), 20, 8)
		return enumerate(a, s, a.AddConst(a.Mul(a.ZeroExtend(index, 64), a.Const(64, 8)), 0x40_1234), 256)
	}}},
	{Unsatisfiable, workload{"carryIdentity", func(a *term.Arena, s *Solver) Answer {
		x, y := a.Var(32), a.Var(32)
		return s.Check(a.Not(a.Eq(a.Add(x, y), a.Add(a.Or(x, y), a.And(x, y)))))
	}}},
	{Satisfiable, workload{"tinyQueries", many(func(a *term.Arena, i uint64) term.Term {
		return a.Eq(a.Var(32), a.Const(32, i))
	})}},
}

func TestOrdinaryWorkloadsFitTheBudget(t *testing.T) {
	a, s := newSolver(t)
	for _, w := range ordinary {
		restart(a, s)
		if got := w.run(a, s); got != w.want {
			t.Errorf("%s is %v, want %v", w.name, got, w.want)
		}
	}
}

// The second run has the first one's searches to remember.
func TestExhaustionIsUnknownAndRepeatable(t *testing.T) {
	a, s := newSolver(t)
	for _, w := range exhausting {
		var terms [2]int
		for i := range terms {
			restart(a, s)
			s.SetBudget(20_000)
			if got := w.run(a, s); got != Unknown || s.Budget() != 0 {
				t.Errorf("%s is %v with %d left", w.name, got, s.Budget())
			}
			terms[i] = a.Len()
		}
		if terms[0] != terms[1] {
			t.Errorf("%s got as far as %v terms", w.name, terms)
		}
	}
}

// The time of each workload should be near its units in microseconds, or below.
func benchmark(b *testing.B, w workload) {
	b.Run(w.name, func(b *testing.B) {
		a, s := newSolver(b)
		for b.Loop() {
			restart(a, s)
			w.run(a, s)
		}
		b.ReportMetric(float64(defaultBudget-s.Budget()), "units/op")
	})
}

func BenchmarkOrdinary(b *testing.B) {
	for _, w := range ordinary {
		benchmark(b, w.workload)
	}
}

func BenchmarkExhausting(b *testing.B) {
	for _, w := range exhausting {
		benchmark(b, w)
	}
}
