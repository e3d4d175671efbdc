package report

import (
	"bufio"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/stubcheck/stubcheck/internal/console"
	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/verify"
)

type junitCase struct {
	XMLName xml.Name      `xml:"testcase"`
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	File    string        `xml:"file,attr,omitempty"`
	Line    int           `xml:"line,attr,omitempty"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Type    string `xml:"type,attr,omitempty"`
	Message string `xml:"message,attr"`
	Detail  string `xml:",chardata"`
}

func newProblem(kind, message, detail string) *junitProblem {
	return &junitProblem{kind, text.Printable(message), text.Lines(detail)}
}

// junitWriter spools its cases, since a suite starts with their counts.
type junitWriter struct {
	console *console.Console
	suite   string
	spool   *os.File
	cases   *bufio.Writer
	encoder *xml.Encoder

	tests, failures, errors, skipped int
}

func newJUnitWriter(c *console.Console, command string) (*junitWriter, error) {
	spool, err := os.CreateTemp("", "stubcheck-junit-")
	if err == nil {
		err = os.Remove(spool.Name()) // so that it goes however the process ends
	}
	if err != nil {
		return nil, fmt.Errorf("JUnit output needs a temporary file: %w", err)
	}
	w := &junitWriter{console: c, suite: "stubcheck." + command, spool: spool, cases: bufio.NewWriter(spool)}
	// Given a bufio.Writer itself, the encoder would flush it after every case.
	w.encoder = xml.NewEncoder(struct{ io.Writer }{w.cases})
	w.encoder.Indent("    ", "  ")
	return w, nil
}

func (w *junitWriter) add(r *Record) {
	c := junitCase{
		Class: w.suite + "." + r.setting(), Name: r.Pos.String() + ": " + r.Signature.String(),
		File: text.Printable(r.Path), Line: r.Pos.Line,
	}
	for _, u := range r.Unchecked {
		c.Output += fmt.Sprintf("unchecked: %s (%s)\n", u.Check, text.Printable(u.Reason))
	}
	switch {
	case r.Status == verify.Pass:
	case r.Status == Skipped:
		c.Skipped = newProblem("", r.Reason, "")
	case r.Expected:
		c.Skipped = newProblem("", "the golden file records the verdict "+string(r.Status), "")
	case r.Status == verify.Unsupported:
		c.Error = newProblem(string(r.Status), r.Reason, "")
	default:
		var details []string
		for _, f := range r.Findings {
			f.Reproducer = r.command(f)
			details = append(details, f.String())
		}
		c.Failure = newProblem(strings.Join(r.failedChecks(), ","), r.Findings[0].Message(), strings.Join(details, "\n\n"))
	}
	w.write(c)
}

func (w *junitWriter) golden(g *Golden) {
	c := junitCase{Class: w.suite, Name: text.Printable(g.Path)}
	if !g.OK {
		c.Failure = newProblem("golden", g.State, g.Detail)
	}
	w.write(c)
}

func (w *junitWriter) trouble(err error) {
	first, rest, _ := strings.Cut(err.Error(), "\n")
	w.write(junitCase{Class: w.suite, Name: text.Printable(first), Error: newProblem("error", first, rest)})
}

func (w *junitWriter) write(c junitCase) {
	switch w.tests++; {
	case c.Failure != nil:
		w.failures++
	case c.Error != nil:
		w.errors++
	case c.Skipped != nil:
		w.skipped++
	}
	_ = w.encoder.Encode(c) // cases keeps its error
}

func (w *junitWriter) finish(_ tally, notes []note) error {
	defer w.spool.Close()
	flushErr := w.cases.Flush()
	_, seekErr := w.spool.Seek(0, io.SeekStart)
	if err := errors.Join(flushErr, seekErr); err != nil {
		return fmt.Errorf("cannot spool the JUnit cases: %w", err)
	}
	counts := fmt.Sprintf(`tests="%d" failures="%d" errors="%d" skipped="%d"`, w.tests, w.failures, w.errors, w.skipped)
	w.console.Printf("%s<testsuites %s>\n  <testsuite name=\"%s\" %[2]s>\n", xml.Header, counts, attribute(w.suite))
	if len(notes) > 0 {
		w.console.Printf("    <properties>\n")
		for _, n := range notes {
			w.console.Printf("      <property name=\"%s\" value=\"%s\"/>\n", attribute(n.label), attribute(n.text))
		}
		w.console.Printf("    </properties>\n")
	}
	if _, err := io.Copy(w.console.Out, w.spool); err != nil {
		return fmt.Errorf("cannot write the results: %w", err)
	}
	w.console.Printf("\n  </testsuite>\n</testsuites>\n")
	return nil
}

func attribute(value string) string {
	var b strings.Builder
	_ = xml.EscapeText(&b, []byte(text.Printable(value))) // a Builder takes every write
	return b.String()
}
