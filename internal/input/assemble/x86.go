package assemble

import (
	"github.com/stubcheck/stubcheck/internal/text"

	"github.com/stubcheck/stubcheck/cpu"
)

func init() {
	hosts := []string{"386", "amd64"}
	machines.Add(cpu.I386, machine{clang: "i686", gnu: "x86_64", asFlags: []string{"--32"}, ccFlags: []string{"-m32"}, hosts: hosts})
	// The first version of Windows's unwind tables does not describe epilogues.
	epilogue := text.NewPattern(`(?m)^[ \t]*\.seh_(start|end)epilogue\b`)
	machines.Add(cpu.AMD64, machine{clang: "x86_64", gnu: "x86_64", asFlags: []string{"--64"}, ccFlags: []string{"-m64"}, hosts: hosts, hint: epilogue})
}
