package runner

import (
	"context"
	"fmt"
	"time"

	"github.com/stubcheck/stubcheck/internal/sweep"
	"github.com/stubcheck/stubcheck/internal/sweep/prototypes"
	"github.com/stubcheck/stubcheck/machtype"
)

// PrototypeSweep is the sweep of two conventions: the planned signatures, and then the random ones.
type PrototypeSweep struct {
	*prototypes.Space
	sweep.Options               // but for its Target
	Duration      time.Duration // after which the random ones stop, unless 0
}

// All yields the shard's signatures.
func (s *PrototypeSweep) All(yield func(machtype.Func) bool) {
	place, start := 0, time.Now()
	for f := range s.Planned(s.Depth) {
		if s.Shard.Has(place) && !yield(f) {
			return
		}
		place++
	}
	for n := 0; n < s.Options.Random && (s.Duration == 0 || time.Since(start) < s.Duration); n++ {
		if s.Shard.Has(place+n) && !yield(s.Nth(s.Seed, n)) {
			return
		}
	}
}

// ListPrototypes prints the signatures, one a line.
func (r Runner) ListPrototypes(ctx context.Context, s *PrototypeSweep) error {
	for f := range s.All {
		if _, err := fmt.Fprintln(r.Console.Out, s.Text(f)); err != nil || ctx.Err() != nil {
			break
		}
	}
	return r.Console.Flush()
}
