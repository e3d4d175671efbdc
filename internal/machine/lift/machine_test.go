package lift

import (
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// testMachine runs straight code. Its memory knows only addresses that are the same term.
type testMachine struct {
	*term.Arena
	State
	decoder           *Decoder
	memory            map[term.Term]term.Term
	faults            map[Fault]term.Term
	unmodelled        term.Term
	orders            Order     // of all that it has done
	answer            bool      // to a question that is open
	asked             term.Term // the last question
	spAtStore, nextPC term.Term
}

// clear forgets everything, and starts with constants.
func (m *testMachine) clear(isa cpu.ISA) {
	m.Reset()
	m.memory, m.faults, m.unmodelled, m.orders = map[term.Term]term.Term{}, map[Fault]term.Term{}, term.False, 0
	m.Start(m.Arena, isa)
}

func (m *testMachine) Load(address term.Term, size int, order Order) term.Term {
	m.orders |= order
	if m.memory[address] == term.None {
		m.memory[address] = m.Var(64)
	}
	return resize(m.Arena, m.memory[address], 8*size)
}

func (m *testMachine) Store(address, value term.Term, order Order) {
	m.orders |= order
	m.memory[address], m.spAtStore = value, m.slots[General(m.isa.SP())]
}

func (m *testMachine) Fence(order Order) { m.orders |= order }

func (m *testMachine) Fault(when term.Term, cause Fault) { m.faults[cause] = when }

func (m *testMachine) Unmodelled(when term.Term, _ string) { m.unmodelled = m.Or(m.unmodelled, when) }

func (m *testMachine) Decide(cond term.Term) bool {
	m.asked = cond
	return cond == term.True || cond != term.False && m.answer
}
