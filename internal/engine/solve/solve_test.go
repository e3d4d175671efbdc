package solve

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/internal/machine/term"
)

func expect(t *testing.T, s *Solver, want Answer, conds ...term.Term) {
	t.Helper()
	got := s.Check(conds...)
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestCaseSplitsNeedNoGates(t *testing.T) {
	a, s := newSolver(t)
	c, d, x, y, z := a.Var(1), a.Var(1), a.Var(64), a.Var(64), a.Var(64)
	outside := a.Ite(c, a.Mul(x, a.Ite(d, y, z)), a.Mul(z, a.Ite(d, y, z)))
	inside := a.Ite(d, a.Mul(y, a.Ite(c, x, z)), a.Mul(z, a.Ite(c, x, z)))
	expect(t, s, Unsatisfiable, a.Ult(x, y), a.Not(a.Eq(outside, inside)))
	expect(t, s, Unsatisfiable, c, d, a.Not(c))
	if len(s.blaster.bits) != 0 {
		t.Error("gates were built")
	}
}

func TestAWideVariableCostsOnlyTheBitsInUse(t *testing.T) {
	a, s := newSolver(t)
	stack, x := a.Var(1<<27), a.Var(8)
	conds := []term.Term{a.Eq(x, a.Const(8, 3)), a.Eq(a.Extract(stack, 64*1000+56, 16), a.Const(16, 0xbeef))}
	expect(t, s, Satisfiable, conds...)
	var got string
	for v, word := range s.Words() {
		bits, mask := s.Word(v, word)
		got += fmt.Sprintf("%d.%d=%x/%x ", v-stack, word, bits, mask)
	}
	if want := "0.1000=ef00000000000000/ff00000000000000 0.1001=be/ff 1.0=3/ff "; got != want || len(s.blaster.gates) > 100 {
		t.Errorf("got %s from %d gates, want %s", got, len(s.blaster.gates), want)
	}
}

func TestUndefinedAndOpaqueAreFree(t *testing.T) {
	a, s := newSolver(t)
	f := a.Opaque(1, 32, a.Var(32), term.None, term.None)
	expect(t, s, Satisfiable, a.Ult(f, a.Undefined(32)), a.Eq(a.Extract(a.Undefined(128), 60, 32), f))
	for v := range s.Words() {
		t.Errorf("t%d is in the model", v)
	}
	expect(t, s, Unsatisfiable, a.Ult(f, a.Const(32, 10)), a.Ult(a.Const(32, 20), f))
}

func TestRangesAreEnforced(t *testing.T) {
	a, s := newSolver(t)
	v, x := a.Bounded(64, term.Range{Min: 1000, Max: 2001, AlignBits: 3}), a.Var(64)
	for value := uint64(980); value < 2060; value += 4 {
		want := Unsatisfiable
		if value >= 1000 && value <= 2001 && value%8 == 0 {
			want = Satisfiable
		}
		expect(t, s, want, a.Eq(v, x), a.Ule(x, a.Const(64, value)), a.Ule(a.Const(64, value), x))
	}
}

// transcript is all that a caller can see of some searches.
func transcript(a *term.Arena, s *Solver, budget int64) (text string) {
	restart(a, s)
	s.SetBudget(budget)
	for i := range uint64(6) {
		x, y := a.Var(16), a.Var(16)
		sum := a.Add(a.Or(x, y), a.And(x, y))
		for _, cond := range []term.Term{a.Not(a.Eq(a.Add(x, y), sum)), a.Eq(sum, a.Const(16, 12345+i)), a.Eq(a.Mul(x, y), a.Const(16, 54321))} {
			text += fmt.Sprintln(s.Check(cond), s.Budget())
			for v, word := range s.Words() {
				text += fmt.Sprintln(s.Word(v, word))
			}
		}
	}
	return text
}

func TestEarlierWorkLeavesNoTrace(t *testing.T) {
	a, used := newSolver(t)
	whole := transcript(a, used, defaultBudget)
	needed := defaultBudget - used.Budget()
	if strings.Contains(whole, "unknown") || len(used.searcher.remembered) == 0 {
		t.Fatalf("nothing to remember in\n%s", whole)
	}
	for budget := int64(0); budget < needed*9/8; budget += needed/15 + 1 {
		b, fresh := newSolver(t)
		got, want := transcript(a, used, budget), transcript(b, fresh, budget)
		if got != want || strings.Contains(got, "unknown") != (budget <= needed) {
			t.Fatalf("with %d of %d, got\n%s\nwant\n%s", budget, needed, got, want)
		}
	}
}

func TestNothingIsPrinted(t *testing.T) {
	out, err := exec.Command(os.Args[0], "-test.run=TestAnswersAgreeWithBruteForce", "-solve.seeds=40").CombinedOutput()
	if err != nil || !strings.HasPrefix(string(out), "PASS\n") {
		t.Errorf("%v: %s", err, out)
	}
}
