package contract

import (
	"slices"

	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// interval is a range of offsets.
type interval struct{ start, end int64 }

// hull returns the least interval that holds both.
func (i interval) hull(other interval) interval {
	switch {
	case i.start == i.end:
		return other
	case other.start == other.end:
		return i
	}
	return interval{min(i.start, other.start), max(i.end, other.end)}
}

// liveness lists, in order of offset, the stretches of the stack that have been written. All other bytes are junk.
type liveness []stretch

type stretch struct {
	interval
	fate
}

// fate holds the conditions under which bytes were written and are still safe,
// and under which they were written and have since lain below the usable stack.
type fate struct{ safe, lapsed term.Term }

var (
	junkFate = fate{term.False, term.False}
	safeFate = fate{term.True, term.False}
)

// within returns the stretches that hold some of a range.
func (l liveness) within(start, end int64) (first, last int) {
	for last = len(l); first < last; {
		if middle := (first + last) / 2; l[middle].end <= start {
			first = middle + 1
		} else {
			last = middle
		}
	}
	for last < len(l) && l[last].start < end {
		last++
	}
	return first, last
}

// isSafe reports whether all of a range has been written, and has surely not lapsed.
func (p *Path) isSafe(start, end int64) bool {
	l, hint := p.stack.liveness, &p.stretchHints[uint8(start>>2)]
	i := len(l) - int(*hint)
	if uint(i) >= uint(len(l)) || start < l[i].start || l[i].end <= start {
		if i, _ = l.within(start, start); i == len(l) {
			return false
		}
		*hint = int32(len(l) - i)
	}
	return l[i].fate == safeFate && l[i].start <= start && end <= l[i].end
}

// extend appends a stretch, unless it is junk or empty, and joins it to a like one before it.
func (l liveness) extend(start, end int64, f fate) liveness {
	switch last := len(l) - 1; {
	case f == junkFate || start >= end:
	case last >= 0 && l[last].end == start && l[last].fate == f:
		l[last].end = end
	default:
		return append(l, stretch{interval{start, end}, f})
	}
	return l
}

// change gives each byte of a range a new fate.
func (l *liveness) change(start, end int64, to func(fate) fate) {
	first, last := l.within(start-1, end+1) // with any neighbours, to join them
	switch fresh := to(junkFate); {         // most writes to a frame change only junk
	case last == first && fresh != junkFate && start < end:
		*l = slices.Insert(*l, first, stretch{interval{start, end}, fresh})
		return
	case last == first+1 && (*l)[first].grow(start, end, fresh):
		return
	}
	changed, done := make(liveness, 0, 8), start
	for _, s := range (*l)[first:last] {
		from, until := min(max(s.start, start), end), max(min(s.end, end), start)
		changed = changed.extend(s.start, min(s.end, start), s.fate).extend(done, from, to(junkFate))
		changed, done = changed.extend(from, until, to(s.fate)).extend(max(s.start, end), s.end, s.fate), until
	}
	*l = slices.Replace(*l, first, last, changed.extend(done, end, to(junkFate))...)
}

// grow takes in a range, if that adjoins the stretch and has its fate, as most writes to a frame do.
func (s *stretch) grow(start, end int64, f fate) bool {
	adjoins := s.fate == f && (s.start == end || s.end == start)
	if adjoins {
		s.interval = s.hull(interval{start, end})
	}
	return adjoins
}

// mergeLiveness returns ours where a condition holds, and theirs elsewhere.
func (w *World) mergeLiveness(cond term.Term, ours, theirs liveness) liveness {
	if slices.Equal(ours, theirs) {
		return ours
	}
	merged, spare := w.spareLiveness[:0], ours
	for at := int64(2 * sideTop); len(ours)+len(theirs) > 0; {
		end, fates := w.Stack.End, [2]fate{junkFate, junkFate}
		for i, l := range [...]liveness{ours, theirs} {
			if len(l) > 0 && at < l[0].start {
				end = min(end, l[0].start)
			} else if len(l) > 0 {
				end, fates[i] = min(end, l[0].end), l[0].fate
			}
		}
		merged, at = merged.extend(at, end, w.chooseFate(cond, fates[0], fates[1])), end
		if len(ours) > 0 && ours[0].end == end {
			ours = ours[1:]
		}
		if len(theirs) > 0 && theirs[0].end == end {
			theirs = theirs[1:]
		}
	}
	w.spareLiveness = spare
	return merged
}

func (w *World) chooseFate(cond term.Term, one, other fate) fate {
	if one == other || cond == term.True {
		return one
	}
	return fate{w.Ite(cond, one.safe, other.safe), w.Ite(cond, one.lapsed, other.lapsed)}
}

// setFate gives a range of the stack a fate, under the givens.
func (p *Path) setFate(start, end int64, f fate) {
	if f != safeFate || !p.isSafe(start, end) {
		when := p.All(p.givens...)
		p.stack.liveness.change(start, end, func(old fate) fate { return p.chooseFate(when, f, old) })
	}
}

// lapse notes that a range of the stack lies below its usable part.
func (p *Path) lapse(start, end int64) {
	// Mostly nothing has been written so deep, or it has lapsed before.
	l := p.stack.liveness
	if len(l) == 0 || end <= l[0].start || end <= start {
		return
	}
	if first, last := l.within(start, end); slices.ContainsFunc(l[first:last], func(s stretch) bool { return s.safe != term.False }) {
		p.stack.liveness.change(start, end, func(old fate) fate { return fate{term.False, p.Or(old.safe, old.lapsed)} })
	}
}

// hasLapsed returns whether some byte of a part at an offset has lain below the usable stack since it was written.
func (p *Path) hasLapsed(offset int64, part Part) term.Term {
	if p.isSafe(offset, offset+int64(part.Size)) {
		return term.False
	}
	first, last := p.stack.liveness.within(offset, offset+int64(part.Size))
	some := term.False
	for _, s := range p.stack.liveness[first:last] {
		if s.lapsed == term.False {
			continue
		}
		if lapsed := p.Simplify(s.lapsed); lapsed != term.False {
			some = p.Or(some, p.And(lapsed, p.reaches(part, max(s.start-offset, 0))))
		}
	}
	return some
}
