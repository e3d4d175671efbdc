package verify

import (
	"iter"
	"slices"

	"github.com/stubcheck/stubcheck/machtype"
)

// plainTypes are the scalars to which others shrink, plainest first.
type plainTypes []*machtype.Type

func plainTypesOf(m machtype.Model) plainTypes {
	return plainTypes{m.Scalar(machtype.Signed, 4), m.Scalar(machtype.Signed, 8), m.Scalar(machtype.Float, 8), m.Scalar(machtype.Float, 4), m.Scalar(machtype.Signed, 1)}
}

// rank returns a type's place among them. All others come last.
func (p plainTypes) rank(t *machtype.Type) int {
	if i := slices.IndexFunc(p, func(plain *machtype.Type) bool { return plain.Kind == t.Kind && plain.Size == t.Size }); i >= 0 {
		return i
	}
	return len(p)
}

// simpler yields the types that are one step plainer than t, the boldest steps first. No chain of steps is endless.
func (p plainTypes) simpler(t *machtype.Type) iter.Seq[*machtype.Type] {
	return func(yield func(*machtype.Type) bool) {
		more := true
		offer := func(t *machtype.Type) { more = more && yield(t) }
		for _, plain := range p[:p.rank(t)] {
			offer(plain)
		}
		switch {
		case t.Kind == machtype.Array:
			p.simplerArrays(t, offer)
		case !t.IsScalar():
			p.simplerRecords(t, offer)
		}
	}
}

func (p plainTypes) simplerArrays(t *machtype.Type, offer func(*machtype.Type)) {
	offer(t.Elem)
	for cut := t.Len / 2; cut > 0; cut /= 2 {
		offer(machtype.ArrayOf(t.Elem, t.Len-cut))
	}
	for elem := range p.simpler(t.Elem) {
		offer(machtype.ArrayOf(elem, t.Len))
	}
}

func (p plainTypes) simplerRecords(t *machtype.Type, offer func(*machtype.Type)) {
	build := machtype.StructOf
	if t.Kind == machtype.Union {
		build = machtype.UnionOf
		offer(machtype.StructOf(t.Packing, slices.Clone(t.Fields)...))
	}
	fields := slices.Clone(t.Fields)
	for i := range fields {
		fields[i].Name = "" // so that they are numbered afresh
	}
	with := func(i int, replacement ...machtype.Field) *machtype.Type {
		return build(t.Packing, slices.Concat(fields[:i], replacement, fields[i+1:])...)
	}
	for i, f := range fields {
		offer(f.Type)
		if len(fields) > 1 {
			offer(with(i))
		}
	}
	if t.Packing != (machtype.Packing{}) {
		offer(build(machtype.Packing{}, slices.Clone(fields)...))
	}
	for i, f := range fields {
		if f.Align != 0 {
			offer(with(i, machtype.Field{Type: f.Type}))
		}
		for simpler := range p.simpler(f.Type) {
			offer(with(i, machtype.Field{Type: simpler, Align: f.Align}))
		}
	}
}
