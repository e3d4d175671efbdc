//go:build conformance

package conformance

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/stubcheck/stubcheck/internal/input/jvm"
	"github.com/stubcheck/stubcheck/internal/kind/jni/jnitest"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

// crossJVM returns the options for the JDK that "make cross-jdks" fetches for one of Debian's architectures.
func crossJVM(t *testing.T, arch, flags string) jvm.Options {
	t.Helper()
	for _, root := range filepath.SplitList(os.Getenv("STUBCHECK_SYSROOTS")) {
		home := filepath.Join(root, "usr/lib/jvm/java-17-openjdk-"+arch)
		if _, err := os.Stat(home); err == nil {
			return jvm.Options{Home: home, Sysroot: root, Args: strings.Fields(flags), TimeLimit: 5 * time.Minute}
		}
	}
	t.Fatalf(`no directory in STUBCHECK_SYSROOTS has the JDK for %s; "make cross-jdks" fetches it`, arch)
	return jvm.Options{}
}

var crossKinds = []stub.Kind{stub.JNI, stub.I2C, stub.C2I}

func captureCross(t *testing.T, options jvm.Options, kind stub.Kind, signatures ...signature.Signature) []*stub.Stub {
	t.Helper()
	stubs := captureKind(t, options, kind, methods(signatures...))
	if len(stubs) != len(signatures) {
		t.Fatalf("%d stubs for %d signatures", len(stubs), len(signatures))
	}
	return stubs
}

func TestCrossStubsAreProved(t *testing.T) {
	signatures := randomNativeSignatures(300)
	for _, c := range []struct{ arch, flags, target, locksWith string }{
		{"arm64", "-XX:+UseLSE", "arm64", "casal"}, {"arm64", "-XX:-UseLSE", "arm64", "stlxr"}, {"i386", "", "x86-32", "lock cmpxchg"},
	} {
		for _, kind := range crossKinds {
			t.Run(c.arch+c.flags+"/"+string(kind), func(t *testing.T) {
				t.Parallel()
				stubs := captureCross(t, crossJVM(t, c.arch, c.flags), kind, signatures...)
				requireWrappersPass(t, stubs)
				locked := stubs[slices.IndexFunc(stubs, func(s *stub.Stub) bool { return s.Signature.Synchronized })]
				if locked.Kind != kind || locked.Target.Name != c.target || kind == stub.JNI && !strings.Contains(goldenFileOf(t, []*stub.Stub{locked}), c.locksWith) {
					t.Errorf("got a %s stub for %s, or one with no %s", locked.Kind, locked.Target.Name, c.locksWith)
				}
			})
		}
	}
}

// The lower SSE levels are each a Java convention of their own.
func TestCrossWrappersAreProvedUnderOtherFlags(t *testing.T) {
	signatures := append(randomNativeSignatures(40), signature.MustParse("static synchronized Object f(float, double)"))
	for arch, all := range map[string][]string{
		"arm64": {"-XX:+UseZGC -Xmx64m", "-XX:+UseShenandoahGC", "-XX:+UseBiasedLocking -XX:ReservedCodeCacheSize=500m"},
		"i386":  {"-XX:UseSSE=0", "-XX:UseSSE=1", "-XX:+UseShenandoahGC", "-XX:+UseBiasedLocking", "-Xcheck:jni -XX:+RestoreMXCSROnJNICalls"},
	} {
		for _, flags := range all {
			t.Run(arch+flags, func(t *testing.T) {
				t.Parallel()
				stubs := captureCross(t, crossJVM(t, arch, flags), stub.JNI, signatures...)
				requireWrappersPass(t, stubs)
				if r := jnitest.Judge(t, everyFixedFrame)(stubs[len(stubs)-1]); !r.Proved {
					t.Errorf("%s %s %v", r.Status, r.Reason, r.Findings)
				}
			})
		}
	}
}

func TestCrossGoldenFilesAreTheSameFromRunToRun(t *testing.T) {
	signatures := []signature.Signature{signature.MustParse("static synchronized Object f(float)"), signature.MustParse("synchronized int g(Object)")}
	for _, arch := range []string{"arm64", "i386"} {
		for _, collector := range []string{"-XX:+UseG1GC", "-XX:+UseShenandoahGC"} {
			t.Run(arch+collector, func(t *testing.T) {
				t.Parallel()
				one := captureCross(t, crossJVM(t, arch, collector+" -Xmx200m -XX:ReservedCodeCacheSize=50m"), stub.JNI, signatures...)
				other := captureCross(t, crossJVM(t, arch, collector+" -Xmx300m -XX:ReservedCodeCacheSize=60m"), stub.JNI, signatures...)
				if diff := cmp.Diff(goldenFileOf(t, one), goldenFileOf(t, other)); diff != "" || bytes.Equal(one[0].Code, other[0].Code) {
					t.Errorf("the code is the same, or the files differ: %s", diff)
				}
			})
		}
	}
}

func TestCrossMissingFilesAreNamedWithTheirPackage(t *testing.T) {
	for file, want := range map[string]string{
		"lib/ld-linux.so.2": "libc6:i386", "usr/lib/i386-linux-gnu/libstdc++.so.6": "libstdc++6:i386", "lib/i386-linux-gnu/libz.so.1": "zlib1g:i386",
		"usr/include/stdio.h": "libc6-dev:i386", "usr/lib/gcc": "libgcc-12-dev:i386",
	} {
		options := crossJVM(t, "i386", "")
		root := t.TempDir()
		linkAllBut(t, options.Sysroot, root, file)
		options.Sysroot = root
		t.Setenv("XDG_CACHE_HOME", t.TempDir())
		j, err := jvm.Open(t.Context(), options)
		if err == nil {
			for _, err = range j.Capture(t.Context(), slices.Values([]signature.Signature{signature.Of()})) {
			}
		}
		if err == nil || !strings.Contains(err.Error(), "unpack "+want+" into the sysroot") {
			t.Errorf("without %s: %v", file, err)
		}
	}
}

// linkAllBut makes a directory like another, but for one file.
func linkAllBut(t *testing.T, from, to, missing string) {
	first, rest, deeper := strings.Cut(missing, "/")
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		if entry.Name() != first && err == nil {
			err = os.Symlink(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name()))
		}
	}
	if deeper && err == nil {
		err = os.Mkdir(filepath.Join(to, first), 0o700)
		linkAllBut(t, filepath.Join(from, first), filepath.Join(to, first), rest)
	}
	if err != nil {
		t.Fatal(err)
	}
}
