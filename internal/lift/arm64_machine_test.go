package lift

import (
	"encoding/binary"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/term"
)

// arm64Machine runs straight code. Its memory knows only addresses that are the same term.
type arm64Machine struct {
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

// newARM64Machine starts with a variable in each register, and with SP and the link as they are at a call.
func newARM64Machine() *arm64Machine {
	m := &arm64Machine{Arena: term.New(), decoder: NewDecoder(cpu.ARM64)}
	m.restart()
	return m
}

func (m *arm64Machine) restart() {
	m.Reset()
	m.memory, m.faults, m.unmodelled, m.orders = map[term.Term]term.Term{}, map[Fault]term.Term{}, term.False, 0
	m.Start(m.Arena, cpu.ARM64)
	for _, info := range Slots(cpu.ARM64) {
		if info.Slot <= ThreadPointer || info.Slot == PACKey || info.Slot == SpuriousFailures {
			m.Set(m.Arena, info.Slot, m.Var(info.Width))
		}
	}
	m.slots[arm64SP] = m.Bounded(64, term.Range{Min: 1 << 20, Max: 1 << 47, AlignBits: 4})
	m.slots[arm64Link] = m.Bounded(64, term.Range{Min: 1 << 20, Max: 1 << 47, AlignBits: 2})
}

func (m *arm64Machine) decode(w uint32) *Inst {
	return m.decoder.Decode(binary.LittleEndian.AppendUint32(nil, w))
}

// run puts each word at the same address.
func (m *arm64Machine) run(words ...uint32) {
	for _, w := range words {
		m.nextPC = m.decode(w).Execute(m.Arena, &m.State, m, 0x1000)
	}
}

func (m *arm64Machine) Load(address term.Term, size int, order Order) term.Term {
	m.orders |= order
	if m.memory[address] == term.None {
		m.memory[address] = m.Var(64)
	}
	return resize(m.Arena, m.memory[address], 8*size)
}

func (m *arm64Machine) Store(address, value term.Term, order Order) {
	m.orders |= order
	m.memory[address], m.spAtStore = value, m.slots[arm64SP]
}

func (m *arm64Machine) Fence(order Order) { m.orders |= order }

func (m *arm64Machine) Fault(when term.Term, cause Fault) { m.faults[cause] = when }

func (m *arm64Machine) Unmodelled(when term.Term, _ string) { m.unmodelled = m.Or(m.unmodelled, when) }

func (m *arm64Machine) Decide(cond term.Term) bool {
	m.asked = cond
	return cond == term.True || cond != term.False && m.answer
}
