package report

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/verify"
)

// command returns a line for a shell that reproduces a finding.
func (r *Record) command(f verify.Finding) string {
	line := "stubcheck"
	for _, word := range r.Rerun(f.Reproducer) {
		line += " " + quote(word)
	}
	return line
}

// quote makes a word stand for itself in a shell, in the most readable way that does.
func quote(word string) string {
	needsQuotes := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-+=:,./@", r)
	}
	switch {
	case word != "" && word[0] != '=' && !strings.ContainsFunc(word, needsQuotes):
		return word
	case text.Printable(word) != word:
		var b strings.Builder
		for _, c := range []byte(word) {
			if c < ' ' || c > '~' || c == '\\' || c == '\'' || c == '!' {
				fmt.Fprintf(&b, `\%03o`, c)
			} else {
				b.WriteByte(c)
			}
		}
		return "$'" + b.String() + "'"
	case strings.Contains(word, "'") && !strings.ContainsAny(word, "\"$`\\!"):
		return `"` + word + `"`
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
