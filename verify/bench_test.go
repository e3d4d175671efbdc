package verify_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stubcheck/stubcheck/emitter"
	"github.com/stubcheck/stubcheck/internal/sweep"
	"github.com/stubcheck/stubcheck/verify"
)

// BenchmarkSignature emits and verifies a signature of 8 random parameters on the default frames.
// Only the cases with an observer pay for one.
func BenchmarkSignature(b *testing.B) {
	ignore := func(verify.Event) {}
	for _, c := range []struct {
		name      string
		observers []verify.Observer
	}{
		{"no-observer", nil},
		{"observer-of-probes", []verify.Observer{{Events: []verify.EventID{verify.ProbeFired}, On: ignore}}},
		{"observer-of-steps", []verify.Observer{{Events: []verify.EventID{verify.SingleStep}, Can: []verify.Capability{verify.CanSeeSteps}, On: ignore}}},
	} {
		b.Run(c.name, func(b *testing.B) {
			v, rng := newVerifier(b, verify.Options{Observers: c.observers}), rand.New(rand.NewPCG(1, 2))
			b.ReportAllocs()
			for b.Loop() {
				if r := must(v.Verify(must(emitter.Emit(x86, sweep.Random(rng, 8))))); r.Status != verify.Pass {
					b.Fatal(r.Findings)
				}
			}
		})
	}
}
