//go:build !linux

package jvm

import (
	"os"
	"os/exec"
)

// Open refuses these systems; the package only has to build on them.

func isolate(*exec.Cmd) {}

func killGroup(leader *os.Process) { _ = leader.Kill() }
