package lift

import (
	"testing"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/engine/solve"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

func TestTheSolverFollowsConversions(t *testing.T) {
	same := func(_ *term.Arena, v term.Term) term.Term { return v }
	tests := []struct {
		name, code string
		width      int // of the value that goes from rcx to rax
		becomes    func(*term.Arena, term.Term) term.Term
		answer     solve.Answer // to the question whether it can become anything else
	}{
		{"an int through a double", "f20f2ac1 f20f2cc0", 32, same, solve.Unsatisfiable},
		{"an int through a float", "f30f2ac1 f30f2cc0", 32, same, solve.Satisfiable},
		{"a long through a double", "f2480f2ac1 f2480f2cc0", 64, same, solve.Satisfiable},
		{"a short through a float", "0fbfc9 f30f2ac1 f30f2dc0", 16, same, solve.Unsatisfiable},
		{"a float through a double", "660f6ec1 f30f5ac0 f20f5ac0 660f7ec0", 32, same, solve.Satisfiable},
		{"a float through a double, but for NaNs", "660f6ec1 f30f5ac0 f20f5ac0 660f7ec0", 32, quieten, solve.Unsatisfiable},
		{"a float through x87 as a double", "51 d90424 dd1c24 dd0424 d91c24 58", 32, quieten, solve.Unsatisfiable},
	}
	for _, test := range tests {
		m := newX86Machine(cpu.AMD64)
		m.run(test.code)
		solver := solve.New(m.Arena)
		solver.SetBudget(2_000_000)
		want := test.becomes(m.Arena, m.Extract(m.was(cpu.RCX), 0, test.width))
		if got := solver.Check(m.Not(m.Eq(m.Extract(m.slots[General(cpu.RAX)], 0, test.width), want))); got != test.answer {
			t.Errorf("%s: %v, want %v", test.name, got, test.answer)
		}
		solver.Close()
	}
}
