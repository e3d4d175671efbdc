package prototype

import (
	"fmt"
	"strconv"
	"strings"
	"text/scanner"
	"unicode"
	"unicode/utf8"

	"github.com/stubcheck/stubcheck/internal/text"
)

// ctoken is a word, a number, a literal or a punctuator. A whole directive is one token. At the end, text is empty.
type ctoken struct {
	text   string
	offset int
}

func (t ctoken) isWord() bool {
	first, _ := utf8.DecodeRuneInString(t.text)
	return first == '_' || unicode.IsLetter(first)
}

func (t ctoken) String() string {
	if t.text == "" {
		return "the end"
	}
	return strconv.Quote(t.text[:min(len(t.text), 200)])
}

// tokens is a cursor over C text. Its first error stays, and moves it to the end, where every loop stops.
type tokens struct {
	text  string
	list  []ctoken
	at    int
	depth int
	err   *Error
	doubt *Error // the first, if it came before any err
}

var (
	comments     = text.NewPattern(`/\*.*?\*/|//.*`)
	continuation = text.NewPattern(`\\[ \t\r]*\n`)
)

func tokenize(text string) tokens {
	t := tokens{text: text, list: make([]ctoken, 0, len(text)/3+1)}
	// A comment would take in the next line too.
	if at := continuation().FindStringIndex(text); at != nil {
		t.doubtAt(at[0], "a backslash at the end of a line is not understood; join the two lines")
	}
	var s scanner.Scanner
	s.Init(strings.NewReader(text))
	s.Mode = scanner.ScanIdents | scanner.ScanChars | scanner.ScanStrings | scanner.ScanComments | scanner.SkipComments
	s.IsIdentRune = func(r rune, _ int) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) } // numbers too, with their suffixes
	s.Error = func(s *scanner.Scanner, cause string) {
		if !strings.HasPrefix(cause, "invalid char") { // C has escapes that Go lacks
			t.failAt(s.Pos().Offset, "%s", cause)
		}
	}
	for s.Scan() != scanner.EOF {
		start, end := s.Offset, s.Pos().Offset
		switch rest := text[start:]; {
		case rest[0] == '#':
			line, _, _ := strings.Cut(rest, "\n")
			end = start + len(line)
		case strings.HasPrefix(rest, "..."):
			end = start + 3
		case strings.HasPrefix(rest, "<<"), strings.HasPrefix(rest, ">>"):
			end = start + 2
		}
		for s.Pos().Offset < end && s.Next() != scanner.EOF {
		}
		t.list = append(t.list, ctoken{text[start:end], start})
	}
	return t
}

func (t *tokens) failAt(offset int, format string, args ...any) {
	if t.err == nil {
		t.err = errorAt(t.text, offset, format, args...)
	}
}

// doubtAt notes that the text may be misread, and lets the parser go on.
func (t *tokens) doubtAt(offset int, format string, args ...any) {
	if t.err == nil && t.doubt == nil {
		t.doubt = ambiguityAt(t.text, offset, format, args...)
	}
}

func (t *tokens) expected(what string) {
	t.failAt(t.peek().offset, "expected %s, not %s%s", what, t.peek(), t.macroAdvice())
}

// macroAdvice is for a fault at or after a word that looks like a macro.
func (t *tokens) macroAdvice() string {
	for _, token := range t.list[min(max(0, t.at-1), len(t.list)):min(t.at+1, len(t.list))] {
		if token.isWord() && (looksLikeMacro(token.text) || isReserved(token.text)) {
			return fmt.Sprintf("; if %s is a macro, expand it%s", token, orInclude)
		}
	}
	return ""
}

func (t *tokens) peek() ctoken { return t.ahead(0) }

func (t *tokens) ahead(n int) ctoken {
	if t.err != nil || t.at+n >= len(t.list) {
		return ctoken{offset: len(t.text)}
	}
	return t.list[t.at+n]
}

func (t *tokens) next() ctoken {
	token := t.peek()
	t.at++
	return token
}

// accept takes the next token if it is text.
func (t *tokens) accept(text string) bool {
	found := t.peek().text == text
	if found {
		t.at++
	}
	return found
}

func (t *tokens) expect(text string) {
	if !t.accept(text) {
		t.expected(strconv.Quote(text))
	}
}

// before reports whether there is more before a closing token, and otherwise takes that.
func (t *tokens) before(closing string) bool {
	if t.peek().text == "" {
		t.expect(closing)
		return false
	}
	return !t.accept(closing)
}

// skipGroup takes an opening bracket and all up to its closing one.
func (t *tokens) skipGroup(opening, closing string) {
	t.expect(opening)
	for open := 1; open > 0 && t.err == nil; {
		switch {
		case !t.before(closing):
			open--
		case t.next().text == opening:
			open++
		}
	}
}

// enter and leave bound the recursion.
func (t *tokens) enter() {
	t.depth++
	if t.depth > maxDepth {
		t.failAt(t.peek().offset, "this is nested more than %d deep", maxDepth)
	}
}

func (t *tokens) leave() { t.depth-- }
