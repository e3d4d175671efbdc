package contract

import (
	"github.com/stubcheck/stubcheck/internal/machine/term"
	"github.com/stubcheck/stubcheck/internal/program/unwinder"
)

// A frame record is two words: the last frame pointer, and a return address. Some systems walk the stack by those, with no table.

var chainsFrames = UnwindCheck.Rule("keeps the chain of frame pointers")

// requireFrameChain asserts that records lead from the FP that a callee got to the caller's FP, or to a zero that ends the chain.
// A function need not have a record of its own.
func (p *Path) requireFrameChain(fp term.Term) {
	records := 2 // one for each frame, and one for a change of stacks
	for c := p.flow.call; c > callersCall && records < unwinder.MostFrames; c = p.calls[c].outer {
		records++
	}
	p.Require(p.leadsToCaller(fp, records), chainsFrames.Key(), func(v *Violation) {
		v.Say("at this call, %s is not the caller's, and no frame record leads from it to the caller's; a profiler or a crash report that follows frame pointers would go astray",
			p.Contract.ISA.RegName(p.Contract.ISA.FP())).Unless(PreservedCheck.ID, MemoryCheck.ID, CompletionCheck.ID, CallCheck.ID)
	})
}

// leadsToCaller returns whether the chain from an FP ends well within some records.
func (p *Path) leadsToCaller(fp term.Term, records int) term.Term {
	isa, word := p.Contract.ISA, p.Contract.ISA.WordSize()
	ends, goesOn := p.Or(p.Eq(fp, p.EntryReg(isa.FP())), p.IsZero(fp)), term.False
	if ends == term.True || records == 0 {
		return ends
	}
	follow := func(at Place) term.Term {
		if _, inStack := p.depthOf(at); !inStack {
			return term.False
		}
		back := p.withoutSignature(p.Read(at.Region.At(at.Offset+int64(word)), word))
		_, inCode := p.callBefore(back)
		isRecord := p.And(p.Or(term.Bool(inCode), p.Eq(back, p.ReturnAddress)), p.Not(p.isExposed(at, 2*word)))
		if isRecord == term.False {
			return term.False
		}
		return p.And(isRecord, p.leadsToCaller(p.Read(at, word), records-1))
	}
	p.Given(p.Not(ends), func() { goesOn = p.Gather(fp, 2*word, follow) })
	return p.Or(ends, goesOn)
}
