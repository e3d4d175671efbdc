package input

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/input/assemble"
	"github.com/stubcheck/stubcheck/internal/input/dump"
	"github.com/stubcheck/stubcheck/internal/program/objfile"
	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// readCode reads what --code gives, which may turn out to be an object or assembly source.
func (r *reader) readCode() {
	src := textSource("--code", r.Code)
	if exists(r.Code) || r.Code == stdinPath {
		var err error
		if src, err = openSource(r.Code); err != nil {
			r.fail(err)
			return
		}
		defer src.close()
		src.args = []string{"--code", r.Code}
	}
	form, err := r.formOfCode(src)
	if err != nil {
		r.fail(src.fail(err))
		return
	}
	r.readForm(src, form)
}

// notCode names files that are neither text nor an object, by their first bytes.
var notCode = map[string]string{
	"\xca\xfe\xba\xbe": "a class file", "PK\x03\x04": "a zip archive", "JM\x01\x00": "a jmod",
	"\x1f\x8b\x08": "compressed", "\x00asm": "WebAssembly",
}

// stubFileStart also matches after comments and a Markdown fence.
var stubFileStart = text.NewPattern(`^\x{feff}?\s*(?:(?://|#|` + "```" + `).*\n\s*|/\*(?:[^*]|\*+[^*/])*\*+/\s*)*\{\s*"\w+"\s*:`)

// formOfCode leaves bare code in src.code.
func (r *reader) formOfCode(src *source) (Form, error) {
	if src.isObject() {
		return Object, nil
	}
	data, text, isText, err := src.readWhole()
	for magic, what := range notCode {
		if bytes.HasPrefix(data, []byte(magic)) {
			return 0, fmt.Errorf("this is %s, not machine code", what)
		}
	}
	switch {
	case err != nil:
		return 0, err
	case !isText && r.Line != nil:
		return 0, errors.New("--line does not apply to raw bytes")
	case !isText:
		src.code.Bytes = data
		return BareCode, nil
	case stubFileStart.MatchString(text):
		return 0, errors.New("this is a stub file; give it without --code")
	}
	form, err := r.formOfText(src, text)
	if err != nil && src.file == nil && dump.ISAOf(text) == 0 && !strings.ContainsAny(text, "\n\\{:") {
		return 0, fmt.Errorf("%.40q is neither a file nor hex: %w", text, err)
	}
	return form, err
}

// formOfFile is for an input that starts as text does. Only code comes with --signature, so without that it stays what it seems.
func (r *reader) formOfFile(src *source, seems Form) (Form, error) {
	if r.Signature == "" || src.isFolder {
		return seems, nil
	}
	data, text, isText, err := src.readWhole()
	switch {
	case err != nil || !isText || stubFileStart.MatchString(text):
		return seems, err
	case strings.TrimSpace(text) == "":
		return 0, errors.New("this is empty")
	}
	form, err := r.formOfText(src, text)
	if err != nil && !assemble.LooksLikeSource(headOf(text)) {
		for _, err := range signature.Read("", bytes.NewReader(data)) {
			if err == nil {
				return Signatures, nil
			}
			break
		}
	}
	return form, err
}

// formOfText is the one rule for code as text: what an assembler makes code of is assembly, and anything else is a dump.
// It leaves the object in src.in, or the bytes in src.code. What the text looks like only chooses among the errors.
func (r *reader) formOfText(src *source, text string) (Form, error) {
	code, asDump := dump.Parse(text, r.Line)
	head := headOf(text)
	if dump.IsBareOrLogged(text) || len(head) < len(text) && dump.LooksLikeListing(head) && !assemble.LooksLikeGNU(head) { // no assembler need be asked
		src.code = code
		return BareCode, asDump
	}
	asSource := r.assemble(src, text)
	if asSource == nil {
		return Object, nil
	}
	switch dialect := assemble.OtherDialect(head); {
	case dump.LooksLikeListing(head) && (asDump == nil || dialect == nil && !assemble.LooksLikeGNU(head)):
	case dialect != nil:
		return 0, dialect
	case assemble.LooksLikeSource(head) || dump.ISAOf(assemble.Statements(head)) != 0:
		return 0, asSource
	}
	src.code = code
	return BareCode, asDump
}

// headOf returns as much of a text as is worth searching for signs of what it is.
func headOf(text string) string { return text[:min(len(text), 256<<10)] }

// readWhole reads all of a source, which can then be read again.
func (s *source) readWhole() (data []byte, text string, isText bool, err error) {
	data, err = io.ReadAll(io.LimitReader(s.in, dump.MaxText+1))
	if len(data) > dump.MaxText {
		return nil, "", false, errors.New("there is over 64 MiB; the limit is 1 MiB of code")
	}
	s.in = bufio.NewReader(bytes.NewReader(data))
	decoded, _, decodeErr := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || decodeErr != nil || !looksLikeText(decoded) {
		return data, "", false, err
	}
	if bytes.IndexByte(decoded, 0) >= 0 {
		return data, "", false, errors.New("this is text with a NUL byte in it; save it as UTF-8")
	}
	return data, asTyped(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))), true, nil
}

