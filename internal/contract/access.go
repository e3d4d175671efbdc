package contract

import (
	"slices"

	"github.com/stubcheck/stubcheck/internal/machine/address"
	"github.com/stubcheck/stubcheck/internal/machine/lift"
	"github.com/stubcheck/stubcheck/internal/machine/term"
	"github.com/stubcheck/stubcheck/internal/text"
)

func (p *Path) forbidAccess(rule *Rule, say func(v *Violation)) {
	p.requireOfMemory(term.False, rule, say)
}

func (p *Path) requireOfMemory(ok term.Term, rule *Rule, say func(v *Violation)) {
	if !p.stack.memoryBroken {
		p.Require(ok, rule.Key(), func(v *Violation) {
			p.stack.memoryBroken = true
			say(v)
		})
	}
}

// Usable returns the part of a region in which an access by the stub could be right at this point.
func (p *Path) Usable(r *Region) (start, end int64) {
	switch {
	case r != p.Stack:
		return r.Start, r.End
	case p.stack.moved:
		return p.stack.homeSP - int64(p.Contract.Stack.RedZone), int64(p.Contract.Stack.Incoming)
	}
	return r.Start, int64(p.Contract.Stack.Incoming)
}

// Owns reports whether size bytes at a place lie in the stub's frame, its red zone or its stack arguments.
func (p *Path) Owns(at Place, size int) bool {
	depth, inStack := p.depthOf(at)
	return inStack && !p.stack.astray && p.owns(p.stack.sp, depth, size)
}

func (p *Path) owns(sp, depth int64, size int) bool {
	end := depth + int64(size)
	return p.stack.spBeside(depth, sp)-int64(p.Contract.Stack.RedZone) <= depth && end <= p.topOf(depth) && !p.isLent(depth, end)
}

func (w *World) isLent(start, end int64) bool {
	lent := w.Contract.Stack.Lent
	return max(start, int64(lent.Start)) < min(end, int64(lent.End))
}

// ReachesPadding reports whether size bytes at a place include some of the stack that the stub may only read.
func (w *World) ReachesPadding(at Place, size int) bool {
	rules := &w.Contract.Stack
	return at.Region == w.Stack && rules.Padding > 0 && at.Offset+int64(size) > int64(rules.Incoming-rules.Padding) && at.Offset < int64(rules.Incoming)
}

// Touch judges an access by the stub, after a read or before a write. For a write, SP already has the value that the instruction gives it.
func (p *Path) Touch(a Access) {
	if a.Write && a.Order&lift.Streaming != 0 && a.Region != nil {
		p.GiveUp(term.True, "is a non-temporal store, whose order against later stores is not modelled")
	}
	ok := term.False
	switch r := a.Region; {
	case a.Write && p.ReachesPadding(a.Place, a.Size):
		p.forbidAccess(writesOwn, func(v *Violation) {
			v.About(InMemory(p.Number(p.AddressOf(a.Place))))
			v.Say("the stub writes to the padding after its last stack argument, where clang's callers keep their own data")
		})
		return
	case p.IsStack(r):
		if ok = term.Bool(p.touchStack(a)); ok == term.True && r.Permit != nil {
			ok = r.Permit(p, a)
		}
	case r != nil && r.Module != nil:
		if ok = term.Bool(p.touchImage(a)); ok == term.True && r.Permit != nil {
			ok = r.Permit(p, a)
		}
	case r == nil && p.FollowsOpaque(uint64(a.Offset)), r != nil && r.Undescribed != nil && a.Write && p.writesUndescribed(a):
		return
	case r == nil || !r.Rights.allow(a.Write):
	case r.Permit != nil:
		ok = p.And(r.Present, r.Permit(p, a))
	default:
		ok = r.Present
	}
	if p.Oversee != nil && ok != term.False {
		p.Oversee(p, a)
	}
	if a.Write && p.Contract.Skips(MemoryCheck.ID) && !p.IsConcrete() && p.mayBeShared(a.Region) {
		p.GiveUp(term.True, "writes to an object that may also be another argument, which the prover does not follow")
	}
	if ok != term.True {
		p.requireOwn(ok, a)
	}
}

func (p *Path) requireOwn(ok term.Term, a Access) {
	rule, verb := readsOwn, "reads"
	if a.Write {
		rule, verb = writesOwn, "writes"
	}
	p.requireOfMemory(ok, rule, func(v *Violation) {
		v.About(InMemory(p.Number(p.AddressOf(a.Place))))
		v.Say("the stub %s %s at %s", verb, text.Count(a.Size, "byte"), p.DescribeSpan(p.Number(p.AddressOf(a.Place)), a.Size))
	})
}

func (w *World) mayBeShared(r *Region) bool {
	return r != nil && r.Share != nil && slices.ContainsFunc(w.Regions, func(other *Region) bool { return other != r && other.Share != nil })
}

// touchStack reports whether an access is to the stub's own stack, or is a bang.
func (p *Path) touchStack(a Access) bool {
	depth, _ := p.depthOf(a.Place)
	s, end := &p.stack, depth+int64(a.Size)
	sp, after, known := s.sp, s.sp, true
	if p.SP() != s.settledSP {
		after, known = p.depthAt(p.SP())
	}
	if a.Write && known && onSide(after) == onSide(sp) {
		sp = min(sp, after) // a push owns what it writes
	}
	mayBang := !s.moved
	if p.Contract.Stack.Probes {
		mayBang = !a.Write || sp-depth >= address.PageSize/2
	}
	mayMove := p.Contract.Stack.MayLoadJunk && !a.Write // a load with write-back both probes and moves SP
	mayBang = mayBang && (mayMove || known && after == s.sp) && !onSide(depth)
	if !onSide(depth) {
		p.noteTouch(depth, mayBang)
	}
	isOwn, isBang := p.owns(sp, depth, a.Size), mayBang && end <= sp && !p.isLent(depth, end)
	isFence := !isOwn && p.isFence(a, sp-depth)
	if a.Write {
		p.noteStackWrite(depth, a.Size)
	} else if (isOwn || isBang || isFence) && !p.isSafe(depth, end) {
		if !p.Contract.Stack.MayLoadJunk {
			p.requireOfMemory(p.Not(p.hasLapsed(depth, Part{Size: a.Size})), readsNoStale, func(v *Violation) {
				v.About(InMemory(p.Number(p.AddressOf(a.Place))))
				v.Say("the stub reads back %s, which has lain below the usable stack, where a signal can destroy it", p.Describe(p.Number(p.AddressOf(a.Place))))
			})
		}
		p.setFate(depth, end, safeFate) // junk that has been seen must not change unnoticed either
	}
	if isFence {
		if a.Write {
			p.lapse(depth, end)
		}
		return true
	}
	if isBang && !isOwn {
		s.noteBang(depth, p.Steps-1)
		p.lapse(depth, min(end, sp-int64(p.Contract.Stack.RedZone)))
	}
	return isOwn || isBang
}

// isFence reports whether an access, which lies some bytes below SP, is part of an atomic update that changes nothing. That is
// x86's cheapest fence, and no signal can come between its read and its write.
func (p *Path) isFence(a Access, below int64) bool {
	const farthest = 256
	return a.Order&lift.Atomic != 0 && isas.For(p.Contract.ISA).atomicNoOpIsFence && below >= int64(a.Size) && below <= farthest &&
		(!a.Write || a.Value == p.Read(a.Place, a.Size))
}
