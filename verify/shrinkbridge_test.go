package verify_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/internal/input/generator/generatortest"
	"github.com/stubcheck/stubcheck/internal/input/sweep/prototypes"
	"github.com/stubcheck/stubcheck/machtype"
	"github.com/stubcheck/stubcheck/prototype"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

// whenever misplaces every integer argument of the functions that it is true of.
func whenever(is func(machtype.Func) bool) func(*callconv.Convention, machtype.Func) {
	return func(to *callconv.Convention, f machtype.Func) {
		if is(f) {
			to.Ints = to.Ints[1:]
		}
	}
}

func takes(is func(*machtype.Type) bool) func(machtype.Func) bool {
	return func(f machtype.Func) bool {
		return slices.ContainsFunc(f.Params, func(p machtype.Param) bool { return is(p.Type) })
	}
}

func TestABridgesFailureShrinksToTheSmallestPrototype(t *testing.T) {
	const crowd = "struct In { float f; uint16_t h[3]; }; union U { struct In in; int64_t n; }; struct Big { double d; int32_t v[90]; }; struct Two { int64_t a, b; };" +
		"struct Two g(double x, union U u, uint16_t n, struct Big big, void *p, struct Two two, float, bool)"
	for _, c := range []struct {
		spoil func(*callconv.Convention, machtype.Func)
		want  string
	}{
		{generatortest.NoExtension, "void f(int8_t)"},
		{generatortest.OneRegisterShort, "void f(int32_t, int32_t, int32_t, int32_t, int32_t, int32_t)"},
		{generatortest.SwappedResults, "struct S0 { int32_t f0; int64_t f1; }; struct S0 f(void)"},
		{whenever(takes(func(t *machtype.Type) bool { return t.Kind == machtype.Union })), "union S0 { int32_t f0; }; void f(union S0)"},
		{whenever(takes(func(t *machtype.Type) bool { return t.Size > 100 })), "struct S0 { int32_t f0[26]; }; void f(int32_t, struct S0)"},
	} {
		shrinker := newVerifier(t, verify.Options{}).BridgeShrinker(generatortest.Misreading(c.spoil))
		s, result, err := shrinker.Verify(must(stub.NewBridge(new(callconv.Win64()), new(callconv.SysV()), crowd)))
		if err != nil || result.Status != verify.Fail || s.Title() != crowd {
			t.Fatalf("%s: %v, %+v", c.want, err, result)
		}
		for _, f := range result.Findings {
			if f.Reproducer != c.want {
				t.Errorf("%s\nshrinks to %s\nwant       %s", f.Problem, f.Reproducer, c.want)
			}
		}
	}
}

func TestEachShrunkPrototypeFailsTheSameCheck(t *testing.T) {
	from, to := new(callconv.AppleARM64()), new(callconv.AAPCS64())
	space := must(prototypes.NewSpace(from, to, prototype.C))
	v, generate := newVerifier(t, verify.Options{}), generatortest.Misreading(generatortest.OneRegisterShort)
	shrinker, failed := v.BridgeShrinker(generate), 0
	for random := rand.New(rand.NewPCG(1, 2)); failed < 4; {
		b := must(space.Bridge(space.Random(random)))
		if _, err := generate(b); err != nil {
			continue
		}
		_, result, err := shrinker.Verify(b)
		if err != nil {
			t.Fatal(err)
		}
		failed += min(len(result.Findings), 1)
		for _, f := range result.Findings {
			small := must(stub.NewBridge(from, to, f.Reproducer))
			again := must(v.Verify(must(generate(small))))
			if len(small.Prototype.Params) > len(to.Ints) || !slices.ContainsFunc(again.Findings, func(g verify.Finding) bool { return g.Check == f.Check }) {
				t.Errorf("%s\nshrinks to %s, which gives %v", b.Prototype, f.Reproducer, again.Findings)
			}
		}
	}
}

// Apple passes variadic arguments on the stack, so a bare jump is wrong for any.
func TestAVariadicPrototypeKeepsAFixedParameter(t *testing.T) {
	jump := func(b *stub.BridgeData) (*stub.Stub, error) {
		return &stub.Stub{Kind: stub.Bridge, Bridge: b, Base: 0x1000_0000, Code: []byte{0, 4, 0, 0x14}, Symbols: map[stub.Symbol]uint64{stub.Target: 0x1000_1000}}, nil
	}
	b := must(stub.NewBridge(new(callconv.AAPCS64()), new(callconv.AppleARM64()), "int f(char *, double, ..., int64_t, double)"))
	_, result, err := newVerifier(t, verify.Options{}).BridgeShrinker(jump).Verify(b)
	if err != nil || len(result.Findings) == 0 || result.Findings[0].Reproducer != "void f(int32_t, ..., int32_t)" {
		t.Error(err, result.Findings)
	}
}
