package vm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// Event is something that the JVM may do to a call.
type Event uint32

// The events. A kind has its own from KindEvents on.
const (
	Suspension Event = 1 << iota
	SafepointPending
	GuardOff
	NullResult
	GlobalResult
	WeakResult
	Watermark
	Marking
	FullQueue
	StaleResult
	Exception
	objectInFP
	deoptimised
	KindEvents
)

var eventNames = map[Event]string{
	Suspension: "a suspension", SafepointPending: "a safepoint", GuardOff: "a stack guard that is off",
	NullResult: "a null result", GlobalResult: "a global handle as the result", WeakResult: "a weak handle as the result",
	Watermark: "a stack watermark at this frame", Marking: "concurrent marking", FullQueue: "a full marking queue",
	StaleResult: "a result that the collector must look at", Exception: "a pending exception",
	objectInFP: "a collection that moves an object in the caller's FP", deoptimised: "a caller that is deoptimised",
}

// Scenario is the sample of what the JVM does to one call. A proof covers every scenario.
type Scenario struct {
	Events Event
	Case   int // for the kind's own use
}

// Has reports whether any of some events happens.
func (s Scenario) Has(e Event) bool { return s.Events&e != 0 }

// AddScenario adds a fixed frame.
func (w *Code) AddScenario(s Scenario) {
	w.scenarios = append(w.scenarios, s)
	w.Method.AddScenario(len(w.scenarios))
}

// Happens declares whether an event happens.
func (w *Code) Happens(p *contract.Path, name string, e Event) term.Term {
	return w.Force(p, p.Flag(name, w.Scenario.Has(e)), e)
}

// Force returns a condition. A run on constants in which it holds notes the event, for its findings.
func (w *Code) Force(p *contract.Path, happens term.Term, e Event) term.Term {
	if happens == term.True && p.IsConcrete() {
		w.Note(cmp.Or(w.EventNames[e], eventNames[e]))
	}
	return happens
}

// Note adds to the circumstances of a run on constants.
func (w *Code) Note(circumstance string) {
	if !slices.Contains(w.forced, circumstance) {
		w.forced = append(w.forced, circumstance)
	}
}

// circumstances names what a run on constants has forced so far.
func (w *Code) circumstances() string { return strings.Join(w.forced, ", ") }
