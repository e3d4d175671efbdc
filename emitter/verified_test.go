package emitter

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/internal/input/sweep"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

func newVerifier(t testing.TB) *verify.Verifier {
	t.Helper()
	v, err := verify.New(verify.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(v.Close)
	return v
}

func mustEmit(t *testing.T, v Variant, target callconv.Target, sig signature.Signature) *stub.Stub {
	t.Helper()
	s, err := v.Emit(target, sig)
	if err != nil {
		t.Fatalf("%v on %+v: %v", sig, target, err)
	}
	return s
}

// mustPass demands that every check was made, and held.
func mustPass(t *testing.T, v *verify.Verifier, s *stub.Stub, pins ...signature.Pin) {
	t.Helper()
	result, err := v.Verify(s, pins...)
	if err != nil || result.Status != verify.Pass || len(result.Unchecked) > 0 {
		t.Fatalf("%v\non %+v\nerror: %v\nresult: %+v\n%.4000s", s.Signature, s.Target, err, result, listing(s))
	}
}

func failedChecks(t *testing.T, v *verify.Verifier, s *stub.Stub) []verify.CheckID {
	t.Helper()
	result, err := v.Verify(s)
	if err != nil || result.Status == verify.Unsupported {
		t.Fatalf("%v was not judged: %v %s", s.Signature, err, result.Reason)
	}
	var checks []verify.CheckID
	for _, finding := range result.Findings {
		checks = append(checks, finding.Check)
	}
	slices.Sort(checks)
	return slices.Compact(checks)
}

func TestLargestSignaturesPass(t *testing.T) {
	v := newVerifier(t)
	manyStrings := repeated(signature.String, 254)
	manyStrings.Static = false
	for _, target := range callconv.Targets() {
		for _, sig := range []signature.Signature{manyStrings, repeated(signature.Long, 127), repeated(signature.BoxedLong, 255)} {
			mustPass(t, v, mustEmit(t, Fixed, target, sig))
		}
	}
}

func TestFramesAroundTheShadowSizePass(t *testing.T) {
	v := newVerifier(t)
	for _, target := range callconv.Targets() {
		target.ShadowPages = 1
		// Each int adds a word, so the frame takes every size it can across the shadow's.
		for sig := repeated(signature.String, 15); ; sig.Params = append(sig.Params, signature.Of(signature.Int).Params...) {
			s := mustEmit(t, Fixed, target, sig)
			mustPass(t, v, s)
			if *s.FrameWords*target.WordSize() > callconv.PageSize+32 {
				break
			}
		}
	}
}

func TestFarAddressesPass(t *testing.T) {
	v := newVerifier(t)
	sig := signature.MustParse("void f(String, Long, float, String, int)")
	for _, target := range callconv.Targets() {
		places := []Addresses{
			{Base: 0x1_0004, GetUTF: 0xf000_0000, ICMiss: 0x8001_0000},
			{Base: 0xf000_0000, GetUTF: 0x1_0000, ICMiss: 0xefff_0000},
		}
		if target.WordSize() == 8 {
			places = append(places, farAddresses(), Addresses{Base: 0x1_0000, GetUTF: 1 << 32, ICMiss: 0x7fff_ffff_0000})
		}
		for _, at := range places {
			s, err := Fixed.EmitAt(at, target, sig)
			if err != nil {
				t.Fatal(err)
			}
			mustPass(t, v, s)
		}
	}
}

func TestOriginalFailsExactlyItsDefects(t *testing.T) {
	v, target := newVerifier(t), callconv.X86()
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 1500 {
		sig := sweep.Random(random, i%12)
		has, words := map[signature.Kind]bool{}, 0
		for _, p := range sig.Params {
			has[p.Kind()] = true
			words += p.Kind().Unboxed().Slots()
		}
		var want []verify.CheckID
		if has[signature.BoxedByte] || has[signature.BoxedShort] {
			want = append(want, verify.ArgumentCheck)
		}
		if has[signature.String] && (words%4 == 1 || words%4 == 2) {
			want = append(want, verify.CallCheck)
		}
		if got := failedChecks(t, v, mustEmit(t, Original, target, sig)); !slices.Equal(got, want) {
			t.Errorf("%v fails %v, want %v", sig, got, want)
		}
	}
}
