package generator

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/stubcheck/stubcheck/internal/system/subprocess"
	"github.com/stubcheck/stubcheck/stub"
)

// Answer is a stub or, in its place, why the program makes none.
type Answer struct {
	Stub     *stub.Stub
	Declined Declined
}

// Declined is a program's reason for skipping a prototype.
type Declined string

func (d Declined) Error() string { return string(d) }

// Is makes it the error by which any generator declines.
func (Declined) Is(target error) bool { return target == errors.ErrUnsupported }

// mostText bounds one answer. It leaves room for the longest that a stub file takes.
const mostText = 9 * stub.MaxCodeSize

// readAnswers yields each JSON object of a stream as an answer, and stops at the first error.
func readAnswers(output io.Reader) iter.Seq2[Answer, error] {
	return func(yield func(Answer, error) bool) {
		limited := &io.LimitedReader{R: transform.NewReader(output, unicode.BOMOverride(transform.Nop))}
		for in := json.NewDecoder(limited); ; {
			var object json.RawMessage
			var answer Answer
			limited.N = mostText
			err := in.Decode(&object)
			switch {
			case limited.N == 0:
				err = fmt.Errorf("it printed %d MiB without ending an answer", mostText>>20)
			case err == io.EOF:
				return
			case err == io.ErrUnexpectedEOF:
				err = fmt.Errorf("%w in the middle of an answer", subprocess.ErrHungUp)
			case errors.As(err, new(*json.SyntaxError)):
				rest, _ := io.ReadAll(in.Buffered()) // from memory
				err = fmt.Errorf("%w (%w)", notAnAnswer(rest), err)
			case err == nil:
				answer, err = parseAnswer(object)
			}
			if !yield(answer, err) || err != nil {
				return
			}
		}
	}
}

func notAnAnswer(printed []byte) error {
	line, _, _ := bytes.Cut(bytes.TrimSpace(printed), []byte("\n"))
	return fmt.Errorf("it printed %.80q, which is not a stub; anything else belongs on standard error", line)
}

func parseAnswer(object []byte) (answer Answer, err error) {
	var fields struct{ Skip *string }
	if object[0] != '{' || json.Unmarshal(object, &fields) != nil {
		return answer, notAnAnswer(object)
	}
	if fields.Skip != nil {
		return Answer{Declined: Declined(cmp.Or(*fields.Skip, "no reason given"))}, nil
	}
	for entry, err := range stub.Read("answer", bytes.NewReader(object)) {
		if err != nil {
			return answer, fmt.Errorf("it printed a bad stub: %w", err)
		}
		answer.Stub = entry.Stub
	}
	return answer, nil
}
