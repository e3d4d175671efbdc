// Package jni is the contract of a JVM's wrapper for a native method: it passes the arguments as C wants them, and
// keeps the protocol by which a thread leaves Java and comes back.
//
// The JVM is as hostile as it may be. During the native call it moves every object, and may ask for any slow path or
// inflate the lock. Each such request is an input, so one proof covers all their combinations. Only the state in which
// a synchronized method finds its lock is a case.
//
// No second thread runs. What one could do is said as rules on the order of this thread's accesses: see thread.go.
package jni

import (
	"github.com/stubcheck/stubcheck/internal/address"
	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/kind/hotspot"
	"github.com/stubcheck/stubcheck/internal/term"
	"github.com/stubcheck/stubcheck/stub"
)

var (
	handleCheck = contract.Check{
		ID: "handle", Fields: contract.ArgumentFields, AtHandover: true,
		Doc: "The native function gets the JNIEnv, and each object as the address of a live word that holds it, or 0 for null.",
	}
	oopMapCheck = contract.Check{
		ID: "oop-map", Fields: contract.ArgumentFields, AtHandover: true,
		Doc: "The anchor's PC has an oop map. Every handle's word is in it, and each word in it holds an object or null.",
	}
	stateCheck = contract.Check{
		ID: "thread-state", Fields: contract.ValueFields,
		Doc: "The thread's state, frame anchor, lock, exception and handles are right at each call and on return, and each slow path is taken when the JVM asks.",
	}
	orderCheck = contract.Check{
		ID: "ordering", AtHandover: true,
		Doc: "No other thread can see a half-made anchor, miss the thread's transition, or lose an update of a mark word.",
	}
	barrierCheck = contract.Check{
		ID: "barrier", Fields: contract.ValueFields, AtHandover: true,
		Doc: "A result from a global or weak handle goes through the barrier that the collector needs.",
	}
)

// Checks lists the checks of a JNI wrapper, in the order in which they report.
var Checks = []contract.Check{
	contract.ArgumentCheck, handleCheck, oopMapCheck, contract.ResultCheck, barrierCheck, stateCheck, orderCheck, hotspot.EntryCheck,
	hotspot.ClassCheck, contract.BangCheck, contract.FrameCheck, contract.CallCheck, contract.PreservedCheck, contract.MemoryCheck,
	contract.CompletionCheck,
}

var callsOnce = stateCheck.Rule("calls the native function once")

// Wrapper is one JNI wrapper under its contract.
type Wrapper struct {
	hotspot.Method
	jvm       *stub.JNIData
	word      int
	scenarios []scenario

	// The rest is of the call in hand.
	scenario scenario
	forced   []string // in a run on constants, what the JVM has asked for
	thread   thread
	slow     slowPaths
	objects  objects
	lock     lock
	result   result
}

// New builds the contract of a JNI wrapper.
func New(s *stub.Stub, skip []contract.CheckID) (*Wrapper, error) {
	w := &Wrapper{Method: hotspot.Method{Reaches: stateCheck.ID}, jvm: s.JNI, word: s.Target.WordSize()}
	w.Classes = w.declareClasses
	if err := w.Init(s, s.Target.NativePlan(s.Signature), "the native call", skip, w.fixedMemory()); err != nil {
		return nil, err
	}
	c := w.Contract()
	c.Enter, c.End, c.Fence, c.Legend = w.enter, w.end, w.atFence, legend{&w.Legend, w.jvm}
	c.Circumstances = w.circumstances
	if s.FrameComplete != nil {
		c.Marks = append(c.Marks, contract.Mark{Offset: *s.FrameComplete, Reach: w.requireEntryBarrier})
	}
	if w.jvm.Snapshot != nil {
		c.Unchecked = append(c.Unchecked, uncheckedInVersion1...)
	}
	w.addRoutines()
	w.addScenarios()
	return w, nil
}

