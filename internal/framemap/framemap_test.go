package framemap

import (
	"math/rand/v2"
	"testing"
)

func TestAtPutsHighPriorityFirst(t *testing.T) {
	var m Map[string]
	m.Describe(Part[string]{Start: 0, Size: 64, Meaning: "frame"})
	m.Describe(Part[string]{Start: 8, Size: 4, Owner: 1, Priority: 2, Meaning: "slot"})
	if got := m.At(8, 8); len(got) != 2 || got[0].Meaning != "slot" {
		t.Errorf("at 8: %v", got)
	}
	if got := m.At(12, 4); len(got) != 1 || got[0].Meaning != "frame" {
		t.Errorf("at 12: %v", got)
	}
}

func TestValidateAgreesWithComparingEveryPair(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var m Map[int]
		for i := range rng.IntN(6) {
			m.Describe(Part[int]{Start: rng.Uint64N(24), Size: rng.Uint64N(9), Owner: Owner(rng.IntN(4)), Meaning: i})
		}
		want, parts := 0, m.Sorted()
		for i, upper := range parts {
			for _, lower := range parts[:i] {
				if lower.Owner != Label && upper.Owner != Label && lower.Owner != upper.Owner && upper.Size > 0 && lower.End() > upper.Start {
					want++
					break
				}
			}
		}
		if got := m.Validate(); len(got) != want {
			t.Fatalf("%v: %d overlaps, want %d", parts, len(got), want)
		}
	}
}
