package verify_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/emitter"
	"github.com/stubcheck/stubcheck/internal/input/sweep"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/verify"
)

// BenchmarkSignature emits and verifies a signature of 8 random parameters.
// Only the cases with an observer pay for one.
func BenchmarkSignature(b *testing.B) {
	ignore := func(verify.Event) {}
	for _, c := range []struct {
		name      string
		proofOnly bool
		observers []verify.Observer
	}{
		{"proof-only", true, nil},
		{"proof-and-witness", false, nil},
		{"observer-of-probes", false, []verify.Observer{{Events: []verify.EventID{verify.ProbeFired}, On: ignore}}},
		{"observer-of-steps", false, []verify.Observer{{Events: []verify.EventID{verify.SingleStep}, Can: []verify.Capability{verify.CanSeeSteps}, On: ignore}}},
	} {
		b.Run(c.name, func(b *testing.B) {
			v, rng := newVerifier(b, verify.Options{ProofOnly: c.proofOnly, Observers: c.observers}), rand.New(rand.NewPCG(1, 2))
			b.ReportAllocs()
			for b.Loop() {
				if r := must(v.Verify(must(emitter.Emit(x86, sweep.Random(rng, 8))))); r.Status != verify.Pass {
					b.Fatal(r.Findings)
				}
			}
		})
	}
}

// BenchmarkStrings proves the wrapper of the most Strings that a method can have, in each pattern of nulls.
func BenchmarkStrings(b *testing.B) {
	for _, target := range callconv.Targets() {
		b.Run(target.Name, func(b *testing.B) {
			v := newVerifier(b, verify.Options{})
			s := must(emitter.Emit(target, signature.Of(slices.Repeat([]signature.Kind{signature.String}, signature.MaxSlots)...)))
			for b.Loop() {
				if r := must(v.Verify(s)); !r.Proved {
					b.Fatal(r.Reason, r.Findings)
				}
			}
		})
	}
}
