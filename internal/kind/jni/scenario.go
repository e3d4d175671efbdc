package jni

import (
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/term"
)

// event is something that the JVM may do to a call.
type event uint32

const (
	suspension event = 1 << iota
	entryBarrierArmed
	entryProbe
	safepointPending
	guardOff
	exitProbe
	returnPollArmed
	exception
	nullResult
	globalResult
	weakResult
	inflationInCall
	raceToLock
	raceToUnlock
	watermark
	marking
	fullQueue
	staleResult
	outerNativeFrame
)

var eventNames = map[event]string{
	suspension: "a suspension", entryBarrierArmed: "an armed entry barrier", entryProbe: "the method entry probe", safepointPending: "a safepoint",
	guardOff: "a stack guard that is off", exitProbe: "the method exit probe", returnPollArmed: "a poll armed after the safepoint",
	exception: "a pending exception", nullResult: "a null result", globalResult: "a global handle as the result", weakResult: "a weak handle as the result",
	inflationInCall: "a lock that inflates during the call", raceToLock: "a race to lock", raceToUnlock: "a race to unlock",
	watermark: "a stack watermark at this frame", marking: "concurrent marking", fullQueue: "a full marking queue",
	staleResult: "a result that the collector must look at", outerNativeFrame: "an older native frame",
}

// scenario is the sample of what the JVM does to one call. A proof covers every scenario.
type scenario struct {
	events event
	lock   lockState
}

func (s scenario) has(e event) bool { return s.events&e != 0 }

// addScenarios lists the fixed frames. Users have stored their numbers, so new ones go at the end.
func (w *Wrapper) addScenarios() {
	add := func(events event, lock lockState) {
		w.scenarios = append(w.scenarios, scenario{events, lock})
		w.AddScenario(len(w.scenarios))
	}
	paths, sig := &w.jvm.SlowPaths, &w.Stub.Signature
	var all event
	for _, path := range []struct {
		event
		exists bool
	}{
		{suspension, true}, {entryBarrierArmed, paths.EntryBarrier != nil}, {entryProbe, paths.MethodProbes != nil}, {safepointPending, true},
		{guardOff, true}, {exitProbe, paths.MethodProbes != nil}, {returnPollArmed | safepointPending, paths.ReturnPoll},
	} {
		if !path.exists {
			continue
		}
		all |= path.event &^ returnPollArmed
		if add(path.event, unlocked); sig.Synchronized { // unlocking saves the result too, but not this lock's
			add(path.event, heldByCaller)
		}
	}
	add(exception, unlocked)
	returnsObject := sig.Return.Kind().IsReference()
	if returnsObject {
		add(nullResult, unlocked)
		add(globalResult, unlocked)
		add(weakResult, unlocked)
	}
	if sig.Synchronized {
		add(0, inflated)
		add(inflationInCall, unlocked)
		for _, state := range w.lockStates()[2:] {
			add(0, state)
		}
	}
	add(all, inflated)
	add(all|exception, inflated)
	if sig.Synchronized {
		add(raceToLock|outerNativeFrame, unlocked)
		add(raceToUnlock, unlocked)
	}
	if c := w.jvm.Collector; c != nil && c.Watermarks {
		add(watermark, unlocked)
	}
	if returnsObject && w.jvm.Collector != nil {
		add(weakResult|marking, unlocked)
		add(weakResult|marking|fullQueue|staleResult, unlocked)
		add(globalResult|staleResult, unlocked)
	}
}

// choose declares whether an event happens.
func (w *Wrapper) choose(p *contract.Path, name string, e event) term.Term {
	return w.force(p, p.Flag(name, w.scenario.has(e)), e)
}

// force returns a condition. A run on constants in which it holds notes the event, for its findings.
func (w *Wrapper) force(p *contract.Path, happens term.Term, e event) term.Term {
	if happens == term.True && p.IsConcrete() && !slices.Contains(w.forced, eventNames[e]) {
		w.forced = append(w.forced, eventNames[e])
	}
	return happens
}

// circumstances names what a run on constants has forced so far.
func (w *Wrapper) circumstances() string { return strings.Join(w.forced, ", ") }
