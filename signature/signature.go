// Package signature holds Java types, method signatures and literal values,
// and reads them from text and class files.
package signature

import (
	"cmp"
	"strings"
)

// MaxSlots is the JVM's limit on a method's parameter slots, receiver included.
const MaxSlots = 255

// Param is a declared parameter. Its name may be empty.
type Param struct {
	Type
	Name string
}

// Signature is a Java method's declaration. Its name may be empty.
type Signature struct {
	Name         string
	Static       bool
	Synchronized bool
	Native       bool
	Params       []Param
	Return       Type
}

// Of returns the static void method whose parameters have the given kinds.
func Of(params ...Kind) Signature {
	s := Signature{Static: true, Params: make([]Param, len(params))}
	for i, k := range params {
		s.Params[i].Type = k.Type()
	}
	return s
}

// Slots counts parameter slots: two for long and double, one for the rest and the receiver.
func (s Signature) Slots() int {
	slots := 0
	if !s.Static {
		slots++
	}
	for _, p := range s.Params {
		slots += p.Kind().Slots()
	}
	return slots
}

// Descriptor spells the parameter and return types as class files do.
func (s Signature) Descriptor() string {
	var b strings.Builder
	b.WriteByte('(')
	for _, p := range s.Params {
		b.WriteString(p.Descriptor())
	}
	b.WriteByte(')')
	b.WriteString(s.Return.Descriptor())
	return b.String()
}

// String spells the signature as a line of a signature file.
func (s Signature) String() string {
	var b strings.Builder
	if s.Static {
		b.WriteString("static ")
	}
	if s.Synchronized {
		b.WriteString("synchronized ")
	}
	b.WriteString(s.Return.String() + " " + cmp.Or(s.Name, "f") + "(")
	for i, p := range s.Params {
		if i > 0 {
			b.WriteString(", ")
		}
		b.WriteString(p.Type.String())
		if p.Name != "" {
			b.WriteString(" " + p.Name)
		}
	}
	b.WriteByte(')')
	return b.String()
}
