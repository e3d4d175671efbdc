//go:build conformance

package conformance

import (
	"slices"

	"github.com/stubcheck/stubcheck/conformance/internal/native"
	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/machine/lift"
)

// tryMachine gives a trial of the lifter's to emu, which shares its instructions between Unicorn and the lifter,
// and compares the whole state with the CPU's. From onConstants it takes only the way out, and which bits are not defined.
func (b *lifterBench) tryMachine(trial *lifterTrial, onConstants lifted, stop native.Stop, actual *slotValues) {
	image := emu.Image{Base: trialStart, Code: trial.code, Entries: []int{0}, Data: []emu.Region{{Start: trialData, Size: trialDataLen}}}
	switch exit := onConstants.pc; {
	case onConstants.lost || exit-trialData < trialDataLen || exit%uint64(b.set.Alignment) != 0:
		return // no gate can lie there
	case !onConstants.strayed:
		image.Gates = []uint64{exit}
	}
	end, cause := b.runMachine(trial, image, false)
	if cause == emu.Untrusted && b.mayBeOpaque(onConstants) || cause == emu.Forbidden && b.jumpedIntoItself() {
		b.counts["declined by the machine"]++
		return
	}
	b.counts["run by the machine"]++
	if cause == emu.Exception {
		end.faults = append(slices.Clone(onConstants.faults), lift.DivideError)
	}
	if cause == emu.WildJump && onConstants.strayed { // a call whose push and target are both wild
		end.strayed, end.unmodelled = true, false
	}
	b.excuse(&end, onConstants)
	if !b.compare(trial, "in the machine", end, stop, actual) || onConstants.faults != nil {
		return
	}
	// A run that ends well may go unlogged. A change of mode costs translations, so only some do.
	if b.counts["run by the machine"]%2 == 0 {
		end, _ = b.runMachine(trial, image, true)
		b.excuse(&end, onConstants)
		b.compare(trial, "in the machine, unlogged", end, stop, actual)
	}
}

// mayBeOpaque reports whether the last step was the lifter's, and may have needed an opaque value.
func (b *lifterBench) mayBeOpaque(onConstants lifted) bool {
	steps := b.machine.Steps()
	return b.machine.InstAt(steps[len(steps)-1].PC).Class == disasm.Untrusted && onConstants.unknown != slotValues{}
}

// jumpedIntoItself reports a last step within the one before. The CPU completes such an instruction with the traps after the code.
func (b *lifterBench) jumpedIntoItself() bool {
	steps := b.machine.Steps()
	last := len(steps) - 1
	return last > 0 && steps[last].PC-steps[last-1].PC < uint64(b.machine.InstAt(steps[last-1].PC).Len)
}

// excuse marks the bits that are undefined or opaque.
func (b *lifterBench) excuse(end *lifted, onConstants lifted) {
	end.unknown, end.unknownData = onConstants.unknown, onConstants.unknownData
	for address, unknown := range end.unknownData {
		end.data[address-trialData] &^= unknown
	}
}

func (b *lifterBench) runMachine(trial *lifterTrial, image emu.Image, unlogged bool) (lifted, emu.Cause) {
	m := b.machine
	if err := m.Load(image); err != nil {
		b.t.Fatal(err)
	}
	m.SetUnlogged(unlogged)
	m.Write(trialData, trial.data)
	for _, info := range lift.Slots(b.ISA) {
		m.SetSlot(info.Slot, trial.slots[info.Slot])
	}
	stop, err := m.Run(trialStart)
	if err != nil {
		b.t.Fatalf("%s: %v", b.spell(trial), err)
	}
	end := lifted{pc: stop.Address, data: slices.Clone(trial.data)}
	for _, info := range lift.Slots(b.ISA) {
		end.slots[info.Slot] = m.Slot(info.Slot)
	}
	switch stop.Cause {
	case emu.Gate:
		m.Read(trialData, end.data)
	case emu.BadRead, emu.BadWrite, emu.CodeWrite:
		end.strayed = true
	case emu.Misaligned:
		end.faults = []lift.Fault{lift.MisalignedOperand}
	case emu.Exception:
	default:
		end.unmodelled = true
	}
	return end, stop.Cause
}
