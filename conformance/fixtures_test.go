//go:build conformance

package conformance

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

// testdata/fixtures/README.md describes these parts of a fixture.
var (
	fixtureFault = regexp.MustCompile(`\bFAULT\w*`)
	fixtureWant  = regexp.MustCompile(`^(.*?)// want ([a-z-]+)(?: (\d+))?$`)
)

// A wantedFinding is one want comment.
type wantedFinding struct {
	check  verify.CheckID
	arg    int // or stub.NoArg, for any
	offset int // or verify.NoOffset, for any
}

func (w wantedFinding) matches(f verify.Finding) bool {
	return w.check == f.Check &&
		(w.arg == stub.NoArg || w.arg == f.Arg) &&
		(w.offset == verify.NoOffset || w.offset == f.Offset)
}

func TestFixtures(t *testing.T) {
	paths, err := filepath.Glob("testdata/fixtures/*/*.S")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no fixtures: %v", err)
	}
	for _, path := range paths {
		source := readFixture(t, path)
		t.Run(strings.TrimPrefix(path, "testdata/fixtures/"), func(t *testing.T) {
			t.Parallel()
			t.Run("correct", func(t *testing.T) {
				s, _ := buildFixture(t, path, source)
				verify.Test(t, s)
			})
			for _, fault := range slices.Compact(slices.Sorted(slices.Values(fixtureFault.FindAllString(source, -1)))) {
				t.Run(fault, func(t *testing.T) {
					s, wants := buildFixture(t, path, source, "-D"+fault)
					requireFindings(t, s, wants...)
				})
			}
		})
	}
}

func TestExampleWrapperFailsUntilFixed(t *testing.T) {
	const (
		store = "        mov     [esp+4], edx            # status\n"
		label = "frame_complete:\n"
	)
	source := readFixture(t, "../examples/wrapper/wrapper.s")
	assemble := func(source string) *stub.Stub {
		path := filepath.Join(t.TempDir(), "wrapper.o")
		as := exec.Command("as", "--32", "-o", path)
		as.Stdin = strings.NewReader(source)
		if out, err := as.CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", as, err, out)
		}
		object := strings.NewReader(readFixture(t, path))
		s, err := stub.ReadELF("wrapper.o", object, stub.ELFOptions{Signature: fixtureSignature(t, source)})
		if err != nil {
			t.Fatal(err)
		}
		return s
	}

	for _, f := range requireFindings(t, assemble(source), wantedFinding{verify.ArgumentCheck, 1, verify.NoOffset}) {
		if !strings.Contains(f.Origin, "destroyed by get_utf") {
			t.Errorf("the origin does not blame get_utf:\n%v", f)
		}
	}
	// The fix is to store status before the call.
	verify.Test(t, assemble(strings.NewReplacer(store, "", label, label+store).Replace(source)))
}

// requireFindings fails t unless s fails with each wanted finding and no other.
func requireFindings(t *testing.T, s *stub.Stub, wants ...wantedFinding) []verify.Finding {
	t.Helper()
	result, err := openVerifier(t).Verify(s)
	if err != nil {
		t.Fatal(err)
	}
	if result.Status != verify.Fail {
		t.Errorf("status %s, want %s. %s", result.Status, verify.Fail, result.Reason)
	}
	for _, w := range wants {
		if !slices.ContainsFunc(result.Findings, w.matches) {
			t.Errorf("missing finding: %+v", w)
		}
	}
	for _, f := range result.Findings {
		if !slices.ContainsFunc(wants, func(w wantedFinding) bool { return w.matches(f) }) {
			t.Errorf("extra finding:\n%v", f)
		}
	}
	return result.Findings
}

