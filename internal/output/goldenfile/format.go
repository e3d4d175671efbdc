package goldenfile

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The first line of a golden file is the magic and the version.
const (
	magic   = "stubcheck golden "
	version = "1"
)

// What starts each sort of line, after any indentation. Any other line is a fact.
const (
	titleMark   = "stub "
	codeMark    = "|"
	commentMark = ";"
)

// errDamaged marks a file that says nothing worth keeping, so that an update may replace it.
var errDamaged = errors.New("not a sound golden file")

// section is the header, or one stub.
type section struct {
	title string // the stub's signature; empty for the header
	lines []string
	content
}

// content is the part of a section that is compared. It does not depend on how a disassembler splits or spells the code.
type content struct {
	Facts []string
	Code  []byte
}

type digest [sha256.Size]byte

func (c content) digest() digest {
	return sha256.Sum256(append([]byte(strings.Join(c.Facts, "\n")+"\n\n"), c.Code...))
}

// add appends a line of the file, given its key.
func (s *section) add(line, key string) error {
	s.lines = append(s.lines, line)
	if digits, isCode := strings.CutPrefix(key, codeMark); isCode {
		var err error
		s.Code, err = hex.AppendDecode(s.Code, []byte(digits))
		return err
	}
	if key != "" {
		s.Facts = append(s.Facts, key)
	}
	return nil
}

// keyOf strips a line of its commentary and its layout.
func keyOf(line string) string {
	line = strings.TrimSpace(line)
	if strings.HasPrefix(line, codeMark) || strings.HasPrefix(line, commentMark) {
		code, _, _ := strings.Cut(line, commentMark)
		return strings.Join(strings.Fields(code), "")
	}
	return line
}

func (s *section) text() string { return strings.Join(s.lines, "\n") + "\n" }

// read passes each section of a golden file to use.
func read(path string, use func(*section)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	p := parser{path: path, use: use}
	r := bufio.NewReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	for atEnd := false; !atEnd; {
		lines, err := r.ReadString('\n')
		atEnd = err == io.EOF
		if err != nil && !atEnd {
			return err
		}
		for line := range strings.SplitSeq(strings.TrimRight(lines, "\r\n"), "\r") {
			if err := p.take(strings.TrimRight(line, " \t")); err != nil {
				return err
			}
		}
	}
	if p.current == nil {
		p.line = 1
		return p.damaged("it is empty")
	}
	use(p.current)
	return nil
}

type parser struct {
	path    string
	line    int
	current *section
	use     func(*section)
}

func (p *parser) take(line string) error {
	p.line++
	if line == "" {
		return nil
	}
	key := keyOf(line)
	title, isTitle := strings.CutPrefix(key, titleMark)
	switch found, isHead := strings.CutPrefix(key, magic); {
	case p.current == nil && !isHead:
		return p.damaged(fmt.Sprintf("it does not start with %q", magic+version))
	case p.current == nil && found != version:
		return fmt.Errorf("%s:%d: the format's version is %.20q, but this release knows only version %s", p.path, p.line, found, version)
	case p.current == nil:
		p.current = &section{}
	case isTitle:
		p.use(p.current)
		p.current = &section{title: title}
	}
	if p.current.add(line, key) != nil {
		return p.damaged("the code is not pairs of hex digits")
	}
	return nil
}

func (p *parser) damaged(cause string) error {
	return fmt.Errorf("%s:%d: %w: %s; an update replaces it", p.path, p.line, errDamaged, cause)
}
