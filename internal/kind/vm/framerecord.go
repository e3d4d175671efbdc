package vm

import (
	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// While a thread stands at a safepoint, the JVM may rewrite both words of a frame's record. Compiled code may keep an object
// in FP, which a collection mends where the callee has saved it. To deoptimise the caller, it replaces the return address.

// frameRecord is what may happen to those words.
type frameRecord struct {
	contract.CallerGhosts
	movesFP, deoptimises term.Term
}

// declareFrameRecord gives a caller that will be deoptimised another return address until then.
func (w *Code) declareFrameRecord(p *contract.Path) {
	r := &w.record
	r.movesFP, r.deoptimises = p.Flag("object-in-fp", false), p.Flag("deoptimises", false)
	pc := p.Ite(r.deoptimises, p.Input("old-return", p.WordBits(), w.Space.Round), p.ReturnAddress)
	p.Put(p.ReturnLocation(), p.Stack.Base, pc)
	r.FP, r.PC = p.NewGhost(p.FP()), p.NewGhost(pc)
	p.Caller, p.Stack.Permit = &r.CallerGhosts, w.WatchFrameRecord
}

// RewriteFrameRecord is such a safepoint, during the native call or before it.
func (w *Code) RewriteFrameRecord(p *contract.Path) {
	r, name, pc := &w.record, "moved-fp", p.ReturnAddress
	if p.Handovers() == 0 {
		name, pc = "early-fp", p.Ite(r.deoptimises, p.Input("early-return", p.WordBits(), w.Space.Round+64), pc)
	}
	rewrite := func(words int64, ghost contract.Ghost, to term.Term) {
		if at := p.Stack.At(words * int64(w.Word)); p.Owns(at, w.Word) {
			saved := p.Read(at, w.Word)
			p.Write(at, p.Ite(p.Eq(saved, p.Recall(ghost)), to, saved))
		}
		p.Record(ghost, to)
	}
	w.Force(p, r.deoptimises, deoptimised)
	rewrite(-1, r.PC, pc)
	rewrite(-2, r.FP, p.Ite(w.Force(p, r.movesFP, objectInFP), p.Input(name, p.WordBits(), w.Space.Round), p.EntryReg(w.Target.ISA.FP())))
}

// WatchFrameRecord sees each access to the stack.
func (w *Code) WatchFrameRecord(p *contract.Path, a contract.Access) term.Term {
	if Overlaps(a, -2*w.Word, 2*w.Word) {
		w.RequireInCharge(p, "the caller's saved FP or return address")
	}
	return term.True
}
