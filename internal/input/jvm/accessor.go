package jvm

import (
	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/machine/lift"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// mostAccessorSteps is far more than a getter takes, even in a build without optimisation.
const mostAccessorSteps = 1000

// The first page, which no process maps, serves as the getter's own memory. What was not stored there reads as 0.
const (
	accessorThis  = 1 << 10
	accessorStack = 1 << 11 // so the return address is 0
	thisWords     = 8
)

// accessor runs libjvm's getters. It only reads the JVM's memory.
type accessor struct {
	*term.Arena
	vm       *hotSpot
	target   callconv.Target
	decoder  *lift.Decoder
	stores   map[uint64]term.Term
	lastRead uint64 // of the JVM's memory
}

func (vm *hotSpot) newAccessor() *accessor {
	return &accessor{Arena: term.New(), vm: vm, target: vm.target(), decoder: lift.NewDecoder(vm.isa), stores: map[uint64]term.Term{}}
}

// call returns the result of the first of some functions that libjvm has. They must take no arguments but an unused this.
func (vm *hotSpot) call(names ...string) uint64 { return vm.newAccessor().run(vm.symbol(names...), 0) }

// run calls a method of an object whose first words all hold one value.
func (a *accessor) run(function, fields uint64) uint64 {
	isa, size := a.vm.isa, a.vm.wordSize()
	word := func(value uint64) term.Term { return a.Const(8*size, value) }
	a.Reset()
	clear(a.stores)
	for i := range thisWords {
		a.stores[uint64(accessorThis+i*size)] = word(fields)
	}
	var state lift.State
	state.Start(a.Arena, isa)
	state.Set(a.Arena, lift.General(isa.SP()), word(accessorStack))
	if this := a.target.RoutinePlan(1).Args[0]; this.OnStack() {
		a.stores[uint64(accessorStack+isa.PushedByCall()+this.Offset)] = word(accessorThis)
	} else {
		state.Set(a.Arena, lift.General(this.Reg), word(accessorThis))
	}
	for pc, steps := function, 0; steps < mostAccessorSteps && a.vm.err == nil; steps++ {
		inst := a.decoder.Decode(append(a.vm.bytes(pc, disasm.MaxLen), 0))
		if !inst.Modelled() {
			break
		}
		if pc, _ = a.Value(inst.Execute(a.Arena, &state, a, pc)); pc == 0 {
			result, _ := a.Value(state.Get(a.Arena, lift.General(a.target.RoutineResult().Reg)))
			return result
		}
	}
	a.vm.failf("its function %s is no longer a plain getter, so this version of HotSpot is not supported", a.vm.name(function))
	return 0
}

func (a *accessor) Load(address term.Term, size int, _ lift.Order) term.Term {
	at, _ := a.Value(address)
	if stored := a.stores[at]; stored != term.None && a.Width(stored) == 8*size {
		return stored
	}
	if at >= callconv.PageSize {
		a.lastRead = at
	}
	if _, readable := a.vm.tryBytes(at, size); !readable {
		return a.Const(8*size, 0)
	}
	return a.Const(8*size, a.vm.unsigned(at, size))
}

func (a *accessor) Store(address, value term.Term, _ lift.Order) {
	at, _ := a.Value(address)
	a.stores[at] = value
}

func (*accessor) Fence(lift.Order)             {}
func (*accessor) Fault(term.Term, lift.Fault)  {}
func (*accessor) Unmodelled(term.Term, string) {}
func (*accessor) Decide(cond term.Term) bool   { return cond == term.True }
