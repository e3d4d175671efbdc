//go:build conformance

package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// These scripts need a JDK on PATH.
func TestJVMScripts(t *testing.T) {
	runScripts(t, testscript.Params{Dir: "testdata/jvm", Setup: func(env *testscript.Env) error {
		env.Setenv("XDG_CACHE_HOME", env.WorkDir+"/.cache")
		return nil
	}})
}
