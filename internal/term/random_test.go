package term_test

import (
	"flag"
	"runtime/debug"
	"testing"

	"github.com/stubcheck/stubcheck/internal/term"
	"github.com/stubcheck/stubcheck/internal/term/termtest"
)

var seeds = flag.Uint64("term.seeds", 4000, "how many pools of random terms to check")

func checkPool(t *testing.T, a *term.Arena, seed uint64) {
	a.Reset()
	g := termtest.New(a, seed, []int{4, 5, 8, 8, 16, 32, 64, 64, 64, 2, 6, 33, 3, 7, 64, 4}[seed%16])
	for range 40 {
		g.Next()
	}
	facts := []termtest.Sample{g.Pick(1), g.Pick(1)}
	var assumed []term.Term
	for _, s := range g.Pool {
		assumed = append(assumed, a.Under(s.Term, []term.Term{facts[0].Term, facts[1].Term}))
	}
	e := a.NewEvaluator()
	for world := range g.Worlds {
		e.Reset(g.Assignment(world))
		for i, s := range g.Pool {
			want := s.Values[world]
			got, known := e.Eval(s.Term)
			if got != want || !known || a.Width(s.Term) != s.Width || want < a.Min(s.Term) || want > a.Max(s.Term) {
				t.Fatalf("seed %d: t%d = %s is %#x in [%#x, %#x], want %#x\n%v", seed, s.Term, s.Text, got, a.Min(s.Term), a.Max(s.Term), want, g)
			}
			if got, _ := e.Eval(assumed[i]); got != want && facts[0].Values[world]&facts[1].Values[world] == 1 {
				t.Fatalf("seed %d: t%d under t%d and t%d is %#x, want %#x\n%v", seed, s.Term, facts[0].Term, facts[1].Term, got, want, g)
			}
		}
	}
}

func TestRewritesKeepTheValue(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(1 << 20)) // rules that undo each other fail quickly
	a := term.New()
	for seed := range *seeds {
		checkPool(t, a, seed)
		if seed%64 == 0 {
			checkWidePool(t, a, seed)
		}
	}
	fired := a.TakeFired()
	for i, name := range ruleNames(t) {
		if !fired[i] {
			t.Errorf("rule%s never fired", name)
		}
	}
}

func TestNoOperationIsCostly(t *testing.T) {
	a := term.New()
	var most int64
	for seed := range *seeds / 100 {
		a.Reset()
		g := termtest.New(a, seed, 64)
		for range 1000 {
			before := a.Steps()
			g.Next()
			most = max(most, a.Steps()-before)
		}
	}
	if most > 20_000 {
		t.Errorf("one took %d steps", most)
	}
}
