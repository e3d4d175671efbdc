//go:build conformance

package conformance

import (
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stubcheck/stubcheck/conformance/internal/instgen"
	"github.com/stubcheck/stubcheck/conformance/internal/native"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/machine/lift"
)

var (
	lifterTrials = flag.Int("lifter.trials", 40_000, "about how many trials each TestLifter test makes for an instruction set")
	lifterSeed   = flag.Uint64("lifter.seed", 1, "the seed of those trials")
)

// lifterTraits is what the bench needs to know of an instruction set.
type lifterTraits struct {
	// toNative and fromNative translate a state. Slots that the CPU cannot show keep their values.
	toNative   func(*slotValues) native.Registers
	fromNative func(native.Registers, *slotValues)
	// signals says how the CPU reports each fault. One that it does not report runs on.
	signals  map[lift.Fault]syscall.Signal
	pastTrap uint64
}

// lifterBench compares the lifter with a CPU, and sums up the differences by kind.
type lifterBench struct {
	*instgen.Generator
	lifterTraits
	t       *testing.T
	set     *disasm.Set
	lifter  *lifterRun
	machine *emu.Machine
	cpu     *native.CPU
	process *native.Process
	data    *native.Region
	values  []byte // what data is cut from

	nativeRuns  int
	completed   map[string]int // by name
	counts      map[string]int
	differences map[string][]string
}

func openLifterBench(t *testing.T, isa cpu.ISA, traits lifterTraits) *lifterBench {
	b := &lifterBench{
		lifterTraits: traits, t: t, set: disasm.For(isa), lifter: newLifterRun(isa), cpu: nativeCPU(t, isa).WithExtensions(),
		completed: map[string]int{}, counts: map[string]int{}, differences: map[string][]string{},
	}
	b.Generator = &instgen.Generator{Rand: rand.New(rand.NewPCG(*lifterSeed, uint64(isa))), ISA: isa}
	b.Pointer = func() uint64 {
		return trialData + b.Uint64N(trialDataLen)&^instgen.Pick[uint64](b.Generator, 0, 15, 15)
	}
	for range 1 << 16 {
		b.values = binary.LittleEndian.AppendUint64(b.values, b.Value())
	}
	var err error
	if b.machine, err = emu.New(isa); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.machine.Close)
	t.Cleanup(b.stopProcess)
	return b
}

func (b *lifterBench) stopProcess() {
	if process := b.process; process != nil {
		b.process = nil
		if err := process.Close(); err != nil {
			b.t.Fatal(err)
		}
	}
}

// drawData returns memory for a trial. It is shared: copy it before a change.
func (b *lifterBench) drawData() []byte {
	return b.values[8*b.IntN((len(b.values)-trialDataLen)/8):][:trialDataLen]
}

// page surrounds a trial's code with breakpoints.
func (b *lifterBench) page(trial *lifterTrial) []byte {
	page := bytes.Repeat(b.set.Trap, 4096/len(b.set.Trap))
	copy(page[trialStart-trialPage:], trial.code)
	return page
}

func (b *lifterBench) liftConstants(trial *lifterTrial) lifted {
	return b.lifter.run(trial, b.page(trial), false)
}

// runNatively also returns the state at the stop. Memory is in b.data.
func (b *lifterBench) runNatively(trial *lifterTrial, slots slotValues) (native.Stop, slotValues) {
	if b.nativeRuns%20_000 == 0 { // a process has a limited life
		b.stopProcess()
		var err error
		if b.process, err = b.cpu.Start(); err != nil {
			b.t.Fatal(err)
		}
		b.data = b.process.Map(trialData, trialDataLen, native.ReadWrite)
	}
	b.nativeRuns++
	b.process.LoadCode(trialPage, b.page(trial))
	copy(b.data.Bytes, trial.data)
	regs := b.toNative(&trial.slots)
	regs.PC = trialStart
	stop := b.process.Resume(regs)
	if stop.Signal == 0 {
		b.t.Fatalf("%s ended the child process", b.spell(trial))
	}
	if stop.Signal == syscall.SIGTRAP {
		stop.PC -= b.pastTrap
	}
	b.fromNative(stop.Registers, &slots)
	return stop, slots
}

// try runs a trial on the CPU, and compares that with the lifter on constants, which is given, and then on variables.
func (b *lifterBench) try(trial *lifterTrial, onConstants lifted) {
	switch {
	case onConstants.unmodelled:
		b.counts["declined"]++
		return
	case onConstants.strayed && mayHitTheRunner(onConstants.stray), mayHitTheRunner(onConstants.pc):
		b.counts["too near the runner"]++
		return
	}
	stop, actual := b.runNatively(trial, onConstants.slots)
	completed := b.compare(trial, "on constants", onConstants, stop, &actual)
	b.tryMachine(trial, onConstants, stop, &actual)
	onVariables := b.lifter.run(trial, b.page(trial), true)
	b.compare(trial, "on variables", onVariables, stop, &actual)
	if !completed {
		b.counts["faulted"]++
		return
	}
	b.counts["completed"]++
	b.completed[trial.name]++
	if onVariables.unknown != (slotValues{}) {
		b.counts["completed with unknown bits"]++
	}
}

