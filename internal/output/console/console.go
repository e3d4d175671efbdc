// Package console owns standard output and standard error: their order, colour and the progress bar.
package console

import (
	"bufio"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/stubcheck/stubcheck/internal/text"
)

// Console is not safe for concurrent use.
type Console struct {
	// Out is for results. It keeps its first error, so one check of Flush covers every write.
	Out *bufio.Writer

	errOut   io.Writer
	colour   bool
	progress *Progress
}

// New returns a console on two streams. Each that is a terminal gets colour or a progress bar.
func New(out, errOut io.Writer) *Console {
	c := &Console{errOut: errOut, colour: isTerminal(out) && os.Getenv("NO_COLOR") == ""}
	if isTerminal(out) {
		out = belowProgress{c, out}
	}
	c.Out = bufio.NewWriterSize(out, 64<<10)
	return c
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
}

// belowProgress takes the progress bar off the screen before each write.
type belowProgress struct {
	console *Console
	io.Writer
}

func (w belowProgress) Write(p []byte) (int, error) {
	w.console.progress.Hide()
	return w.Writer.Write(p)
}

// Printf writes to Out.
func (c *Console) Printf(format string, args ...any) { fmt.Fprintf(c.Out, format, args...) }

// Flush sends on what Out holds, and reports whether any write has failed.
func (c *Console) Flush() error {
	if err := c.Out.Flush(); err != nil {
		return fmt.Errorf("cannot write the results: %w", err)
	}
	return nil
}

// Warn writes a message to standard error, after the results so far. The message may hold text from the input.
func (c *Console) Warn(message string) {
	_ = c.Out.Flush() // the next Flush reports a failure
	c.progress.Hide()
	fmt.Fprintln(c.errOut, text.Lines(message))
}

// Style is how text looks on a terminal.
type Style string

// The styles.
const (
	Bold    Style = "1"
	Faint   Style = "2"
	Bad     Style = "1;31"
	Good    Style = "32"
	Caution Style = "33"
)

// Paint returns s in a style, if Out takes colour.
func (c *Console) Paint(style Style, s string) string {
	if !c.colour {
		return s
	}
	return "\x1b[" + string(style) + "m" + s + "\x1b[0m"
}
