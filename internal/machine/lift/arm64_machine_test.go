package lift

import (
	"encoding/binary"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

type arm64Machine struct{ testMachine }

// newARM64Machine starts with a variable in each register, and with SP and the link as they are at a call.
func newARM64Machine() *arm64Machine {
	m := &arm64Machine{testMachine{Arena: term.New(), decoder: NewDecoder(cpu.ARM64)}}
	m.restart()
	return m
}

func (m *arm64Machine) restart() {
	m.clear(cpu.ARM64)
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
