package verify

import (
	"errors"
	"slices"

	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/engine/prove"
	"github.com/stubcheck/stubcheck/internal/engine/replay"
	"github.com/stubcheck/stubcheck/signature"
)

// The prover's budgets, in its units of about a microsecond. The first attempt is short, since the fixed frames find
// an ordinary fault far sooner than the prover can give up on it.
const (
	firstBudget        = 20_000
	firstBudgetPerByte = 50
	mostFirstBudget    = 1_000_000
	fullBudget         = 4_000_000
	unmergedBudget     = 2_000_000
)

// Random frames look for a fault where the prover cannot tell.
const (
	searchFrames = 2000
	// After this many frames that never end, more would only cost time.
	mostEndlessFrames = 2
)

// The fixed frames, each attempt's counterexamples and the random frames are a batch each. A long stub gets fewer of them.
const (
	batchWork = 3 * emu.Budget
	mostWork  = 4 * batchWork
)

// judgement is a stub's proof, and what its frames showed.
type judgement struct {
	*session
	pins       []signature.Pin
	observers  []Observer
	isExtended bool // by a check, a routine or an observer of the user's, which only frames can serve

	proof    prove.Proof
	predicts bool // whether any frame may run after a proof
	failures []failure
	// reason says why the stub cannot pass even if nothing fails, and unjudged is the frame that showed it, if one did.
	reason   string
	unjudged *signature.Pin

	frames, work, endless int
	handedOver            bool // whether any frame reached the probe or the native call
}

// failure is a violation and the first frame that showed it.
type failure struct {
	contract.Violation
	pin    signature.Pin
	layout string // what about its addresses matters
}

func (j *judgement) failure(key contract.Key) *failure {
	if i := slices.IndexFunc(j.failures, func(f failure) bool { return f.Key == key }); i >= 0 {
		return &j.failures[i]
	}
	return nil
}

func (j *judgement) has(key contract.Key) bool { return j.failure(key) != nil }

// stage is one part of a judgement, which runs if its condition holds by then.
type stage struct {
	when func(*judgement) bool
	run  func(*judgement) error
}

var stages = []stage{
	{always, (*judgement).proveQuickly},
	{always, (*judgement).runPins},
	{always, (*judgement).runFixedFrames},
	{always, (*judgement).runFramesAskedFor},

	// The rest take up what the first attempt left in doubt, until the stub is proved or fails or nothing more can be tried.
	{(*judgement).hasDoubts, (*judgement).runCounterexamples},
	{(*judgement).lackedBudget, (*judgement).proveAtLength},
	{(*judgement).mayGainUnmerged, (*judgement).proveUnmerged},
	{(*judgement).isOpen, (*judgement).runElsewhere},
	{(*judgement).isOpen, (*judgement).runRandomFrames},
	{(*judgement).isOpen, (*judgement).explainDoubt},
}

// judge proves the stub or finds frames in which it fails.
func (s *session) judge(pins []signature.Pin, observers []Observer) (*judgement, error) {
	j := &judgement{session: s, reason: s.contract.Lacks, pins: pins, observers: observers, isExtended: len(s.options.Checks)+len(s.routines)+len(observers) > 0}
	j.predicts = s.witnessed || s.options.Frames > 0 || j.isExtended || slices.ContainsFunc(pins, func(pin signature.Pin) bool { return !pin.IsZero() })
	notifyLoaded(observers, s.stub, s.contract)
	for _, stage := range stages {
		if s.contract.Lacks != "" || !stage.when(j) {
			continue
		}
		if err := stage.run(j); err != nil {
			return nil, err
		}
	}
	j.dropExcused()
	return j, nil
}

func always(*judgement) bool { return true }

func (j *judgement) hasDoubts() bool { return !j.proof.Holds() }

func (j *judgement) isOpen() bool { return j.hasDoubts() && len(j.failures) == 0 && j.reason == "" }

func (j *judgement) lackedBudget() bool {
	return j.isOpen() && slices.ContainsFunc(j.proof.Doubts, func(d prove.Doubt) bool { return d.OutOfBudget })
}

func (j *judgement) mayGainUnmerged() bool { return j.isOpen() && j.proof.Merged && !j.proof.Guessed }

