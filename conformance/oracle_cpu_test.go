//go:build conformance

package conformance

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/conformance/internal/native"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/emitter"
	"github.com/stubcheck/stubcheck/internal/input/sweep"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

func repeatedKind(k signature.Kind, count int) signature.Signature {
	return signature.Of(slices.Repeat([]signature.Kind{k}, count)...)
}

// spreadOfSignatures has each kind alone and overflowing its registers, and random mixtures.
func spreadOfSignatures(random int) []signature.Signature {
	all := []signature.Signature{signature.Of()}
	for _, k := range signature.Kinds() {
		all = append(all, signature.Of(k), repeatedKind(k, 10))
	}
	rng := rand.New(rand.NewPCG(3, 4))
	for range random {
		sig := sweep.Random(rng, 1+rng.IntN(24))
		sig.Static = rng.IntN(2) == 0
		all = append(all, sig)
	}
	return all
}

// judgeOnBoth fails unless the CPU and Unicorn find the same checks broken, and returns their names.
func judgeOnBoth(t *testing.T, c *native.CPU, v *verify.Verifier, s *stub.Stub, seed int) string {
	t.Helper()
	breaches, nativeErr := c.Judge(s, uint64(seed))
	result, err := v.Verify(s)
	if err := errors.Join(nativeErr, err); err != nil {
		t.Fatalf("%v\n%s", err, stubLine(s))
	}
	found := native.Breaches{}
	for _, finding := range result.Findings {
		found[string(finding.Check)] = finding.Problem
	}
	if breachedChecks(found) != breachedChecks(breaches) || (result.Status == verify.Pass) != (len(breaches) == 0) {
		t.Errorf("%s: the CPU finds %q, but the verifier says %s %s: %q\n%s", s.Signature, breaches, result.Status, result.Reason, found, stubLine(s))
	}
	return breachedChecks(breaches)
}

func TestEmittedWrappersAreRightOnTheCPU(t *testing.T) {
	// The last are too far apart for a direct call on any 64-bit target.
	placements := []emitter.Addresses{
		emitter.DefaultAddresses(),
		{Base: 0xa000_0ff0, GetUTF: 0x0020_0000, ICMiss: 0xa000_0000},
		{Base: 0x3333_4444_5000, GetUTF: 0x2222_8765_4320, ICMiss: 0x0020_0000},
	}
	onEachTarget(t, func(t *testing.T, target callconv.Target, c *native.CPU) {
		v, settings := openVerifier(t), underEachSetting(target)
		rng := rand.New(rand.NewPCG(5, 6))
		check := func(target callconv.Target, sig signature.Signature) {
			s, err := emitter.Fixed.EmitAt(placements[rng.IntN(1+target.WordSize()/4)], target, sig)
			if err != nil {
				t.Fatal(err)
			}
			if broken := judgeOnBoth(t, c, v, s, rng.Int()); broken != "" {
				t.Errorf("%s breaks %s\n%s", sig, broken, stubLine(s))
			}
		}
		for i, sig := range spreadOfSignatures(80) {
			check(settings[i%len(settings)], sig)
		}
		// These frames are about a page, the smallest shadow.
		for _, setting := range settings {
			check(setting, repeatedKind(signature.String, 15))
			check(setting, repeatedKind(signature.String, 16))
		}
		check(target, repeatedKind(signature.String, 254))
		check(target, repeatedKind(signature.Long, 127))
		check(target, repeatedKind(signature.BoxedLong, 255))
	})
}

// originalDefects names the checks that HotSpot's sequence is known to break for sig.
func originalDefects(sig signature.Signature) string {
	has := func(k signature.Kind) bool {
		return slices.ContainsFunc(sig.Params, func(p signature.Param) bool { return p.Kind() == k })
	}
	words := 0
	for _, p := range sig.Params {
		words += p.Kind().Unboxed().Slots()
	}
	var checks []string
	if has(signature.BoxedByte) || has(signature.BoxedShort) {
		checks = append(checks, "argument")
	}
	if has(signature.String) && (words%4 == 1 || words%4 == 2) {
		checks = append(checks, "call")
	}
	return strings.Join(checks, " ")
}

func TestOriginalWrappersAreWrongOnTheCPUToo(t *testing.T) {
	settings := underEachSetting(callconv.X86())
	c, v := nativeCPU(t, cpu.I386), openVerifier(t)
	outcomes := map[string]int{}
	for i, sig := range spreadOfSignatures(150) {
		s, err := emitter.Original.Emit(settings[i%len(settings)], sig)
		if err != nil {
			t.Fatal(err)
		}
		got, want := judgeOnBoth(t, c, v, s, i), originalDefects(sig)
		if outcomes[want]++; got != want {
			t.Errorf("%s breaks %q, want %q\n%s", sig, got, want, stubLine(s))
		}
	}
	if len(outcomes) != 4 {
		t.Errorf("want each defect alone, both and neither, got %v", outcomes)
	}
}
