package signature

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/stubcheck/stubcheck/internal/text"
)

// javapPart is where a line stands in javap's output for one class.
type javapPart int

const (
	otherPart    javapPart = iota // members, or not javap's output at all
	preamblePart                  // from "Classfile" or "Compiled from" to the header
	poolPart                      // with -v, from the header to the "{"
	detailPart                    // a member's code, tables and attributes
	trailerPart                   // with -v, the attributes after the "}"
)

var (
	javapStart     = text.NewPattern(`^(?:Compiled from "|Classfile (?:[^(]*$|.*\.class$))`)
	javapFileFact  = text.NewPattern(`^(?:Last modified|[\w-]+ checksum) `)
	javapHeader    = text.NewPattern(`^(?:[a-z-]+ )*?(class|interface|module) ([^<]+?)(<.*?| (?:extends|implements|permits) .*?)?( \{(?:\s*(?://|#).*)?)?$`)
	javapAttribute = text.NewPattern(`^(?:flags|[A-Z][\w.$]*(?: table)?):(?: |$)`)
)

// javapState is what one line of javap's output leaves for the next.
type javapState struct {
	part    javapPart
	verbose bool

	// A member waits for the next line, because a descriptor there settles how to read it.
	held         *heldLine
	hasMember    bool // the open block has had one
	memberIndent int
}

type heldLine struct {
	line string
	pos  Position
}

func isMargin(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' }

func trimMargins(line string) string { return strings.TrimFunc(line, isMargin) }

func indentOf(line string) int {
	const tabWidth = 8
	margin := line[:len(line)-len(strings.TrimLeftFunc(line, unicode.IsSpace))]
	return utf8.RuneCountInString(margin) + (tabWidth-1)*strings.Count(margin, "\t")
}

func cutDescriptorLabel(text string) (descriptor string, ok bool) {
	if descriptor, ok = strings.CutPrefix(text, "descriptor:"); !ok {
		descriptor, ok = strings.CutPrefix(text, "Signature:") // JDK 7's word, and later that of an attribute
	}
	descriptor = strings.TrimSpace(descriptor)
	return descriptor, ok && !strings.HasPrefix(descriptor, "#")
}

// readJavap takes the line if it is javap's. The text is the line without its margins.
func (t *textReader) readJavap(line, text string) bool {
	if isJavapRemark(text) || t.skipsJavap(line, text) {
		return true
	}
	if strings.HasPrefix(text, "#") || strings.HasPrefix(text, "/") {
		return false // a comment
	}
	descriptor, isDescriptor := cutDescriptorLabel(text)
	if isDescriptor && t.held != nil && t.describeHeld(descriptor) {
		return true
	}
	t.releaseHeld()
	switch {
	case javapStart.MatchString(text):
		t.abandonBlock()
		t.part = preamblePart
	case t.part == preamblePart:
		return javapFileFact.MatchString(text) || t.readJavapHeader(text)
	case t.class == nil || t.class.isModule || isDescriptor:
		return false
	case t.hasMember && indentOf(line) > t.memberIndent && javapAttribute.MatchString(text):
		t.flush(nothingAbove)
		t.part = detailPart
	case strings.HasSuffix(text, ";") && !t.inBody:
		t.flush(nothingAbove)
		t.held, t.hasMember, t.memberIndent = &heldLine{line, t.pos}, true, indentOf(line)
	default:
		t.hasMember, t.memberIndent = text != "}" && text != "{", indentOf(line)
		return false
	}
	return true
}

// skipsJavap passes over the parts that declare no method, and notices where they end.
func (t *textReader) skipsJavap(line, text string) bool {
	switch t.part {
	case poolPart:
		if text == "{" {
			t.part = otherPart
			return true
		}
		return !javapStart.MatchString(text)
	case detailPart:
		if strings.HasPrefix(text, "default_value:") && strings.HasSuffix(text, "}") { // JDK 8 leaves this line unended
			t.class = nil
			t.endJavapClass("}")
			return true
		}
		if indentOf(line) > t.memberIndent {
			return true
		}
		t.part = otherPart
	case trailerPart:
		isAttribute := javapAttribute.MatchString(text) && !strings.HasPrefix(text, "Error: ")
		if (isAttribute || indentOf(line) > t.memberIndent) && !javapStart.MatchString(text) {
			return true
		}
		t.part = otherPart
	}
	return false
}

func (t *textReader) readJavapHeader(text string) bool {
	t.part = otherPart
	m := javapHeader().FindStringSubmatch(text)
	if m == nil || m[4] == "" && strings.Contains(text, " {") {
		return false
	}
	c := &class{name: m[2], pos: t.at(1), isModule: m[1] == "module", isJavap: true, outer: t.lastClass.enclosing(m[2])}
	p := parser{class: c, javapNames: true}
	if p.setDepth(c, 0) {
		p.javapTypeParameters(m[3])
	}
	if p.err != nil {
		t.fail(t.at(1), p.err)
		c.outer = nil
	} else {
		c.variables = p.variables
	}
	t.class, t.lastClass, t.verbose = c, c, m[4] == ""
	if t.verbose {
		t.part = poolPart
	}
	return true
}

// endJavapClass follows the "}" on a line.
func (t *textReader) endJavapClass(line string) {
	if t.verbose {
		t.part, t.memberIndent, t.verbose = trailerPart, indentOf(line), false
	}
}

// describeHeld reads the held member by its descriptor, unless it is not one that javap could have printed.
func (t *textReader) describeHeld(descriptor string) bool {
	m, isMethod := splitJavapMethod(trimMargins(t.held.line))
	if !isMethod {
		_, rest, err := cutFieldType(descriptor)
		if err != nil || rest != "" {
			return false
		}
		t.held = nil // a field
		return true
	}
	if m.head == t.class.name {
		t.held = nil // a constructor
		return true
	}
	sig, err := ParseDescriptor(descriptor)
	if err != nil || m.namesParameters() || !m.splitHead(sig.Return.className()) {
		return false
	}
	t.yieldHeld(m.declare(sig, t.class), nil)
	t.flush(nothingAbove)
	return true
}

// releaseHeld reads the held member as it stands.
func (t *textReader) releaseHeld() {
	if t.held == nil {
		return
	}
	text := trimMargins(t.held.line)
	m, isMethod := splitJavapMethod(text)
	if isMethod && m.head == t.class.name || !isMethod && t.class.isJavap && isJavapField(text) {
		t.held, t.above = nil, skippedAbove
		return
	}
	p := parser{class: t.class, javapNames: t.class.isJavap}
	if isMethod && p.javapMethod(m) {
		t.yieldHeld(p.sig, p.err)
		return
	}
	held, next := t.held, t.pos
	t.held, t.pos = nil, held.pos
	t.readTyped(held.line)
	t.pos = next
}

// yieldHeld makes sig the method above, which a descriptor may yet change.
func (t *textReader) yieldHeld(sig Signature, err error) {
	p := parser{scanner: scanner{line: t.held.line}}
	p.advance(0)
	pos := t.held.pos
	pos.Column, t.held = p.column(p.pos), nil
	if err == nil {
		err = sig.checkLimits()
	}
	if err != nil {
		t.fail(pos, err)
		return
	}
	t.above, t.pending = methodAbove, Entry{Signature: sig, Pos: pos}
}

// isJavapRemark reports a complaint of javap's that loses no method.
func isJavapRemark(text string) bool {
	return strings.HasPrefix(text, "Warning: ") || strings.HasPrefix(text, "Error: Access Flags:") || strings.HasPrefix(text, "Error: unknown attribute")
}
