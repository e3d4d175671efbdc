package assemble

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/system/subprocess"
	"github.com/stubcheck/stubcheck/internal/system/tempfile"
)

// A few directives can ask for any amount of work, so the system holds each tool to these limits.
const (
	baseOutput    = 16 << 20 // beyond the size of the source
	maxMemory     = 512 << 20
	baseSeconds   = 3       // of CPU time
	bytesASecond  = 1 << 20 // of source, that earn one more
	maxWait       = time.Minute
	maxComplaints = 10
)

var errOverLimit = errors.New("it went over a limit")

// runAll passes text through some tools in turn.
func runAll(stages [][]string, text []byte, dir string, isa cpu.ISA) (_ []byte, err error) {
	for _, command := range stages {
		if text, err = run(command, text, dir); err != nil {
			return nil, fmt.Errorf("%s could not assemble this for %v%w", command[0], isa, err)
		}
	}
	return text, nil
}

// run returns what a tool makes of its input. Neither the tool nor a file of it outlasts this process, however that ends.
// An error reads on from what could not be done.
func run(command []string, input []byte, dir string) ([]byte, error) {
	output, err := tempfile.Unlinked("stubcheck-")
	if err != nil {
		return nil, fmt.Errorf(": %w", err)
	}
	defer output.Close()
	complaints, theirEnd, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf(": %w", err)
	}
	defer complaints.Close()
	defer theirEnd.Close()

	seconds, maxOutput := baseSeconds+len(input)/bytesASecond, int64(baseOutput+len(input))
	limited := fmt.Sprintf(`ulimit -c 0; ulimit -f %d; ulimit -d %d; ulimit -t %d; exec "$@" 2>&3`, maxOutput/512, maxMemory>>10, seconds)
	cmd := exec.Command("/bin/sh", slices.Concat([]string{"-c", limited, "sh"}, command)...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.ExtraFiles = dir, bytes.NewReader(input), output, []*os.File{theirEnd}
	ctx, cancel := context.WithTimeout(context.Background(), maxWait)
	defer cancel()
	var said string
	var enough error
	_, err = subprocess.Supervise(ctx, cmd, func(context.Context) error {
		said, enough = firstComplaints(complaints)
		return enough
	})
	switch {
	case err == nil:
		return io.ReadAll(io.NewSectionReader(output, 0, maxOutput))
	case cmd.ProcessState == nil:
		return nil, fmt.Errorf(": %w", err)
	case enough == nil && (!cmd.ProcessState.Exited() || strings.Contains(said, "out of memory") || strings.Contains(said, "memory exhausted")):
		return nil, fmt.Errorf(": %w of %d MiB of output, %d MiB of memory or %d seconds", errOverLimit, maxOutput>>20, maxMemory>>20, seconds)
	}
	return nil, errors.New(said)
}

// firstComplaints returns the first of an assembler's messages, each on a line of its own.
// It stops with an error once there are so many errors that the rest are not worth waiting for.
func firstComplaints(from io.Reader) (string, error) {
	var errorLines, warnings []string
	place := strings.NewReplacer("{standard input}:", "line ", "<stdin>:", "line ")
	for in := bufio.NewReader(from); len(errorLines) < maxComplaints; {
		read, err := in.ReadString('\n')
		switch line := fmt.Sprintf("\n  %.200s", place.Replace(strings.TrimSpace(read))); {
		case strings.Contains(line, "rror"):
			errorLines = append(errorLines, line)
		case strings.TrimSpace(read) != "" && !strings.HasSuffix(line, "Assembler messages:") && len(warnings) < maxComplaints:
			warnings = append(warnings, line)
		}
		if err != nil {
			all := append(errorLines, warnings...)
			return strings.Join(all[:min(len(all), maxComplaints)], ""), nil
		}
	}
	return strings.Join(errorLines, ""), errors.New("too many errors")
}
