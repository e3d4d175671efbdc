package signature

import (
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
)

// ReadFolder streams the methods of the class files and archives in a folder and below it, in the order of their names.
// It follows links, and reads no folder twice. Errors are as for [Read].
func ReadFolder(path string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		f := folderReader{yield: yield, seen: map[string]bool{}}
		f.readFolder(path)
	}
}

// folderReader's methods report whether the consumer wants more.
type folderReader struct {
	yield func(Entry, error) bool
	seen  map[string]bool
}

func (f *folderReader) fail(path string, err error) bool {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return f.yield(Entry{}, &Error{Position{File: path}, err})
}

func (f *folderReader) readFolder(path string) bool {
	resolved, err := filepath.Abs(path)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if err != nil {
		return f.fail(path, err)
	}
	if f.seen[resolved] {
		return true
	}
	f.seen[resolved] = true
	children, err := os.ReadDir(path)
	if err != nil {
		return f.fail(path, err)
	}
	for _, child := range children {
		if !f.readChild(filepath.Join(path, child.Name())) {
			return false
		}
	}
	return true
}

func (f *folderReader) readChild(path string) bool {
	info, err := os.Stat(path)
	name := filepath.Base(path)
	switch {
	case err == nil && info.IsDir():
		return f.readFolder(path)
	case !hasClassName(name) && !hasArchiveName(name):
		return true
	case err != nil:
		return f.fail(path, err)
	case !info.Mode().IsRegular():
		return f.fail(path, errors.New("this is not a regular file"))
	}
	file, err := os.Open(path)
	if err != nil {
		return f.fail(path, err)
	}
	defer file.Close()
	if hasClassName(name) {
		return readClass(Position{File: path}, file, f.yield)
	}
	return readArchive(Position{File: path}, file, info.Size(), f.yield)
}
