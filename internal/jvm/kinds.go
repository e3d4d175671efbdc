package jvm

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stubcheck/stubcheck/stub"
)

// Kinds lists the kinds of stub that can be captured. The first is the default.
func Kinds() []stub.Kind { return []stub.Kind{stub.JNI, stub.I2C, stub.C2I} }

// ParseKinds reads the name of a kind, or "all".
func ParseKinds(name string) ([]stub.Kind, error) {
	switch kind := cmp.Or(stub.Kind(name), stub.JNI); {
	case name == "all":
		return Kinds(), nil
	case slices.Contains(Kinds(), kind):
		return []stub.Kind{kind}, nil
	}
	return nil, fmt.Errorf("unknown kind %.200q; a JVM's kinds are %q, or all", name, Kinds())
}

// SetKind chooses the kind of stub that j captures from now on.
func (j *JVM) SetKind(kind stub.Kind) { j.kind = kind }

// Lacks says why the JVM has no stubs of a kind. It is nil if it has, or has yet to run.
func (d Description) Lacks(kind stub.Kind) error { return nil }

// Kind returns the kind of stub that j captures.
func (j *JVM) Kind() stub.Kind { return j.kind }
