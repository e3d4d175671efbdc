// Package prototype reads and writes the signature of a function in C or Go. [Parse] turns text into a [Prototype], with its
// types laid out, and [Format] goes the other way. For Java methods, see package signature.
package prototype

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/machtype"
)

// maxText is the most bytes that a signature may have.
const maxText = 256 << 10

// maxDepth bounds the nesting of types and expressions.
const maxDepth = 100

// Language is the language of a signature.
type Language uint8

// The languages.
const (
	C Language = iota
	Go
)

// Prototype is a signature with its types laid out. Each Type's Name is spelled in the signature's language.
type Prototype struct {
	machtype.Func
	Language     Language
	Name         string // of the function; may be empty in Go
	Text         string // as it was read
	Declarations string // the start of Text, up to the function itself
	// Conventions are the keywords and attributes that name the function's own convention, as "stdcall" or "regparm(3)".
	Conventions []string
}

func (p Prototype) String() string { return p.Text }

// ParamName calls parameter i by its number, type and name, as in "argument 1 (struct P p)".
func (p Prototype) ParamName(i int) string {
	return p.describe(fmt.Sprint("argument ", i), p.Params[i])
}

// ResultName is ParamName for a result. A sole result has no number.
func (p Prototype) ResultName(i int) string {
	if len(p.Results) == 1 {
		return p.describe("the result", p.Results[0])
	}
	return p.describe(fmt.Sprint("result ", i), p.Results[i])
}

func (p Prototype) describe(label string, param machtype.Param) string {
	return fmt.Sprintf("%s (%s)", label, p.Declare(param))
}

// Declare spells a parameter with its name, if it has one.
func (p Prototype) Declare(param machtype.Param) string {
	if p.Language == Go {
		return strings.TrimSpace(param.Name + " " + param.Type.Name)
	}
	return declareC(param.Type.Name, param.Name)
}

// Error is a fault in a signature. Line and Column count from 1, and Column counts characters.
type Error struct {
	Line, Column int
	Cause        string
	// Ambiguous says that the text has a reading, which Parse returns with the error, but that it may mean something else.
	Ambiguous bool

	before string // the text up to the fault
}

func (e *Error) Error() string {
	if e.Line > 1 {
		return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Cause)
	}
	return fmt.Sprintf("column %d: %s", e.Column, e.Cause)
}

// errorAt leaves the counting of lines to place, since most errors are those of types that are never passed.
func errorAt(source string, offset int, format string, args ...any) *Error {
	return &Error{before: source[:min(offset, len(source))], Cause: fmt.Sprintf(format, args...)}
}

func (e *Error) place() {
	line := e.before[strings.LastIndexByte(e.before, '\n')+1:]
	e.Line, e.Column, e.before = 1+strings.Count(e.before, "\n"), 1+utf8.RuneCountInString(line), ""
}

func ambiguityAt(source string, offset int, format string, args ...any) *Error {
	e := errorAt(source, offset, format, args...)
	e.Ambiguous = true
	return e
}

// IsAmbiguous reports whether an error of Parse came with a reading.
func IsAmbiguous(err error) bool {
	e, inText := errors.AsType[*Error](err)
	return inText && e.Ambiguous
}

// goStart matches what no signature in C starts with, after any comments.
var goStart = text.NewPattern(`^(?:\s|//.*\n|/\*(?:[^*]|\*+[^*/])*\*+/)*` +
	`(?:func\b|package\s+\pL|import\s*[("]|import\s+\S+\s+"|(?:type|const)\s*\(|type\s+[\pL\pN_]+[\s=*[]|const\s+[\pL\pN_., ]+=)`)

// LanguageOf returns the language that a signature is in.
func LanguageOf(signature string) Language {
	if goStart.MatchString(text.PlainSpaces(signature)) {
		return Go
	}
	return C
}

// Parse reads the signature of a call that crosses from one data model to another, or stays in one.
// It is any declarations of types and then one function, in C or Go. In C,
// the types after "..." are those that this call passes. Whatever the two models lay out differently is an error.
// A fault in the text is an *Error.
func Parse(signature string, from, to machtype.Model) (Prototype, error) {
	signature = strings.TrimRight(signature, " \t\r\n")
	switch {
	case signature == "":
		return Prototype{}, errors.New("the signature is empty")
	case len(signature) > maxText:
		return Prototype{}, fmt.Errorf("the signature has %d bytes, but the limit is %d", len(signature), maxText)
	}
	parse, source := parseC, text.PlainSpaces(signature)
	if goStart.MatchString(source) {
		parse = parseGo
	}
	p, doubt := parse(source, from, to)
	p.Text = signature
	if e, inText := errors.AsType[*Error](doubt); inText {
		e.place()
	}
	if doubt != nil && !IsAmbiguous(doubt) {
		return Prototype{}, doubt
	}
	err := p.Validate()
	if err == nil && from.Align8 != to.Align8 {
		other, _ := parse(source, to, from)
		err = sameLayouts(p, other, from, to)
	}
	if err != nil {
		return Prototype{}, err
	}
	return p, doubt
}

func sameLayouts(p, other Prototype, from, to machtype.Model) error {
	for side, lists := range [...][2][]machtype.Param{{p.Params, other.Params}, {p.Results, other.Results}} {
		for i, param := range lists[0] {
			if i >= len(lists[1]) || !sameLayout(param.Type, lists[1][i].Type) {
				name := [...]func(int) string{p.ParamName, p.ResultName}[side](i)
				return fmt.Errorf("%s is laid out differently in %s and %s, which align 8-byte values to %d and %d; pad or pack it",
					name, from.Name, to.Name, from.Align8, to.Align8)
			}
		}
	}
	return nil
}

func sameLayout(a, b *machtype.Type) bool {
	for i, f := range a.Fields {
		if f.Offset != b.Fields[i].Offset || !sameLayout(f.Type, b.Fields[i].Type) {
			return false
		}
	}
	return a.Size == b.Size && (a.Elem == nil || sameLayout(a.Elem, b.Elem))
}
