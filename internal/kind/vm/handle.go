package vm

import (
	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// handle is the one that the stub must turn into an object.
type handle struct {
	object contract.Ghost // what it must get

	// At most one of the first three holds; otherwise the handle is local.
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

// DeclareHandle is for a stub that Resolves one. Unless it is null, it is local, or else outlives the call, weakly or not.
func (w *Code) DeclareHandle(p *contract.Path, isNull, outlives, weakly term.Term) {
	r := &w.result
	r.object, r.isNull, r.outlives, r.weakly = p.NewGhost(p.Word(0)), isNull, outlives, weakly
	w.declareBarriers(p)
	r.isWeak, r.isGlobal = p.All(p.Not(r.isNull), r.outlives, r.weakly), p.All(p.Not(r.isNull), r.outlives, p.Not(r.weakly))
	declare := func(name string, index int, holds term.Term) handleWord {
		return handleWord{p.Declare(contract.Region{
			Name: name, Base: w.BesideThread(p, name, w.Word, resultWordsAt+16*index), End: int64(w.Word),
			Rights: contract.Readable, Permit: w.watchResult, Role: resultRegion,
		}), holds}
	}
	global, weak := w.handleContents(p)
	r.global, r.weak = declare("global-handle", 1, global), declare("weak-handle", 2, weak)
	if r.local = r.global; outlives != term.True {
		r.local = declare("local-handle", 0, p.Input("local-object", p.WordBits(), w.sampleObject()))
	}
	w.declareCollectorMemory(p)
}

// GiveHandle fills the handle's word, puts the collector in any phase, and returns the handle, whose kinds have some tags.
func (w *Code) GiveHandle(p *contract.Path, globalTag, weakTag int) term.Term {
	r := &w.result
	w.Force(p, r.isWeak, WeakResult)
	w.Force(p, p.And(r.isGlobal, term.Bool(r.local != r.global)), GlobalResult)
	for _, word := range []handleWord{r.local, r.global, r.weak} {
		p.Write(word.At(0), word.holds)
	}
	global, weak := w.startCollector(p)
	p.Record(r.object, r.byHandle(p, r.local.holds, global, weak))
	return r.byHandle(p, r.local.Base, p.AddConst(r.global.Base, uint64(globalTag)), p.AddConst(r.weak.Base, uint64(weakTag)))
}

// Resolved returns the handle's object, as far as the barriers so far tell.
func (w *Code) Resolved(p *contract.Path) term.Term { return p.Recall(w.result.object) }

// hasHandle reports whether the stub has its handle yet. One that leaves Java gets it from the native function.
func (w *Code) hasHandle(p *contract.Path) bool {
	return w.Resolves != "" && (!w.LeavesJava || p.Handovers() > 0)
}

func (w *Code) sampleObject() uint64 {
	// ZGC takes bits 42 to 45 for colours, and sends an address with others than the mirror's to its barrier.
	return w.Target.ISA.Wrap([...]uint64{uint64(w.JVM.Class.Mirror), 0x4_0000_0000, 0x3_9abc_de80}[w.Recipe.ID.Index%3])
}

func (w *Code) watchResult(p *contract.Path, _ contract.Access) term.Term {
	w.RequireInCharge(p, "the result's handle")
	return term.Bool(w.hasHandle(p))
}

// byHandle picks the value that goes with the kind of handle.
func (r *handle) byHandle(p *contract.Path, local, global, weak term.Term) term.Term {
	return p.Ite(r.isNull, p.Word(0), p.Ite(r.outlives, p.Ite(r.weakly, weak, global), local))
}
