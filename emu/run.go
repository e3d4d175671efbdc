package emu

import (
	"fmt"

	"github.com/stubcheck/stubcheck/emu/internal/unicorn"
	"github.com/stubcheck/stubcheck/internal/disasm"
)

// MostComputedTargets is how many places in an image may be found only by running it. Each costs more than the last.
const MostComputedTargets = 1000

// Cause says why a run stopped. After Gate and Trap it may go on; the rest end it.
type Cause uint8

// The causes. Each speaks of the last step.
const (
	Gate       Cause = iota + 1 // it is the arrival at the gate at Address
	Trap                        // it ran a breakpoint; Address is that of the next instruction
	Forbidden                   // it is a privileged, system-call or undefined instruction, and did not run
	Untrusted                   // the engine may get it wrong, and it did not run
	WildJump                    // it leads to Address, which is neither code nor a gate
	BadEntry                    // it is the first, and no instruction can start at its Address
	Tangled                     // it leads to Address, one more than the MostComputedTargets
	BadRead                     // it read unmapped memory at Address
	BadWrite                    // it wrote unmapped memory at Address
	CodeWrite                   // it wrote to executable memory at Address
	Misaligned                  // its operand at Address is not 16-aligned
	Exception                   // the CPU raised one, as for a division by zero
	OverBudget                  // it came after Budget others
)

// Stop says why and where a run stopped.
type Stop struct {
	Cause   Cause
	Address uint64
}

// Run runs from pc until a Stop. An error means that the engine itself failed.
func (m *Machine) Run(pc uint64) (Stop, error) {
	for {
		if m.InstAt(pc) == nil && !m.isGate(pc) {
			switch {
			case !m.canDecode(pc) && len(m.Steps()) == 0:
				m.logStep(pc)
				return Stop{BadEntry, pc}, nil
			case !m.canDecode(pc):
				return Stop{WildJump, pc}, nil
			case m.program.computed >= MostComputedTargets:
				return Stop{Tangled, pc}, nil
			}
			if err := m.discover(pc); err != nil {
				return Stop{}, err
			}
		}
		if inst := m.InstAt(pc); inst != nil && !inst.Class.Runs() {
			return m.refuse(pc), nil
		}
		reason, address, err := m.engine.Run(pc)
		if err != nil {
			m.faulted, m.wear = true, bytesPerEngine
			return Stop{}, err
		}
		if pc = m.set.Wrap(address); reason == unicorn.BadFetch && pc != address {
			continue // the engine does not wrap a conditional branch round the 32-bit address space
		}
		if reason != unicorn.Target || !m.canDecode(address) {
			stop := m.interpret(reason, address)
			m.faulted = m.faulted || stop.Cause != Gate && stop.Cause != Trap
			return stop, nil
		}
		// A computed jump into code that has no permit. Decode it, and take the jump again.
		if m.program.computed >= MostComputedTargets {
			return Stop{Tangled, address}, nil
		}
		if err := m.discover(address); err != nil {
			return Stop{}, err
		}
		if !m.InstAt(address).Class.Runs() {
			return m.refuse(address), nil
		}
		pc = m.takeBackStep()
	}
}

// discover decodes the code at a computed target.
func (m *Machine) discover(address uint64) error {
	m.program.computed++
	m.explore(address)
	return m.publishExits()
}

// undoLastStep takes back the accesses of the last step.
func (m *Machine) undoLastStep() {
	accesses, last := m.engine.Accesses.Items(), len(m.Steps())-1
	keep := len(accesses)
	for keep > m.setup && int(accesses[keep-1].Step) == last {
		keep--
	}
	m.undo(keep)
}

// takeBackStep undoes a jump, call or return that may have half run, and gives its address.
func (m *Machine) takeBackStep() uint64 {
	m.undoLastStep()
	last := len(m.Steps()) - 1
	step := m.Steps()[last]
	m.Registers()[m.set.SP()].Low = step.SP
	m.engine.Steps.Resize(last)
	return step.PC
}

// logStep logs a step that never reaches the engine.
func (m *Machine) logStep(pc uint64) {
	regs := m.Registers()
	m.engine.Steps.Append(Step{PC: pc, SP: regs[m.set.SP()].Low, FP: regs[m.set.FP()].Low})
}

// refuse stops at an instruction that may not run.
func (m *Machine) refuse(pc uint64) Stop {
	m.logStep(pc)
	if m.InstAt(pc).Class == disasm.Untrusted {
		return Stop{Untrusted, pc}
	}
	return Stop{Forbidden, pc}
}

func (m *Machine) interpret(reason unicorn.Reason, address uint64) Stop {
	switch reason {
	case unicorn.Gate:
		return Stop{Gate, address}
	case unicorn.Interrupt:
		pc := m.Steps()[len(m.Steps())-1].PC
		if inst := m.InstAt(pc); inst != nil && inst.Class == disasm.Trap {
			return Stop{Trap, pc + uint64(inst.Len)}
		}
		return Stop{Exception, pc}
	case unicorn.Exited, unicorn.NoPermit, unicorn.BadFetch:
		m.wear = bytesPerEngine // the block at an exit is empty, so no rewrite of the code would drop it
		if reason == unicorn.NoPermit {
			m.engine.Steps.Resize(len(m.Steps()) - 1)
		}
		if m.InstAt(address) != nil {
			return m.refuse(address)
		}
		return Stop{WildJump, address}
	case unicorn.Target:
		return Stop{WildJump, address}
	case unicorn.WrongLength:
		return Stop{Untrusted, address}
	case unicorn.Mode:
		return Stop{Untrusted, m.Steps()[len(m.Steps())-1].PC}
	case unicorn.BadRead:
		return Stop{BadRead, address}
	case unicorn.BadWrite:
		m.undoLastStep()
		return Stop{BadWrite, address}
	case unicorn.CodeWrite:
		return Stop{CodeWrite, address}
	case unicorn.Misaligned:
		return Stop{Misaligned, address}
	case unicorn.BadMXCSR:
		return Stop{Exception, address}
	case unicorn.Budget:
		return Stop{OverBudget, address}
	}
	panic(fmt.Sprint("emu: unknown reason ", reason))
}
