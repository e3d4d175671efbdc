// Package prove decides whether a stub keeps its contract for all values.
//
// It runs the stub on variables. A path holds a term for each register and for memory, and the facts under which it
// is taken. At a branch it forks, and paths that meet again are merged. So at every moment the live paths stand,
// between them, for every run that has not yet ended; nothing is dropped unless its facts contradict each other.
//
// Each requirement that the contract makes, and each way in which an instruction could fault, is an obligation:
// the path's facts must imply it. The normal form of terms settles nearly all. The rest go to the solver, which
// finds either that no values break one, or values that do. A stub is proved when every path has ended and every
// obligation is settled. Whatever else happens leaves a doubt, for the caller to try in Unicorn.
//
// Wherever this package approximates, it admits more runs or owes more, never fewer.
package prove

import (
	"slices"
	"strconv"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/engine/solve"
	"github.com/stubcheck/stubcheck/internal/machine/lift"
	"github.com/stubcheck/stubcheck/internal/machine/term"
	"github.com/stubcheck/stubcheck/internal/program/image"
)

// Options shape one attempt.
type Options struct {
	// Budget limits the work. A unit takes about a microsecond, but is counted, not timed.
	Budget int64
	// Unmerged keeps paths apart, and forks wherever an address has a choice. That can take exponentially longer,
	// but leaves every address and count exact.
	Unmerged bool
	// StricterFirst tries the cases that are not the stricter ones only if those leave a doubt. It then starts again with its whole budget.
	StricterFirst bool
	// Predict keeps what Predicts needs.
	Predict bool
	// Script, if it is set as well as Predict, gets the run of the chosen frame.
	Script *Script
}

// Proof is the outcome of an attempt.
type Proof struct {
	Doubts []Doubt
	// Truncated says that there may be more doubts than are listed.
	Truncated bool
	// Guessed says that some path went through a gate whose effect is only guessed.
	Guessed bool
	// Merged says that an attempt with Unmerged could come out otherwise.
	Merged bool
	// Scripted says that the options' Script is complete. It counts only if the proof holds.
	Scripted bool
	// Touched holds all of the image that some path ran or read.
	Touched image.Blocks
	// Unchecked lists the checks that some path could not make.
	Unchecked []contract.Unchecked
	// Covered counts the instructions that some path ran, of those Reachable by direct jumps or by some path.
	Covered, Reachable int
}

// Holds reports whether the stub is proved.
func (p *Proof) Holds() bool { return len(p.Doubts) == 0 && !p.Guessed }

// Doubt is an obligation that was not settled.
type Doubt struct {
	Key contract.Key
	PC  image.Address
	// Reason follows "the instruction at PC" and says why the prover cannot tell. It is empty if the
	// prover holds that the stub is wrong.
	Reason string
	// OutOfBudget says that a larger budget might settle it.
	OutOfBudget bool
	// MayNeedRelaxing says that it may come true only once a linker has shortened the code, which no run does.
	MayNeedRelaxing bool

	// Settings, on the frame that the contract had chosen, lead to the instruction and break the obligation.
	Settings    []contract.Setting
	HasSettings bool
}

// Prover proves one stub at a time, and keeps its memory for the next. It is not safe for concurrent use.
type Prover struct {
	*term.Arena
	stepper   *lift.Stepper
	solver    *solve.Solver
	evaluator *term.Evaluator

	contract *contract.Contract
	monitor  contract.Monitor
	options  Options
	proof    Proof
	sight    lift.Sight
	budget   budget
	graph    graph
	record   record
	schedule schedule
	world    contract.World

	path        *path          // in hand
	before      lift.State     // its CPU before the instruction, in an attempt that is Unmerged
	stubAccess  bool           // whether the address being located is the stub's, and not the contract's
	patched     lift.Placement // scratch
	placement   lift.Placement // of the instruction in hand
	placed      *image.Module  // whose instructions without a relocation all have that placement, or nil
	calls       []call
	touched     image.Blocks
	lastTouched [8]image.Block // by some bits of their address
	distrust    Doubt          // says which variable was read first, if any was
	readsLapsed bool           // whether some path has read bytes that a signal may have destroyed
	obligations []obligation
	conds       []term.Term          // holds the obligations' conditions
	lemmas      []term.Term          // the premises that the solver has needed
	junk        []term.Term          // by region
	facts       []term.Term          // scratch
	cells       []cell               // scratch
	hints       [256]int32           // by some bits of a key: how far from the end its cell last was, which deeper frames do not change
	slots       []contract.SlotValue // scratch
}

// New returns a Prover, which must be closed.
func New() *Prover {
	a := term.New()
	pv := &Prover{Arena: a, solver: solve.New(a), evaluator: a.NewEvaluator()}
	pv.stepper = lift.NewStepper(a, (*bus)(pv))
	return pv
}

// Close frees the solver.
func (pv *Prover) Close() { pv.solver.Close() }

// Prove makes one attempt at each case of a contract. Its outcome depends only on its arguments.
func (pv *Prover) Prove(c *contract.Contract, m contract.Monitor, decoder *lift.Decoder, options Options) Proof {
	pv.contract, pv.monitor, pv.options, pv.budget = c, m, options, budget{limit: options.Budget * ticksPerUnit}
	pv.graph.reset(c, decoder)
	pv.touched, pv.lastTouched, pv.readsLapsed = pv.touched[:0], [len(pv.lastTouched)]image.Block{}, false
	pv.attempt()
	// With no budget left, another attempt would only lose the place and the cause.
	for pv.isShortSighted() && !slices.ContainsFunc(pv.proof.Doubts, func(d Doubt) bool { return d.OutOfBudget }) {
		pv.budget.ticks += pv.Steps()
		pv.attempt()
	}
	if pv.record.skippedCase && !pv.proof.Holds() {
		options.StricterFirst = false
		return pv.Prove(c, m, decoder, options)
	}
	pv.proof.Covered, pv.proof.Reachable = pv.graph.covered, int(pv.graph.visits)
	if c.Image.Program != nil {
		pv.proof.Touched = slices.Clone(pv.touched)
	}
	return pv.proof
}

