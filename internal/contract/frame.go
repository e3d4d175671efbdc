package contract

import (
	"github.com/stubcheck/stubcheck/internal/term"
)

var (
	frameHasItsSize   = FrameCheck.Rule("frame_words")
	frameIsCompleted  = FrameCheck.Rule("frame_complete is reached")
	frameStartsWalked = FrameCheck.Rule("walkable at frame_complete")
	frameStaysWalked  = FrameCheck.Rule("stays walkable")
)

const unwalkable = "FP does not point at the caller's FP and the return address"

// walk is what the frame was last found walkable with. Until some of it changes, it still is.
type walk struct {
	fp      term.Term
	record  interval // holds the saved FP and the return address
	changed bool
	reached bool // frame_complete
}

func (w *walk) noteWrite(start, end int64) {
	w.changed = w.changed || start < w.record.end && w.record.start < end
}

func (p *Path) startWalk() {
	if s := &p.stack; s.handovers == 0 && !s.walking && !s.walk.reached {
		s.walking, s.walk.reached = true, true
		p.requireWalkable(frameStartsWalked, func(v *Violation) { v.Say("at frame_complete, " + unwalkable) })
	}
}

func (p *Path) checkWalk() {
	s := &p.stack
	if s.walking && (s.walk.changed || s.walk.fp != p.FP() || s.sp > s.walk.record.start+int64(p.Contract.Stack.RedZone)) {
		p.requireWalkable(frameStaysWalked, func(v *Violation) { v.Say("after this instruction "+unwalkable).Step-- })
	}
}

func (p *Path) requireWalkable(rule *Rule, say func(v *Violation)) {
	s, word := &p.stack, p.Contract.ISA.WordSize()
	if s.astray { // the memory check reports that
		return
	}
	s.walk.fp, s.walk.changed, s.walk.record = p.FP(), false, interval{}
	walkable := p.Gather(s.walk.fp, 2*word, func(at Place) term.Term {
		if !p.Owns(at, 2*word) {
			return term.False
		}
		s.walk.record = s.walk.record.hull(interval{at.Offset, at.Offset + int64(2*word)})
		return p.holdsRecord(at.Offset)
	})
	p.Require(walkable, rule.Key(), func(v *Violation) {
		s.walking = false
		say(v)
	})
}

// holdsRecord returns whether the caller's FP lies at an offset of the stack, with the return address above it.
func (p *Path) holdsRecord(offset int64) term.Term {
	word := p.Contract.ISA.WordSize()
	return p.And(p.holdsCallersFP(offset), p.Eq(p.Read(p.Stack.At(offset+int64(word)), word), p.ReturnAddress))
}

func (p *Path) holdsCallersFP(offset int64) term.Term {
	isa := p.Contract.ISA
	return p.Eq(p.Read(p.Stack.At(offset), isa.WordSize()), p.EntryReg(isa.FP()))
}

// Handovers returns how often this path has handed the arguments over.
func (p *Path) Handovers() int { return p.stack.handovers }

// HandOver says that the stub is at the point that it exists for, with sp as the callee's arguments count it,
// and holds what must hold of its frame there. It reports whether this is the first time.
func (p *Path) HandOver(sp term.Term) bool {
	s, rules, word := &p.stack, &p.Contract.Stack, int64(p.Contract.ISA.WordSize())
	if s.handovers = min(s.handovers+1, 2); s.handovers > 1 {
		return false
	}
	p.Handover = p.Steps - 1
	offset, _ := p.OffsetIn(p.Stack, sp)
	if words := rules.FrameWords; words != nil && (offset%word != 0 || -offset/word != int64(*words)) {
		p.Forbid(frameHasItsSize.Key(), func(v *Violation) {
			v.Say("frame_words is %d, but at %s SP lies %d bytes below the caller's, and a word has %d", *words, p.Contract.Legend.Handover(), -offset, word)
		})
	}
	if rules.FrameComplete != nil && !s.walk.reached && !s.astray {
		p.Forbid(frameIsCompleted.Key(), func(v *Violation) {
			v.Say("frame_complete is not reached before %s", p.Contract.Legend.Handover()).Offset = rules.FrameComplete
		})
	}
	s.walking, s.walk, s.handoverSP = false, walk{}, s.sp
	if !s.astray {
		s.handoverSP = offset
	}
	p.checkGrowth()
	return true
}
