package verify

import (
	"cmp"
	"slices"

	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

// After this many frames that never end, more would only cost time.
const mostEndlessFrames = 2

// judgement is what a stub's frames showed.
type judgement struct {
	frames     int
	failures   []failure
	doubt      string  // why some frame could not be judged
	doubtful   *recipe // that frame
	handedOver bool    // whether any frame reached the probe or the native call
	endless    int
	work       int
}

// failure is a problem and the first frame that showed it.
type failure struct {
	problem
	recipe recipe
}

func (j *judgement) has(key problemKey) bool {
	return slices.ContainsFunc(j.failures, func(f failure) bool { return f.problemKey == key })
}

// judge runs every frame.
func (s *session) judge(pins []signature.Pin, observers []Observer) (*judgement, error) {
	j := &judgement{}
	s.notifyLoaded(observers)
	for _, pin := range pins {
		if pin.IsZero() {
			continue
		}
		recipe, err := s.pinned(pin)
		if err == nil {
			err = s.judgeFrame(j, recipe, observers)
		}
		if err != nil {
			return nil, err
		}
	}
	next := signature.FrameID{Seed: s.options.Seed}
	runWhile := func(more func() bool) (err error) {
		for ; err == nil && j.endless < mostEndlessFrames && more(); next.Index++ {
			err = s.judgeFrame(j, s.recipe(next), observers)
		}
		return err
	}
	listed := len(s.recipes) + s.options.Frames
	err := runWhile(func() bool { return next.Index < listed })
	if j.work = 0; err == nil && s.kind.needsSearch() {
		err = runWhile(func() bool {
			return next.Index < listed+searchFrames && j.work < searchWork && len(j.failures) == 0 && j.doubt == ""
		})
	}
	if err != nil {
		return nil, err
	}
	for _, recipe := range s.kind.encore() {
		if err := s.judgeFrame(j, recipe, observers); err != nil {
			return nil, err
		}
	}
	j.dropExcused()
	j.doubt = cmp.Or(j.doubt, s.kind.doubt())
	return j, nil
}

func (s *session) judgeFrame(j *judgement, recipe recipe, observers []Observer) error {
	if j.endless >= mostEndlessFrames {
		return nil
	}
	r := &s.run
	if err := s.execute(r, &s.frame, recipe, wantsRegisters(observers)); err != nil {
		return err
	}
	if len(observers) > 0 {
		notifyRun(r, observers)
	}
	j.frames++
	j.work += len(r.Steps) + len(r.Accesses)
	j.handedOver = j.handedOver || r.Handover != nil
	if r.stop.Cause == emu.OverBudget {
		j.endless++
	}
	for _, step := range r.Steps {
		if offset := step.PC - s.stub.Base; offset < uint64(len(s.ran)) {
			s.ran[offset] = true
		}
	}
	for _, p := range s.applyChecks(r) {
		if !j.has(p.problemKey) {
			j.failures = append(j.failures, failure{p, recipe})
		}
	}
	if j.doubt == "" && (r.Outcome == Unjudged || len(r.problems) == 0) {
		if j.doubt = r.doubt(); j.doubt != "" {
			j.doubtful = new(recipe)
		}
	}
	return nil
}

// applies reports whether a check or routine that is meant for a kind, or for all, concerns the stub.
func (s *session) applies(kind stub.Kind) bool { return kind == "" || kind == s.stub.Kind }

func (s *session) applyChecks(r *Run) []problem {
	for i := range s.checks {
		if c := &s.checks[i]; s.applies(c.Kind) && (r.Handover != nil || !c.atHandover) && !s.skips(c.ID) {
			r.check = c.ID
			c.Run(r)
		}
	}
	return r.problems
}

// dropExcused leaves one check for one cause.
func (j *judgement) dropExcused() {
	var failed []CheckID
	for _, f := range j.failures {
		if f.excusedBy == nil {
			failed = append(failed, f.check)
		}
	}
	j.failures = slices.DeleteFunc(j.failures, func(f failure) bool {
		return slices.ContainsFunc(f.excusedBy, func(id CheckID) bool { return slices.Contains(failed, id) })
	})
}

// conclude explains a judgement's failures. Its findings match them one to one.
func (s *session) conclude(j *judgement) (Result, error) {
	result := Result{Status: Pass, Reason: j.doubt, Frames: j.frames, Coverage: s.coverage()}
	for i := range s.checks {
		if c := &s.checks[i]; s.applies(c.Kind) {
			if reason := s.whyUnchecked(c, j); reason != "" {
				result.Unchecked = append(result.Unchecked, Unchecked{c.ID, reason})
			}
		}
	}
	if j.doubt != "" {
		result.Status = Unsupported
	}
	if len(j.failures) == 0 {
		return result, nil
	}
	order := func(f failure) int { return slices.IndexFunc(s.checks, func(c Check) bool { return c.ID == f.check }) }
	slices.SortStableFunc(j.failures, func(a, b failure) int {
		return cmp.Or(cmp.Compare(order(a), order(b)), cmp.Compare(a.arg, b.arg))
	})
	var err error
	result.Status = Fail
	result.Findings, err = s.explain(j.failures)
	return result, err
}

func (s *session) whyUnchecked(c *Check, j *judgement) string {
	switch {
	case s.skips(c.ID):
		return "skipped"
	case c.atHandover && !j.handedOver:
		return "no frame reached " + s.kind.handoverName()
	case c.Lacks != nil:
		return c.Lacks(s.stub)
	}
	return ""
}

func (s *session) coverage() Coverage {
	var c Coverage
	for _, offset := range s.machine.Reachable() {
		c.Reachable++
		if s.ran[offset] {
			c.Ran++
		}
	}
	return c
}
