package jvm

import (
	"github.com/stubcheck/stubcheck/internal/disasm"
	"github.com/stubcheck/stubcheck/internal/lift"
	"github.com/stubcheck/stubcheck/internal/term"
)

// mostAccessorSteps is far more than a getter takes, even in a build without optimisation.
const mostAccessorSteps = 1000

// accessor is a run of one of libjvm's getters, on a stack of its own. It only reads the JVM's memory.
type accessor struct {
	*term.Arena
	vm     *hotSpot
	stores map[uint64]term.Term
}

// call returns the result of the first of some functions that libjvm has. They must take no arguments but an unused this.
func (vm *hotSpot) call(names ...string) uint64 {
	const stack = 1 << 11 // in the first page, which no process maps; it reads as 0, which so is the return address
	pc, isa := vm.symbol(names...), vm.isa
	run := &accessor{term.New(), vm, map[uint64]term.Term{}}
	decoder := lift.NewDecoder(isa)
	var state lift.State
	state.Start(run.Arena, isa)
	state.Set(run.Arena, lift.General(isa.SP()), run.Const(8*isa.WordSize(), stack))
	for range mostAccessorSteps {
		if vm.err != nil {
			return 0
		}
		inst := decoder.Decode(vm.bytes(pc, disasm.MaxLen))
		if !inst.Modelled() {
			break
		}
		if pc, _ = run.Value(inst.Execute(run.Arena, &state, run, pc)); pc == 0 {
			result, _ := run.Value(state.Get(run.Arena, lift.General(0)))
			return result
		}
	}
	vm.failf("its function %s is no longer a plain getter, so this version of HotSpot is not supported", names[0])
	return 0
}

func (a *accessor) Load(address term.Term, size int, _ lift.Order) term.Term {
	at, _ := a.Value(address)
	if stored := a.stores[at]; stored != term.None && a.Width(stored) == 8*size {
		return stored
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
