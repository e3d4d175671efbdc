package verify

import (
	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/stub"
)

// firstMove returns the step that first moves SP, counting from the verified entry, or the last step.
func (r *Run) firstMove() int {
	step := 0
	if r.Frame.Entry != Verified {
		if verified := r.FirstStepAt(r.Stub.VerifiedEntry); verified >= 0 {
			step = verified
		}
	}
	for step < r.End.Step && r.Steps[step+1].SP == r.Frame.EntrySP {
		step++
	}
	return step
}

// FirstStepAt returns the first step at an offset, or -1.
func (r *Run) FirstStepAt(offset int) int {
	for i := range r.Steps {
		if r.Steps[i].PC == r.Stub.Base+uint64(offset) {
			return i
		}
	}
	return -1
}

// deepestSP returns the lowest SP of the run that lies in the stack.
func (r *Run) deepestSP() uint64 {
	deepest := r.Frame.EntrySP
	for i := range r.Steps {
		if sp := r.Steps[i].SP; sp < deepest && sp >= r.space.stack.Start {
			deepest = sp
		}
	}
	return deepest
}

func checkStackBang(r *Run) {
	f, shadow := r.Frame, uint64(r.target.ShadowSize())
	if shadow == 0 || r.ownStack(r.handoverSP()).Size == 0 {
		return
	}
	// What a call pushes does not make a frame large, but a frame that shrinks again before the probe still is.
	if bottom := min(r.handoverSP(), r.deepestSP()+pageSize); f.CallerSP > bottom+shadow {
		r.checkPagesTouched(bottom)
		return
	}
	move, deepest := r.firstMove(), f.EntrySP
	responsible := move
	for i := range r.Accesses {
		if a := &r.Accesses[i]; int(a.Step) < move && a.Write && a.Address < deepest && r.space.stack.Holds(spanOf(a)) {
			deepest, responsible = a.Address, int(a.Step)
		}
	}
	switch depth := f.EntrySP - deepest; {
	case depth == 0:
		r.Fail(responsible, "SP moves before any store %d bytes or more below it", shadow)
	case depth < shadow:
		r.Fail(responsible, "the bang lands %d bytes below SP, short of the shadow's %d", depth, shadow)
	}
}

// checkPagesTouched holds that the stack is touched down to bottom in strides of a page
// at most. A longer one steps over a guard page for some value of SP.
func (r *Run) checkPagesTouched(bottom uint64) {
	const format = "the frame of %d bytes is larger than the shadow, so each page must be touched, top down; here the stack grows by %d bytes at once"
	size, touched := r.Frame.CallerSP-bottom, r.Frame.EntrySP
	for i := range r.Accesses {
		a := &r.Accesses[i]
		if touched <= bottom || int(a.Step) >= r.Handover.Step {
			break
		}
		if a.Address < touched && r.space.stack.Holds(spanOf(a)) {
			// A leap within the shadow is the bang that any frame may make, but it touches nothing on the way.
			if gap := touched - max(a.Address, bottom); gap <= pageSize {
				touched = a.Address
			} else if r.Frame.EntrySP-a.Address > uint64(r.target.ShadowSize()) {
				r.Fail(int(a.Step), format, size, gap)
				return
			}
		}
	}
	if touched > bottom+pageSize {
		r.Fail(r.firstMove(), format, size, touched-bottom)
	}
}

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
	if r.Stub.FrameComplete != nil {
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
	next := 0 // the first access of the step in hand
	for step := first; step < last; step++ {
		after := r.Steps[step+1]
		changed := after.FP != record.Start || after.SP > record.Start+uint64(r.target.RedZone)
		for ; next < len(r.Accesses) && int(r.Accesses[next].Step) <= step; next++ {
			a := &r.Accesses[next]
			changed = changed || int(a.Step) == step && a.Value != a.Old && record.Overlaps(spanOf(a))
		}
		if changed && !r.Walkable(step+1) {
			r.Fail(step, "after this instruction "+broken)
			return
		}
		record.Start = after.FP
	}
}
