package emu

import (
	"slices"

	"github.com/stubcheck/stubcheck/emu/internal/unicorn"
	"github.com/stubcheck/stubcheck/internal/disasm"
)

// program is the loaded code, decoded wherever control can go.
type program struct {
	decoder *disasm.Cache
	base    uint64
	code    []byte // guest memory
	entries []int

	insts   []*disasm.Inst // by offset; nil where no known path leads
	offsets []int          // of the decoded instructions
	exits   []uint64       // where a known path leads but nothing may run
	pending []uint64

	computed  int  // how many entries were found by running
	demandsSP bool // whether any instruction needs an aligned SP
}

// survey decodes afresh from the entries.
func (m *Machine) survey() error {
	p := &m.program
	p.insts = slices.Grow(p.insts[:0], len(p.code))[:len(p.code)]
	clear(p.insts)
	clear(m.engine.Permits.Resize(len(p.code)))
	p.offsets, p.exits, p.computed, p.demandsSP = p.offsets[:0], p.exits[:0], 0, false
	for _, entry := range p.entries {
		m.explore(p.base + uint64(entry))
	}
	return m.publishExits()
}

// explore decodes all that direct control flow reaches from start. It is closed: each
// successor of a permitted instruction is permitted too, or is a gate or an exit.
func (m *Machine) explore(start uint64) {
	p, permits := &m.program, m.engine.Permits.Items()
	for p.pending = append(p.pending[:0], start); len(p.pending) > 0; {
		address := m.set.Wrap(p.pending[len(p.pending)-1])
		p.pending = p.pending[:len(p.pending)-1]
		if !m.canDecode(address) {
			if !m.isGate(address) {
				p.exits = append(p.exits, address)
			}
			continue
		}
		offset := int(address - p.base)
		if p.insts[offset] != nil {
			continue
		}
		inst := p.decoder.Decode(p.code[offset:])
		p.insts[offset], p.offsets = inst, append(p.offsets, offset)
		if !inst.Class.Runs() {
			p.exits = append(p.exits, address)
			continue
		}
		permits[offset], p.demandsSP = permitFor(inst), p.demandsSP || inst.Demand == disasm.AlignedSP
		if inst.HasDirectTarget() {
			p.pending = append(p.pending, address+uint64(inst.Rel))
		}
		if inst.FallsThrough() {
			p.pending = append(p.pending, address+uint64(inst.Len))
		}
	}
}

// swapInst spares a survey where rewritten bytes replace one plain instruction with another.
func (m *Machine) swapInst(offset, size int) bool {
	p := &m.program
	fits := func(inst *Inst) bool {
		return inst != nil && inst.Len == size && inst.Class.Runs() && inst.Flow == disasm.Next && inst.Demand == disasm.NoDemand
	}
	inst := p.decoder.Decode(p.code[offset:])
	if !fits(p.insts[offset]) || !fits(inst) || m.Straddler(offset, size) >= 0 {
		return false
	}
	p.insts[offset], m.engine.Permits.Items()[offset] = inst, permitFor(inst)
	return true
}

// Straddler returns the offset of a reachable instruction that may run, and holds some of
// the size bytes at offset without starting at offset, or -1.
func (m *Machine) Straddler(offset, size int) int {
	for start := max(offset-disasm.MaxLen+1, 0); start < min(offset+size, len(m.program.insts)); start++ {
		if inst := m.program.insts[start]; inst != nil && inst.Class.Runs() && start != offset && start+inst.Len > offset {
			return start
		}
	}
	return -1
}

func (m *Machine) canDecode(address uint64) bool {
	return address-m.program.base < uint64(len(m.program.code)) && address&uint64(m.set.Alignment-1) == 0
}

func (m *Machine) isGate(address uint64) bool {
	return slices.Contains(m.engine.Gates.Items(), address)
}

func permitFor(inst *disasm.Inst) unicorn.Permit {
	permit := unicorn.Permit{Length: uint8(inst.Len)}
	switch {
	case inst.Via == disasm.ViaRegister:
		permit.Rule, permit.Reg = unicorn.TargetInReg, inst.TargetReg
	case inst.Via == disasm.ViaMemory:
		permit.Rule = unicorn.TargetInMemory
	case inst.Demand == disasm.AlignedOperand:
		permit.Rule = unicorn.Aligned
	case inst.Demand == disasm.ValidMXCSR:
		permit.Rule = unicorn.MXCSR
	case inst.Demand == disasm.PlainMXCSR:
		permit.Rule = unicorn.PlainMXCSR
	case inst.Demand == disasm.PlainFlags:
		permit.Rule = unicorn.PlainFlags
	case inst.Demand == disasm.KeptFlags:
		permit.Rule = unicorn.KeptFlags
	}
	return permit
}

func (m *Machine) publishExits() error {
	if len(m.program.exits) == 0 && !m.hasExits {
		return nil
	}
	m.hasExits = len(m.program.exits) > 0
	return m.engine.SetExits(m.program.exits)
}

// Inst is a decoded instruction.
type Inst = disasm.Inst

// InstAt returns the instruction at an address, or nil if no known path leads there. Do not change it.
func (m *Machine) InstAt(address uint64) *Inst {
	if !m.canDecode(address) {
		return nil
	}
	return m.program.insts[address-m.program.base]
}

// Reachable returns, in no order, the offsets of the instructions to which a known path leads.
func (m *Machine) Reachable() []int { return m.program.offsets }

// HasComputedTargets reports whether some of those were found only by running the code.
func (m *Machine) HasComputedTargets() bool { return m.program.computed > 0 }

// MisalignedSP returns the index of the first step that uses SP as a base while it is not 16-aligned, or -1.
// A real arm64 CPU faults there. The engine runs on, which lets the rest of the run be judged too.
func (m *Machine) MisalignedSP() int {
	if !m.program.demandsSP {
		return -1
	}
	for i, step := range m.Steps() {
		if step.SP%16 != 0 {
			if inst := m.InstAt(step.PC); inst != nil && inst.Demand == disasm.AlignedSP {
				return i
			}
		}
	}
	return -1
}
