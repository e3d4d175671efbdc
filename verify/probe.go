package verify

import (
	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

// probeKind is the dtrace wrapper. It is observed as DTrace would: by a trap written over its nop.
type probeKind struct {
	*session
	unfit      string // why no trap can be written
	patched    bool
	readsCode  bool
	readsProbe bool
	repeats    []recipe // of patched runs, to be made again without the trap
}

func (k *probeKind) plan() callconv.Plan                    { return k.target.ProbePlan(k.stub.Signature) }
func (k *probeKind) handoverName() string                   { return "the probe" }
func (k *probeKind) fixedMemory() []emu.Region              { return nil }
func (k *probeKind) routineID(symbol stub.Symbol) RoutineID { return symbol }
func (k *probeKind) doubt() string                          { return "" }
func (k *probeKind) describe(uint64) string                 { return "" }
func (k *probeKind) permits(*Run, emu.Access) bool          { return false }

func (k *probeKind) recipes(list []recipe) []recipe {
	offset := k.stub.PatchOffset
	if k.machine.Straddler(offset, len(k.set.Nop)) >= 0 {
		k.unfit = "lies inside an instruction"
	} else if !k.set.IsNop(k.stub.Code[offset:]) {
		k.unfit = "does not hold the probe's nop"
	}
	return k.constantRecipes(list)
}

func (k *probeKind) needsSearch() bool { return k.readsCode || !k.onlyCopies() }

// encore repeats frames without the trap. One is enough, unless the stub can tell by reading its own probe.
func (k *probeKind) encore() []recipe { return k.repeats }

func (k *probeKind) setClasses(f *Frame, expected, actual uint64) {
	f.Registers[k.target.ExpectedClass].Low = expected
	k.store(f.receiver+uint64(k.objects.ClassOffset), actual>>k.objects.ClassShift, k.objects.ClassSize)
}

func (k *probeKind) prepare(r *Run) error {
	patch := k.unfit == "" && !r.Frame.recipe.unpatched
	if patch == k.patched {
		return nil
	}
	if k.patched = patch; patch {
		return k.machine.Patch(k.stub.PatchOffset, k.set.Trap)
	}
	return k.machine.Patch(k.stub.PatchOffset, k.set.Nop)
}

func (k *probeKind) address() uint64 { return k.stub.Base + uint64(k.stub.PatchOffset) }

func (k *probeKind) trap(r *Run) bool {
	own := k.patched && r.Steps[len(r.Steps)-1].PC == k.address()
	if own {
		r.handOver()
	}
	return own
}

func (k *probeKind) ran(r *Run) {
	if !k.patched {
		return
	}
	for i := range r.Accesses {
		if span := spanOf(&r.Accesses[i]); span.Overlaps(r.codeSpan()) {
			k.readsCode = true
			k.readsProbe = k.readsProbe || span.Overlaps(emu.Span{Start: k.address(), Size: uint64(len(k.set.Nop))})
		}
	}
	if r.Frame.Entry != ClassMiss && (len(k.repeats) == 0 || k.readsProbe) {
		again := r.Frame.recipe
		again.unpatched, again.wasIntact = true, r.returnedIntact()
		k.repeats = append(k.repeats, again)
	}
}

func (k *probeKind) wanted(r *Run, arg int) (bits uint64, size int) {
	kind, value := k.stub.Signature.Params[arg].Kind().Unboxed(), r.Frame.Values[arg]
	size = k.session.plan.Out.Args[arg].Size
	switch {
	case kind == signature.String:
		return 0, 0
	case kind.IsReference() || value.Null:
		return 0, size
	}
	return lowBytes(kind.Extend(value.Bits), size), size
}

func checkProbe(r *Run) {
	k, offset := &r.probe, r.Stub.PatchOffset
	if k.unfit != "" {
		if start := r.machine.Straddler(offset, 1); start >= 0 {
			offset = start
		}
		r.fail(offset, "patch_offset %d %s", r.Stub.PatchOffset, k.unfit)
		return
	}
	passes := r.handovers
	if !k.patched {
		for _, step := range r.Steps {
			if step.PC == k.address() {
				passes++
			}
		}
	}
	switch {
	case passes > 1 && r.stop.Cause != emu.OverBudget:
		r.fail(offset, "one path runs the probe %d times", passes)
	case passes == 0 && (r.Outcome == Returned && r.Frame.Entry != ClassMiss || r.Outcome == Left && r.Frame.Entry == Verified) && r.passedVerifiedEntry():
		r.fail(r.lastBranch(), "a path from the verified entry misses the probe at offset %d", offset)
	case !k.patched && r.Frame.recipe.wasIntact != r.returnedIntact():
		r.fail(offset, "the stub returns differently once a trap is written over the probe")
	}
}

// lastBranch returns the offset of the last jump that the run took, or else that of the probe.
func (r *Run) lastBranch() int {
	for step := r.End.Step - 2; step >= 0; step-- {
		pc := r.Steps[step].PC
		if inst := r.machine.InstAt(pc); inst != nil && r.Stub.Contains(r.Steps[step+1].PC) && r.Steps[step+1].PC != pc+uint64(inst.Len) {
			return r.Offset(step)
		}
	}
	return r.Stub.PatchOffset
}
