package vm

import (
	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// Compiled code may keep an object in FP. A collection then mends it where the callee has saved it, below the return address.

func (w *Code) savedFP(p *contract.Path) contract.Place { return p.Stack.At(-2 * int64(w.Word)) }

func (w *Code) declareMovedFP(p *contract.Path) {
	p.MovedFP = p.Ite(p.Flag("object-in-fp", false), p.Input("moved-fp", p.WordBits(), w.Space.Round), p.FP())
	p.Stack.Permit = w.WatchSavedFP
}

// MoveCallersFP is that collection, during the native call.
func (w *Code) MoveCallersFP(p *contract.Path) {
	at, old := w.savedFP(p), p.EntryReg(w.Target.ISA.FP())
	if w.Force(p, p.Not(p.Eq(p.MovedFP, old)), objectInFP) != term.False && p.Owns(at, w.Word) {
		saved := p.Read(at, w.Word)
		p.Write(at, p.Ite(p.Eq(saved, old), p.MovedFP, saved))
	}
}

// WatchSavedFP sees each access to the stack.
func (w *Code) WatchSavedFP(p *contract.Path, a contract.Access) term.Term {
	if Overlaps(a, int(w.savedFP(p).Offset), w.Word) {
		w.RequireInCharge(p, "the caller's saved FP")
	}
	return term.True
}
