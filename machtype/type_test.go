package machtype_test

import (
	"slices"
	"testing"

	"github.com/stubcheck/stubcheck/machtype"
)

func mixed(m machtype.Model, p machtype.Packing) *machtype.Type {
	return machtype.StructOf(p,
		machtype.Field{Name: "c", Type: m.Scalar(machtype.Signed, 1)},
		machtype.Field{Name: "d", Type: machtype.ArrayOf(m.Scalar(machtype.Float, 8), 2)},
		machtype.Field{Type: machtype.UnionOf(machtype.Packing{}, machtype.Field{Name: "b", Type: m.Scalar(machtype.Bool, 1)}, machtype.Field{Name: "s", Type: m.Scalar(machtype.Signed, 2)})})
}

func TestLayout(t *testing.T) {
	for _, test := range []struct {
		model       machtype.Model
		packing     machtype.Packing
		size, align int
		offsets     []int
	}{
		{machtype.LP64(), machtype.Packing{}, 32, 8, []int{0, 8, 16, 24, 24}},
		{machtype.ILP32(), machtype.Packing{}, 24, 4, []int{0, 4, 12, 20, 20}},
		{machtype.ILP32Windows(), machtype.Packing{}, 32, 8, []int{0, 8, 16, 24, 24}},
		{machtype.LP64(), machtype.Packing{MaxAlign: 1}, 19, 1, []int{0, 1, 9, 17, 17}},
		{machtype.LP64(), machtype.Packing{MaxAlign: 2, MinAlign: 64}, 64, 64, []int{0, 2, 10, 18, 18}},
	} {
		s := mixed(test.model, test.packing)
		var offsets []int
		for leaf := range s.Leaves() {
			offsets = append(offsets, leaf.Offset)
		}
		if s.Size != test.size || s.Align != test.align || !slices.Equal(offsets, test.offsets) {
			t.Errorf("%+v: got size %d, alignment %d, offsets %v", test, s.Size, s.Align, offsets)
		}
	}
}

func TestLeafAt(t *testing.T) {
	s := mixed(machtype.LP64(), machtype.Packing{})
	for offset, want := range map[int]string{0: ".c", 1: "", 23: ".d[1]", 24: ".b", 25: ".s", 26: "", 32: ""} {
		if leaf, path := s.LeafAt(offset); path != want || (leaf.Type == nil) != (want == "") {
			t.Errorf("byte %d: got %q, %+v; want %q", offset, path, leaf, want)
		}
	}
}
