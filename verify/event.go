package verify

import (
	"errors"
	"fmt"
	"slices"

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
	step, name, address := Param{Name: "step", Type: Integer}, Param{Name: "name", Type: Text}, Param{Name: "address", Type: Pointer}
	access := []Param{step, {Name: "arg", Type: Integer}, address, {Name: "size", Type: Integer}, {Name: "value", Type: Integer}}
	event := func(id EventID, needs Capability, doc string, params ...Param) EventType {
		return EventType{id, doc, params, needs}
	}
	return []EventType{
		event(StubLoaded, "", "The code is in place; the stub's notes map its offsets to arguments.", name, address, Param{Name: "size", Type: Integer}),
		event(RoutineBound, "", "A symbol's address is tied to a stand-in.", name, address),
		event(RunStart, "", "A frame is built, and about to run."),
		event(RunEnd, "", "The frame's run is over.", step),
		event(Entered, "", "Control enters the stub, or a routine that it calls.", step, name, address),
		event(Exited, "", "The stub, or a routine, returns.", step, name),
		event(SingleStep, CanSeeSteps, "An instruction runs.", step, address),
		event(Breakpoint, CanSeeSteps, "The instruction at one of the observer's offsets is about to run.", step, address),
		event(FieldRead, CanSeeAccesses, "The stub reads from an argument's object.", access...),
		event(FieldWrite, CanSeeAccesses, "The stub writes to an argument's object.", access...),
		event(Fault, "", "The run is cut short.", step, Param{Name: "reason", Type: Text}),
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
