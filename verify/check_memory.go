package verify

import (
	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/text"
)

func checkMemory(r *Run) {
	h := &r.history
	h.begin(r)
	move, bangFloor := r.firstMove(), r.space.stack.Start
	if r.Handover != nil { // otherwise the frame's size is unknown
		bangFloor = r.deepestSP() - uint64(r.Plan.ISA.PushedByCall()+r.target.ShadowSize()+pageSize)
	}
	handover := -1
	if r.Handover != nil {
		handover = r.Handover.Step
	}
	rest := r.Accesses
	for step := range r.Steps {
		at := &r.Steps[step]
		if step < r.End.Step && r.isAstray(at.SP) {
			r.fail(r.Offset(step-1), "SP goes to %s, where a signal would destroy what is not the stub's", r.describeAddress(step, at.SP)).
				unless(CompletionCheck, PreservedCheck)
			return
		}
		if h.visit(step, at.SP); step == handover && !r.checkHandoverIsLive() {
			return
		}
		count := 0
		for count < len(rest) && int(rest[count].Step) == step {
			count++
		}
		accesses := rest[:count]
		if rest = rest[count:]; count > 0 && !r.Stub.Contains(at.PC) {
			h.routineWrote(accesses, r.SP(step))
			continue
		}
		for i := range accesses {
			a, last := &accesses[i], &accesses[count-1]
			mayBang := step < move && (a.Write || last.Write && last.Address == a.Address)
			if !r.checkAccess(a, mayBang, bangFloor) {
				return
			}
		}
	}
}

// isAstray reports whether SP leaves part of the caller's frame below the usable stack, or is deeper than any frame could be.
func (r *Run) isAstray(sp uint64) bool {
	const deepestFrame = 1 << 28
	return r.Frame.CallerSP+uint64(r.Plan.Java.StackSize+r.target.RedZone)-sp > deepestFrame
}

// checkAccess judges one access of the stub's own. A read may belong to a bang, as in `or [sp-n], 0`.
func (r *Run) checkAccess(a *emu.Access, mayBang bool, bangFloor uint64) bool {
	step, span, h := int(a.Step), spanOf(a), &r.history
	sp := r.Steps[step].SP
	if a.Write && step < r.End.Step {
		sp = min(sp, r.Steps[step+1].SP) // a push owns what it writes
	} else if a.Write {
		sp = min(sp, r.End.Registers[r.Plan.ISA.SP()].Low, sp-uint64(r.Plan.ISA.PushedByCall())) // a call that went astray
	}
	switch isOwn, isBang := r.ownStack(sp).Holds(span), mayBang && span.End() <= sp && r.space.stack.Holds(span); {
	case !a.Write && (isOwn || isBang) && h.lapsed(span):
		r.Fail(step, "the stub reads back %s, which has lain below the usable stack, where a signal can destroy it", r.describeAddress(step, a.Address))
	case isBang && !isOwn && a.Address < bangFloor:
		r.Fail(step, "the bang at %s is deeper than the frame, the shadow and one page", r.describeAddress(step, a.Address))
	case isOwn || isBang:
		if a.Write {
			h.wrote(a)
		}
		return true
	case !a.Write && (r.Frame.objectAt(span) != nil || r.codeSpan().Holds(span)), r.kind.permits(r, *a):
		return true
	case a.Write:
		r.Fail(step, "the stub writes %s at %s", text.Count(int(a.Size), "byte"), r.describeSpan(step, span))
	default:
		r.Fail(step, "the stub reads %s at %s", text.Count(int(a.Size), "byte"), r.describeSpan(step, span))
	}
	return false
}

func (r *Run) codeSpan() emu.Span {
	return emu.Span{Start: r.Stub.Base, Size: uint64(len(r.Stub.Code))}
}

// checkHandoverIsLive holds that nothing that is handed over was ever left below the usable stack.
func (r *Run) checkHandoverIsLive() bool {
	for arg, at := range r.Plan.Out.Args {
		place, what := r.outgoing(arg), "%s"
		lapsed := at.OnStack() && r.history.lapsed(emu.Span{Start: place.Address, Size: uint64(at.Size)})
		if utf, arrived := r.textOf(arg); arrived && !lapsed {
			place, what, lapsed = InMemory(utf.Start), "the text of %s", r.history.lapsed(utf)
		}
		if lapsed {
			r.fail(r.Offset(r.Handover.Step), what+" has lain below the usable stack, where a signal can destroy it", argName(&r.Stub.Signature, arg)).
				foundAt(r.Handover.Step, place, 0)
			return false
		}
	}
	return true
}
