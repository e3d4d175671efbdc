package golden_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/emitter"
	"github.com/stubcheck/stubcheck/golden"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

type complaints struct{ strings.Builder }

func (*complaints) Helper()                             {}
func (c *complaints) Errorf(format string, args ...any) { fmt.Fprintf(c, format+"\n", args...) }

// expect runs golden.Test, which must complain with the wanted text or, if that is empty, not at all.
func expect(t *testing.T, path string, o golden.Options, want string) {
	t.Helper()
	var got complaints
	golden.Test(&got, path, o)
	if !strings.Contains(got.String(), want) || want == "" && got.Len() > 0 {
		t.Errorf("want the complaint %q, got:\n%s", want, got.String())
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

func newInput(t *testing.T, lines string) (path, goldenPath string) {
	path = filepath.Join(t.TempDir(), "in.txt")
	write(t, path, lines)
	return path, path + ".x86-32.golden"
}

func TestWhatIsCompared(t *testing.T) {
	path, goldenPath := newInput(t, "static void f(Byte, com.acme.Thing)\nvoid g(int)\n")
	options := golden.Options{Emitter: emitter.Original, Mode: golden.Mode{Update: true, AllowFailing: true}}
	expect(t, path, options, "")
	options.Update = false
	recorded, err := os.ReadFile(goldenPath)
	if err != nil {
		t.Fatal(err)
	}
	replace := func(pattern, with string) func(string) string {
		return func(s string) string { return regexp.MustCompile(pattern).ReplaceAllString(s, with) }
	}
	utf16 := func(s string) string {
		s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
		return s
	}
	for _, c := range []struct {
		name string
		edit func(string) string
		want string
	}{
		{"CRLF", replace("\n", "\r\n"), ""},
		{"BOM", replace(`^`, "\ufeff"), ""},
		{"UTF-16", utf16, ""},
		{"no last newline", strings.TrimSpace, ""},
		{"disassembly", replace("push ebp", "pushl %ebp"), ""},
		{"instruction boundaries", replace(`\| 3b4104`, "| 3b\n  | 4104"), ""},
		{"wording", replace("is wrong", "is not right"), ""},
		{"a byte", replace(`\| 55 `, "| 53 "), "-   | 53 "},
		{"a location", replace("ecx -> ", "eax -> "), "+   arg 0 Byte: ecx -> [sp+0]"},
		{"a setting", replace("sse 2", "sse 1"), "- settings kind dtrace, shadow_pages 3, sse 1"},
		{"the status", replace("verdict fail", "verdict pass"), "+   verdict fail"},
		{"the check", replace("fails argument", "fails string"), "+   fails argument, arg 0"},
		{"the argument", replace("argument, arg 0", "argument, arg 1"), "-   fails argument, arg 1"},
		{"a new stub", replace(`(?s)stub void g.*`, ""), "+ stub void g(int)"},
		{"a lost stub", replace(`(?s)stub void g.*`, "$0\n$0"), "- stub void g(int)"},
		{"the order", replace(`(?s)(stub static.*)(stub void g.*)`, "$2$1"), "another order"},
		{"cut short", replace(`verdict pass\n$`, ""), "+   verdict pass"},
		{"a conflict marker", replace(`verdict pass`, "$0\n======="), "- ======="},
		{"bad hex", replace(`\| 55 `, "| 5 "), "not pairs of hex digits"},
		{"empty", replace(`(?s).*`, ""), "it is empty"},
		{"a later version", replace("golden 1", "golden 2"), `version is "2"`},
	} {
		t.Run(c.name, func(t *testing.T) {
			edited := c.edit(string(recorded))
			if edited == string(recorded) {
				t.Fatal("the edit changed nothing")
			}
			write(t, goldenPath, edited)
			expect(t, path, options, c.want)
		})
	}
}

func TestNothingIsWrittenUnasked(t *testing.T) {
	updating := golden.Mode{Update: true}
	for _, c := range []struct {
		name, input string
		options     golden.Options
		want        string
	}{
		{"no update", "void f()", golden.Options{}, "is missing"},
		{"a bad line", "void f()\nvoid g(string s)", golden.Options{Mode: updating}, "in.txt:2:8: "},
		{"no signatures", "# none", golden.Options{Mode: updating}, "there are no"},
		{"a failing stub", "void f(Byte)", golden.Options{Mode: updating, Emitter: emitter.Original}, "set AllowFailing"},
	} {
		t.Run(c.name, func(t *testing.T) {
			path, _ := newInput(t, c.input)
			expect(t, path, c.options, c.want)
			if files, _ := os.ReadDir(filepath.Dir(path)); len(files) != 1 {
				t.Errorf("the directory holds %v", files)
			}
		})
	}
}

func TestRecordedFailureStillFailsUnlessAllowed(t *testing.T) {
	expect(t, "testdata/original.txt", golden.Options{Emitter: emitter.Original}, "static void f(Byte) with -1")
}

func TestAStubFileThatLosesATargetFails(t *testing.T) {
	path := filepath.Join(t.TempDir(), "stubs.json")
	line := `{"version":1,"kind":"dtrace","target":"TARGET","descriptor":"()V","static":true,"base":"0x10000000",` +
		`"code":"0f1f44000090c3","verified_entry":0,"patch_offset":5,"shadow_pages":0}` + "\n"
	narrow, wide := strings.Replace(line, "TARGET", "x86-32", 1), strings.Replace(line, "TARGET", "x86-64", 1)
	write(t, path, narrow+wide)
	expect(t, path, golden.Options{Mode: golden.Mode{Update: true}}, "")
	write(t, path, narrow)
	expect(t, path, golden.Options{}, "x86-64.golden: the input has no stub for this target")
}

func TestADiffShowsTheFirstChangesAndCountsTheRest(t *testing.T) {
	path, _ := newInput(t, strings.Repeat("void f(int)\n", 30)+"void g()\n")
	expect(t, path, golden.Options{Mode: golden.Mode{Update: true}}, "")
	write(t, path, "void h()\nvoid g()\nvoid f(int)\n")
	expect(t, path, golden.Options{}, "+ stub void h()\n"+strings.Repeat("\n- stub void f(int)\n", 19)+"\nand 10 more\n")
}

func TestAGeneratorMayUseItsBuffersAgain(t *testing.T) {
	var shared stub.Stub
	generate := func(target callconv.Target, sig signature.Signature) (*stub.Stub, error) {
		variant := emitter.Fixed
		if sig.Name == "wrong" {
			variant = emitter.Original
		}
		s, err := variant.Emit(target, sig)
		s.Code = append(shared.Code[:0], s.Code...)
		shared = *s
		return &shared, err
	}
	options := golden.Options{Generate: generate, Mode: golden.Mode{Update: true}}
	path, _ := newInput(t, "static void wrong(Byte)\nstatic void right(Byte)\n")
	expect(t, path, options, "wrong(Byte) on x86-32: fail")
	path, _ = newInput(t, "static void right(Byte, String, long)\nstatic void right(int)\n")
	expect(t, path, options, "")
}
