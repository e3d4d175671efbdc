package signature

import (
	"bufio"
	"io"
	"iter"
)

// Entry is a method as the input gave it.
type Entry struct {
	Signature
	Pin Pin
	Pos Position
}

// Read streams the methods of a signature file, class file, jar or jmod; the first bytes tell which.
// The name only goes into positions. Each bad line or archive member yields an [*Error], and reading goes on.
// So does a failure of r, which ends the sequence.
//
// An archive is read in place if r can seek, as a file can, and otherwise from memory.
func Read(name string, r io.Reader) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		pos, in := Position{File: name}, bufio.NewReader(r)
		magic, err := in.Peek(len(classMagic))
		switch {
		case err != nil && err != io.EOF:
			yield(Entry{}, &Error{pos, err})
		case string(magic) == classMagic:
			readClass(pos, in, yield)
		case isArchiveMagic(string(magic)):
			readArchive(pos, r, in, yield)
		default:
			readText(name, in, yield)
		}
	}
}
