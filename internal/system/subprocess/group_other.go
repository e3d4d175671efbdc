//go:build !linux

package subprocess

import (
	"os"
	"os/exec"
)

func isolate(*exec.Cmd) {}

func killGroup(leader *os.Process) { _ = leader.Kill() }
