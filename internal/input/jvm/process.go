package jvm

import (
	"context"
	"fmt"
	"os/exec"
	"time"

	"github.com/stubcheck/stubcheck/internal/system/subprocess"
)

// supervise is subprocess.Supervise, within a time limit. An error names the program, which an emulator may be running.
func supervise(ctx context.Context, program string, cmd *exec.Cmd, limit time.Duration, converse func(context.Context) error) ([]byte, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it was stopped at the time limit of %v", limit))
	defer cancel()
	output, err := subprocess.Supervise(ctx, cmd, converse)
	if err != nil && cmd.Process != nil {
		err = fmt.Errorf("%s: %w", program, err)
	}
	return output, err
}

// errHungUp is how a conversation says that the JVM left it.
var errHungUp = fmt.Errorf("%w before it had reported its wrappers", subprocess.ErrHungUp)

// awaitExit is the conversation with a process that ends by itself.
func awaitExit(context.Context) error { return nil }
