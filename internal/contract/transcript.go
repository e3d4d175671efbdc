package contract

import "github.com/stubcheck/stubcheck/internal/lift"

// Transcript is what a run on constants was given and what it saw, for a prover to hold against its terms.
type Transcript struct {
	Cases     []int
	Inputs    []Input // with the values that the run took as their samples
	Calls     []int   // the index of the first input of each gate that was served, in order
	Sightings []Sighting
	// Junk returns 8 bytes of a region, by its index, as they were at the entry.
	Junk func(region int, offset int64) uint64
}

// Sighting is the CPU on arrival at a gate, at the trap or back at the caller.
type Sighting struct {
	Address uint64 // 0 at the caller
	Slots   [lift.SlotCount]uint64
}
