//go:build conformance

package conformance

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/conformance/internal/native"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

// onEachTarget runs test in parallel, with a CPU that can run the target's code.
func onEachTarget(t *testing.T, test func(*testing.T, callconv.Target, *native.CPU)) {
	for _, target := range callconv.Targets() {
		t.Run(target.Name, func(t *testing.T) {
			t.Parallel()
			test(t, target, nativeCPU(t, target.ISA))
		})
	}
}

func nativeCPU(t *testing.T, isa cpu.ISA) *native.CPU {
	t.Helper()
	c, err := native.NewCPU(t.TempDir(), isa)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func clangOutput(t *testing.T, isa cpu.ISA, source string, flags ...string) *bytes.Reader {
	t.Helper()
	path := filepath.Join(t.TempDir(), "out")
	if err := native.Clang(isa, source, append(flags, "-o", path)...); err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return bytes.NewReader(data)
}

func openVerifier(t *testing.T) *verify.Verifier {
	t.Helper()
	v, err := verify.New(verify.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(v.Close)
	return v
}

// underEachSetting returns the target with every combination of VM settings, the default first.
func underEachSetting(target callconv.Target) (all []callconv.Target) {
	for _, pages := range []int{target.ShadowPages, 0, 1} {
		for _, sse := range []callconv.SSE{callconv.SSE2, callconv.SSE1, callconv.SSE0} {
			for _, compressed := range []bool{true, false} {
				target.ShadowPages, target.SSE, target.CompressedOops = pages, sse, compressed
				if target.Validate() == nil {
					all = append(all, target)
				}
			}
		}
	}
	return all
}

// stubLine spells s as `stubcheck check` takes it.
func stubLine(s *stub.Stub) string {
	var line strings.Builder
	if err := stub.Write(&line, s); err != nil {
		return fmt.Sprintln(err)
	}
	return line.String()
}
