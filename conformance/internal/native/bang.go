//go:build conformance

package native

import (
	"slices"
	"syscall"
)

// longestPush is how far below SP an instruction that moves SP can store: arm64's pre-indexed stp of two vectors.
const longestPush = 1024

// touch is the first access to a guarded page of the stack, or the first write.
type touch struct {
	address, sp uint64
	write       bool
}

// protectStack covers the pages below the one that SP starts in.
func (r *run) protectStack(rights Rights) {
	r.Protect(r.stack, r.stack.Address, int(pageOf(r.spOf(&r.entry))-r.stack.Address), rights)
}

// openPage serves a fault on a guarded page. It grants reading first, so a second fault is a write.
func (r *run) openPage(stop Stop) bool {
	if !r.guarded || stop.Signal != syscall.SIGSEGV || stop.PC == stop.Address || len(r.stack.From(stop.Address)) == 0 {
		return false
	}
	page := pageOf(stop.Address)
	t := touch{stop.Address, r.spOf(&stop.Registers), r.touched(page)}
	r.touches = append(r.touches, t)
	if !t.write {
		r.Protect(r.stack, page, pageSize, ReadOnly)
		return true
	}
	if t.sp != r.spOf(&r.entry) && t.address < t.sp-longestPush {
		r.breach("memory", "it writes %d bytes below SP, after SP has moved", t.sp-t.address)
	}
	r.Protect(r.stack, page, pageSize, ReadWrite)
	return true
}

func (r *run) touched(page uint64) bool {
	return slices.ContainsFunc(r.touches, func(t touch) bool { return pageOf(t.address) == page })
}

// checkBang looks back from the probe, where SP is sp.
func (r *run) checkBang(sp uint64) {
	if !r.guarded || r.shadow == 0 {
		return
	}
	entrySP := r.spOf(&r.entry)
	if r.callerSP-sp > r.shadow {
		lowest := pageOf(entrySP)
		for _, t := range r.touches {
			if page := pageOf(t.address); page == lowest-pageSize {
				lowest = page
			}
		}
		if lowest > pageOf(sp) {
			r.breach("stack-bang", "the frame's pages are not touched in order, %d bytes down", entrySP-lowest)
		}
		return
	}
	// A page faults for its first access and its first write alone. That is telling only if the shadow ends at the top of one.
	if entrySP%pageSize < pageSize/2 {
		return
	}
	if !slices.ContainsFunc(r.touches, func(t touch) bool { return t.sp == entrySP && t.address <= entrySP-r.shadow }) {
		r.breach("stack-bang", "no access lands %d bytes below SP before it moves", r.shadow)
	}
}
