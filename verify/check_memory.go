package verify

import (
	"math"
	"sort"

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
	case !a.Write && (isOwn || isBang) && h.lapsed(a.Address):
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
		lapsed, what := false, "%s"
		for b := 0; at.OnStack() && b < at.Size; b += 4 {
			lapsed = lapsed || r.history.lapsed(r.outgoing(arg).plus(b).Address)
		}
		place := r.outgoing(arg)
		if !lapsed && r.hasText(arg) {
			place, what = InMemory(r.Argument(arg)), "the text of %s"
			lapsed = r.history.lapsed(place.Address) && r.ownStack(r.handoverSP()).Holds(emu.Span{Start: place.Address, Size: 1})
		}
		if lapsed {
			r.fail(r.Offset(r.Handover.Step), what+" has lain below the usable stack, where a signal can destroy it", argName(&r.Stub.Signature, arg)).
				foundAt(r.Handover.Step, place, 0)
			return false
		}
	}
	return true
}

// stackHistory knows which bytes of the stack were written and have since lain below the usable part.
type stackHistory struct {
	stack   emu.Span
	redZone uint64
	// written holds, by byte, the clock just after the last write. Values up to epoch are from earlier runs.
	written      []uint32
	epoch, clock uint32
	// peaks are the steps whose SP no later one reaches: the first after a time holds the highest SP since.
	peaks []peak
}

type peak struct {
	clock uint32
	sp    uint64
}

func (h *stackHistory) begin(r *Run) {
	if h.written == nil || h.clock > math.MaxUint32-2*emu.Budget {
		h.written, h.clock = make([]uint32, stackSize), 0
	}
	h.stack, h.redZone, h.epoch, h.peaks = r.space.stack, uint64(r.target.RedZone), h.clock+1, h.peaks[:0]
}

func (h *stackHistory) visit(step int, sp uint64) {
	h.clock = h.epoch + uint32(step)
	kept := len(h.peaks)
	if kept > 0 && h.peaks[kept-1].sp == sp {
		h.peaks[kept-1].clock = h.clock
		return
	}
	for kept > 0 && h.peaks[kept-1].sp <= sp {
		kept--
	}
	h.peaks = append(h.peaks[:kept], peak{h.clock, sp})
}

func (h *stackHistory) mark(a *emu.Access, clock uint32) {
	if h.stack.Holds(spanOf(a)) {
		bytes := h.written[a.Address-h.stack.Start:][:a.Size]
		for i := range bytes {
			bytes[i] = clock
		}
	}
}

func (h *stackHistory) wrote(a *emu.Access) { h.mark(a, h.clock+1) }

// routineWrote notes a routine's writes. What it leaves below its caller's SP is junk, and no one's data.
func (h *stackHistory) routineWrote(writes []emu.Access, callerSP uint64) {
	for i := range writes {
		if a := &writes[i]; a.Address < callerSP {
			h.mark(a, 0)
		} else {
			h.wrote(a)
		}
	}
}

func (h *stackHistory) lapsed(address uint64) bool {
	if address-h.stack.Start >= h.stack.Size {
		return false
	}
	since := h.written[address-h.stack.Start]
	if since <= h.epoch {
		return false
	}
	i := sort.Search(len(h.peaks), func(i int) bool { return h.peaks[i].clock >= since })
	return i < len(h.peaks) && address+h.redZone < h.peaks[i].sp
}
