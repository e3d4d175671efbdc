package term_test

import (
	"flag"
	"math/rand/v2"
	"runtime/debug"
	"testing"

	"github.com/stubcheck/stubcheck/internal/machine/term"
	"github.com/stubcheck/stubcheck/internal/machine/term/termtest"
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

// checkSumAgainstItsPart compares x+j with x+y+k, which a pool seldom does with narrow enough ranges.
func checkSumAgainstItsPart(t *testing.T, a *term.Arena, seed uint64) {
	a.Reset()
	r := rand.New(rand.NewPCG(seed, 0))
	within := func() term.Range {
		low := r.Uint64N(100)
		return term.Range{Min: low, Max: low + 1 + r.Uint64N(40)}
	}
	xs, ys, j, k := within(), within(), r.Uint64N(64)-32, r.Uint64N(64)-32
	x, y := a.Bounded(8, xs), a.Bounded(8, ys)
	part, sum := a.AddConst(x, j), a.AddConst(a.Add(x, y), k)
	below, above, e := a.Ult(part, sum), a.Ult(sum, part), a.NewEvaluator()
	for _, values := range [][2]uint64{{xs.Min, ys.Min}, {xs.Min, ys.Max}, {xs.Max, ys.Min}, {xs.Max, ys.Max}} {
		e.Reset(func(v term.Term, _ int) uint64 { return map[term.Term]uint64{x: values[0], y: values[1]}[v] })
		isBelow, _ := e.Eval(below)
		isAbove, _ := e.Eval(above)
		if p, s := byte(values[0]+j), byte(values[0]+values[1]+k); (isBelow == 1) != (p < s) || (isAbove == 1) != (s < p) {
			t.Fatalf("seed %d: %d and %d compare as %d and %d", seed, p, s, isBelow, isAbove)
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
		checkSumAgainstItsPart(t, a, seed)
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
