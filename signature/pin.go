package signature

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/stubcheck/stubcheck/internal/text"
)

// maxPinnedText bounds a line's strings together, in UTF-16 units: repeat cannot say more than a line could.
const maxPinnedText = MaxLineSize

// pinned reads "with VALUES", "seed N frame K" and "where NAME = NUMBER, ...", each if it comes next.
func (p *parser) pinned() {
	if start := p.pos; p.acceptWord("with") {
		p.values(start)
	}
	if p.acceptWord("seed") {
		seed := p.count("a seed", math.MaxUint64)
		if !p.acceptWord("frame") {
			p.expected(`"frame"`)
		}
		p.pin.Frame = &FrameID{seed, int(p.count("a frame number", math.MaxInt32))}
	}
	for more := p.acceptWord("where"); more; more = p.accept(",") {
		p.setting()
	}
}

var settingName = text.NewPattern(`^[A-Za-z][\w.-]*(\[-?\d+\])?`)

// setting reads "NAME = NUMBER".
func (p *parser) setting() {
	name := settingName().FindString(p.rest())
	if name == "" {
		p.expected("the name of an input, such as rbx or stack[-16]")
		return
	}
	p.advance(len(name))
	p.expect("=")
	p.pin.Where = append(p.pin.Where, Setting{name, p.count("a value", math.MaxUint64)})
}

func (p *parser) values(start int) {
	params := p.sig.Params
	p.pin.Values = make([]Value, 0, len(params))
	for more := true; more; more = p.accept(",") {
		if len(p.pin.Values) == len(params) {
			p.failAt(p.pos, "with has more values than the method has parameters (%d)", len(params))
			return
		}
		p.pin.Values = append(p.pin.Values, p.value(params[len(p.pin.Values)].Kind()))
	}
	if len(p.pin.Values) == len(params) {
		return
	}
	if p.atEnd() || p.peek() == ';' || p.peekWord() == "seed" || p.peekWord() == "where" {
		p.failAt(start, "with has values for %d of the %d parameters", len(p.pin.Values), len(params))
	}
	p.expected(`","`)
}

func (p *parser) value(k Kind) Value {
	if start := p.pos; p.acceptWord("null") {
		if !k.IsReference() {
			p.failAt(start, "%s cannot be null", k)
		}
		return Value{Null: true}
	}
	switch k = k.Unboxed(); k {
	case Boolean:
		if p.acceptWord("true") {
			return Value{Bits: 1}
		}
		if !p.acceptWord("false") {
			p.expected("true or false")
		}
	case Byte, Char, Short, Int, Long:
		return Value{Bits: p.integral(k)}
	case Float, Double:
		return Value{Bits: p.floating(floatingOf(k))}
	case String:
		return Value{Text: p.text()}
	default:
		p.someObject()
	}
	return Value{}
}

// someObject passes "new Class()" or "new Class[n]". A wrapper never looks into either.
func (p *parser) someObject() {
	if !p.acceptWord("new") {
		p.expected("null, new Object() or new int[0]")
	}
	p.typeName("a type")
	if p.accept("[") {
		p.count("a length", math.MaxInt32)
		p.expect("]")
		p.dimensions()
		return
	}
	p.expect("(")
	p.expect(")")
}

// text reads string literals joined by "+", each perhaps with ".repeat(n)".
func (p *parser) text() []uint16 {
	var text []uint16
	for more := true; more; more = p.accept("+") {
		start, count := p.pos, uint64(1)
		if p.peek() != '"' {
			p.expected("a string in double quotes")
			return nil
		}
		units := p.quoted()
		if p.accept(".repeat") {
			p.expect("(")
			count = p.count("a count", math.MaxInt32)
			p.expect(")")
		}
		if uint64(len(units))*count > uint64(maxPinnedText-p.textSize) {
			p.failAt(start, "the line's strings pass the limit of %d characters", maxPinnedText)
			return nil
		}
		if len(units) > 0 {
			p.textSize += len(units) * int(count)
			text = append(text, slices.Repeat(units, int(count))...)
		}
	}
	return text
}

// quoted reads a string or character literal.
func (p *parser) quoted() []uint16 {
	start := p.pos
	size, closed := quotedSize(p.rest())
	if !closed {
		p.failAt(start, "the closing quote is missing")
		return nil
	}
	units, at, err := unescape(p.rest()[1 : size-1])
	p.advance(size)
	if err != nil {
		p.failAt(start+1+at, "%w", err)
	}
	return units
}

// unescape turns the inside of a Java literal into UTF-16. An error comes with its offset.
func unescape(text string) (units []uint16, at int, err error) {
	for at < len(text) {
		r, size := utf8.DecodeRuneInString(text[at:])
		switch {
		case r == '\\':
			var unit uint16
			unit, size, err = cutEscape(text[at:])
			units = append(units, unit)
		case r == utf8.RuneError && size == 1:
			err = notUTF8(text[at])
		default:
			units = utf16.AppendRune(units, r)
		}
		if err != nil {
			return nil, at, err
		}
		at += size
	}
	return units, 0, nil
}

// cutEscape reads the escape at the start of text.
func cutEscape(text string) (unit uint16, size int, err error) {
	if digits := strings.TrimLeft(text[1:], "u"); len(digits) < len(text)-1 {
		n, err := strconv.ParseUint(digits[:min(4, len(digits))], 16, 16)
		if err != nil || len(digits) < 4 {
			return 0, 0, errors.New(`\u needs four hexadecimal digits`)
		}
		return uint16(n), len(text) - len(digits) + 4, nil
	}
	for size = min(len(`\377`), len(text)); size > 1; size-- {
		if n, err := strconv.ParseUint(text[1:size], 8, 8); err == nil {
			return uint16(n), size, nil
		}
	}
	letter, size := utf8.DecodeRuneInString(text[1:])
	if i := strings.IndexRune(escapeLetters, letter); i >= 0 {
		return uint16(escapedChars[i]), 2, nil
	}
	return 0, 0, fmt.Errorf("unknown escape %s", quote(text[:1+size]))
}
