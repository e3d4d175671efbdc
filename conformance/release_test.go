//go:build conformance

package conformance

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func runIn(t *testing.T, dir, name string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func writeFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// doTheMainJob uses a binary from a folder that has nothing else of the project.
func doTheMainJob(t *testing.T, binary string) {
	dir := t.TempDir()
	writeFiles(t, dir, map[string]string{"probes.txt": "static void request(String url, int status, long nanos)\nvoid done(Byte b)\n"})
	if out := runIn(t, dir, binary, "run", "probes.txt", "--target", "all"); !strings.Contains(out, "PASS: 8 passed") {
		t.Errorf("run printed:\n%s", out)
	}
	if out := runIn(t, dir, binary, "jvm", "probes.txt", "--java-home", jdkHomes(t)[0]); !strings.Contains(out, "PASS: 2 passed") {
		t.Errorf("jvm printed:\n%s", out)
	}
}

const libraryUser = `package jit

import (
	"testing"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/emitter"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/verify"
)

func TestWrapper(t *testing.T) {
	s, err := emitter.Emit(callconv.AArch64(), signature.MustParse("void f(String, double)"))
	if err != nil {
		t.Fatal(err)
	}
	verify.Test(t, s)
}
`

// It tests what is committed, as a user who clones the repository gets it.
func TestRelease(t *testing.T) {
	clone := filepath.Join(t.TempDir(), "stubcheck")
	runIn(t, ".", "git", "clone", "--quiet", "..", clone)

	t.Run("install", func(t *testing.T) {
		prefix := t.TempDir()
		runIn(t, clone, "make", "install", "PREFIX="+prefix)
		doTheMainJob(t, filepath.Join(prefix, "bin", "stubcheck"))
	})
	t.Run("archive", func(t *testing.T) {
		runIn(t, clone, "make", "dist", "VERSION=test")
		dir := t.TempDir()
		runIn(t, dir, "tar", "--strip-components=1", "-xzf", filepath.Join(clone, "dist", "stubcheck-test-linux-amd64.tar.gz"))
		for _, name := range []string{"licenses/unicorn.txt", "licenses/GPL-2", "licenses/golang.org_x_arch.txt", "share/bash-completion/completions/stubcheck"} {
			if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Size() == 0 {
				t.Errorf("the archive lacks %s", name)
			}
		}
		binary, err := elf.Open(filepath.Join(dir, "bin", "stubcheck"))
		if err != nil {
			t.Fatal(err)
		}
		defer binary.Close()
		if libraries, _ := binary.ImportedLibraries(); len(libraries) > 0 {
			t.Errorf("the binary needs %v", libraries)
		}
		doTheMainJob(t, filepath.Join(dir, "bin", "stubcheck"))
	})
	t.Run("library", func(t *testing.T) {
		dir := t.TempDir()
		writeFiles(t, dir, map[string]string{"jit_test.go": libraryUser})
		runIn(t, dir, "go", "mod", "init", "example.com/jit")
		runIn(t, dir, "go", "mod", "edit", "-replace", "github.com/stubcheck/stubcheck="+clone)
		runIn(t, dir, "go", "mod", "tidy")
		if out := runIn(t, dir, "go", "test", "-v"); !strings.Contains(out, "--- PASS: TestWrapper") {
			t.Errorf("go test printed:\n%s", out)
		}
	})
}
