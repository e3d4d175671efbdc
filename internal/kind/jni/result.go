package jni

import (
	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/kind/hotspot"
	"github.com/stubcheck/stubcheck/internal/term"
	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/signature"
)

var resultArrives = contract.ResultCheck.Rule("arrives")

// result is what the native function returns.
type result struct {
	want contract.Ghost // what the caller must get

	// For an object. At most one of the first three holds; otherwise the handle is local.
	isNull, isGlobal, isWeak term.Term
	outlives, weakly         term.Term // the choices from which the last two follow
	local, global, weak      handleWord
	barriers
}

// handleWord is the word that a handle points at.
type handleWord struct {
	*contract.Region
	holds term.Term
}

func (w *Wrapper) declareResult(p *contract.Path) {
	r := &w.result
	r.want = p.NewGhost(p.Const(w.resultBits(), 0))
	w.declareBarriers(p)
	if !w.Stub.Signature.Return.Kind().IsReference() {
		return
	}
	// Where no tag tells them apart, a wrapper must treat a local handle as it does a global one.
	hasLocal := w.jvm.Handles.GlobalTag != 0 || w.jvm.Snapshot != nil
	r.isNull, r.outlives, r.weakly = p.Flag("null-result", w.scenario.has(nullResult)), term.True, p.Flag("weak-result", w.scenario.has(weakResult))
	if hasLocal {
		r.outlives = p.Flag("global-result", w.scenario.has(globalResult|weakResult))
	}
	r.isWeak, r.isGlobal = p.All(p.Not(r.isNull), r.outlives, r.weakly), p.All(p.Not(r.isNull), r.outlives, p.Not(r.weakly))
	declare := func(name string, index int, holds term.Term) handleWord {
		return handleWord{p.Declare(contract.Region{
			Name: name, Base: w.besideThread(p, name, w.word, resultWordsAt+16*index), End: int64(w.word),
			Rights: contract.Readable, Permit: w.watchResult, Role: resultRegion,
		}), holds}
	}
	global, weak := w.handleContents(p)
	r.global, r.weak = declare("global-handle", 1, global), declare("weak-handle", 2, weak)
	if r.local = r.global; hasLocal {
		r.local = declare("local-handle", 0, p.Input("local-object", p.WordBits(), w.sampleObject()))
	}
	w.declareCollectorMemory(p)
}

func (w *Wrapper) resultBits() int {
	if kind := w.Stub.Signature.Return.Kind(); !kind.IsReference() {
		return 8 * max(kind.Size(), 4)
	}
	return 8 * w.word
}

func (w *Wrapper) sampleObject() uint64 {
	// ZGC takes bits 42 to 45 for colours, and sends an address with others than the mirror's to its barrier.
	return w.Target.ISA.Wrap([...]uint64{uint64(w.jvm.Class.Mirror), 0x4_0000_0000, 0x3_9abc_de80}[w.Recipe.ID.Index%3])
}

func (w *Wrapper) watchResult(p *contract.Path, _ contract.Access) term.Term {
	w.requireInCharge(p, "the result's handle")
	return term.Bool(p.Handovers() > 0)
}

// byHandle picks the value that goes with the kind of handle.
func (r *result) byHandle(p *contract.Path, local, global, weak term.Term) term.Term {
	return p.Ite(r.isNull, p.Word(0), p.Ite(r.outlives, p.Ite(r.weakly, weak, global), local))
}

func (w *Wrapper) giveResult(c *contract.Call) {
	p, r, kind := c.Path, &w.result, w.Stub.Signature.Return.Kind()
	switch {
	case kind == signature.Void:
	case kind.IsReference():
		tags := &w.jvm.Handles
		w.force(p, r.isNull, nullResult)
		w.force(p, r.isWeak, weakResult)
		w.force(p, p.And(r.isGlobal, term.Bool(r.local != r.global)), globalResult)
		for _, word := range []handleWord{r.local, r.global, r.weak} {
			p.Write(word.At(0), word.holds)
		}
		c.SetResultAt(w.Plan.OutResult, r.byHandle(p, r.local.Base, p.AddConst(r.global.Base, uint64(tags.GlobalTag)), p.AddConst(r.weak.Base, uint64(tags.WeakTag))))
		global, weak := w.startCollector(p)
		p.Record(r.want, r.byHandle(p, r.local.holds, global, weak))
	case kind == signature.Boolean:
		// C's true is any byte but 0. A slow path's sample is false, which junk does not imitate.
		sample := [...]uint64{1, 0, 2, 0x80, 0xff}[w.Recipe.ID.Index%5]
		if w.scenario != (scenario{}) {
			sample = 0
		}
		raw := p.Input("result", 8, sample)
		c.SetResultAt(w.Plan.OutResult, raw)
		p.Record(r.want, p.ZeroExtend(p.Not(p.IsZero(raw)), 32))
	default:
		raw := p.Input("result", 8*kind.Size(), kind.Truncate(w.Recipe.Theme.Number(kind, signature.MaxSlots, &p.Dice)))
		c.SetResultAt(w.Plan.OutResult, raw)
		p.Record(r.want, hotspot.Extend(p, kind, raw, w.resultBits()/8))
	}
}

func (w *Wrapper) requireResult(p *contract.Path) {
	declared := w.Stub.Signature.Return
	kind, at, size := declared.Kind(), w.Plan.JavaResult, w.resultBits()/8
	if kind == signature.Void {
		return
	}
	w.requireQueueIntact(p)
	p.Given(p.IsZero(p.Recall(w.thread.exception)), func() {
		if kind.IsReference() {
			kind = signature.Object
			w.requireBarriers(p)
		}
		want, got := p.Recall(w.result.want), p.Get(at, p.Stack.Base, size)
		p.RequireSame(want, got, p.SpotOf(at, p.Stack.Base), resultArrives.Key(), func(v *contract.Violation) {
			v.Say("the result (%s) is wrong in %s", text.Printable(declared.String()), at.Format(w.Plan.ISA)).
				Values(hotspot.FormatBits(kind, p.Number(want), size), hotspot.FormatBits(kind, p.Number(got), size))
		})
	})
}
