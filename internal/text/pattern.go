package text

import (
	"regexp"
	"sync"
	"testing"
)

// Pattern returns a regular expression, which it compiles when it is first needed.
// Most runs need few, and to compile them all would take a third of a short one.
type Pattern func() *regexp.Regexp

// NewPattern is regexp.MustCompile for a package's variable. Under test it compiles at once, so that no wrong pattern is shipped.
func NewPattern(expression string) Pattern {
	pattern := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
	if testing.Testing() {
		pattern()
	}
	return pattern
}

// MatchString reports whether s holds a match.
func (p Pattern) MatchString(s string) bool { return p().MatchString(s) }
