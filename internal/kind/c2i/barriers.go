package c2i

import (
	"math"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/kind/adapter"
	"github.com/stubcheck/stubcheck/internal/kind/vm"
	"github.com/stubcheck/stubcheck/internal/machine/lift"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// Two barriers may stop a call: the class of a static method is still being initialised, or the method's class loader
// has died. A receiver of the expected class rules out both, so the unverified entry owes neither.

var (
	waitsForClass  = vm.BarrierCheck.Rule("waits for the class")
	sparesDead     = vm.BarrierCheck.Rule("runs no method of a dead loader")
	stopsWithCause = vm.BarrierCheck.Rule("stops a call only for a cause")
	acquiresState  = vm.OrderCheck.Rule("reads the class's state with acquire")
	stopsIntact    = vm.BarrierCheck.Rule("stops with the call intact")
)

func (a *Adapter) declareBarriers(p *contract.Path) {
	a.mustWait, a.isKept, a.stateRead = term.False, term.True, nil
	if a.Facts.ClassInit == nil && a.Facts.Loader == nil {
		return
	}
	class := a.Callee
	for i, next := range [...]adapter.Metadata{adapter.ConstMethod, adapter.ConstantPool, adapter.Class} {
		class = a.link(p, class, a.Facts.WayToClass[i], next)
	}
	if a.Facts.ClassInit != nil {
		a.declareClassInit(p, class)
	}
	if l := a.Facts.Loader; l != nil {
		a.declareLoader(p, a.link(p, class, l.Data, adapter.LoaderData))
	}
}

// link declares a structure, and points a field of another at it.
func (a *Adapter) link(p *contract.Path, from *contract.Region, offset int, to adapter.Metadata) *contract.Region {
	r := a.Declare(p, to)
	p.Write(from.At(int64(offset)), r.Base)
	return r
}

func (a *Adapter) declareClassInit(p *contract.Path, class *contract.Region) {
	const accStatic = 0x8
	// One adapter serves static and instance methods alike.
	facts, isStatic := a.Facts.ClassInit, p.And(p.Flag("static", a.Stub.Signature.Static), p.Not(a.Unverified))
	flags := p.And(p.Input("access-flags", 8, 1), p.Const(8, 0xff&^accStatic))
	flags = p.Ite(isStatic, p.Or(flags, p.Const(8, accStatic)), flags)
	p.Write(a.Callee.At(int64(a.Facts.AccessFlags)), flags)

	stateSample, threadSample := uint64(facts.Initialised), uint64(0)
	if a.Scenario.Has(uninitialised) {
		stateSample--
	}
	if a.Scenario.Has(initialisedByUs) {
		threadSample = a.Space.Thread
	}
	state, thread := p.Input("class-state", 8, stateSample&0xff), p.Input("initialiser", p.WordBits(), threadSample)
	p.Write(class.At(int64(facts.State)), state)
	p.Write(class.At(int64(facts.Thread)), thread)
	if a.JVM.Release >= 24 { // before that, HotSpot has no such order anywhere
		a.stateRead = a.NewDebt(p, 0)
		class.Permit = func(p *contract.Path, access contract.Access) term.Term {
			if vm.Overlaps(access, facts.State, 1) && access.Order&lift.Acquire == 0 {
				a.stateRead.Owe(p, vm.AfterLoads)
			}
			return term.True
		}
	}
	unready := a.Force(p, p.Not(p.Eq(state, p.Const(8, uint64(facts.Initialised)))), uninitialised)
	a.mustWait = p.All(isStatic, p.Not(a.skipsClass), unready, p.Not(a.Force(p, p.Eq(thread, a.Thread.Base), initialisedByUs)))
}

func (a *Adapter) declareLoader(p *contract.Path, data *contract.Region) {
	facts := a.Facts.Loader
	a.isKept = p.Not(p.Flag("weak-loader", a.Scenario.Has(weakLoader)))
	count := p.Bounded("keep-alive", 32, term.Range{Min: 1, Max: math.MaxInt32}, 1)
	p.Write(data.At(int64(facts.KeepAlive)), p.Ite(a.isKept, count, p.Const(32, 0)))
	a.DeclareHandle(p, p.Or(a.isKept, a.Happens(p, "no-holder", noHolder)), term.True, term.True)
	p.Write(data.At(int64(facts.Holder)), a.GiveHandle(p, 0, 0))
}

// loaderLives holds that the collector has had its say on the loader, and returns the answer.
func (a *Adapter) loaderLives(p *contract.Path) term.Term {
	if a.Facts.Loader == nil {
		return term.True
	}
	a.RequireBarriers(p)
	return p.Or(a.isKept, p.Not(p.IsZero(a.Resolved(p))))
}

func (a *Adapter) requireBarriersPassed(p *contract.Path) {
	if a.Facts.Loader != nil {
		a.RequireQueueIntact(p)
	}
	a.stateRead.RequirePaid(p, vm.AfterLoads, acquiresState, "the class's state is read with no acquire, so the method could miss what its initialiser stored")
	p.Given(p.Not(a.Unverified), func() {
		p.Require(p.Not(a.mustWait), waitsForClass.Key(), func(v *contract.Violation) {
			v.Say("a static method runs while another thread has yet to initialise its class")
		})
		p.Require(a.loaderLives(p), sparesDead.Key(), func(v *contract.Violation) {
			v.Say("the method runs although its class loader has died, so its code would be freed under it")
		})
	})
}

func (a *Adapter) atWrongMethod(p *contract.Path, _ *contract.Gate) term.Term {
	if a.Facts.Loader != nil {
		a.RequireQueueIntact(p)
	}
	p.Given(p.Not(a.mustWait), func() {
		p.Require(p.Not(a.loaderLives(p)), stopsWithCause.Key(), func(v *contract.Violation) {
			v.Say("a call that no barrier stops is sent to %s, which would send it back here for ever", wrongMethod.ID)
		})
	})
	a.RequireCallIntact(p, stopsIntact, "at "+wrongMethod.ID)
	return term.None
}
