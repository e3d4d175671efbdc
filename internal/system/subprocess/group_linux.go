package subprocess

import (
	"os"
	"os/exec"
	"syscall"
)

// isolate gives the process a group of its own, and has it die with this one.
func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

func killGroup(leader *os.Process) {
	_ = syscall.Kill(-leader.Pid, syscall.SIGKILL) // fails only if the group is gone
}
