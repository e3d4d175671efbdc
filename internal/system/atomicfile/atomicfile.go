// Package atomicfile writes a file that appears whole or not at all.
package atomicfile

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"
)

// File is a draft beside the file that it will replace.
type File struct {
	*bufio.Writer
	path    string
	draft   *os.File
	release func() bool
}

// Create starts a draft for path. The draft goes as soon as ctx is done, whatever its writer is doing.
// A file that is replaced keeps its mode, and a link keeps pointing at it.
func Create(ctx context.Context, path string) (*File, error) {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	old, err := os.Stat(path)
	if err == nil && !old.Mode().IsRegular() {
		return nil, failure(path, errors.New("it is not a regular file"))
	}
	// Unlike os.CreateTemp's, this mode leaves the choice to the umask.
	draft, err := os.OpenFile(filepath.Join(filepath.Dir(path), ".stubcheck-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, failure(path, err)
	}
	f := &File{Writer: bufio.NewWriter(draft), path: path, draft: draft}
	f.release = context.AfterFunc(ctx, func() { os.Remove(draft.Name()) })
	if old != nil {
		if err := draft.Chmod(old.Mode()); err != nil {
			f.Discard()
			return nil, failure(path, err)
		}
	}
	return f, nil
}

// Commit puts the draft in the file's place, unless any write has failed.
func (f *File) Commit() error {
	defer f.Discard()
	replace := func() error { return atomic.ReplaceFile(f.draft.Name(), f.path) }
	for _, step := range []func() error{f.Flush, f.draft.Sync, f.draft.Close, replace} {
		if err := step(); err != nil {
			return failure(f.path, err)
		}
	}
	return nil
}

// Discard drops the draft, if it has not been committed.
func (f *File) Discard() {
	f.release()
	f.draft.Close()
	os.Remove(f.draft.Name())
}

// failure names the file that was asked for, not the draft.
func failure(path string, cause error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](cause); ok {
		cause = pathErr.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, cause)
}
