package jni

import (
	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/kind/hotspot"
	"github.com/stubcheck/stubcheck/internal/kind/vm"
	"github.com/stubcheck/stubcheck/internal/term"
	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/signature"
)

var resultArrives = contract.ResultCheck.Rule("arrives")

func (w *Wrapper) declareResult(p *contract.Path) {
	if w.Resolves == "" {
		w.primitive = p.NewGhost(p.Const(w.resultBits(), 0))
		return
	}
	// Where no tag tells them apart, a wrapper must treat a local handle as it does a global one.
	outlives := term.True
	if w.JVM.Handles.GlobalTag != 0 || w.JVM.Snapshot != nil {
		outlives = p.Flag("global-result", w.Scenario.Has(vm.GlobalResult|vm.WeakResult))
	}
	w.nullResult = p.Flag("null-result", w.Scenario.Has(vm.NullResult))
	w.DeclareHandle(p, w.nullResult, outlives, p.Flag("weak-result", w.Scenario.Has(vm.WeakResult)))
}

func (w *Wrapper) resultBits() int {
	if kind := w.Stub.Signature.Return.Kind(); !kind.IsReference() {
		return 8 * max(kind.Size(), 4)
	}
	return 8 * w.Word
}

func (w *Wrapper) giveResult(c *contract.Call) {
	p, kind := c.Path, w.Stub.Signature.Return.Kind()
	switch {
	case kind == signature.Void:
	case kind.IsReference():
		w.Force(p, w.nullResult, vm.NullResult)
		c.SetResultAt(w.Plan.OutResult, w.GiveHandle(p, w.JVM.Handles.GlobalTag, w.JVM.Handles.WeakTag))
	case kind == signature.Boolean:
		// C's true is any byte but 0. A slow path's sample is false, which junk does not imitate.
		sample := [...]uint64{1, 0, 2, 0x80, 0xff}[w.Recipe.ID.Index%5]
		if w.Scenario != (vm.Scenario{}) {
			sample = 0
		}
		raw := p.Input("result", 8, sample)
		c.SetResultAt(w.Plan.OutResult, raw)
		p.Record(w.primitive, p.ZeroExtend(p.Not(p.IsZero(raw)), 32))
	default:
		raw := p.Input("result", 8*kind.Size(), kind.Truncate(w.Recipe.Theme.Number(kind, signature.MaxSlots, &p.Dice)))
		c.SetResultAt(w.Plan.OutResult, raw)
		p.Record(w.primitive, hotspot.Extend(p, kind, raw, w.resultBits()/8))
	}
}

func (w *Wrapper) requireResult(p *contract.Path) {
	declared := w.Stub.Signature.Return
	kind, at, size := declared.Kind(), w.Plan.JavaResult, w.resultBits()/8
	if kind == signature.Void {
		return
	}
	w.RequireQueueIntact(p)
	p.Given(p.IsZero(p.Recall(w.left.exception)), func() {
		var want term.Term
		if kind.IsReference() {
			kind, want = signature.Object, w.Resolved(p)
			w.RequireBarriers(p)
		} else {
			want = p.Recall(w.primitive)
		}
		got := p.Get(at, p.Stack.Base, size)
		p.RequireSame(want, got, p.SpotOf(at, p.Stack.Base), resultArrives.Key(), func(v *contract.Violation) {
			v.Say("the result (%s) is wrong in %s", text.Printable(declared.String()), at.Format(w.Plan.ISA)).
				Values(hotspot.FormatBits(kind, p.Number(want), size), hotspot.FormatBits(kind, p.Number(got), size))
		})
	})
}
