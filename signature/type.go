package signature

import "strings"

// Kind is what a wrapper needs to know of a type.
type Kind uint8

// The kinds. Void, the zero Kind, is only a return type.
const (
	Void Kind = iota
	Boolean
	Byte
	Char
	Short
	Int
	Long
	Float
	Double
	BoxedBoolean
	BoxedByte
	BoxedChar
	BoxedShort
	BoxedInt
	BoxedLong
	BoxedFloat
	BoxedDouble
	String
	Object
	Array
)

var kinds = [...]struct {
	name, descriptor string
	size             int
}{
	Void:         {"void", "V", 0},
	Boolean:      {"boolean", "Z", 1},
	Byte:         {"byte", "B", 1},
	Char:         {"char", "C", 2},
	Short:        {"short", "S", 2},
	Int:          {"int", "I", 4},
	Long:         {"long", "J", 8},
	Float:        {"float", "F", 4},
	Double:       {"double", "D", 8},
	BoxedBoolean: {"Boolean", "Ljava/lang/Boolean;", 0},
	BoxedByte:    {"Byte", "Ljava/lang/Byte;", 0},
	BoxedChar:    {"Character", "Ljava/lang/Character;", 0},
	BoxedShort:   {"Short", "Ljava/lang/Short;", 0},
	BoxedInt:     {"Integer", "Ljava/lang/Integer;", 0},
	BoxedLong:    {"Long", "Ljava/lang/Long;", 0},
	BoxedFloat:   {"Float", "Ljava/lang/Float;", 0},
	BoxedDouble:  {"Double", "Ljava/lang/Double;", 0},
	String:       {"String", "Ljava/lang/String;", 0},
	Object:       {"Object", "Ljava/lang/Object;", 0},
	Array:        {"int[]", "[I", 0},
}

// Kinds returns the 19 kinds that a parameter can have.
func Kinds() []Kind {
	all := make([]Kind, 0, Array)
	for k := Boolean; k <= Array; k++ {
		all = append(all, k)
	}
	return all
}

// String spells the kind's plainest type as Java does.
func (k Kind) String() string { return kinds[k].name }

// IsPrimitive reports whether k is one of the eight primitives.
func (k Kind) IsPrimitive() bool { return Boolean <= k && k <= Double }

// IsBox reports whether k is one of the eight boxes.
func (k Kind) IsBox() bool { return BoxedBoolean <= k && k <= BoxedDouble }

// IsReference reports whether a value of kind k can be null.
func (k Kind) IsReference() bool { return k >= BoxedBoolean }

// IsFloating reports whether k is float or double.
func (k Kind) IsFloating() bool { return k == Float || k == Double }

// IsSigned reports whether k is byte, short, int or long.
func (k Kind) IsSigned() bool { return k == Byte || k == Short || k == Int || k == Long }

// Unboxed returns the primitive inside a box, and any other kind unchanged.
func (k Kind) Unboxed() Kind {
	if k.IsBox() {
		return k - BoxedBoolean + Boolean
	}
	return k
}

// Size returns a primitive's size in bytes, and 0 for any other kind.
func (k Kind) Size() int { return kinds[k].size }

// Slots returns how many JVM parameter slots the kind takes.
func (k Kind) Slots() int {
	if k.Size() == 8 {
		return 2
	}
	return 1
}

// Type returns the plainest type of the kind.
func (k Kind) Type() Type { return Type{kind: k} }

// Type is an erased Java type. Types compare with ==, and the zero Type is void.
type Type struct {
	kind       Kind
	descriptor string // empty for the kind's plainest type
}

// typeOf returns the type that a well-formed field descriptor, or "V", names.
func typeOf(descriptor string) Type {
	for k := range kinds {
		if kinds[k].descriptor == descriptor {
			return Kind(k).Type()
		}
	}
	if descriptor[0] == '[' {
		return Type{Array, descriptor}
	}
	return Type{Object, descriptor}
}

// Kind returns the type's kind.
func (t Type) Kind() Kind { return t.kind }

// Descriptor spells the type as class files do.
func (t Type) Descriptor() string {
	if t.descriptor == "" {
		return kinds[t.kind].descriptor
	}
	return t.descriptor
}

// String spells the type as Java does, with escapes for any characters that Java's names cannot hold.
func (t Type) String() string {
	switch {
	case t.descriptor == "":
		return t.kind.String()
	case t.kind == Array:
		element := strings.TrimLeft(t.descriptor, "[")
		return typeOf(element).String() + strings.Repeat("[]", len(t.descriptor)-len(element))
	}
	return escape(t.className(), isBinaryNamePart)
}

// className returns the name, with its package, of a class that is not its kind's plainest, and otherwise "".
func (t Type) className() string {
	if !strings.HasPrefix(t.descriptor, "L") {
		return ""
	}
	return strings.ReplaceAll(t.descriptor[1:len(t.descriptor)-1], "/", ".")
}
