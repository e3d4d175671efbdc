package jni

import (
	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/term"
	"github.com/stubcheck/stubcheck/internal/text"
)

var (
	anchorsFrame = stateCheck.Rule("anchors its frame")
	anchorsLast  = orderCheck.Rule("sets the anchor's SP last and clears it first")
	pcHasMap     = oopMapCheck.Rule("has a map at the anchor's PC")
)

// frameSP returns SP with the whole frame built and nothing pushed.
func (w *Wrapper) frameSP(p *contract.Path) term.Term {
	if words := w.Stub.FrameWords; words != nil {
		return p.AddressOf(p.Stack.At(-int64(*words * w.word)))
	}
	return w.field(p, w.jvm.Thread.AnchorSP, w.word)
}

// storeAnchorSP is for the store by which an anchor comes to exist, for a profiler's signal too, or ceases to.
func (w *Wrapper) storeAnchorSP(p *contract.Path, sp term.Term) {
	cleared := p.IsZero(sp)
	p.Given(cleared, func() { w.requireInCharge(p, "the anchor") })
	p.Given(p.Not(cleared), func() {
		w.requireEntryBarrier(p)
		p.Require(p.And(p.Eq(sp, w.frameSP(p)), w.inCode(p, w.field(p, w.jvm.Thread.AnchorPC, w.word))), anchorsLast.Key(), func(v *contract.Violation) {
			v.Say("the anchor's SP is set before the anchor describes this frame, so a profiler that interrupts here would walk a broken stack").Unless(stateCheck.ID)
		})
	})
}

func (w *Wrapper) requireNoAnchor(p *contract.Path, offset int) {
	p.Require(p.IsZero(w.field(p, w.jvm.Thread.AnchorSP, w.word)), anchorsLast.Key(), func(v *contract.Violation) {
		v.Say("the %s changes while the anchor's SP is set, so a profiler that interrupts here would walk a broken stack", w.jvm.FieldName(offset)).Unless(stateCheck.ID)
	})
}

func (w *Wrapper) inCode(p *contract.Path, pc term.Term) term.Term {
	return p.Ult(p.AddConst(pc, -w.Stub.Base), p.Word(uint64(len(w.Stub.Code))))
}

// requireWalkable holds that the JVM could now walk the stack from the anchor, and find the frame's objects.
func (w *Wrapper) requireWalkable(p *contract.Path, when string) {
	const harm = "so a collection would walk the stack from the wrong place"
	layout := &w.jvm.Thread
	w.requireField(p, anchorsFrame, layout.AnchorSP, w.frameSP(p), when, harm)
	if fp := w.field(p, layout.AnchorFP, w.word); p.IsZero(fp) != term.True {
		p.Given(p.Not(p.IsZero(fp)), func() { w.requireField(p, anchorsFrame, layout.AnchorFP, p.FP(), when, harm) })
	}
	pc := w.field(p, layout.AnchorPC, w.word)
	evidence := contract.InMemory(p.Number(w.thread.Base) + uint64(layout.AnchorPC))
	p.Require(w.inCode(p, pc), anchorsFrame.On("PC"), func(v *contract.Violation) {
		v.Say("the thread's anchor PC is wrong %s, %s", when, harm).Values("an address in the wrapper", text.Hex(p.Number(pc), w.word)).FoundAt(evidence, 0)
	})
	if w.jvm.Snapshot != nil {
		return
	}
	mapped := term.False
	for _, m := range w.jvm.OopMaps {
		mapped = p.Or(mapped, p.Eq(pc, p.Word(w.Stub.Base+uint64(m.PC))))
	}
	p.Require(p.Implies(w.inCode(p, pc), mapped), pcHasMap.Key(), func(v *contract.Violation) {
		v.Say("the anchor's PC, @%d, has no oop map, so a collection would crash or miss the frame's objects", p.Number(pc)-w.Stub.Base).FoundAt(evidence, 0)
	})
	w.eachSlot(p, func(slot int, at term.Term) { w.requireObject(p, slot, at, when) })
}

// eachSlot visits the words of the oop map at the anchor's PC, with their offsets from SP and their addresses.
func (w *Wrapper) eachSlot(p *contract.Path, visit func(slot int, at term.Term)) {
	pc, sp := w.field(p, w.jvm.Thread.AnchorPC, w.word), w.frameSP(p)
	for _, m := range w.jvm.OopMaps {
		p.Given(p.Eq(pc, p.Word(w.Stub.Base+uint64(m.PC))), func() {
			for _, slot := range m.Slots {
				visit(slot, p.AddConst(sp, uint64(slot)))
			}
		})
	}
}
