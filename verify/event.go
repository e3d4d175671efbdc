package verify

import (
	"errors"
	"fmt"
	"slices"

	"github.com/stubcheck/stubcheck/internal/listing"
	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/stub"
)

// EventID names a type of event.
type EventID string

// The events.
const (
	StubLoaded   EventID = "stub-loaded"
	RoutineBound EventID = "routine-bound"
	RunStart     EventID = "run-start"
	RunEnd       EventID = "run-end"
	Entered      EventID = "entry"
	Exited       EventID = "exit"
	SingleStep   EventID = "step"
	Breakpoint   EventID = "breakpoint"
	FieldRead    EventID = "field-read"
	FieldWrite   EventID = "field-write"
	Fault        EventID = "fault"
	ProbeFired   EventID = "probe"
)

// Capability is costly detail that an observer must ask for before the run.
type Capability string

// The capabilities.
const (
	CanSeeSteps    Capability = "steps"
	CanSeeAccesses Capability = "accesses"
)

// EventType describes a type of event.
type EventType struct {
	ID     EventID
	Doc    string
	Params []Param
	Needs  Capability // empty if it is always on offer
}

// Info describes the event.
func (e EventType) Info() Info[EventID] { return Info[EventID]{e.ID, e.Doc, e.Params} }

// Events returns the types of event. Their parameters name the fields of Event that they fill.
func Events() []EventType {
	step, name, address := Param{"step", Integer}, Param{"name", Text}, Param{"address", Pointer}
	access := []Param{step, {"arg", Integer}, address, {"size", Integer}, {"value", Integer}}
	event := func(id EventID, needs Capability, doc string, params ...Param) EventType {
		return EventType{id, doc, params, needs}
	}
	return []EventType{
		event(StubLoaded, "", "The code is in place; the stub's notes map its offsets to arguments.", name, address, Param{"size", Integer}),
		event(RoutineBound, "", "A symbol's address is tied to a stand-in.", name, address),
		event(RunStart, "", "A frame is built, and about to run."),
		event(RunEnd, "", "The frame's run is over.", step),
		event(Entered, "", "Control enters the stub, or a routine that it calls.", step, name, address),
		event(Exited, "", "The stub, or a routine, returns.", step, name),
		event(SingleStep, CanSeeSteps, "An instruction runs.", step, address),
		event(Breakpoint, CanSeeSteps, "The instruction at one of the observer's offsets is about to run.", step, address),
		event(FieldRead, CanSeeAccesses, "The stub reads from an argument's object.", access...),
		event(FieldWrite, CanSeeAccesses, "The stub writes to an argument's object.", access...),
		event(Fault, "", "The run is cut short.", step, Param{"reason", Text}),
		event(ProbeFired, "", "The arguments are handed over, at the probe or the native call.", step, address),
	}
}

// Event is one thing that happened. Events lists the fields that each type fills.
type Event struct {
	ID    EventID
	Stub  *stub.Stub
	Run   *Run   // nil before the first run starts; valid only during the call
	Trace *Trace // the same run with its registers, if an observer can see steps; may be kept

	Step    int
	Name    string
	Reason  string
	Arg     int // a declared parameter, or Receiver
	Address uint64
	Size    int
	Value   uint64
}

// Observer subscribes to events. A frame's events come in order, once the frame has run.
type Observer struct {
	Events      []EventID
	Can         []Capability
	Breakpoints []int // offsets
	On          func(Event)
}

func (o *Observer) validate() error {
	if o.On == nil {
		return errors.New("an observer needs a function")
	}
	types := Events()
	for _, id := range o.Events {
		i, err := lookup("event", types, id)
		if err != nil {
			return err
		}
		if needs := types[i].Needs; needs != "" && !slices.Contains(o.Can, needs) {
			return fmt.Errorf("event %q needs the capability %q", id, needs)
		}
	}
	return nil
}

func wantsRegisters(observers []Observer) bool {
	return slices.ContainsFunc(observers, func(o Observer) bool { return slices.Contains(o.Can, CanSeeSteps) })
}

// Replay sends the events of the trace's stub and frame to observers.
func (t *Trace) Replay(observers ...Observer) error {
	for _, o := range observers {
		if err := o.validate(); err != nil {
			return err
		}
	}
	t.notifyLoaded(observers)
	t.notify(t, observers)
	return nil
}

func send(observers []Observer, e Event) {
	for _, o := range observers {
		if slices.Contains(o.Events, e.ID) && (e.ID != Breakpoint || slices.Contains(o.Breakpoints, int(e.Address-e.Stub.Base))) {
			o.On(e)
		}
	}
}

func (s *session) notifyLoaded(observers []Observer) {
	if len(observers) == 0 {
		return
	}
	send(observers, Event{ID: StubLoaded, Stub: s.stub, Name: text.Printable(s.stub.Signature.String()), Address: s.stub.Base, Size: len(s.stub.Code)})
	for _, b := range s.bindings {
		if b.routine != nil {
			send(observers, Event{ID: RoutineBound, Stub: s.stub, Name: text.Printable(string(b.symbol)), Address: b.address})
		}
	}
}

func notifyRun(r *Run, observers []Observer) {
	var t *Trace
	if wantsRegisters(observers) {
		t = r.trace()
	}
	r.notify(t, observers)
}

func (r *Run) notify(t *Trace, observers []Observer) {
	const stubName = "the stub"
	emit := func(id EventID, e Event) {
		e.ID, e.Stub, e.Run, e.Trace = id, r.Stub, r, t
		send(observers, e)
	}
	emit(RunStart, Event{})
	for step, at := range r.Steps {
		here := Event{Step: step, Address: at.PC, Name: stubName}
		switch inCode := r.Stub.Contains(at.PC); {
		case at.PC == r.Frame.ReturnAddress:
			emit(Exited, here)
			continue
		case !inCode:
			here.Name = listing.Name(r.Stub, at.PC)
			emit(Entered, here)
		case step == 0:
			emit(Entered, here)
			fallthrough
		default:
			emit(Breakpoint, here)
			emit(SingleStep, here)
		}
		if r.Handover != nil && step == r.Handover.Step {
			emit(ProbeFired, here)
		}
		r.notifyFields(step, emit)
		if !r.Stub.Contains(at.PC) && (step < r.End.Step || r.Outcome == Faulted) {
			emit(Exited, here)
		}
	}
	if reason := r.Interruption(); reason != "" {
		emit(Fault, Event{Step: r.End.Step, Reason: reason})
	}
	emit(RunEnd, Event{Step: r.End.Step})
}

func (r *Run) notifyFields(step int, emit func(EventID, Event)) {
	for _, a := range r.AccessesOf(step) {
		for _, o := range r.Frame.Objects {
			if o.Overlaps(spanOf(&a)) {
				id := FieldRead
				if a.Write {
					id = FieldWrite
				}
				emit(id, Event{Step: step, Arg: o.Arg, Address: a.Address, Size: int(a.Size), Value: a.Value})
			}
		}
	}
}

// Interruption says why the run was cut short, or returns "" if it was not.
func (r *Run) Interruption() string {
	switch r.Outcome {
	case Faulted:
		kept := len(r.problems)
		reason := r.failFault("the stub").text
		r.problems = r.problems[:kept]
		return reason
	case Unjudged:
		return r.doubt()
	}
	return ""
}
