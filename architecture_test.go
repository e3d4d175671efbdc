package stubcheck_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/stubcheck/stubcheck/"

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	out, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Fields(string(out))
}

// The verifier judges bytes, and must not learn what the emitter would have done.
func TestTheVerifierDoesNotImportTheEmitter(t *testing.T) {
	deps := goList(t, "-deps", "./verify")
	if !slices.Contains(deps, module+"emu") || slices.ContainsFunc(deps, func(p string) bool { return strings.HasPrefix(p, module+"emitter") }) {
		t.Errorf("verify depends on %v", deps)
	}
}

func TestTheEmulatorKnowsNoJava(t *testing.T) {
	if deps := goList(t, "-deps", "./emu"); slices.Contains(deps, module+"signature") {
		t.Errorf("emu depends on %v", deps)
	}
}

func TestOnlyTheBindingsImportC(t *testing.T) {
	got := goList(t, "-tags", "conformance", "-f", "{{if .CgoFiles}}{{.ImportPath}}{{end}}", "./...")
	if want := []string{module + "emu/internal/unicorn", module + "internal/solve/internal/cadical"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
