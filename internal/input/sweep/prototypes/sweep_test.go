package prototypes_test

import (
	"testing"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/internal/input/sweep/prototypes"
	"github.com/stubcheck/stubcheck/machtype"
)

func spaceOf(t *testing.T, from, to callconv.Convention) *prototypes.Space {
	t.Helper()
	s, err := prototypes.NewSpace(&from, &to, prototypes.UsualLanguage(&from, &to))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// Whatever is generated, its text reads back, and on neither side do two values share a register or a byte.
func TestRandomSignaturesArePlacedApart(t *testing.T) {
	for _, from := range callconv.Conventions() {
		for _, to := range callconv.Conventions() {
			if from.ISA != to.ISA {
				continue
			}
			s := spaceOf(t, from, to)
			for n := range 20 {
				f := s.Nth(1, n)
				b, err := s.Bridge(f)
				if err != nil {
					t.Fatalf("%s to %s, %s: %v", from.Name, to.Name, s.Text(f), err)
				}
				call, _, _ := b.Assign()
				if overlaps(call, call.Args) || overlaps(call, call.Results) {
					t.Errorf("%s, %s: %+v", from.Name, b.Prototype, call)
				}
			}
		}
	}
}

func overlaps(call callconv.Call, places []callconv.Place) bool {
	taken := map[callconv.Location]bool{}
	for _, place := range places {
		for _, piece := range place.Pieces {
			for i := range piece.Size {
				at := callconv.Location{Reg: piece.Reg, Offset: piece.Offset + i}
				if taken[at] || at.OnStack() && (at.Offset < call.StackStart || at.Offset >= call.StackEnd) {
					return true
				}
				taken[at] = true
			}
		}
	}
	return false
}

func TestThePlanHasAStructAtEachEdgeOfTheRegisters(t *testing.T) {
	s := spaceOf(t, callconv.SysV(), callconv.Win64())
	seen := map[[2]int]bool{} // the integers and the doubles before a struct of one of each
	for f := range s.Planned(0) {
		var before [2]int
		for _, p := range f.Params {
			switch t := p.Type; {
			case t.IsInteger():
				before[0]++
			case t.Kind == machtype.Float:
				before[1]++
			case t.Kind == machtype.Struct && t.Size == 16 && t.Has(machtype.Float) && t.Has(machtype.Signed):
				seen[before] = true
			}
		}
	}
	for ints := range 7 {
		for doubles := range 9 {
			if !seen[[2]int{ints, doubles}] {
				t.Errorf("no struct follows %d integers and %d doubles", ints, doubles)
			}
		}
	}
}
