package golden

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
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

// add appends a line of the file.
func (s *section) add(line string) error {
	s.lines = append(s.lines, line)
	key := keyOf(line)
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

// document is a golden file: its header, then its stubs.
type document []*section

func (d document) String() string {
	var b strings.Builder
	for i, s := range d {
		if i > 0 {
			b.WriteByte('\n')
		}
		b.WriteString(strings.Join(s.lines, "\n") + "\n")
	}
	return b.String()
}

func parse(path string, r io.Reader) (document, error) {
	data, err := io.ReadAll(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	damaged := func(line int, cause string) error {
		return fmt.Errorf("%s:%d: %w: %s; an update replaces it", path, line, errDamaged, cause)
	}
	var doc document
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), "\n") {
		if line = strings.TrimRight(line, " \t"); line == "" {
			continue
		}
		title, isTitle := strings.CutPrefix(keyOf(line), titleMark)
		switch found, isHead := strings.CutPrefix(keyOf(line), magic); {
		case doc == nil && !isHead:
			return nil, damaged(i+1, fmt.Sprintf("it does not start with %q", magic+version))
		case doc == nil && found != version:
			return nil, fmt.Errorf("%s:%d: the format's version is %.20q, but this release knows only version %s", path, i+1, found, version)
		case doc == nil:
			doc = document{{}}
		case isTitle:
			doc = append(doc, &section{title: title})
		}
		if doc[len(doc)-1].add(line) != nil {
			return nil, damaged(i+1, "the code is not pairs of hex digits")
		}
	}
	if doc == nil {
		return nil, damaged(1, "it is empty")
	}
	return doc, nil
}
