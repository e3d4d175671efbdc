package vm

import (
	"fmt"
	"math/bits"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/machine/term"
	"github.com/stubcheck/stubcheck/stub"
)

// Vary gives a trigger any value, and returns whether that asks for its path. The sample does in the scenarios with an event.
func (w *Code) Vary(p *contract.Path, name string, t *stub.JNITrigger, e Event) term.Term {
	if t == nil {
		return term.False
	}
	if t.OneOf != nil || bits.OnesCount64(uint64(t.AnyOf)) == 1 {
		return w.arm(p, name, t, e, idle(p, name, t))
	}
	return asks(p, t, w.VaryValue(p, name, t, e))
}

// VaryValue is Vary for a kind that knows better what asks. It returns the value.
func (w *Code) VaryValue(p *contract.Path, name string, t *stub.JNITrigger, e Event) term.Term {
	value := p.Input(name, 8*t.Size, sampleOf(t, w.Scenario.Has(e)))
	p.Store(w.triggerAddress(p, t), value)
	return value
}

// idle declares what a trigger holds unless it is armed. That may be anything, since a slow path taken in vain must work too.
func idle(p *contract.Path, name string, t *stub.JNITrigger) term.Term {
	return p.Input("idle-"+name, 8*t.Size, sampleOf(t, false))
}

// arm is vary as a choice between two values, for which the wrapper's test comes out plain.
func (w *Code) arm(p *contract.Path, name string, t *stub.JNITrigger, e Event, idle term.Term) term.Term {
	asked, value := p.Flag(name, w.Scenario.Has(e)), p.Or(idle, p.Const(8*t.Size, uint64(t.AnyOf)))
	for i, armed := range t.OneOf {
		if constant := p.Const(8*t.Size, uint64(armed)); i == 0 {
			value = constant
		} else {
			value = p.Ite(p.Flag(fmt.Sprint(name, i), false), constant, value)
		}
	}
	p.Store(w.triggerAddress(p, t), p.Ite(asked, value, idle))
	return asked
}

// seeRead is for a read of the thread or of a global, which may be one of a trigger.
func (w *Code) seeRead(p *contract.Path, reads func(*stub.JNITrigger) bool) {
	paths := &w.JVM.SlowPaths
	if paths.Poll != nil && reads(paths.Poll) {
		w.atPoll(p)
	}
	if paths.EntryBarrier != nil && w.Disarms != nil && reads(paths.EntryBarrier) {
		w.Disarms(p)
	}
}

func (w *Code) triggerAddress(p *contract.Path, t *stub.JNITrigger) term.Term {
	if t.Global != 0 {
		return p.Word(uint64(t.Global))
	}
	return p.AddressOf(w.Thread.At(int64(t.Offset)))
}

func asks(p *contract.Path, t *stub.JNITrigger, value term.Term) term.Term {
	constant := func(c stub.HexWord) term.Term { return p.Const(8*t.Size, uint64(c)) }
	switch {
	case t.Unless != nil:
		return p.Not(p.Eq(value, constant(*t.Unless)))
	case t.AnyOf != 0:
		return p.Not(p.IsZero(p.And(value, constant(t.AnyOf))))
	}
	matches := term.False
	for _, c := range t.OneOf {
		matches = p.Or(matches, p.Eq(value, constant(c)))
	}
	return matches
}

func sampleOf(t *stub.JNITrigger, asking bool) uint64 {
	switch {
	case t.Unless != nil && asking:
		return uint64(*t.Unless ^ 1)
	case t.Unless != nil:
		return uint64(*t.Unless)
	case t.AnyOf != 0 && asking:
		return 1 << bits.TrailingZeros64(uint64(t.AnyOf))
	case asking:
		return uint64(t.OneOf[0])
	case t.AnyOf == 0 && t.Global == 0: // an idle poll word lies above every frame
		return ^uint64(t.OneOf[0]) & (1<<(8*t.Size) - 1)
	}
	return 0
}
