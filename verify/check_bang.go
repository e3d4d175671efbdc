package verify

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
	if shadow == 0 || r.isAstray(r.handoverSP()) { // the memory check reports that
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
