package jvm

import (
	"fmt"
	"strings"

	"github.com/stubcheck/stubcheck/machtype"
	"github.com/stubcheck/stubcheck/stub"
)

// linkText is a request for a stub, as agent/foreign.c reads it: whether it is an upcall, the three options, the first
// variadic parameter or -1, the parameters' layouts in parentheses, and that of any result.
func linkText(kind stub.Kind, f machtype.Func, o stub.LinkerOptions) string {
	var b strings.Builder
	for _, set := range []bool{kind == stub.Upcall, o.CaptureCallState, o.Critical, o.HeapAccess} {
		b.WriteString(map[bool]string{false: "0 ", true: "1 "}[set])
	}
	if !f.Variadic {
		f.Fixed = -1
	}
	fmt.Fprintf(&b, "%d (", f.Fixed)
	for _, p := range f.Params {
		writeLayout(&b, p.Type)
	}
	b.WriteByte(')')
	for _, p := range f.Results {
		writeLayout(&b, p.Type)
	}
	return b.String()
}

// writeLayout spells a scalar as a descriptor does, with P for a pointer. "s...)" is a struct, "u...)" a union,
// "[3I" an array and "x4" padding.
func writeLayout(b *strings.Builder, t *machtype.Type) {
	pad := func(bytes int) {
		if bytes > 0 {
			fmt.Fprint(b, "x", bytes)
		}
	}
	switch end := 0; {
	case t.Kind == machtype.Array:
		fmt.Fprint(b, "[", t.Len)
		writeLayout(b, t.Elem)
	case t.Kind == machtype.Struct:
		b.WriteByte('s')
		for _, f := range t.Fields {
			pad(f.Offset - end)
			writeLayout(b, f.Type)
			end = f.Offset + f.Type.Size
		}
		pad(t.Size - end)
		b.WriteByte(')')
	case t.Kind == machtype.Union:
		b.WriteByte('u')
		for _, f := range t.Fields {
			writeLayout(b, f.Type)
			end = max(end, f.Type.Size)
		}
		if end < t.Size {
			pad(t.Size)
		}
		b.WriteByte(')')
	case t.Kind == machtype.Pointer:
		b.WriteByte('P')
	case t.Kind == machtype.Bool:
		b.WriteByte('Z')
	case t.Kind == machtype.Float:
		b.WriteByte("FD"[t.Size/8])
	case t.Kind == machtype.Unsigned && t.Size == 2:
		b.WriteByte('C')
	default:
		b.WriteByte([...]byte{1: 'B', 2: 'S', 4: 'I', 8: 'J'}[t.Size])
	}
}