// compare reports whether both ran to the end. After a fault, nothing else counts.
func (b *lifterBench) compare(trial *lifterTrial, how string, end lifted, stop native.Stop, actual *slotValues) bool {
	var signals []syscall.Signal // any of them may come first
	for _, fault := range end.faults {
		if signal, reported := b.signals[fault]; reported {
			signals = append(signals, signal)
		}
	}
	if end.strayed {
		signals = append(signals, syscall.SIGSEGV)
	}
	// Outside the trial's code, a jump has completed and its target is at fault.
	faulted := stop.PC-trialStart < uint64(len(trial.code))
	switch {
	case end.lost || end.unmodelled:
		b.differ(trial, "flow "+how, "it hangs on an unknown value, or is declined only here")
		return false
	case faulted != (signals != nil), faulted && !slices.Contains(signals, stop.Signal):
		b.differ(trial, "fault "+how, "the lifter expects %q, and the CPU stops with %q at %#x for %#x", signals, stop.Signal, stop.PC, stop.Address)
		return false
	case faulted:
		return false
	case end.pc != stop.PC:
		b.differ(trial, "next instruction "+how, "%#x, really %#x", end.pc, stop.PC)
	}
	for _, info := range lift.Slots(b.ISA) {
		if s := info.Slot; (end.slots[s]^actual[s])&^end.unknown[s] != 0 {
			b.differ(trial, "state "+how, "%s goes from %#x to %#x, really to %#x; control %#x",
				info.Name, trial.slots[s], end.slots[s], actual[s], trial.slots[lift.FPControl])
			break
		}
	}
	for address, unknown := range end.unknownData {
		end.data[address-trialData] |= b.data.Bytes[address-trialData] & unknown
	}
	if !bytes.Equal(end.data, b.data.Bytes) {
		i := 0
		for end.data[i] == b.data.Bytes[i] {
			i++
		}
		b.differ(trial, "memory "+how, "%#x holds %#x, really %#x", trialData+i, end.data[i], b.data.Bytes[i])
	}
	return true
}

// tryOtherInputs follows try. It takes from other all the bits that the opaque results are said not to depend on,
// and the CPU must give those results again.
func (b *lifterBench) tryOtherInputs(trial *lifterTrial, other slotValues) {
	end := b.lifter.end
	if !b.lifter.onVariables || end.unknown == (slotValues{}) {
		return
	}
	inputs, opaque := b.lifter.opaqueInputs()
	if !opaque {
		return
	}
	changed := *trial
	for s, kept := range inputs {
		changed.slots[s] = trial.slots[s]&kept | other[s]&^kept
	}
	_, first := b.runNatively(trial, end.slots)
	_, second := b.runNatively(&changed, end.slots)
	b.counts["repeated with other inputs"]++
	for _, info := range lift.Slots(b.ISA) {
		if s := info.Slot; (first[s]^second[s])&end.unknown[s] != 0 {
			b.differ(trial, "inputs", "%s is %#x or %#x for the same inputs", info.Name, first[s], second[s])
		}
	}
}

func (b *lifterBench) spell(trial *lifterTrial) string {
	var lines []string
	for at := 0; at < len(trial.code); at += b.set.Decode(trial.code[at:]).Len {
		lines = append(lines, b.set.Format(trial.code[at:], trialStart+uint64(at), nil))
	}
	return fmt.Sprintf("%x (%s)", trial.code, strings.Join(lines, "; "))
}

func (b *lifterBench) differ(trial *lifterTrial, what, format string, args ...any) {
	kind := trial.name + ": " + what
	b.differences[kind] = append(b.differences[kind], b.spell(trial)+": "+fmt.Sprintf(format, args...))
}

// report fails for each kind of difference, and for each of the names that no completed trial had.
func (b *lifterBench) report(names []string) {
	b.t.Logf("%d kinds: %v", len(b.completed), b.counts)
	for _, name := range names {
		if b.completed[name] == 0 {
			b.t.Errorf("%s was never run to its end", name)
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(b.differences)) {
		cases := b.differences[kind]
		b.t.Errorf("%s, %d times, as in\n%s", kind, len(cases), strings.Join(cases[:min(len(cases), 3)], "\n"))
	}
}
