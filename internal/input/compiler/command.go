package compiler

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stubcheck/stubcheck/internal/system/subprocess"
	"github.com/stubcheck/stubcheck/internal/text"
)

// Command is a C compiler with its flags.
type Command struct {
	line     string
	words    []string
	patience time.Duration
}

// NewCommand takes a command line without its files, and how long one run may take, or 0.
func NewCommand(line string, patience time.Duration) (Command, error) {
	words, err := splitWords(line)
	return Command{line, words, patience}, err
}

func (c Command) String() string { return c.line }

// Run gives the compiler one source file and more flags, and returns the file that it writes.
func (c Command) Run(ctx context.Context, source string, flags ...string) ([]byte, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "stubcheck-cc")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	in, out := filepath.Join(dir, "bridges.c"), filepath.Join(dir, "bridges.o")
	if err := os.WriteFile(in, []byte(source), 0o600); err != nil {
		return nil, err
	}
	cmd := exec.Command(c.words[0], slices.Concat(c.words[1:], flags, []string{in, "-o", out})...)
	cmd.Env = append(os.Environ(), "TMPDIR="+dir, "LC_ALL=C") // for what a crash leaves behind, and for errors in English
	if c.patience > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeoutCause(ctx, c.patience, fmt.Errorf("it was stopped after %v; if it is only slow, raise --timeout", c.patience))
		defer stop()
	}
	if _, err := subprocess.Supervise(ctx, cmd, func(context.Context) error { return nil }); err != nil {
		return nil, err
	}
	written, err := os.ReadFile(out)
	if err != nil {
		return nil, errors.New("it exited with 0, but wrote no object")
	}
	return written, nil
}

var diagnostic = text.NewPattern(`(?:internal compiler |fatal )?error\b.*`)

// Reason returns the first error that the compiler printed, without its place, or else how the compiler ended.
func Reason(err error) string {
	ending, output, _ := strings.Cut(err.Error(), "\n")
	if found := diagnostic().FindString(output); found != "" {
		return found
	}
	return ending
}