var uncheckedInVersion1 = []contract.Unchecked{
	{Check: oopMapCheck.ID, Reason: "version 1 of the jni object has no oop map; capture the wrapper again"},
	{Check: barrierCheck.ID, Reason: "version 1 of the jni object does not describe the collector"},
	{Check: stateCheck.ID, Reason: "in part: version 1 of the jni object took the slow paths from the wrapper itself, and does not say " +
		"which thread fields may be written, where the saved PC and the pending JNI check lie, or what probes and monitor exit get"},
}

func (w *Wrapper) fixedMemory() []address.Span {
	spans := []address.Span{{Start: uint64(w.jvm.Class.Mirror), Size: headerSize}, {Start: uint64(w.jvm.Class.Address), Size: classSize}}
	if page := w.jvm.SerializationPage(); page != 0 {
		spans = append(spans, address.Span{Start: uint64(page), Size: address.PageSize})
	}
	for _, g := range w.jvm.Globals {
		spans = append(spans, address.Span{Start: uint64(g.Address), Size: uint64(len(g.Bytes))})
	}
	return append(spans, w.changingGlobals()...)
}

func (w *Wrapper) enter(p *contract.Path) term.Term {
	w.scenario, w.forced = scenario{}, w.forced[:0]
	if number := w.Recipe.Scenario; number > 0 {
		w.scenario = w.scenarios[number-1]
	}
	start := w.Begin(p)
	if w.Target.CompressedOops {
		p.SetReg(w.Target.HeapBase, p.Word(uint64(w.jvm.HeapBase)))
	}
	w.declareThread(p)
	w.declareGlobals(p)
	w.declareSlowPaths(p)
	w.declareObjects(p)
	w.declareLock(p)
	w.declareResult(p)
	return start
}

func (w *Wrapper) callNative(p *contract.Path, g *contract.Gate) term.Term {
	c := p.Call(g, w.Plan.Out)
	if !w.HandOver(p, c.SP) {
		p.Forbid(callsOnce.Key(), func(v *contract.Violation) { v.Say("one path calls the native function more than once") })
		return term.None
	}
	w.ClaimArguments(p, c.SP)
	for i, arg := range w.Args {
		if !arg.Kind.IsReference() { // the ABI leaves the bits above 32 open; compilers count on those below being extended
			w.RequireArgument(p, i, arg.Passed, c.SP)
		}
	}
	holder := w.requireHandles(&c)
	w.requireState(p, w.jvm.States.InNative, "at the native call", "so every safepoint would wait until the function returns")
	w.requireWalkable(p, "at the native call")
	w.requireEntryBarrier(p)
	w.requireProbe(p, "entry")
	w.requireLocked(&c)
	p.CheckClaims()

	w.collect(p, holder, afterNativeCall)
	w.contendDuringCall(p)
	w.askForSlowPaths(p)
	w.useJNI(p)
	w.giveResult(&c)
	next := c.Return()
	w.spoilFPControl(p)
	return next
}

func (w *Wrapper) end(p *contract.Path, outcome contract.Outcome) {
	forwards, polls := hotspot.LeftFor(p, forwardException.ID), hotspot.LeftFor(p, returnPoll.ID)
	finished := outcome == contract.Returned || forwards || polls
	if finished {
		w.requireFPControl(p, "on return")
	}
	if forwards || polls {
		when := "at " + p.LeftFor.Routine
		p.RequireReturnAddress(contract.Preserves, when)
		p.RequireCallerState(contract.Preserves, p.EntryOffset(), when)
	}
	w.End(p, outcome)
	switch {
	case finished && p.Handovers() == 0:
		p.Require(w.Miss, callsOnce.Key(), func(v *contract.Violation) { v.Say("the wrapper returns without calling the native function") })
	case finished:
		w.requireBackInJava(p)
		w.requireSlowPathsTaken(p, forwards, polls)
		w.requireUnlocked(p)
		w.requireResult(p)
	}
	if paths := &w.jvm.SlowPaths; paths.Poll == nil || paths.Guard == nil {
		p.GiveUp(term.Bool(finished), "ends a path, but the saved facts do not say when the JVM asks for a safepoint or for its stack guard")
	}
}
