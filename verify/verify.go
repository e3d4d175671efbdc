// Package verify judges stubs. It runs each on hostile synthetic frames and holds
// what happened against the wrapper contract. It never learns who made a stub.
package verify

import (
	"errors"
	"fmt"
	"slices"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

// MaxFrames is the most random frames that Options may add.
const MaxFrames = 1_000_000

// Options shape a Verifier. The zero value runs every check on the frames that the contract requires.
type Options struct {
	Frames int    // random frames to add
	Seed   uint64 // for their values, and for every frame's addresses and the junk in its registers

	Skip      []CheckID
	Checks    []Check   // to run after the built-in ones
	Routines  []Routine // further routines that stubs may call
	Replace   []Routine // stand-ins for built-in routines of the same ID
	Observers []Observer
}

// Verifier judges one stub at a time, and is not safe for concurrent use.
// It holds engines that are dear to start: keep one for each worker.
type Verifier struct {
	machines map[cpu.ISA]*emu.Machine
	session  session
}

// config is the options, with the built-in extensions added.
type config struct {
	options  Options
	checks   []Check
	routines []Routine
}

// New returns a Verifier. A duplicate or unknown ID in the options is an error.
func New(options Options) (*Verifier, error) {
	if options.Frames < 0 || options.Frames > MaxFrames {
		return nil, fmt.Errorf("%d extra frames were asked for; the range is 0 to %d", options.Frames, MaxFrames)
	}
	checks, checkErr := register("check", append(Checks(), options.Checks...), nil)
	routines, routineErr := register("routine", append(Routines(), options.Routines...), options.Replace)
	errs := []error{checkErr, routineErr}
	for _, id := range options.Skip {
		_, err := lookup("check", checks, id)
		errs = append(errs, err)
	}
	for _, observer := range options.Observers {
		errs = append(errs, observer.validate())
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	v := &Verifier{machines: map[cpu.ISA]*emu.Machine{}}
	v.session.config = config{options, checks, routines}
	return v, nil
}

// Close frees the engines.
func (v *Verifier) Close() {
	for _, m := range v.machines {
		m.Close()
	}
	clear(v.machines)
}

// Verify judges s on the generated frames, and first on any pinned ones.
// An error means that s is bad input or that the engine failed; a stub that misbehaves gives a Result.
func (v *Verifier) Verify(s *stub.Stub, pins ...signature.Pin) (Result, error) {
	session, err := v.open(s)
	if err != nil {
		return Result{}, err
	}
	judgement, err := session.judge(pins, session.options.Observers)
	if err != nil {
		return Result{}, err
	}
	return session.conclude(judgement)
}

func (c *config) skips(id CheckID) bool { return slices.Contains(c.options.Skip, id) }

func (v *Verifier) machine(isa cpu.ISA) (*emu.Machine, error) {
	if m := v.machines[isa]; m != nil {
		return m, nil
	}
	m, err := emu.New(isa)
	if err == nil {
		v.machines[isa] = m
	}
	return m, err
}

// TB is the part of testing.TB that Test uses.
type TB interface {
	Helper()
	Errorf(format string, args ...any)
}

// Test fails t unless s passes every check, with an error for each finding.
func Test(t TB, s *stub.Stub) {
	t.Helper()
	v, err := New(Options{})
	if err != nil {
		t.Errorf("stubcheck: %v", err)
		return
	}
	defer v.Close()
	result, err := v.Verify(s)
	if err != nil {
		t.Errorf("stubcheck: %v: %v", s.Signature, err)
	}
	for _, finding := range result.Findings {
		t.Errorf("%v on %s\n%v", s.Signature, s.Target.Name, finding)
	}
	if result.Status == Unsupported {
		t.Errorf("%v on %s cannot be judged: %s", s.Signature, s.Target.Name, result.Reason)
	}
}
