//go:build conformance

package conformance

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/internal/input/jvm"
	"github.com/stubcheck/stubcheck/internal/kind/jni/jnitest"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/verify"
)

// changedJDK returns a tree of links to a JDK, in which a function has rewritten libjvm.
func changedJDK(t *testing.T, home string, rewrite func(libjvm string)) string {
	t.Helper()
	// A JVM works out its home from the two files that are copied.
	const link = `cp -rs "$0"/. . && for file in bin/java $(find . -path '*/server/libjvm.so'); do rm $file && cp "$0"/$file $file; done && echo $file`
	cmd := exec.Command("sh", "-c", link, realJDKHome(t, home))
	cmd.Dir = t.TempDir()
	libjvm, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	rewrite(filepath.Join(cmd.Dir, strings.TrimSpace(string(libjvm))))
	return cmd.Dir
}

// renaming takes pairs of an old name and a new one that is no longer.
func renaming(t *testing.T, pairs ...string) func(string) {
	return func(path string) {
		library, err := os.ReadFile(path)
		for i := 0; i < len(pairs) && err == nil; i += 2 {
			old, name := []byte(pairs[i]+"\x00"), make([]byte, len(pairs[i])+1)
			if copy(name, pairs[i+1]); !bytes.Contains(library, old) {
				t.Fatalf("libjvm has no %s", pairs[i])
			}
			library = bytes.ReplaceAll(library, old, name)
			err = os.WriteFile(path, library, 0o700)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestCaptureFollowsTheChangesOfMainline(t *testing.T) {
	forEachJDK(t, func(t *testing.T, home string) {
		changed := changedJDK(t, home, renaming(t, "_thread_in_native_trans", "_gone", "_metadata._compressed_klass", "_compressed_klass"))
		requireWrappersPass(t, mustCapture(t, jvm.Options{Home: changed}, signature.MustParse("synchronized Object f(int)")))
	})
}

func TestCaptureNamesAFactThatIsMissing(t *testing.T) {
	forEachJDK(t, func(t *testing.T, home string) {
		for old, want := range map[string]string{
			"_active_handles": "JavaThread::_active_handles",
			"_ZN13SharedRuntime20reguard_yellow_pagesEv": "the stack guard's state",
		} {
			_, _, err := captureWrappers(t, jvm.Options{Home: changedJDK(t, home, renaming(t, old, "_gone"))}, randomNativeSignatures(1))
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	})
}

func TestCaptureReportsAStrippedJVM(t *testing.T) {
	forEachJDK(t, func(t *testing.T, home string) {
		stripped := changedJDK(t, home, func(libjvm string) {
			if out, err := exec.Command("objcopy", "--strip-all", "-R", ".gnu_debuglink", libjvm).CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
		})
		stubs, description, err := captureWrappers(t, jvm.Options{Home: stripped}, randomNativeSignatures(8))
		if err != nil || !strings.Contains(description.Warning(), "is stripped") {
			t.Fatalf("got %v and the warning %q", err, description.Warning())
		}
		judge := jnitest.Judge(t, verify.Options{})
		for _, s := range stubs {
			if r := judge(s); r.Status != verify.Unsupported {
				t.Errorf("%v: %s %v", s.Signature, r.Status, r.Findings)
			}
		}
	})
}

func TestCaptureWorksThroughAShimAndWithNoCache(t *testing.T) {
	forEachJDK(t, func(t *testing.T, home string) {
		shims := t.TempDir()
		script := "#!/bin/sh\n'" + filepath.Join(home, "bin", "java") + "' \"$@\"\n"
		if err := os.WriteFile(filepath.Join(shims, "java"), []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
		t.Setenv("PATH", shims+":"+os.Getenv("PATH"))
		t.Setenv("JAVA_HOME", "")
		t.Setenv("XDG_CACHE_HOME", filepath.Join(shims, "java", "cache"))
		requireWrappersPass(t, mustCapture(t, jvm.Options{}, signature.Of()))
	})
}
