package callconv

import "github.com/stubcheck/stubcheck/machtype"

func isRegisterSize(size int) bool { return size == 1 || size == 2 || size == 4 || size == 8 }

func (a *allocator) win64Argument(t *machtype.Type) {
	switch {
	case !isRegisterSize(t.Size):
		a.pointer()
	case t.Kind == machtype.Float:
		if a.unnamed && a.variadic == VariadicDoubled && len(a.ints) > 0 {
			a.inRegister(a.ints[0], 0, t.Size)
		}
		a.scalar(t)
	case !a.words(t.Size):
		a.onStack(t.Size, a.word)
	}
}

// Microsoft has no 128-bit integer. gcc and clang both return it as a vector.
func (a *allocator) win64Result(t *machtype.Type) {
	if t.Kind == machtype.Float || t.Size == 16 {
		a.inFloat(0, t.Size)
		return
	}
	a.inInt(0, t.Size)
}
