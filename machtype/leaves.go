package machtype

import (
	"fmt"
	"iter"
)

// Leaf is a scalar inside a value.
type Leaf struct {
	Type    *Type
	Offset  int
	InUnion bool // other leaves may share its bytes
	Blank   bool // in a Blank field
}

// Leaves yields the scalars of t, in the order of their declaration.
func (t *Type) Leaves() iter.Seq[Leaf] {
	return func(yield func(Leaf) bool) { walk(Leaf{Type: t}, yield) }
}

func walk(at Leaf, yield func(Leaf) bool) bool {
	t := at.Type
	switch {
	case t.IsScalar():
		return yield(at)
	case t.Size == 0:
		return true
	}
	for i := range t.Len {
		if !walk(Leaf{t.Elem, at.Offset + i*t.Elem.Size, at.InUnion, at.Blank}, yield) {
			return false
		}
	}
	for _, f := range t.Fields {
		if !walk(Leaf{f.Type, at.Offset + f.Offset, at.InUnion || t.Kind == Union, at.Blank || f.Blank}, yield) {
			return false
		}
	}
	return true
}

// Has reports whether t is of that kind, or has a field or element that is.
func (t *Type) Has(kind Kind) bool {
	for _, f := range t.Fields {
		if f.Type.Has(kind) {
			return true
		}
	}
	return t.Kind == kind || t.Elem != nil && t.Elem.Has(kind)
}

// LeafAt returns the first scalar that has the byte at offset, and the way to it, such as ".corner[2].x".
// For a byte of padding the leaf's Type is nil.
func (t *Type) LeafAt(offset int) (leaf Leaf, path string) {
	switch {
	case offset < 0 || offset >= t.ValueSize():
		return Leaf{}, ""
	case t.IsScalar():
		return Leaf{Type: t}, ""
	case t.Kind == Array:
		i := offset / t.Elem.Size
		leaf, path = t.Elem.LeafAt(offset % t.Elem.Size)
		leaf.Offset += i * t.Elem.Size
		return leaf, fmt.Sprintf("[%d]%s", i, path)
	}
	for _, f := range t.Fields {
		leaf, path = f.Type.LeafAt(offset - f.Offset)
		if leaf.Type == nil {
			continue
		}
		if f.Name != "" {
			path = "." + f.Name + path
		}
		return Leaf{leaf.Type, leaf.Offset + f.Offset, leaf.InUnion || t.Kind == Union, leaf.Blank || f.Blank}, path
	}
	return Leaf{}, ""
}

// AskedAlign returns the largest alignment that a declaration or a vector anywhere in t asks for, or 0.
func (t *Type) AskedAlign() int { return t.askedAlign }