// stringOrResidue matches a string, or else what copying leaves in code: a no-break space, a terminal's colour, or a Markdown fence.
var stringOrResidue = text.NewPattern(`(?m)"(?:[^"\\\n]|\\.)*"|\x{a0}|\x1b\[[0-9;]*[mK]|^` + "```" + `[\w+-]*[ \t]*$`)

// asTyped takes that residue out of all but the strings.
func asTyped(text string) string {
	if !strings.Contains(text, "\u00a0") && !strings.Contains(text, "\x1b[") && !strings.Contains(text, "```") {
		return text
	}
	return stringOrResidue().ReplaceAllStringFunc(text, func(match string) string {
		switch match[0] {
		case '"':
			return match
		case '`', '\x1b':
			return ""
		}
		return " "
	})
}

// looksLikeText tells text from machine code. A comment in an older encoding, or a stray byte, does not make it code.
func looksLikeText(data []byte) bool {
	odd := 0
	for _, b := range data {
		if b > '~' || b < ' ' && !strings.ContainsRune("\x00\t\n\r", rune(b)) {
			odd++
		}
	}
	return utf8.Valid(data) && (odd == 0 || bytes.IndexByte(data, 0) < 0) || odd*10 < len(data)-bytes.Count(data, []byte{0}) && bytes.ContainsAny(data, "\r\n")
}

// assemble puts the object that a source's text gives in place of that text.
func (r *reader) assemble(src *source, text string) error {
	made := *src // src stays as it is unless all goes well
	from, to, err := r.conventionsOfSource(&made, text)
	if err != nil {
		return err
	}
	source, inIntel, err := assemble.InIntelSyntax(text)
	if err != nil {
		return err
	} else if inIntel {
		made.assumed = errors.Join(made.assumed, errors.New("the source was read as if it began with `.intel_syntax noprefix`"))
	}
	isa := from.ISA
	object, err := assemble.Object(source, filepath.Dir(src.path), isa, from.Model, to.Model)
	if err != nil {
		if seems := dump.ISAOf(assemble.Statements(headOf(text))); seems != 0 && seems != isa {
			err = fmt.Errorf("this seems to be %v code, but %s is for %v: %w", seems, r.From, isa, err)
		}
		return errors.Join(err, made.assumed, made.guess.asError())
	}
	if !hasCode(object) {
		return errors.New("this assembles, but to no code")
	}
	made.in, made.isInMemory = bufio.NewReader(bytes.NewReader(object)), true
	*src = made
	return nil
}

// hasCode is also true of an object that cannot be read, which then says why.
func hasCode(object []byte) bool {
	contents, err := objfile.Parse(object)
	return err != nil || slices.ContainsFunc(contents.Objects[0].Sections, func(s *objfile.Section) bool { return s.Executable && s.Size > 0 })
}

func (r *reader) conventionsOfSource(src *source, text string) (from, to *callconv.Convention, err error) {
	if r.bridge != nil {
		return r.bridge.From, r.bridge.To, nil
	}
	target, err := r.targetFor(src, dump.Code{ISA: dump.ISAOf(assemble.Statements(headOf(text)))})
	return &target.C, &target.C, err
}

// targetFor returns the target that --target names, or else that the code tells, or else notes that it has assumed one.
func (r *reader) targetFor(src *source, code dump.Code) (callconv.Target, error) {
	targets, _ := r.targets() // validated
	if code.ISA != 0 && usualTarget(code).ISA == 0 {
		return targets[0], fmt.Errorf("this is %v code, for which there are no probe wrappers; give a bridge's conventions with --from and --to", code.ISA)
	}
	if r.Target != "" {
		if code.ISA != 0 && code.ISA != targets[0].ISA {
			return targets[0], fmt.Errorf("this is %s code, but the target is %s", usualTarget(code).Name, r.Target)
		}
		return targets[0], nil
	}
	known := code.ISA != 0
	if code.Address != nil && *code.Address > math.MaxUint32 {
		code.ISA = cmp.Or(code.ISA, cpu.AMD64)
	}
	code.ISA = cmp.Or(code.ISA, targets[0].ISA)
	if !known {
		src.guess = &Guess{What: "the target " + usualTarget(code).Name + " was assumed", Remedy: "name the target with --target"}
	}
	return usualTarget(code), nil
}

func usualTarget(code dump.Code) callconv.Target { return callconv.UsualTarget(code.ISA, code.Windows) }

// baseFor prefers --base to a dump's address. One in the first page, where no code runs, is an offset in a file.
func (r *reader) baseFor(code dump.Code) uint64 {
	switch {
	case r.Base != nil:
		return *r.Base
	case code.Address == nil:
		return stub.DefaultBase
	case *code.Address < callconv.PageSize:
		return stub.DefaultBase + *code.Address
	}
	return *code.Address
}
