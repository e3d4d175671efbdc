package input

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/stubcheck/stubcheck/internal/input/dump"
	"github.com/stubcheck/stubcheck/internal/program/link"
	"github.com/stubcheck/stubcheck/internal/program/objfile"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

const stdinPath = "-"

// source is an open input.
type source struct {
	name string   // for messages
	path string   // empty unless it is a named file
	args []string // that name it on a command line
	in   *bufio.Reader
	file *os.File // nil for text from the command line

	code    dump.Code // if it is bare code
	assumed error
	guess   *Guess

	isFolder   bool
	isInMemory bool // in has what was made of the file
}

func textSource(flag string, lines ...string) *source {
	joined := strings.Join(lines, "\n")
	return &source{name: flag, args: []string{flag, joined}, in: bufio.NewReader(strings.NewReader(joined))}
}

func openSource(path string) (*source, error) {
	if path == stdinPath {
		return &source{name: "<stdin>", args: []string{path}, in: bufio.NewReader(os.Stdin), file: os.Stdin}, nil
	}
	s := &source{name: path, path: path, args: []string{path}}
	if strings.HasPrefix(path, "-") {
		s.args[0] = "./" + path
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, s.fail(err)
	}
	s.in, s.file = bufio.NewReader(file), file
	if info, err := file.Stat(); err == nil && info.IsDir() {
		s.isFolder, s.path = true, filepath.Clean(path) // golden files are named after the path
	}
	return s, nil
}

func (s *source) close() {
	if s.path != "" {
		s.file.Close()
	}
}

func (s *source) pos() signature.Position { return signature.Position{File: s.name} }

// fail puts the source's name, once, before a cause.
func (s *source) fail(cause error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](cause); ok {
		cause = pathErr.Err
	}
	return &signature.Error{Pos: s.pos(), Err: cause}
}

// object reads a source that is an object, or whose text has been assembled into one.
func (s *source) object() (*stub.Object, error) {
	if s.path != "" && !s.isInMemory {
		if info, err := s.file.Stat(); err == nil && info.Mode().IsRegular() {
			return stub.OpenObject(s.path)
		}
	}
	return stub.ReadObject(s.in)
}

// keepSlice puts one architecture of a universal file in place of the whole.
func (s *source) keepSlice(arch string) error {
	data, err := io.ReadAll(io.LimitReader(s.in, objfile.MaxUniversalSize))
	if err == nil {
		data, err = objfile.Slice(data, arch)
	}
	if err != nil {
		return fmt.Errorf("--arch: %w", err)
	}
	s.in, s.isInMemory = bufio.NewReader(bytes.NewReader(data)), true
	return nil
}

// signatures reads the source from its start, with random access if it is a file, which an archive needs.
func (s *source) signatures() iter.Seq2[signature.Entry, error] {
	switch {
	case s.isFolder:
		return signature.ReadFolder(s.path)
	case s.file == nil:
		return signature.Read(s.name, s.in)
	}
	return signature.Read(s.name, struct {
		io.Reader
		io.ReaderAt
		io.Seeker
	}{s.in, s.file, s.file})
}

// blank holds the bytes of white space and of a byte order mark, in UTF-8 and UTF-16.
const blank = " \t\r\n\x00\xef\xbb\xbf\xfe\xff"

// form tells the form by the first byte that is not blank, and waits for no more input than that.
// A source that has none may be any form of text: it is taken as the given one.
func (s *source) form(usual Form) (Form, error) {
	if s.isFolder && usual == Signatures {
		return Signatures, nil
	}
	for n := 1; n <= s.in.Size(); n++ {
		head, err := s.in.Peek(n)
		switch {
		case err == io.EOF:
			return usual, nil
		case err != nil:
			return 0, s.fail(err)
		case strings.IndexByte(blank, head[n-1]) >= 0:
			continue
		case head[n-1] == '{' || head[n-1] == '[': // the stub reader explains what is wrong with an array
			return StubFile, nil
		}
		if s.isObject() {
			return Object, nil
		}
		if head, _ = s.in.Peek(s.in.Buffered()); stubFileStart().Match(head) {
			return 0, s.fail(errors.New("this stub file starts with a comment or a Markdown fence, which JSON does not have; remove it"))
		}
		return Signatures, nil
	}
	return usual, nil
}

// isObject waits for a whole header only if the source does not start as a line of text would.
func (s *source) isObject() bool {
	head, _ := s.in.Peek(4)
	if bytes.HasPrefix(head, []byte("!<")) || bytes.ContainsFunc(head, func(r rune) bool { return (r < ' ' || r > '~') && !unicode.IsSpace(r) }) && !hasByteOrderMark(head) {
		_, _ = s.in.Peek(link.HeadSize) // the reader meets any error again
	}
	head, _ = s.in.Peek(s.in.Buffered())
	return link.Recognizes(head)
}

func hasByteOrderMark(head []byte) bool { return len(head) > 0 && head[0] >= 0xef }
