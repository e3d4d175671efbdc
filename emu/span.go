package emu

import (
	"cmp"
	"slices"

	"github.com/stubcheck/stubcheck/emu/internal/unicorn"
)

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

// Region is data memory: whole pages, at first full of junk in which no byte is 0 or 0xff.
// The junk depends only on the region's Start. No single access may span two regions, so join those that touch, with Pages.
type Region = Span

// Footprint returns, in order, the memory that a machine maps for code and gates.
func Footprint(base uint64, size int, gates []uint64) []Span {
	return footprint(make([]Span, 0, 1+len(gates)), base, size, gates)
}

func footprint(buffer []Span, base uint64, size int, gates []uint64) []Span {
	spans := append(buffer[:0], Span{base, uint64(size)})
	for _, gate := range gates {
		spans = append(spans, Span{gate, 1})
	}
	return Pages(spans)
}

// Pages widens spans to whole pages, sorts them and joins those that touch. It reuses their memory.
func Pages(spans []Span) []Span {
	const page = unicorn.PageSize
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	joined := spans[:0]
	for _, s := range spans {
		start, end := s.Start&^(page-1), (s.End()+page-1)&^(page-1)
		if last := len(joined) - 1; last >= 0 && start-joined[last].Start <= joined[last].Size {
			joined[last].Size = max(joined[last].Size, end-joined[last].Start)
		} else {
			joined = append(joined, Span{start, end - start})
		}
	}
	return joined
}
