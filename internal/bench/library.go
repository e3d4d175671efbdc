package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/emitter"
	"github.com/stubcheck/stubcheck/golden"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

// fatal stands for a test, which any failure ends.
type fatal struct{}

func (fatal) Helper()                           {}
func (fatal) Errorf(format string, args ...any) { log.Fatalf(format, args...) }

// libraryUses each take a file, and run in a process of their own so that they are measured as the commands are.
var libraryUses = map[string]func(path string){
	"verify.Test": func(list string) {
		for line := range strings.Lines(string(must(os.ReadFile(list)))) {
			verify.Test(fatal{}, must(emitter.Emit(callconv.X64(), signature.MustParse(strings.TrimSpace(line)))))
		}
	},
	"golden.Test": func(list string) {
		golden.Test(fatal{}, list, golden.Options{Mode: golden.Mode{Update: true}})
	},
	"Object.Bridge": func(program string) {
		v := must(verify.New(verify.Options{}))
		defer v.Close()
		prototypes := strings.Split(string(must(os.ReadFile(program+".txt"))), "\n")
		sysvToWin64.link(program, prototypes, func(s *stub.Stub) {
			if result := must(v.Verify(s)); !result.Proved {
				log.Fatal(s.Title(), ": ", result.Reason, result.Findings)
			}
		})
	},
}

func useLibrary(name, path string) *exec.Cmd {
	return exec.Command(must(os.Executable()), "-library", name, path)
}

// built returns a program that the go command builds when it is first asked for.
func (b *bench) built(goArgs ...string) func() string {
	return sync.OnceValue(func() string {
		path := filepath.Join(must(os.MkdirTemp(b.dir, "")), "program")
		measure(exec.Command("go", slices.Concat(goArgs[:1], []string{"-o", path}, goArgs[1:])...))
		return path
	})
}

// fuzz runs a fuzz target of a test binary on a number of inputs.
func (b *bench) fuzz(testBinary, target string, inputs int) *exec.Cmd {
	cmd := exec.Command(testBinary, "-test.short", "-test.run", "^$", "-test.fuzz", "^"+target+"$", "-test.fuzztime", fmt.Sprint(inputs, "x"),
		"-test.parallel", "1", "-test.fuzzcachedir", must(os.MkdirTemp(b.dir, "")))
	cmd.Dir = b.dir
	return cmd
}
