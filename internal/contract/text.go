package contract

import (
	"bytes"

	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// A text is a term of whole bytes that holds a C string. Its last byte is zero, and what follows the first zero is junk.

// Byte returns one byte of a term.
func (w *World) Byte(t term.Term, index int) term.Term { return w.Extract(t, 8*index, 8) }

// TextReaches returns whether a text has a byte, its closing zero included, at an index.
func (w *World) TextReaches(text term.Term, index int) term.Term {
	reaches := term.Bool(8*index < w.Width(text))
	for i := 0; i < index && reaches != term.False; i++ {
		reaches = w.And(reaches, w.Not(w.IsZero(w.Byte(text, i))))
	}
	return reaches
}

// StartsWithText returns whether some bytes start with all of a text, its closing zero included.
func (p *Path) StartsWithText(got, text term.Term) term.Term {
	if got == text {
		return term.True
	}
	size := min(p.Width(got), p.Width(text)) / 8
	same, reaches := term.True, term.True
	var notZero []term.Term
	for i := 0; i < size && reaches != term.False; i++ {
		want := p.Byte(text, i)
		same = p.And(same, p.Implies(reaches, p.Eq(p.engine.Simplify(p.Byte(got, i), notZero...), want)))
		more := p.Not(p.IsZero(want))
		if reaches = p.And(reaches, more); more != term.True {
			notZero = append(notZero, more)
		}
	}
	return p.And(same, p.Not(reaches))
}

// TextOver returns a text, with what follows its first zero taken from junk.
func (w *World) TextOver(text, junk term.Term) term.Term {
	result, reaches := w.Byte(text, 0), term.True
	for i := 1; i < w.Width(text)/8; i++ {
		reaches = w.And(reaches, w.Not(w.IsZero(w.Byte(text, i-1))))
		result = w.Concat(w.Ite(reaches, w.Byte(text, i), w.Byte(junk, i)), result)
	}
	return result
}

// CString returns the bytes of a constant up to and including the first zero, or all of them if there is none.
func (w *World) CString(t term.Term) []byte {
	all := make([]byte, w.Width(t)/8)
	w.ReadBytes(t, all)
	if end := bytes.IndexByte(all, 0); end >= 0 {
		return all[:end+1]
	}
	return all
}
