package main

import (
	"encoding/xml"
	"errors"
	"flag"
	"fmt"
	"os/exec"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

var update = flag.Bool("update", false, "rewrite the files that scripts compare output with")

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"stubcheck": main, "make-bridges": makeBridges})
}

func TestScripts(t *testing.T) { runScripts(t, testscript.Params{Dir: "testdata/script"}) }

func runScripts(t *testing.T, params testscript.Params) {
	params.UpdateScripts, params.RequireExplicitExec = *update, true
	params.Cmds = map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "xml": wellFormed}
	testscript.Run(t, params)
}

// exits is `exits CODE PROGRAM ARG...`: exec, with the exact exit code.
func exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits CODE PROGRAM ARG...")
	}
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	if ts.Check(err); fmt.Sprint(code) != args[0] {
		ts.Fatalf("the exit code is %d, want %s", code, args[0])
	}
}

// wellFormed is `xml FILE`.
func wellFormed(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 1 {
		ts.Fatalf("usage: xml FILE")
	}
	ts.Check(xml.Unmarshal([]byte(ts.ReadFile(args[0])), new(struct{})))
}
