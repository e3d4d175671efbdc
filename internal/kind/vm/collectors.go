package vm

import (
	"slices"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// libjvm has the routines of every collector, but each works only on its own heap.
var (
	g1Callees = []Callee[*Code]{
		{"SharedRuntime::g1_wb_pre", &KeepAlive, (*Code).callKeepAlive},
		{"G1BarrierSetRuntime::write_ref_field_pre_entry", &KeepAlive, (*Code).callKeepAlive},
	}
	shenandoahCallees = []Callee[*Code]{
		{"ShenandoahRuntime::write_ref_field_pre_entry", &KeepAlive, (*Code).callKeepAlive},
		{"ShenandoahRuntime::write_ref_field_pre", &KeepAlive, (*Code).callKeepAlive},
		{"ShenandoahRuntime::write_barrier_pre", &KeepAlive, (*Code).callKeepAliveAlone},
		{"ShenandoahRuntime::load_reference_barrier_phantom", &LoadBarrier, loadBarrierFor(true)},
		{"ShenandoahRuntime::load_reference_barrier_strong", &LoadBarrier, loadBarrierFor(false)},
	}
	zCallees, xCallees = zgcCallees("Z"), zgcCallees("X")
)

func zgcCallees(prefix string) []Callee[*Code] {
	return []Callee[*Code]{
		{prefix + "BarrierSetRuntime::load_barrier_on_phantom_oop_field_preloaded", &LoadBarrier, loadBarrierFor(true)},
		{prefix + "BarrierSetRuntime::load_barrier_on_oop_field_preloaded", &LoadBarrier, loadBarrierFor(false)},
	}
}

func loadBarrierFor(weak bool) StandIn[*Code] {
	return func(w *Code, p *contract.Path, g *contract.Gate) term.Term { return w.callLoadBarrier(p, g, weak) }
}

func (w *Code) collectorCallees() []Callee[*Code] {
	switch c := w.JVM.Collector; {
	case c == nil:
		return slices.Concat(g1Callees, shenandoahCallees, zCallees, xCallees)
	case c.Colours != nil && c.Colours.Shift == 0 && c.Colours.FixedShift == 0 && w.JVM.Release >= 21: // which renamed the ZGC with one generation
		return xCallees
	case c.Colours != nil:
		return zCallees
	case c.Forwarding != nil, c.Marking != nil && c.Marking.Active.AnyOf != 1: // G1's flag is a bool
		return shenandoahCallees
	case c.Marking != nil:
		return g1Callees
	}
	return nil
}
