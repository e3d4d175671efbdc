package signature

import (
	"archive/zip"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/stubcheck/stubcheck/internal/text"
)

const (
	magicSize = 4
	// headSize is how far into a file binary data is looked for. Launch scripts are shorter.
	headSize = 64 << 10
)

var (
	errLargePipe = fmt.Errorf("an archive from a pipe may have at most %d bytes (256 MiB); give it as a file", maxHeldArchive)
	errBinary    = errors.New("this is not a class file or a whole jar, and has control bytes such as NUL; if it is text, save it as UTF-8")
	errImage     = errors.New("this is a JDK's module image; give the JDK's jmods folder, or the folder that `jimage extract --dir FOLDER` makes of it")
)

// Entry is a method as the input gave it.
type Entry struct {
	Signature
	Pin Pin
	Pos Position
}

// Read streams the methods of a signature file, javap's output, a class file or an archive; the content tells which.
// The name only goes into positions. Each bad line or archive member yields an [*Error], and reading goes on.
// So does a failure of r, which ends the sequence.
//
// An archive is read in place if r can seek, as a file can, and otherwise from memory.
func Read(name string, r io.Reader) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		pos := Position{File: name}
		if err := read(pos, r, yield); err != nil {
			yield(Entry{}, &Error{pos, err})
		}
	}
}

// read returns the errors that concern the whole input.
func read(pos Position, r io.Reader, yield func(Entry, error) bool) error {
	in := bufio.NewReaderSize(r, headSize)
	peeked, err := in.Peek(magicSize)
	magic := string(peeked)
	switch {
	case err != nil && err != io.EOF:
		return err
	case magic == classMagic:
		readClass(pos, in, yield)
		return nil
	case magic == "\xda\xda\xfe\xca", magic == "\xca\xfe\xda\xda":
		return errImage
	}

	// A jar may follow a launcher, so only its end shows it. A pipe is read that far only if it starts like a script.
	isScript := strings.HasPrefix(magic, "#!")
	whole := sectionOf(r)
	if whole == nil && (isScript || isArchiveMagic(magic)) {
		data, err := readAtMost(in, maxHeldArchive, errLargePipe)
		if err != nil {
			return err
		}
		whole = sectionOf(bytes.NewReader(data))
		in = bufio.NewReaderSize(whole, headSize)
	}
	if isArchiveMagic(magic) || whole != nil && endsInZip(whole) {
		readArchive(pos, whole, whole.Size(), yield)
		return nil
	}

	size := in.Buffered() // text from a pipe must not wait for more
	if whole != nil {
		size = headSize
	}
	head, err := in.Peek(size)
	switch {
	case err != nil && err != io.EOF:
		return err
	case isBinary(head):
		return errBinary
	}
	readText(pos.File, in, yield)
	return nil
}

// sectionOf returns all of r if it is a file, and nil if it cannot seek, like a pipe. It leaves r where it was.
func sectionOf(r io.Reader) *io.SectionReader {
	file, ok := r.(interface {
		io.ReaderAt
		io.Seeker
	})
	if !ok {
		return nil
	}
	at, atErr := file.Seek(0, io.SeekCurrent)
	size, endErr := file.Seek(0, io.SeekEnd)
	_, backErr := file.Seek(at, io.SeekStart)
	if errors.Join(atErr, endErr, backErr) != nil || size == 0 { // a terminal may seek, but has no size
		return nil
	}
	return io.NewSectionReader(file, 0, size)
}

func endsInZip(data *io.SectionReader) bool {
	archive, err := zip.NewReader(data, data.Size())
	return err == nil && len(archive.File) > 0
}

// isBinary reports whether head is no text in any encoding that is read or named in an error.
func isBinary(head []byte) bool {
	if bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff")) {
		return false
	}
	// JDK 8's javap prints the control characters of string constants as they are.
	head, _, _ = bytes.Cut(head, []byte("\nConstant pool:"))
	head, _, _ = bytes.Cut(head, []byte("\n    Code:"))
	return bytes.IndexByte(head, 0) >= 0 || text.IsBinary(head)
}
