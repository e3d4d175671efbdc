package compiler

import (
	"errors"
	"fmt"
	"strings"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/machtype"
	"github.com/stubcheck/stubcheck/prototype"
	"github.com/stubcheck/stubcheck/stub"
)

// Program returns a file for a bug report: the source of one bridge, under what was found in its code.
func (c *Compiler) Program(b *stub.BridgeData, finding string) string {
	source, _ := fileOf([]*stub.BridgeData{b}, func(int) string { return "" }) // as when it was compiled
	abi, role := abiOf(b), "is called"
	if abi == b.To {
		role = "calls target"
	}
	oneLine := strings.NewReplacer("\n", " ", "\r", " ")
	return fmt.Sprintf("// Compile with: %s -c\n// Under %s, bridge %s wrongly.\n// %s.\n%s",
		oneLine.Replace(c.command.line), oneLine.Replace(abi.Name), role, numbered().ReplaceAllString(oneLine.Replace(finding), "$1"), source)
}

// abiOf returns the side that is not memory.
func abiOf(b *stub.BridgeData) *callconv.Convention {
	if b.From.Buffer.SlotSize != 0 {
		return b.To
	}
	return b.From
}

var (
	ownName  = text.NewPattern(`\b(bridge|target|S\d+)\b`)
	numbered = text.NewPattern(`\b(bridge|target)\d+\b`)
	pragma   = text.NewPattern(`_Pragma\("(.*?)"\)\s*`)
)

// fileOf writes bridges of one route. Each one's names end with the suffix of its number.
func fileOf(all []*stub.BridgeData, suffix func(n int) string) (string, error) {
	var code strings.Builder
	for n, b := range all {
		f, err := newFunction(b)
		if err != nil {
			return "", fmt.Errorf("`%s`: %w", b.Prototype, err)
		}
		code.WriteString(ownName().ReplaceAllStringFunc(f.source(), func(name string) string {
			if name[0] == 'S' && suffix(n) != "" {
				name += "_"
			}
			return name + suffix(n)
		}))
	}
	return prelude(abiOf(all[0]), code.String()) + code.String(), nil
}

// function is one bridge in C. It copies each field by the offset that the ABI gives it, so a wrong layout shows too.
type function struct {
	prototype.Prototype
	calls  bool // with values from memory, rather than being called
	word   int
	memory callconv.Call
	// The attributes of the side with the values, and of the side with the pointer.
	abi, plain string
}

func newFunction(b *stub.BridgeData) (*function, error) {
	if b.Prototype.Language != prototype.C {
		return nil, errors.New("a C compiler takes no signature in Go")
	}
	abi := abiOf(b)
	// Spelled afresh, it needs no header.
	p, err := prototype.Parse(prototype.Format(prototype.C, "f", b.Prototype.Func), abi.Model, abi.Model)
	if err != nil {
		return nil, err
	}
	from, to, err := b.Assign()
	f := &function{Prototype: p, calls: abi == b.To, word: abi.ISA.WordSize(), memory: to, abi: attributeOf(abi)}
	if f.calls {
		f.memory = from
	}
	if f.plain = f.abi; len(abi.Ints) == 0 {
		f.plain = "__attribute__((fastcall)) "
	}
	return f, err
}

func (f *function) source() string {
	declarations := strings.TrimSpace(pragma().ReplaceAllString(f.Declarations, "\n#pragma $1\n"))
	if declarations != "" {
		declarations += "\n"
	}
	if f.calls {
		return declarations + f.caller()
	}
	return declarations + f.callee()
}

