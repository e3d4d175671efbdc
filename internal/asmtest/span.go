package asmtest

import "github.com/stubcheck/stubcheck/emitter/asm"

// span is the part of a buffer that a case is about. The zero span is all of it.
type span struct{ start, end int }

// overNops emits a branch over some nops, narrows the span to it, and returns the distance from its start.
func (s *span) overNops(b *asm.Buffer, nops int, backward bool, nop func(), branch func(asm.Label)) int {
	label := b.NewLabel()
	emitBranch := func() {
		s.start = b.Offset()
		branch(label)
		s.end = b.Offset()
	}
	if backward {
		b.Bind(label)
	} else {
		emitBranch()
	}
	for range nops {
		nop()
	}
	if backward {
		emitBranch()
		return -s.start
	}
	b.Bind(label)
	return b.Offset()
}

func (s *span) cut(b *asm.Buffer, text string) Case {
	code, err := b.Finish()
	if err == nil && s.end != 0 {
		code = code[s.start:s.end]
	}
	return Case{code, err, text}
}