// Sight goes by the instructions that were known when the attempt began.
func (pv *Prover) Sight() lift.Sight { return pv.sight }

// isShortSighted reports whether a call or a computed jump has since led to code that sees more. Then the attempt proves nothing.
func (pv *Prover) isShortSighted() bool { return pv.graph.sight != pv.sight }

func (pv *Prover) attempt() {
	pv.Reset()
	pv.solver.Reset()
	pv.proof, pv.sight = Proof{}, pv.graph.sight
	pv.record.reset()
	for more := true; more; more = pv.record.nextCase() {
		pv.obligations, pv.conds, pv.lemmas, pv.junk = pv.obligations[:0], pv.conds[:0], pv.lemmas[:0], pv.junk[:0]
		finished := pv.explore()
		if finished && pv.isShortSighted() {
			return
		}
		if pv.settle(); !finished {
			break
		}
		if isChosen := len(pv.record.cases) == 1; isChosen && pv.options.Script != nil && pv.proof.Holds() {
			pv.proof.Scripted = pv.writeScript()
		}
	}
}

// obligation is conditions that must not all hold.
type obligation struct {
	Doubt
	from, to int // in Prover.conds
}

// owe notes that a condition must be false on the path in hand. It reports whether it is surely true there.
func (pv *Prover) owe(bad term.Term, doubt Doubt) (certain bool) {
	if bad = pv.Simplify(bad); bad == term.False {
		return false
	}
	from := len(pv.conds)
	pv.conds = append(append(append(pv.conds, pv.path.facts...), pv.world.Givens()...), bad)
	pv.budget.ticks += int64(len(pv.conds)-from) + 32
	doubt.PC = pv.path.PC
	pv.obligations = append(pv.obligations, obligation{doubt, from, len(pv.conds)})
	return bad == term.True && len(pv.world.Givens()) == 0
}

// Owe is for the contract's requirements.
func (pv *Prover) Owe(ok term.Term, key contract.Key) bool {
	pv.owe(pv.Not(ok), Doubt{Key: key})
	return false
}

// fault says that a run would end here if a condition held. No skipped check excuses that, as the rest goes unseen.
func (pv *Prover) fault(when term.Term) {
	if when != term.False && pv.owe(when, pv.faultHere()) {
		pv.path.ended = true
	}
}

func (pv *Prover) faultHere() Doubt {
	return Doubt{Key: contract.Completes.On(strconv.FormatUint(uint64(pv.path.PC), 16))}
}

// GiveUp is for what cannot be judged.
func (pv *Prover) GiveUp(when term.Term, reason string) {
	if when != term.False && pv.owe(when, Doubt{Key: contract.Completes.On(reason), Reason: reason}) {
		pv.path.ended = true
	}
}

// Distrust keeps the first reason, for a doubt that turns out to need an unknown value.
func (pv *Prover) Distrust(reason string) {
	if pv.distrust.Reason == "" {
		pv.distrust = Doubt{PC: pv.path.PC, Reason: reason}
	}
}

// Omit keeps each reason once.
func (pv *Prover) Omit(u contract.Unchecked) {
	if !slices.Contains(pv.proof.Unchecked, u) {
		pv.proof.Unchecked = append(pv.proof.Unchecked, u)
	}
}

// One for each of 255 parameters, and some to spare.
const mostDoubts = 300

// settle decides the obligations of one case, and keeps a doubt for each key that has an open one.
func (pv *Prover) settle() {
	var doubted map[contract.Key]bool
	for i := range pv.obligations {
		o := &pv.obligations[i]
		if doubted[o.Key] {
			continue
		}
		if len(pv.proof.Doubts) >= mostDoubts {
			pv.proof.Truncated = true
			return
		}
		conds := pv.conds[o.from:o.to]
		switch pv.satisfy(conds) {
		case solve.Unsatisfiable:
			continue
		case solve.Unknown:
			o.Reason, o.OutOfBudget = pv.overBudget(), true
		default:
			var exact bool
			if o.Settings, exact = pv.settings(conds); !exact && o.Reason == "" {
				o.Reason = pv.whyInexact(conds)
				if pv.readsLapsed {
					o.Reason = "depends on bytes that have lain below the usable stack, where a signal can destroy them"
				}
				if pv.distrust.Reason != "" {
					o.PC, o.Reason = pv.distrust.PC, pv.distrust.Reason
				}
			}
			o.MayNeedRelaxing = pv.world.IsRelaxable() && (o.Key.Check == contract.CompletionCheck.ID || pv.dependsOnLinker(conds))
			if o.HasSettings = true; pv.readsLapsed {
				o.Settings = append(o.Settings, contract.Setting{Name: contract.SignalInput, Value: 1})
			}
		}
		if doubted == nil {
			doubted = map[contract.Key]bool{}
		}
		doubted[o.Key], pv.proof.Doubts = true, append(pv.proof.Doubts, o.Doubt)
	}
}
