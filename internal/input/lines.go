package input

import (
	"bufio"
	"bytes"
	"cmp"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// lineTracker learns where each stub of a stub file starts. It hands out at most a line a read,
// so the stub reader is never further on than the line of the stub that it yields.
type lineTracker struct {
	in      *bufio.Reader
	line    int
	midLine bool
	opening int // the last line that started with a brace, unless a stub has claimed it
}

func newLineTracker(r io.Reader) *lineTracker {
	return &lineTracker{in: bufio.NewReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))}
}

func (t *lineTracker) Read(p []byte) (int, error) {
	if _, err := t.in.Peek(1); err != nil || len(p) == 0 {
		return 0, err
	}
	next, _ := t.in.Peek(min(len(p), t.in.Buffered()))
	if end := bytes.IndexByte(next, '\n'); end >= 0 {
		next = next[:end+1]
	}
	if !t.midLine {
		if t.line++; next[0] == '{' {
			t.opening = t.line
		}
	}
	t.midLine = next[len(next)-1] != '\n'
	return t.in.Read(p[:len(next)])
}

// stubStart returns the first line of the stub just read or, if its brace does not start a line, its last.
func (t *lineTracker) stubStart() int {
	line := cmp.Or(t.opening, t.line)
	t.opening = 0
	return line
}
