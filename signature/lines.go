package signature

import (
	"bufio"
	"bytes"
	"io"
	"iter"
)

// lines yields the lines of r, which end in LF, CRLF or CR. A line over the limit yields errLongLine at once,
// and is then passed over without being kept. Any other error is the last.
func lines(r io.Reader) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		var (
			in      = bufio.NewReader(r)
			line    []byte
			refused bool
			afterCR bool
		)
		for {
			if _, err := in.Peek(1); err != nil {
				if err != io.EOF {
					yield("", err)
				} else if len(line) > 0 {
					yield(string(line), nil)
				}
				return
			}
			// Neither Peek nor Discard can fail on what is buffered.
			chunk, _ := in.Peek(in.Buffered())
			end := indexLineEnd(chunk)
			_, _ = in.Discard(min(end+1, len(chunk)))
			if afterCR && chunk[0] == '\n' {
				afterCR = false
				continue
			}
			if !refused {
				line = append(line, chunk[:end]...)
			}
			if len(line) > MaxLineSize {
				if line, refused = line[:0], true; !yield("", errLongLine) {
					return
				}
			}
			if afterCR = false; end < len(chunk) {
				if !refused && !yield(string(line), nil) {
					return
				}
				line, refused, afterCR = line[:0], false, chunk[end] == '\r'
			}
		}
	}
}

// indexLineEnd returns the index of the first CR or LF, or the length of text.
func indexLineEnd(text []byte) int {
	text, _, _ = bytes.Cut(text, []byte("\n"))
	text, _, _ = bytes.Cut(text, []byte("\r"))
	return len(text)
}
