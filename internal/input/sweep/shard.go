package sweep

import (
	"fmt"
	"strconv"
	"strings"
)

// Shard is part Index, from 1, of Count. The parts take turns, so each gets its share of the costly signatures.
// The zero Shard is the whole.
type Shard struct{ Index, Count int }

// ParseShard reads "I/N".
func ParseShard(text string) (Shard, error) {
	before, after, _ := strings.Cut(text, "/")
	index, indexErr := strconv.ParseInt(before, 10, 32)
	count, countErr := strconv.ParseInt(after, 10, 32)
	if indexErr != nil || countErr != nil || index < 1 || index > count {
		return Shard{}, fmt.Errorf("bad shard %.200q; write I/N with I from 1 to N, as in 2/8", text)
	}
	return Shard{int(index), int(count)}, nil
}

func (s Shard) String() string { return fmt.Sprintf("%d/%d", max(s.Index, 1), max(s.Count, 1)) }

func (s Shard) validate() error {
	if s != (Shard{}) && (s.Index < 1 || s.Index > s.Count) {
		return fmt.Errorf("there is no shard %d of %d", s.Index, s.Count)
	}
	return nil
}

// Has reports whether a place in the whole, from 0, falls to the shard.
func (s Shard) Has(place int) bool { return place%max(s.Count, 1) == s.place(0) }

// place returns where the shard's ith signature stands in the whole.
func (s Shard) place(i int) int { return i*max(s.Count, 1) + max(s.Index-1, 0) }

// share returns how many of total signatures fall to the shard.
func (s Shard) share(total int) int {
	if total <= s.place(0) {
		return 0
	}
	return (total-s.place(0)-1)/max(s.Count, 1) + 1
}
