// Package framemap describes a stack frame as byte ranges, and finds those that overlap.
package framemap

import (
	"cmp"
	"slices"
)

// Owner identifies what holds a part. Parts with different owners must not overlap.
type Owner int

// Label owns nothing: such a part only names an address or a range.
const Label Owner = 0

// Part is a described range. M is the caller's type for its meaning.
type Part[M any] struct {
	Start, Size uint64
	Owner       Owner
	Priority    int // of parts that hold one address, the highest comes first
	Meaning     M
}

// End returns the first address after the part.
func (p Part[M]) End() uint64 { return p.Start + p.Size }

// Map is a set of parts. Its zero value is empty.
type Map[M any] struct{ parts []Part[M] }

// Clear empties the map and keeps its memory.
func (m *Map[M]) Clear() { m.parts = m.parts[:0] }

// Len returns the number of parts.
func (m *Map[M]) Len() int { return len(m.parts) }

// Describe adds a part.
func (m *Map[M]) Describe(part Part[M]) { m.parts = append(m.parts, part) }

// Sorted returns the parts from the lowest address up.
func (m *Map[M]) Sorted() []Part[M] {
	slices.SortStableFunc(m.parts, func(a, b Part[M]) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.Priority, a.Priority))
	})
	return m.parts
}

// At returns the parts that hold any of the size bytes at start, highest priority first.
func (m *Map[M]) At(start, size uint64) []Part[M] {
	var found []Part[M]
	for _, p := range m.parts {
		if p.Start < start+size && start < p.End() {
			found = append(found, p)
		}
	}
	slices.SortStableFunc(found, func(a, b Part[M]) int { return cmp.Compare(b.Priority, a.Priority) })
	return found
}

// Overlap is two parts with different owners that share a byte. Lower starts no higher than Upper.
type Overlap[M any] struct{ Lower, Upper Part[M] }

// Validate returns, for each part that starts inside another owner's, one such overlap.
func (m *Map[M]) Validate() []Overlap[M] {
	var overlaps []Overlap[M]
	var reach, runnerUp Part[M] // the parts that end highest so far, of two different owners
	for _, p := range m.Sorted() {
		if p.Owner == Label || p.Size == 0 {
			continue
		}
		other := reach
		if other.Owner == p.Owner {
			other = runnerUp
		}
		if other.End() > p.Start {
			overlaps = append(overlaps, Overlap[M]{other, p})
		}
		if p.End() > reach.End() {
			reach, runnerUp = p, other
		} else if p.Owner != reach.Owner && p.End() > runnerUp.End() {
			runnerUp = p
		}
	}
	return overlaps
}
