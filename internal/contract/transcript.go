package contract

import (
	"fmt"

	"github.com/stubcheck/stubcheck/internal/machine/address"
	"github.com/stubcheck/stubcheck/internal/machine/lift"
	"github.com/stubcheck/stubcheck/internal/program/image"
)

// The engines are held against each other in two ways. A run of the contract on constants leaves a Transcript for
// the prover. And the prover can write a Script from its terms alone, which Unicorn then follows at a third of the cost.

// Transcript is what a run on constants was given and what it saw.
type Transcript struct {
	Layout    image.Layout
	Cases     []int
	Inputs    []Input // with the values that the run took as their samples
	Calls     []int   // the index of the first input of each gate that was served, in order
	Sightings []Sighting
	// Junk returns 8 bytes of a region, by its index, as they were at the entry.
	Junk func(region int, offset int64) uint64
}

// Sighting is the CPU on arrival at a gate, at the trap or back at the caller.
type Sighting struct {
	Address uint64 // in the sample layout; 0 at the caller
	Slots   [lift.SlotCount]uint64
}

// Script is one run of a stub that is proved, as the terms predict it.
type Script struct {
	ReturnAddress   uint64
	Destination     uint64 // or 0
	Mapped, Regions []address.Span
	Written         []address.Span  // holds all that the run writes
	Touched         image.Blocks    // holds all of the image that it runs or reads
	Entries         []image.Address // from which direct jumps lead to all that it runs
	Legs            []Leg

	// Constants is what the run reads of the image, if AllConstants is set. The rest of its data then need not be linked.
	Constants    []image.Span
	AllConstants bool
}

// Leg is the part of a run from the entry or a stop to the next stop.
type Leg struct {
	// What the caller or a callee does first. The caller finds the CPU as a process starts with it.
	Start  uint64
	Sets   []SlotValue
	Writes []Contents

	// What must be seen at the stop.
	Address uint64 // as in a Sighting
	Slots   []SlotValue
	Memory  []Contents // that has changed since the last stop
}

// SlotValue is what a slot holds.
type SlotValue struct {
	Slot  lift.Slot
	Value uint64
}

// Contents is what lies at an address.
type Contents struct {
	Address uint64
	Bytes   []byte
}

// StopName names the address of a Sighting.
func (c *Contract) StopName(at uint64) string {
	switch gate := c.GateAt(at); {
	case at == 0:
		return "the return"
	case gate != nil:
		return gate.Symbol
	}
	return c.Legend.Handover()
}

// Differs says that a slot is not as predicted.
func (c *Contract) Differs(at uint64, predicted SlotValue, seen uint64) string {
	return fmt.Sprintf("at %s, %s is %#x by the terms and %#x in the run", c.StopName(at), slotNames[c.ISA][predicted.Slot], predicted.Value, seen)
}
