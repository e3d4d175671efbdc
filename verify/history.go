package verify

import (
	"math"
	"sort"

	"github.com/stubcheck/stubcheck/emu"
)

// stackHistory knows which bytes of the stack were written and have since lain below the usable part.
type stackHistory struct {
	stack   emu.Span
	redZone uint64
	entrySP uint64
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
	h.stack, h.redZone, h.entrySP = r.space.stack, uint64(r.target.RedZone), r.Frame.EntrySP
	h.epoch, h.peaks = h.clock+1, h.peaks[:0]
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

func (h *stackHistory) lapsed(span emu.Span) bool {
	if !h.stack.Holds(span) {
		return false
	}
	var safe uint32 // of the bytes written at one time, the lowest is the first to lapse
	for i, since := range h.written[span.Start-h.stack.Start:][:span.Size] {
		address := span.Start + uint64(i)
		if address >= h.entrySP { // the caller wrote it, unless the stub has since
			since = max(since, h.epoch)
		} else if since <= h.epoch {
			continue
		}
		if since != safe && address+h.redZone < h.highestSP(since) {
			return true
		}
		safe = since
	}
	return false
}

// highestSP returns the highest SP from a time on, or 0 if no step has followed it.
func (h *stackHistory) highestSP(since uint32) uint64 {
	if i := sort.Search(len(h.peaks), func(i int) bool { return h.peaks[i].clock >= since }); i < len(h.peaks) {
		return h.peaks[i].sp
	}
	return 0
}
