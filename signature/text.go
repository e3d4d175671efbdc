package signature

import (
	"errors"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var (
	errOpenComment = errors.New("the comment is never closed")
	errOpenBlock   = errors.New(`this class lacks its closing "}", so methods may be missing`)
	errBinaryLine  = errors.New("found a NUL byte: this is not text, and the rest is not read")
)

// textReader holds what one line of a signature file leaves for the next.
type textReader struct {
	yield func(Entry, error) bool
	done  bool // the consumer wants no more, or the rest is not text

	pos       Position
	comment   *Position // where the open /* comment began
	class     *class    // the open block
	lastClass *class
	inBody    bool // the last member's "{" is open

	above   lineAbove
	pending Entry // the method above, which a "descriptor:" line may yet change

	javapState
}

// lineAbove is what a "descriptor:" line would belong to.
type lineAbove int

const (
	nothingAbove lineAbove = iota
	methodAbove
	skippedAbove // another member, or a bad line
)

func readText(name string, r io.Reader, yield func(Entry, error) bool) {
	t := textReader{yield: yield, pos: Position{File: name}}
	for line, err := range lines(transform.NewReader(r, unicode.BOMOverride(transform.Nop))) {
		t.pos.Line++
		if err != nil {
			t.releaseHeld()
		}
		switch {
		case errors.Is(err, errLongLine):
			t.fail(t.at(1), err)
		case err != nil:
			t.fail(Position{File: name}, err)
			return
		default:
			t.readLine(line)
		}
		if t.done {
			return
		}
	}
	t.releaseHeld()
	t.abandonBlock()
	if t.comment != nil {
		t.fail(*t.comment, errOpenComment)
	}
}

// abandonBlock comes where no block can be open.
func (t *textReader) abandonBlock() {
	if t.class != nil {
		t.fail(t.class.pos, errOpenBlock)
	}
	t.flush(nothingAbove)
	t.class, t.inBody, t.javapState = nil, false, javapState{}
}

func (t *textReader) at(column int) Position {
	pos := t.pos
	pos.Column = column
	return pos
}

// flush yields the pending method, if there is one.
func (t *textReader) flush(next lineAbove) {
	if t.above == methodAbove {
		t.done = t.done || !t.yield(t.pending, nil)
	}
	t.above = next
}

func (t *textReader) fail(pos Position, err error) {
	t.flush(skippedAbove)
	t.done = t.done || !t.yield(Entry{}, &Error{pos, err})
}

func (t *textReader) readLine(line string) {
	text := trimMargins(line)
	if text == "" || t.comment == nil && t.readJavap(line, text) {
		return
	}
	if strings.Contains(line, "\x00") {
		t.fail(t.at(1), errBinaryLine)
		t.done = true
		return
	}
	t.readTyped(line)
}

// readTyped reads a line as a person would write it.
func (t *textReader) readTyped(line string) {
	p := parser{scanner: scanner{line: line}, class: t.class}
	if t.comment != nil {
		if p.closeComment(); p.inComment {
			return
		}
		t.comment = nil
	}
	if p.advance(0); !p.atEnd() {
		t.readStatement(&p)
	}
	if p.inComment {
		t.comment = new(t.at(p.column(p.commentAt)))
	}
	if p.err != nil {
		t.fail(t.at(p.column(p.errAt)), p.err)
	}
}

func (t *textReader) readStatement(p *parser) {
	t.releaseHeld()
	start := p.pos
	switch {
	case p.accept("descriptor:"), p.accept("Signature:"): // the latter from JDK 7's javap
		t.readDescriptor(p, start)
	case p.accept("}"):
		t.closeBlock(p, start)
	case t.class != nil && t.class.isModule && !strings.Contains(p.rest(), "("): // a directive
	case isModuleHeader(p.rest()):
		t.abandonBlock()
		t.class = &class{isModule: true, pos: t.at(1)}
	default:
		t.readDeclaration(p)
	}
}

func (t *textReader) readDeclaration(p *parser) {
	start := p.pos
	if p.annotations(); p.atEnd() {
		return // they belong to the line below
	}
	p.modifiers()
	if isRecord := p.peekWord() == "record"; p.acceptClassKeyword() {
		t.openBlock(p, isRecord)
		return
	}
	t.flush(skippedAbove)
	kind := p.member()
	t.inBody = p.opensBody
	if kind == methodMember && p.err == nil {
		if t.class != nil && p.sig.Name != "" && !strings.Contains(p.sig.Name, ".") {
			p.sig.Name = t.class.name + "." + p.sig.Name
		}
		t.above, t.pending = methodAbove, Entry{p.sig, p.pin, t.at(p.column(start))}
	}
}

func (t *textReader) openBlock(p *parser, isRecord bool) {
	t.flush(nothingAbove)
	c := p.header(t.lastClass)
	if isRecord {
		p.skipParentheses()
	}
	if closed := p.headerEnd(); c != nil && !closed {
		if c.within == nil {
			t.abandonBlock()
		}
		c.pos = t.at(1)
		t.class, t.lastClass, t.inBody = c, c, false
	}
}

func (t *textReader) closeBlock(p *parser, start int) {
	t.flush(nothingAbove)
	switch {
	case t.inBody:
		t.inBody = false
	case t.class != nil:
		t.class = t.class.within
		t.endJavapClass(p.line)
	default:
		p.failAt(start, `this "}" closes nothing`)
	}
	p.lineEnd()
}

// readDescriptor lets javap's "descriptor:" line overrule the types of the method above.
func (t *textReader) readDescriptor(p *parser, start int) {
	above := t.above
	t.above = nothingAbove
	switch above {
	case nothingAbove:
		p.failAt(start, "no method stands above this descriptor")
	case methodAbove:
		p.sig = t.pending.Signature
		declared := p.sig.Params
		p.descriptor()
		p.lineEnd()
		if err := p.sig.checkLimits(); err != nil {
			p.failAt(start, "%w", err)
		}
		if slices.EqualFunc(declared, p.sig.Params, func(a, b Param) bool { return a.Kind() == b.Kind() }) {
			for i := range declared {
				p.sig.Params[i].Name = declared[i].Name
			}
		} else if t.pending.Pin.Values != nil {
			p.failAt(start, "this descriptor changes the types for which the line above gives values")
		}
		if p.err == nil {
			t.done = !t.yield(Entry{p.sig, t.pending.Pin, t.pending.Pos}, nil)
		}
	case skippedAbove:
		for !p.atEnd() {
			p.skipToken()
		}
	}
}
