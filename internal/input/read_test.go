package input

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestFormAndLinesSurviveHowAFileIsSaved(t *testing.T) {
	const fields = `"version":1,"kind":"dtrace","target":"x86-32","descriptor":"()V","static":true,"base":4096,"verified_entry":0,"patch_offset":0`
	long := `{` + fields + `,"code":"` + strings.Repeat("90", 10000) + `"}`
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(s string) string {
			s, _ = unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(s)
			return s
		}
	}
	for name, save := range map[string]func(string) string{
		"plain":    func(s string) string { return s },
		"Notepad":  func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		"UTF-16LE": utf16(unicode.LittleEndian),
		"UTF-16BE": utf16(unicode.BigEndian),
	} {
		for isStub, content := range map[bool]string{
			true:  "\n{\n" + fields + ",\n\"code\":\"90\"}\n" + long + "\n  " + long,
			false: "\nvoid f()\n\n# comment\nvoid g()\n  void h()",
		} {
			path := filepath.Join(t.TempDir(), "input")
			if err := os.WriteFile(path, []byte(save(content)), 0o644); err != nil {
				t.Fatal(err)
			}
			items, err := Read(Options{Accept: Anything, Files: []string{path}})
			if err != nil {
				t.Fatal(err)
			}
			var lines []int
			for item, err := range items {
				if err != nil || (item.Stub != nil) != isStub {
					t.Errorf("%s: got the stub %v, %v", name, item.Stub, err)
				}
				lines = append(lines, item.Pos.Line)
			}
			if want := []int{2, 5, 6}; !slices.Equal(lines, want) {
				t.Errorf("%s: the items start on lines %v, want %v", name, lines, want)
			}
		}
	}
}
