// Package golden records the bytes, layouts and verdicts of stubs in readable files, and shows how they later differ.
// [Test] does for a Go test what `stubcheck golden` does, with the same files.
package golden

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/emitter"
	"github.com/stubcheck/stubcheck/internal/atomicfile"
	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

// Path returns the name of an input's golden file for a target.
func Path(input, target string) string { return input + "." + target + ".golden" }

// Abandoned returns those of a stub file's golden files that exist for other targets than the given ones.
// Its generator has stopped making their stubs, which no comparison would show.
func Abandoned(input string, targets []string) (paths []string) {
	for _, target := range callconv.Targets() {
		if _, err := os.Stat(Path(input, target.Name)); err == nil && !slices.Contains(targets, target.Name) {
			paths = append(paths, Path(input, target.Name))
		}
	}
	entries, _ := os.ReadDir(filepath.Dir(input)) // a folder that cannot be listed has nothing to report
	for _, entry := range entries {
		rest, ours := strings.CutPrefix(entry.Name(), filepath.Base(input)+".")
		route, isGolden := strings.CutSuffix(rest, ".golden")
		if ours && isGolden && strings.Contains(route, "-to-") && !strings.Contains(route, ".") && !slices.Contains(targets, route) {
			paths = append(paths, Path(input, route))
		}
	}
	return paths
}

// Case is a stub and its verdict.
type Case struct {
	Stub    *stub.Stub
	Pin     signature.Pin
	Emitter emitter.Variant // empty for another generator's stub
	Result  verify.Result
}

// File is what a golden file should hold.
type File struct {
	Path    string
	Cases   []Case           // all for one target
	Skipped []verify.CheckID // the checks that the verdicts leave out
}

// Mode says what Settle may do.
type Mode struct {
	Update       bool // write the file where it would be missing or differ
	AllowFailing bool // accept stubs that do not pass
}

// State is how a golden file stands.
type State string

// The states.
const (
	Matches State = "matches"
	Differs State = "differs"
	Missing State = "missing"
	Written State = "written"
	Refused State = "not written" // since a stub did not pass
)

// OK reports whether the file now holds the cases.
func (s State) OK() bool { return s == Matches || s == Written }

// Settle compares the cases with the file or, to update, writes them to it atomically. With [Differs] comes
// a diff, in which "-" is the file and "+" the cases. A file of an unknown version is an error, and is never replaced.
func (f File) Settle(ctx context.Context, mode Mode) (state State, diff string, err error) {
	if len(f.Cases) == 0 {
		return "", "", fmt.Errorf("%s: there are no stubs for it", f.Path)
	}
	got := document{header(f.Cases[0], f.Skipped)}
	passing := true
	for _, c := range f.Cases {
		got = append(got, record(c, got[0]))
		passing = passing && c.Result.Status == verify.Pass
	}
	want, err := load(f.Path)
	missing := errors.Is(err, fs.ErrNotExist)
	switch {
	case err != nil && !missing && !(mode.Update && errors.Is(err, errDamaged)):
		return "", "", err
	case mode.Update && !passing && !mode.AllowFailing:
		return Refused, "", nil
	case mode.Update && want.String() == got.String():
		return Matches, "", nil
	case mode.Update:
		return Written, "", save(ctx, f.Path, got)
	case missing:
		return Missing, "", nil
	}
	if diff := compare(want, got); diff != "" {
		return Differs, text.Lines(diff), nil
	}
	return Matches, "", nil
}

func load(path string) (document, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return parse(path, file)
}

func save(ctx context.Context, path string, doc document) error {
	file, err := atomicfile.Create(ctx, path)
	if err != nil {
		return err
	}
	fmt.Fprint(file, doc)
	return file.Commit()
}