func (f *function) caller() string {
	var body strings.Builder
	var args []string
	for i, p := range f.Params {
		args = append(args, fmt.Sprint("a", i))
		body.WriteString(f.load(p.Type, args[i], f.memory.Args[i]))
	}
	if call := "target(" + strings.Join(args, ", ") + ")"; len(f.Results) == 0 {
		fmt.Fprintf(&body, "  %s;\n", call)
	} else {
		t := f.Results[0].Type
		fmt.Fprintf(&body, "  %s r = %s;\n%s", t.Name, call, f.store(t, "r", f.memory.Results[0]))
	}
	return fmt.Sprintf("%s;\n%svoid bridge(word *m) {\n%s}\n", f.head("target"), f.plain, &body)
}

func (f *function) callee() string {
	var body strings.Builder
	if f.Variadic {
		fmt.Fprintf(&body, "  va_list more;\n  va_start(more, a%d);\n", f.Fixed-1)
	}
	for i, p := range f.Params {
		if f.Variadic && i >= f.Fixed {
			fmt.Fprintf(&body, "  %s a%d = va_arg(more, %[1]s);\n", p.Type.Name, i)
		}
		body.WriteString(f.store(p.Type, fmt.Sprint("a", i), f.memory.Args[i]))
	}
	if f.Variadic {
		body.WriteString("  va_end(more);\n")
	}
	body.WriteString("  target(m);\n")
	if len(f.Results) > 0 {
		body.WriteString(f.load(f.Results[0].Type, "r", f.memory.Results[0]) + "  return r;\n")
	}
	return fmt.Sprintf("%svoid target(word *m);\n%s {\n  word m[%d];\n%s}\n", f.plain, f.head("bridge"), max(1, f.memory.BufferSize/f.word), &body)
}

func (f *function) head(name string) string {
	result, params := "void", []string{}
	if len(f.Results) > 0 {
		result = f.Results[0].Type.Name
	}
	for i, p := range f.Params {
		if !f.Variadic || i < f.Fixed {
			params = append(params, fmt.Sprintf("%s a%d", p.Type.Name, i))
		}
	}
	if f.Variadic {
		params = append(params, "...")
	} else if len(params) == 0 {
		params = append(params, "void")
	}
	return fmt.Sprintf("%s%s %s(%s)", f.abi, result, name, strings.Join(params, ", "))
}

func (f *function) isNarrow(t *machtype.Type) bool { return t.IsInteger() && t.Size < f.word }

// load declares a variable. A narrow integer is cut from a whole word, which leaves junk above it if the compiler cares to.
func (f *function) load(t *machtype.Type, name string, at callconv.Place) string {
	if f.isNarrow(t) && t.Kind != machtype.Bool {
		return fmt.Sprintf("  %s %s = ((volatile word *)m)[%d];\n", t.Name, name, offsetOf(at)/f.word)
	}
	return fmt.Sprintf("  %s %s;\n%s", t.Name, name, copies("  memcpy(&%[1]s, (char *)m + %[2]d, %[3]d);\n", t, name, offsetOf(at)))
}

func (f *function) store(t *machtype.Type, name string, at callconv.Place) string {
	if f.isNarrow(t) {
		return fmt.Sprintf("  m[%d] = %s;\n", offsetOf(at)/f.word, name)
	}
	return copies("  memcpy((char *)m + %[2]d, &%[1]s, %[3]d);\n", t, name, offsetOf(at))
}

func offsetOf(at callconv.Place) int {
	if len(at.Pieces) == 0 { // an empty struct
		return 0
	}
	return at.Pieces[0].Offset
}

// copies fills in a statement with the name, offset and size of each scalar in a value, or each array of scalars.
func copies(statement string, t *machtype.Type, name string, offset int) string {
	if t.IsScalar() || t.Elem != nil && t.Elem.IsScalar() {
		return fmt.Sprintf(statement, name, offset, t.Size)
	}
	var all strings.Builder
	for i := range t.Len {
		all.WriteString(copies(statement, t.Elem, fmt.Sprintf("%s[%d]", name, i), offset+i*t.Elem.Size))
	}
	for _, field := range t.Fields {
		all.WriteString(copies(statement, field.Type, name+"."+field.Name, offset+field.Offset))
	}
	return all.String()
}
