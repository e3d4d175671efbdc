// Package subprocess runs other programs, and leaves nothing of them behind.
package subprocess

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"time"
	"unicode"
)

// ErrHungUp is how a conversation says that the process left it. The way that the process ends then tells why.
var ErrHungUp = errors.New("it ended")

// Supervise runs cmd and, meanwhile, converse, which must make the process exit or return an error.
// It leaves none of cmd's processes behind. It returns the last output, which an error quotes.
func Supervise(ctx context.Context, cmd *exec.Cmd, converse func(context.Context) error) ([]byte, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	var output tail
	cmd.Stderr = &output
	if cmd.Stdout == nil {
		cmd.Stdout = &output
	}
	cmd.WaitDelay = time.Second // for a descendant that holds the output open
	isolate(cmd)
	// The signal at a parent's death follows the thread that started the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	for _, f := range cmd.ExtraFiles {
		f.Close() // or the process's end would not close its pipes
	}
	kill := func() { killGroup(cmd.Process) }
	defer kill()
	defer context.AfterFunc(ctx, kill)()

	err := converse(ctx)
	if err != nil && !errors.Is(err, ErrHungUp) {
		kill()
	}
	exit := cmd.Wait()
	switch failed := !cmd.ProcessState.Success(); {
	case err == nil && !failed:
		return output.bytes, nil
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case failed && (err == nil || errors.Is(err, ErrHungUp)):
		err = fmt.Errorf("it failed (%w)", exit)
	}
	return nil, fmt.Errorf("%w%s", err, output.quote())
}

// tail keeps the end of what is written to it.
type tail struct{ bytes []byte }

const (
	tailBytes = 64 << 10 // room for a JVM's list of its properties
	tailLines = 30       // room for a crash's banner
	tailQuote = 4096
)

func (t *tail) Write(p []byte) (int, error) {
	t.bytes = append(t.bytes, p...)
	t.bytes = t.bytes[max(0, len(t.bytes)-tailBytes):]
	return len(p), nil
}

// quote returns the last lines, fit to follow a message on a terminal.
func (t *tail) quote() string {
	text := strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, string(t.bytes[max(0, len(t.bytes)-tailQuote):])))
	if text == "" {
		return ""
	}
	lines := strings.Split(text, "\n")
	return "\nits last output:\n    " + strings.Join(lines[max(0, len(lines)-tailLines):], "\n    ")
}
