package signature

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// scanner is a cursor in one line. Between tokens it rests past any space and comments.
// The first failure sticks and empties the rest of the line, so callers need not check each step.
type scanner struct {
	line string
	pos  int

	err   error
	errAt int

	inComment bool // the line ends inside a /* comment
	commentAt int
}

func (s *scanner) failAt(offset int, format string, args ...any) {
	if s.err != nil {
		return
	}
	s.err, s.errAt = fmt.Errorf(format, args...), offset
	// A comment that a bad line opens still hides the lines below.
	for !s.atEnd() {
		s.skipToken()
	}
}

// expected fails at the next token.
func (s *scanner) expected(what string) {
	r, size := utf8.DecodeRuneInString(s.rest())
	switch {
	case s.atEnd():
		s.failAt(s.pos, "expected %s, but the line ends", what)
	case r == '\x1b':
		s.failAt(s.pos, `found "\u001b", which starts a terminal's colour code; save the text without colours`)
	case r == 0:
		s.failAt(s.pos, "found a NUL byte: this is not text, or it is UTF-16 without a byte order mark")
	case r == utf8.RuneError && size == 1:
		s.failAt(s.pos, "%w", notUTF8(s.peek()))
	default:
		s.failAt(s.pos, "expected %s, found %s", what, quote(s.rest()[:max(size, len(s.peekWord()))]))
	}
}

func notUTF8(c byte) error { return fmt.Errorf("byte %#x is not UTF-8; save the file as UTF-8", c) }

func (s *scanner) column(offset int) int { return utf8.RuneCountInString(s.line[:offset]) + 1 }

func (s *scanner) rest() string { return s.line[s.pos:] }

func (s *scanner) atEnd() bool { return s.pos == len(s.line) }

// peek returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	if s.atEnd() {
		return 0
	}
	return s.line[s.pos]
}

// advance passes n bytes and the space after them.
func (s *scanner) advance(n int) {
	for s.pos += n; !s.atEnd(); {
		switch c := s.line[s.pos]; {
		case c == ' ', c == '\t', c == '\f':
			s.pos++
		case c == '#', c == '/' && strings.HasPrefix(s.rest(), "//"):
			s.pos = len(s.line)
		case c == '/' && strings.HasPrefix(s.rest(), "/*"):
			s.commentAt = s.pos
			s.pos += len("/*")
			s.closeComment()
		case c < utf8.RuneSelf:
			return
		default:
			// Pasted text brings no-break spaces, and joined files bring byte order marks.
			r, size := utf8.DecodeRuneInString(s.rest())
			if r != '\ufeff' && !unicode.Is(unicode.Zs, r) {
				return
			}
			s.pos += size
		}
	}
}

// closeComment passes the rest of a /* comment.
func (s *scanner) closeComment() {
	_, after, closed := strings.Cut(s.rest(), "*/")
	s.pos, s.inComment = len(s.line)-len(after), !closed
}

func (s *scanner) accept(punctuation string) bool {
	found := s.peek() == punctuation[0] && strings.HasPrefix(s.rest(), punctuation)
	if found {
		s.advance(len(punctuation))
	}
	return found
}

func (s *scanner) expect(punctuation string) {
	if !s.accept(punctuation) {
		s.expected(quote(punctuation))
	}
}

// peekWord returns the identifier or keyword that comes next, if any.
func (s *scanner) peekWord() string {
	if isDigit(s.peek()) {
		return ""
	}
	rest := s.rest()
	for i := range len(rest) { // peekWhile, but faster: a parse spends most of its time here
		if c := rest[i]; c >= utf8.RuneSelf {
			return s.peekWhile(isNamePart)
		} else if !isASCIINamePart(c) {
			return rest[:i]
		}
	}
	return rest
}

func (s *scanner) peekWhile(belongs func(rune) bool) string {
	rest := s.rest()
	for i, r := range rest {
		if !belongs(r) {
			return rest[:i]
		}
	}
	return rest
}

func (s *scanner) acceptWord(word string) bool {
	return s.peek() == word[0] && s.peekWord() == word && s.accept(word)
}

// word takes an identifier or keyword.
func (s *scanner) word(what string) string {
	word := s.peekWord()
	if word == "" {
		s.expected(what)
	}
	s.advance(len(word))
	return word
}

// skipToken passes a quoted literal, or else one byte.
func (s *scanner) skipToken() {
	size := 1
	if c := s.peek(); c == '"' || c == '\'' {
		size, _ = quotedSize(s.rest())
	}
	s.advance(size)
}

// quotedSize measures the literal at the start of text, quotes included.
func quotedSize(text string) (size int, closed bool) {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case text[0]:
			return i + 1, true
		case '\\':
			i++
		}
	}
	return len(text), false
}

// skipParentheses passes a "(", if one comes next, and all up to its partner.
func (s *scanner) skipParentheses() {
	if !s.accept("(") {
		return
	}
	for depth := 1; depth > 0; s.skipToken() {
		switch {
		case s.atEnd():
			s.expected(`")"`)
			return
		case s.peek() == '(':
			depth++
		case s.peek() == ')':
			depth--
		}
	}
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isASCIINamePart(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || isDigit(c) || c == '_' || c == '$'
}

// isNamePart is Java's isJavaIdentifierPart without the invisible characters.
func isNamePart(r rune) bool {
	if r < utf8.RuneSelf {
		return isASCIINamePart(byte(r))
	}
	return unicode.In(r, unicode.L, unicode.Nl, unicode.Nd, unicode.Mn, unicode.Mc, unicode.Sc, unicode.Pc)
}

// isBinaryNamePart adds what qualified names hold in class files: Kotlin's mangled names have hyphens.
func isBinaryNamePart(r rune) bool { return isNamePart(r) || r == '.' || r == '/' || r == '-' }

// isKeyword reports whether Java reserves the word.
func isKeyword(word string) bool {
	switch word {
	case "abstract", "assert", "boolean", "break", "byte", "case", "catch", "char", "class", "const", "continue",
		"default", "do", "double", "else", "enum", "extends", "false", "final", "finally", "float", "for", "goto", "if",
		"implements", "import", "instanceof", "int", "interface", "long", "native", "new", "null", "package", "private",
		"protected", "public", "return", "short", "static", "strictfp", "super", "switch", "synchronized", "this",
		"throw", "throws", "transient", "true", "try", "void", "volatile", "while":
		return true
	}
	return false
}