func (j *judgement) proveQuickly() error {
	return j.prove(prove.Options{Budget: min(firstBudget+firstBudgetPerByte*int64(len(j.stub.Code)), mostFirstBudget), StricterFirst: true})
}

func (j *judgement) proveAtLength() error { return j.proveAgain(prove.Options{Budget: fullBudget}) }

func (j *judgement) proveUnmerged() error {
	merged := j.proof
	err := j.proveAgain(prove.Options{Budget: unmergedBudget, Unmerged: true})
	if j.hasDoubts() && merged.Doubts[0].Reason != "" {
		j.proof = merged // its reason is the more telling
	}
	return err
}

func (j *judgement) proveAgain(options prove.Options) error {
	if err := j.prove(options); err != nil || j.hasDoubts() {
		return errors.Join(err, j.runCounterexamples())
	}
	return j.witness()
}

// mayFindMore reports whether a frame could still add to the report. None can once each doubt has failed, as the rest is proved.
func (j *judgement) mayFindMore() bool {
	return !j.handedOver || j.proof.Guessed || j.proof.Truncated ||
		slices.ContainsFunc(j.proof.Doubts, func(d prove.Doubt) bool { return d.Reason != "" || !j.has(d.Key) })
}

func (j *judgement) prove(options prove.Options) error {
	options.Predict = j.predicts
	if j.witnessed {
		options.Script = j.witnesses.nextScript()
	}
	j.proof = j.prover.Prove(j.contract, j.start(j.frame(0)), j.runner.Decoder(j.contract.ISA), options)
	j.runner.Expect(j.contract, j.proof.Touched)
	return nil
}

// runCounterexamples tries the prover's doubts in Unicorn. One fault can be made to break many rules, so
// once something has failed, only the doubts of further arguments count.
func (j *judgement) runCounterexamples() error {
	limit := j.batchLimit()
	for _, d := range j.proof.Doubts {
		if j.work >= limit {
			break
		}
		isBeside := d.Key.Arg >= 0 && !slices.ContainsFunc(j.failures, func(f failure) bool { return f.Arg == d.Key.Arg || f.Arg < 0 })
		if !d.HasSettings || len(j.failures) > 0 && !isBeside {
			continue
		}
		pin, known := j.frame(0), len(j.failures)
		for _, setting := range d.Settings {
			pin.Where = append(pin.Where, signature.Setting(setting))
		}
		var broken CheckID
		if d.Reason == "" {
			broken = d.Key.Check
		}
		if err := j.confirm(pin, broken); err != nil && !errors.As(err, new(replay.BadSetting)) {
			return err
		}
		if known > 0 {
			j.failures = append(j.failures[:known], slices.DeleteFunc(j.failures[known:], func(f failure) bool { return f.Key != d.Key })...)
		}
	}
	return nil
}

const disagreement = "stubcheck's prover and Unicorn disagree, which is a bug in stubcheck; please report it with this stub: "

// explainDoubt says why a doubt stands though no frame has failed.
func (j *judgement) explainDoubt() error {
	if j.proof.Guessed { // then frames decide
		return nil
	}
	switch d := &j.proof.Doubts[0]; {
	case d.Reason != "":
		j.reason = j.reasonAt(d.PC, d.Reason)
	case d.MayNeedRelaxing:
		j.reason = j.reasonAt(d.PC, "counts on a distance or an alignment in code that the linker may shorten; "+
			"assemble that with `.option norelax` or -mno-relax, or give the linked file")
	case len(j.options.Skip) > 0:
		j.reason = j.reasonAt(d.PC, "may break a check that is skipped, and what follows cannot be judged")
	default:
		j.reason = disagreement + j.reasonAt(d.PC, "breaks the check "+string(d.Key.Check)+" by the terms, but not in the run")
	}
	return nil
}

// dropExcused drops each failure that another check's failure accounts for, so that one cause gives one finding.
func (j *judgement) dropExcused() {
	var failed []CheckID
	for _, f := range j.failures {
		if f.ExcusedBy == nil {
			failed = append(failed, f.Check)
		}
	}
	j.failures = slices.DeleteFunc(j.failures, func(f failure) bool {
		return slices.ContainsFunc(f.ExcusedBy, func(id CheckID) bool { return slices.Contains(failed, id) })
	})
}
