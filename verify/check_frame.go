package verify

import (
	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/stub"
)

func frameLacks(s *stub.Stub) string {
	switch {
	case s.FrameComplete == nil && s.FrameWords == nil:
		return "in part: the stub declares neither frame_complete nor frame_words"
	case s.FrameComplete == nil:
		return "in part: the stub declares no frame_complete"
	case s.FrameWords == nil:
		return "in part: the stub declares no frame_words"
	}
	return ""
}

func checkFrame(r *Run) {
	step := r.Handover.Step
	if words := r.Stub.FrameWords; words != nil {
		if size := int64(r.Frame.CallerSP - r.handoverSP()); size%int64(r.word) != 0 || size/int64(r.word) != int64(*words) {
			r.Fail(step, "frame_words is %d, but at %s SP lies %d bytes below the caller's, and a word has %d", *words, r.kind.handoverName(), size, r.word)
		}
	}
	if r.Stub.FrameComplete != nil && !r.isAstray(r.handoverSP()) {
		r.checkWalkable(*r.Stub.FrameComplete)
	}
	r.parts.Clear()
	r.describeArguments(&r.parts)
	r.describeRecord(&r.parts, step)
	for _, overlap := range r.parts.Validate() {
		p := r.fail(r.Offset(step), "%s overlaps %s", r.describePart(overlap.Lower.Meaning), r.describePart(overlap.Upper.Meaning))
		if overlap.Lower.Meaning.arg != stub.NoArg && overlap.Upper.Meaning.arg != stub.NoArg {
			p.unless(ArgumentCheck, StringCheck) // the two agree here by chance, and differ in another frame
		}
	}
}

// Walkable reports whether, just before a step, FP points at the caller's FP with the return address above it.
func (r *Run) Walkable(step int) bool {
	at, word := r.Steps[step], uint64(r.word)
	return r.ownStack(at.SP).Holds(emu.Span{Start: at.FP, Size: 2 * word}) &&
		r.Load(step, at.FP, r.word) == r.Frame.Registers[r.Plan.ISA.FP()].Low &&
		r.Load(step, at.FP+word, r.word) == r.Frame.ReturnAddress
}

func (r *Run) checkWalkable(frameComplete int) {
	const broken = "FP does not point at the caller's FP and the return address"
	first, last := r.FirstStepAt(frameComplete), r.Handover.Step
	if first < 0 || first > last {
		r.fail(frameComplete, "frame_complete is not reached before %s", r.kind.handoverName())
		return
	}
	if !r.Walkable(first) {
		r.fail(frameComplete, "at frame_complete, "+broken)
		return
	}
	record := emu.Span{Start: r.Steps[first].FP, Size: 2 * uint64(r.word)}
	for step := first; step < last; step++ {
		if after := r.Steps[step+1]; after.FP != record.Start || after.SP > record.Start+uint64(r.target.RedZone) {
			last = step
		}
	}
	for i := range r.Accesses {
		if a := &r.Accesses[i]; first <= int(a.Step) && int(a.Step) < last && changes(a, record) {
			last = int(a.Step)
		}
	}
	if last != r.Handover.Step {
		r.Fail(last, "after this instruction "+broken)
	}
}

// changes reports whether an access gives some byte of a span a new value.
func changes(a *emu.Access, span emu.Span) bool {
	if !span.Overlaps(spanOf(a)) {
		return false
	}
	for b := range uint64(a.Size) {
		if a.Address+b-span.Start < span.Size && byte((a.Value^a.Old)>>(8*b)) != 0 {
			return true
		}
	}
	return false
}
