//go:build !linux

package jvm

import (
	"errors"
	"os"
	"os/exec"
)

// Open refuses these systems; the package only has to build on them.

func isolate(*exec.Cmd) {}

func killGroup(leader *os.Process) { _ = leader.Kill() }

func memoryFile(string, []byte) (*os.File, error) { return nil, errors.ErrUnsupported }
