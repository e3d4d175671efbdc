//go:build conformance

package conformance

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// example is a command that a page shows after "$ ", and the lines under it.
type example struct {
	line    int
	command string
	output  []string
}

// examplesOf finds the examples in a page's indented and fenced blocks.
func examplesOf(page string) (all []*example) {
	var current *example
	var indent string
	fenced := false
	for i, line := range strings.Split(page, "\n") {
		text := strings.TrimLeft(line, " ")
		margin := line[:len(line)-len(text)]
		switch {
		case strings.HasPrefix(text, "```"):
			fenced, current = !fenced, nil
		case strings.HasPrefix(text, "$ ") && (fenced || len(margin) >= 4):
			current, indent = &example{line: i + 1, command: text[2:]}, margin
			all = append(all, current)
		case current == nil:
		case text != "" && !strings.HasPrefix(line, indent):
			current = nil
		case strings.HasSuffix(current.command, `\`):
			current.command += "\n" + text
		default:
			current.output = append(current.output, strings.TrimPrefix(line, indent))
		}
	}
	return all
}

var omissible = regexp.MustCompile(`(?m) +$|^stubcheck: (FAIL|UNSUPPORTED): \d+ passed.*\n?`)

// tidy drops trailing spaces, and the line on standard error that repeats the summary.
func tidy(text string) string {
	return strings.TrimRight(omissible.ReplaceAllString(text, ""), "\n") + "\n"
}

func (e *example) shown() string { return tidy(strings.Join(e.output, "\n")) }

// matches reports whether the page shows what was printed. A line "..." stands for any lines, and "..." in a line for any text.
func (e *example) matches(printed string) bool {
	pattern := `\A`
	for line := range strings.Lines(e.shown()) {
		if strings.TrimSpace(line) == "..." {
			pattern += `(?:.*\n)*`
		} else {
			pattern += strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, `.*`)
		}
	}
	return regexp.MustCompile(pattern + `\z`).MatchString(tidy(printed))
}

var showsAFile = regexp.MustCompile(`^cat ([\w.-]+)$`)

// runExamples runs a page's examples in one shell, in a folder that has only examples/ and bin/, and returns what each printed.
// "cat FILE" makes a file that is not there.
func runExamples(t *testing.T, bin string, examples []*example) (printed []string) {
	dir, results := t.TempDir(), t.TempDir()
	runIn(t, ".", "cp", "-r", "../examples", dir)
	runIn(t, dir, "ln", "-s", bin, "bin")
	var script strings.Builder
	for i, e := range examples {
		if m := showsAFile.FindStringSubmatch(e.command); m != nil {
			writeFiles(t, results, map[string]string{fmt.Sprint(i, ".shown"): e.shown()})
			fmt.Fprintf(&script, "[ -e %s ] || cp \"$0/%d.shown\" %[1]s\n", m[1], i)
		}
		fmt.Fprintf(&script, "{ %s\n} >\"$0/%d\" 2>&1\n", e.command, i)
	}
	shell := exec.CommandContext(t.Context(), "sh", "-c", script.String()+"true", results)
	shell.Dir = dir
	shell.Env = append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"), "JAVA_HOME="+jdkHomes(t)[0])
	if out, err := shell.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for i := range examples {
		printed = append(printed, readText(t, filepath.Join(results, fmt.Sprint(i))))
	}
	return printed
}

func readText(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// pagesIn returns the manual's pages, in a checkout or an archive.
func pagesIn(t *testing.T, root string) []string {
	top, _ := filepath.Glob(filepath.Join(root, "*.md"))
	docs, _ := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	if len(top) == 0 || len(docs) == 0 {
		t.Fatalf("%s has no manual", root)
	}
	return append(top, docs...)
}

func TestManualShowsWhatItsCommandsPrint(t *testing.T) {
	bin := t.TempDir()
	runIn(t, "..", "go", "build", "-o", bin, "./cmd/stubcheck")
	for _, page := range pagesIn(t, "..") {
		examples := examplesOf(readText(t, page))
		if len(examples) == 0 {
			if strings.HasSuffix(page, "README.md") {
				t.Error("the README has no example")
			}
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			for i, printed := range runExamples(t, bin, examples) {
				if e := examples[i]; !e.matches(printed) {
					t.Errorf("%s:%d: $ %s\nThe page shows:\n%s\nIt prints:\n%s", page, e.line, e.command, e.shown(), printed)
				}
			}
		})
	}
}

func TestManualExamplesAreHeldToTheirOutput(t *testing.T) {
	examples := examplesOf("Text, $ not run.\n\n    $ one \\\n        two\n    a ... c\n\n    ...\n    z\n\nText.\n\n```\n$ quiet\n```\n")
	if len(examples) != 2 || examples[0].command != "one \\\ntwo" || !examples[1].matches("") || examples[1].matches("noise\n") {
		t.Fatalf("found %v", examples)
	}
	for printed, want := range map[string]bool{
		"a b c\n\nz\n": true, "a b c \n\nx\ny\nz\n": true, "a b\nc\n\nz\n": false, "a b c\nz\n": false, "a b c\n\nz\nmore\n": false,
	} {
		if examples[0].matches(printed) != want {
			t.Errorf("%q matches: %t", printed, !want)
		}
	}
}
