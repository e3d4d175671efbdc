package contract

import (
	"slices"
	"sort"
)

type interval struct{ start, end int64 }

// hull returns the least interval that holds both.
func (i interval) hull(other interval) interval {
	switch {
	case i.start == i.end:
		return other
	case other.start == other.end:
		return i
	}
	return interval{min(i.start, other.start), max(i.end, other.end)}
}

// intervals is a set of offsets, in order and with gaps between its parts.
type intervals []interval

// from returns the index of the first part that ends after an offset.
func (s intervals) from(offset int64) int {
	return sort.Search(len(s), func(i int) bool { return s[i].end > offset })
}

// first returns the lowest part of the set that lies within a range.
func (s intervals) first(start, end int64) (part interval, found bool) {
	if i := s.from(start); i < len(s) && s[i].start < end && start < end {
		return interval{max(s[i].start, start), min(s[i].end, end)}, true
	}
	return part, false
}

func (s *intervals) add(start, end int64) {
	i := s.from(start - 1)
	j := i
	for ; j < len(*s) && (*s)[j].start <= end; j++ {
		start, end = min(start, (*s)[j].start), max(end, (*s)[j].end)
	}
	*s = slices.Replace(*s, i, j, interval{start, end})
}

func (s *intervals) remove(start, end int64) {
	i := s.from(start)
	j := i
	for j < len(*s) && (*s)[j].start < end {
		j++
	}
	if i == j {
		return
	}
	rest := make([]interval, 0, 2)
	if below := (*s)[i].start; below < start {
		rest = append(rest, interval{below, start})
	}
	if above := (*s)[j-1].end; above > end {
		rest = append(rest, interval{end, above})
	}
	*s = slices.Replace(*s, i, j, rest...)
}

func (s *intervals) addAll(other intervals) {
	if !slices.Equal(*s, other) {
		for _, part := range other {
			s.add(part.start, part.end)
		}
	}
}