// buildFixture assembles one variant of a fixture. Each want comment becomes a label,
// so the object says which of them the preprocessor kept, and where they are.
func buildFixture(t *testing.T, path, source string, flags ...string) (*stub.Stub, []wantedFinding) {
	t.Helper()
	byLabel := map[string]wantedFinding{}
	lines := strings.Split(source, "\n")
	for i, line := range lines {
		m := fixtureWant.FindStringSubmatch(line)
		if m == nil {
			continue
		}
		want := wantedFinding{check: verify.CheckID(m[2]), arg: stub.NoArg}
		if m[3] != "" {
			want.arg = int(fixtureNumber(t, m[3]))
		}
		if strings.TrimSpace(m[1]) == "" {
			want.offset = verify.NoOffset
		}
		label := fmt.Sprint("want_", i)
		byLabel[label], lines[i] = want, label+": "+line
	}

	var object *bytes.Reader
	assemble := func(isa cpu.ISA) io.Reader {
		object = clangOutput(t, isa, strings.Join(lines, "\n"), append(flags, "-I", filepath.Dir(path), "-c", "-x", "assembler-with-cpp")...)
		return object
	}
	link := linkWrapperFixture
	if fixtureHeader(source, "from") != "" {
		link = linkBridgeFixture
	}
	s, err := link(t, path, source, assemble)
	if err != nil {
		t.Fatal(err)
	}

	file, err := elf.NewFile(object)
	if err != nil {
		t.Fatal(err)
	}
	symbols, err := file.Symbols()
	if err != nil {
		t.Fatal(err)
	}
	var wants []wantedFinding
	for _, symbol := range symbols {
		if want, ok := byLabel[symbol.Name]; ok {
			if want.offset != verify.NoOffset {
				want.offset = int(symbol.Value)
			}
			wants = append(wants, want)
		}
	}
	return s, wants
}

func linkWrapperFixture(t *testing.T, path, source string, assemble func(cpu.ISA) io.Reader) (*stub.Stub, error) {
	opts, frameWords := fixtureOptions(t, source)
	s, err := stub.ReadELF(path, assemble(opts.Target.ISA), opts)
	if err == nil {
		s.FrameWords = frameWords
	}
	return s, err
}

func linkBridgeFixture(t *testing.T, path, source string, assemble func(cpu.ISA) io.Reader) (*stub.Stub, error) {
	convention := func(side string) *callconv.Convention {
		name := fixtureHeader(source, side)
		if filepath.Ext(name) != "" {
			name = filepath.Join(filepath.Dir(path), name)
		}
		c, err := stub.LoadConvention(name)
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	b, err := stub.NewBridge(convention("from"), convention("to"), fixtureHeader(source, "signature"))
	if err != nil {
		return nil, err
	}
	if fixtureHeader(source, "settings") == "probe_stack" {
		b.ProbeStack, b.Helpers = true, b.From
	}
	object, err := stub.ReadObject(assemble(b.From.ISA))
	if err != nil {
		return nil, err
	}
	return object.Bridge(b, stub.LinkOptions{})
}

// fixtureOptions reads a fixture's signature, target and settings.
func fixtureOptions(t *testing.T, source string) (opts stub.ELFOptions, frameWords *int) {
	t.Helper()
	target, err := callconv.Lookup(fixtureHeader(source, "target"))
	if err != nil {
		t.Fatal(err)
	}
	opts = stub.ELFOptions{Signature: fixtureSignature(t, source), Target: target, Symbols: map[stub.Symbol]uint64{}}
	for setting := range strings.FieldsSeq(fixtureHeader(source, "settings")) {
		switch name, value, _ := strings.Cut(setting, "="); name {
		case "sse":
			opts.Target.SSE = callconv.SSE(fixtureNumber(t, value))
		case "shadow_pages":
			opts.Target.ShadowPages = int(fixtureNumber(t, value))
		case "compressed_oops":
			opts.Target.CompressedOops = value == "true"
		case "frame_words":
			frameWords = new(int(fixtureNumber(t, value)))
		case "base":
			opts.Base = fixtureNumber(t, value)
		case "get_utf", "ic_miss":
			opts.Symbols[stub.Symbol(name)] = fixtureNumber(t, value)
		default:
			t.Fatalf("unknown setting %q", setting)
		}
	}
	return opts, frameWords
}

func fixtureSignature(t *testing.T, source string) signature.Signature {
	t.Helper()
	sig, _, err := signature.Parse(fixtureHeader(source, "signature"))
	if err != nil {
		t.Fatal(err)
	}
	return sig
}

// fixtureHeader returns the rest of the line after "name: ", or "".
func fixtureHeader(source, name string) string {
	_, rest, _ := strings.Cut(source, " "+name+": ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func fixtureNumber(t *testing.T, text string) uint64 {
	t.Helper()
	n, err := strconv.ParseUint(text, 0, 64)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func readFixture(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
