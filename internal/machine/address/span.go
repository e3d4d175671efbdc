// Package address has ranges of addresses.
package address

import (
	"cmp"
	"slices"
)

// PageSize is the unit in which memory is mapped.
const PageSize = 4096

// Span is a range of addresses.
type Span struct{ Start, Size uint64 }

// End returns the first address after s, which is 0 at the top of the address space.
func (s Span) End() uint64 { return s.Start + s.Size }

// Holds reports whether all of other lies in s.
func (s Span) Holds(other Span) bool {
	return other.Size <= s.Size && other.Start-s.Start <= s.Size-other.Size
}

// Overlaps reports whether s and other share an address.
func (s Span) Overlaps(other Span) bool {
	return s.Size > 0 && other.Size > 0 && (other.Start-s.Start < s.Size || s.Start-other.Start < other.Size)
}

// Pages widens spans to whole pages, sorts them and joins those that touch. It reuses their memory.
func Pages(spans []Span) []Span {
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	joined := spans[:0]
	for _, s := range spans {
		start, end := s.Start&^(PageSize-1), (s.End()+PageSize-1)&^(PageSize-1)
		if last := len(joined) - 1; last >= 0 && start-joined[last].Start <= joined[last].Size {
			joined[last].Size = max(joined[last].Size, end-joined[last].Start)
		} else {
			joined = append(joined, Span{start, end - start})
		}
	}
	return joined
}
