package signature

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// maxQuoted is the most characters of the input that a message repeats.
const maxQuoted = 200

// Position is a place in the input. Parts that do not apply are zero.
type Position struct {
	File   string
	Member string // of an archive; "a.jar!B.class" for one inside another
	Line   int    // from 1
	Column int    // in characters, from 1
}

// String spells the position as "file:line:column" or "file!member", in a way that is safe on a terminal.
func (p Position) String() string {
	if p.Line == 0 && p.Column != 0 {
		return fmt.Sprint("column ", p.Column)
	}
	place := escape(p.File, unicode.IsPrint)
	if p.Member != "" {
		place += "!" + excerpt(p.Member)
	}
	for _, n := range [...]int{p.Line, p.Column} {
		if n != 0 {
			place += fmt.Sprint(":", n)
		}
	}
	return place
}

func (p Position) inside(member string) Position {
	if p.Member != "" {
		p.Member += "!"
	}
	p.Member += member
	return p
}

// Error is a fault in the input, or a failure to read it.
type Error struct {
	Pos Position
	Err error
}

func (e *Error) Error() string { return e.Pos.String() + ": " + e.Err.Error() }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// quote makes a piece of the input fit for a message.
func quote(text string) string { return `"` + excerpt(text) + `"` }

func excerpt(text string) string {
	shown := escape(text[:min(len(text), (maxQuoted+1)*utf8.UTFMax)], unicode.IsPrint)
	if utf8.RuneCountInString(shown) > maxQuoted {
		return fmt.Sprintf("%.*s...", maxQuoted-len("..."), shown)
	}
	return shown
}

// escape spells the characters that are not plain as Java's \uXXXX, and bytes that are not UTF-8 as \xXX.
func escape(text string, plain func(rune) bool) string {
	var b strings.Builder
	b.Grow(len(text))
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `\x%02x`, text[0])
		case plain(r):
			b.WriteRune(r)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&b, `\u%04x`, unit)
			}
		}
		text = text[size:]
	}
	return b.String()
}
