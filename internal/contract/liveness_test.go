package contract

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// The stretches must say of each byte what a plain array does, and stay joined.
func TestLivenessAgreesWithAnArray(t *testing.T) {
	const size = 40
	random, a := rand.New(rand.NewPCG(1, 2)), term.New()
	w, cond := &World{Arena: a, Stack: &Region{End: size}}, a.Var(1)
	fates := []fate{junkFate, safeFate, {term.False, term.True}}
	build := func() (l liveness, plain [size]fate) {
		for i := range plain {
			plain[i] = junkFate
		}
		for range random.IntN(8) {
			start, to, keep := random.Int64N(size), fates[random.IntN(3)], fates[random.IntN(3)]
			end := start + 1 + random.Int64N(size-start)
			change := func(old fate) fate { return map[bool]fate{true: old, false: to}[old == keep] }
			l.change(start, end, change)
			for i := start; i < end; i++ {
				plain[i] = change(plain[i])
			}
		}
		return l, plain
	}
	agree := func(l liveness, plain [size]fate) {
		t.Helper()
		var want liveness
		for i, f := range plain {
			want = want.extend(int64(i), int64(i+1), f)
		}
		if !slices.Equal(l, want) {
			t.Fatalf("got %v, want %v", l, want)
		}
	}
	for range 2000 {
		ours, oursPlain := build()
		theirs, theirsPlain := build()
		agree(ours, oursPlain)
		for i := range oursPlain {
			oursPlain[i] = w.chooseFate(cond, oursPlain[i], theirsPlain[i])
		}
		agree(w.mergeLiveness(cond, ours, theirs), oursPlain)
	}
}
