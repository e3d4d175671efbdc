package verify

import (
	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/disasm"
)

func checkCompletion(r *Run) {
	// A write to the code is the memory check's to report.
	if r.Outcome == Faulted && r.stop.Cause != emu.CodeWrite && r.passedVerifiedEntry() {
		r.failFault("the stub")
	}
}

// failFault reports why the run was cut short.
func (r *Run) failFault(subject string) *problem {
	step, offset := r.End.Step, r.Offset(r.End.Step)
	address, inst := r.describeAddress(step, r.stop.Address), r.set.Decode(r.Stub.Code[offset:])
	switch r.stop.Cause {
	case emu.BadEntry:
		return r.fail(offset, "%s is entered at %#x, where no instruction can start", subject, r.stop.Address)
	case emu.Trap:
		return r.fail(offset, "%s runs a breakpoint that is not the probe", subject)
	case emu.Forbidden:
		return r.fail(offset, "%s runs %s", subject, map[disasm.Class]string{
			disasm.Undefined: "an undefined instruction", disasm.Privileged: "a privileged instruction", disasm.SystemCall: "a system call",
		}[inst.Class])
	case emu.WildJump:
		return r.failWildJump(subject, &inst, address)
	case emu.BadRead:
		return r.blameBase(r.fail(offset, "%s faults reading %s", subject, address), &inst)
	case emu.BadWrite, emu.CodeWrite:
		return r.blameBase(r.fail(offset, "%s faults writing %s", subject, address), &inst)
	case emu.Misaligned:
		return r.fail(offset, "%s faults on %s, which this instruction needs 16-aligned", subject, address)
	case emu.OverBudget:
		return r.fail(offset, "%s is still running after 1,000,000 instructions or 1,000 calls", subject)
	}
	return r.fail(offset, "%s raises a CPU exception, such as a division error", subject)
}

// blameBase asks where the pointer of a faulting access came from.
func (r *Run) blameBase(p *problem, inst *disasm.Inst) *problem {
	if inst.HasBase {
		p.foundAt(r.End.Step, Place{Reg: inst.Base}, r.cutBits(r.End.Registers[inst.Base].Low)).evidence.aside = true
	}
	return p
}

func (r *Run) failWildJump(subject string, inst *disasm.Inst, address string) *problem {
	step := r.End.Step
	verb := [...]string{disasm.Next: "runs on to", disasm.Branch: "goes to", disasm.Jump: "jumps to", disasm.Call: "calls", disasm.Return: "returns to"}[inst.Flow]
	p := r.fail(r.Offset(step), "%s %s %s, which is not an instruction of its own, its caller or a routine", subject, verb, address)
	switch {
	case inst.Via == disasm.ViaRegister:
		p.foundAt(step, Place{Reg: inst.TargetReg}, 0).evidence.aside = true
	case inst.Flow == disasm.Return:
		p.foundAt(step, InMemory(r.Steps[step].SP), 0).evidence.aside = true
	}
	return p
}
