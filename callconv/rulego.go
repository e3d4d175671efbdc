package callconv

import (
	"slices"

	"github.com/stubcheck/stubcheck/machtype"
)

// goValue follows Go's internal ABI: each scalar gets its own register, or else the whole value goes on the stack.
// With no registers that is ABI0.
func (a *allocator) goValue(t *machtype.Type) {
	ints, floats := goRegisters(t)
	if t.Size == 0 || ints > len(a.ints) || floats > len(a.floats) {
		a.onStack(t.Size, t.Align)
		return
	}
	for leaf := range t.Leaves() {
		if leaf.Type.IsInteger() {
			a.inInt(leaf.Offset, leaf.Type.Size)
		} else {
			a.inFloat(leaf.Offset, leaf.Type.Size)
		}
	}
}

// goRegisters counts the registers that t needs. An array of several elements needs more than there are.
func goRegisters(t *machtype.Type) (ints, floats int) {
	const tooMany = 1 << 10
	switch {
	case t.IsInteger():
		return 1, 0
	case t.IsScalar():
		return 0, 1
	case t.Len > 1:
		return tooMany, tooMany
	case t.Len == 1:
		return goRegisters(t.Elem)
	}
	for _, f := range t.Fields {
		moreInts, moreFloats := goRegisters(f.Type)
		ints, floats = ints+moreInts, floats+moreFloats
	}
	return ints, floats
}

func isGoType(t *machtype.Type) bool {
	switch {
	case t.IsScalar():
		return t.Size <= 8
	case t.Elem != nil:
		return isGoType(t.Elem)
	}
	return t.Kind == machtype.Struct && !slices.ContainsFunc(t.Fields, func(f machtype.Field) bool { return !isGoType(f.Type) })
}
