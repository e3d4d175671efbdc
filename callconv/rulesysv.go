package callconv

import "github.com/stubcheck/stubcheck/machtype"

// class is the class of 8 bytes of a value, as in section 3.2.3 of the System V x86-64 ABI.
type class uint8

const (
	noClass class = iota
	integerClass
	sseClass
	sseUpClass
	x87Class
	x87UpClass
	memoryClass
)

type classes [2]class

var allInMemory = classes{memoryClass, memoryClass}

func (a *allocator) sysV(t *machtype.Type) {
	parts := classify(t)
	var count [memoryClass + 1]int
	count[parts[0]]++
	count[parts[1]]++
	if count[memoryClass]+count[x87Class] > 0 || count[integerClass] > len(a.ints) || count[sseClass] > len(a.floats) {
		a.onStack(t.Size, t.Align)
		return
	}
	for i, part := range parts {
		switch size := min(8, t.Size-8*i); {
		case part == integerClass:
			a.inInt(8*i, size)
		case part == sseClass && parts[1] == sseUpClass:
			a.inFloat(0, 16)
		case part == sseClass:
			a.inFloat(8*i, size)
		}
	}
}

func classify(t *machtype.Type) classes {
	if t.Size > 16 {
		return allInMemory
	}
	return classifyAt(t, 0)
}

func classifyAt(t *machtype.Type, offset int) (parts classes) {
	switch {
	case t.Size == 0:
		return parts
	case !t.IsScalar():
		return classifyMembers(t, offset)
	case offset%t.Align != 0:
		return allInMemory
	case t.Kind == machtype.X87:
		return classes{x87Class, x87UpClass}
	case t.Size == 16 && t.IsInteger():
		return classes{integerClass, integerClass}
	case t.Size == 16:
		return classes{sseClass, sseUpClass}
	case t.IsInteger():
		parts[offset/8] = integerClass
	default:
		parts[offset/8] = sseClass
	}
	return parts
}

func classifyMembers(t *machtype.Type, offset int) (parts classes) {
	add := func(member classes) { parts = classes{merge(parts[0], member[0]), merge(parts[1], member[1])} }
	for i := range t.Len {
		add(classifyAt(t.Elem, offset+i*t.Elem.Size))
	}
	for _, f := range t.Fields {
		add(classifyAt(f.Type, offset+f.Offset))
	}
	switch {
	case parts[0] == memoryClass, parts[1] == memoryClass, parts[1] == x87UpClass && parts[0] != x87Class:
		return allInMemory
	case parts[1] == sseUpClass && parts[0] != sseClass:
		parts[1] = sseClass
	}
	return parts
}

func merge(a, b class) class {
	switch {
	case a == b, a == noClass, b == noClass, a == memoryClass, b == memoryClass:
		return max(a, b)
	case a == integerClass, b == integerClass:
		return integerClass
	case max(a, b) >= x87Class:
		return memoryClass
	}
	return sseClass
}
