package replay

import (
	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/contract"
)

// Run is what happened in one frame. It lasts until its Runner's next.
type Run struct {
	Log
	Path       *contract.Path // as it ended, with the violations
	Transcript contract.Transcript

	Reachable []int        // the offsets of the instructions to which a known path leads
	Changes   []emu.Change // if it was traced
	Entry     emu.Registers
	Handover  *Moment // the first time at the trap or the callee; nil if never
	End       Moment
	Outcome   contract.Outcome

	Interruption string // why the run was cut short, if it was
	Endless      bool
	lifted       int // steps that the lifter took for Unicorn
	// GaveUp, if not empty, follows "the instruction at offset N" for GaveUpAt, and says why the run proves nothing.
	GaveUp   string
	GaveUpAt int
}

// Work says how long the run took, counted in plain steps.
func (r *Run) Work() int {
	const perLifted, perCall, perByteTranslated = 30, 400, 8
	return len(r.Steps) + len(r.Accesses) + perLifted*r.lifted + perCall*r.Path.Calls + perByteTranslated*len(r.Contract.Code)
}

// Moment is the state just before a step.
type Moment struct {
	Step      int
	Registers emu.Registers
}

// SP returns the stub's SP just before a step. On arrival at a routine, that is SP before the call.
func (r *Run) SP(step int) uint64 {
	at, isa := &r.Steps[step], r.Contract.ISA
	isHandover := r.Handover != nil && step == r.Handover.Step
	if r.Contract.Contains(at.PC) || step == r.End.Step && r.Outcome != 0 && r.Outcome != contract.Faulted && !isHandover {
		return at.SP
	}
	return isa.Wrap(at.SP + uint64(isa.PushedByCall()))
}

// Argument returns the first 8 bytes at most that were handed over for a declared parameter. Handover must be set.
func (r *Run) Argument(arg int) uint64 {
	at := r.Contract.Legend.Params()[arg].To[0]
	size := min(at.Size, 8)
	if at.OnStack() {
		return r.Load(r.Handover.Step, r.SP(r.Handover.Step)+uint64(at.Offset), size)
	}
	return r.Handover.Registers[at.Reg].Low & (1<<(8*size) - 1)
}
