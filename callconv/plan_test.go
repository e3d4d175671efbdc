package callconv_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/signature"
)

func x86At(level callconv.SSE) callconv.Target {
	target := callconv.X86()
	target.SSE = level
	return target
}

// places spells registers by name and stack slots by offset.
func places(isa cpu.ISA, locations ...callconv.Location) string {
	var words []string
	for _, l := range locations {
		words = append(words, strings.TrimSuffix(strings.TrimPrefix(l.Format(isa), "[sp+"), "]"))
	}
	return strings.Join(words, " ")
}

func TestProbePlan(t *testing.T) {
	const (
		mixed      = "static void f(Object, int, long, Object)"
		floating   = "static void f(float, float, double, int)"
		crowded    = "static void f(int, int, int, long, double, double, double, float)"
		integers   = "static void f(int, long, Object, byte, String, Long, char, short, int[], boolean)"
		manyFloats = "static (FDFDFDFDFID)V"
	)
	for _, test := range []struct {
		target           callconv.Target
		sig, java, probe string
		probeStack       int
	}{
		{x86At(callconv.SSE2), mixed, "ecx edx 0 8", "0 4 8 16", 20},
		{x86At(callconv.SSE1), mixed, "ecx edx 0 8", "0 4 8 16", 20},
		{x86At(callconv.SSE0), mixed, "ecx edx 0 8", "0 4 8 16", 20},
		{x86At(callconv.SSE2), floating, "xmm1 0 xmm0 ecx", "0 4 8 16", 20},
		{x86At(callconv.SSE1), floating, "xmm0 xmm1 0 ecx", "0 4 8 16", 20},
		{x86At(callconv.SSE0), floating, "8 12 0 ecx", "0 4 8 16", 20},
		{callconv.X86(), crowded, "ecx edx 16 0 xmm0 xmm1 8 20", "0 4 8 12 20 28 36 44", 48},
		{callconv.X86(), "static void f(Long, Double, Float, byte)", "ecx edx 0 4", "0 8 16 20", 24},
		{callconv.X86(), "void f(int, int, long)", "ecx edx 8 0", "0 4 8", 16},

		{callconv.X64(), integers, "rsi rdx rcx r8 r9 rdi 0 8 16 24", "rdi rsi rdx rcx r8 r9 0 8 16 24", 32},
		{callconv.X64(), manyFloats, "xmm0 xmm1 xmm2 xmm3 xmm4 xmm5 xmm6 xmm7 0 rsi 8", "rdi rsi rdx rcx r8 r9 0 8 16 24 32", 40},
		{callconv.X64(), "void f(double, int)", "rsi xmm0 rdx", "rdi rsi", 0},

		{callconv.X64Windows(), integers, "rdx r8 r9 rdi rsi rcx 0 8 16 24", "rcx rdx r8 r9 32 40 48 56 64 72", 80},
		{callconv.X64Windows(), manyFloats, "xmm0 xmm1 xmm2 xmm3 xmm4 xmm5 xmm6 xmm7 0 rdx 8", "rcx rdx r8 r9 32 40 48 56 64 72 80", 88},
		{callconv.X64Windows(), "void f()", "rdx", "", 32},

		{callconv.AArch64(), integers, "x1 x2 x3 x4 x5 x6 x7 x0 0 8", "x0 x1 x2 x3 x4 x5 x6 x7 0 8", 16},
		{callconv.AArch64(), manyFloats, "v0 v1 v2 v3 v4 v5 v6 v7 0 x1 8", "x0 x1 x2 x3 x4 x5 x6 x7 0 8 16", 24},
		{callconv.AArch64(), "void f(float, Float)", "x1 v0 x2", "x0 x1", 0},
	} {
		plan := test.target.ProbePlan(signature.MustParse(test.sig))
		java, probe := places(plan.ISA, incoming(plan)...), places(plan.ISA, plan.Out.Args...)
		if java != test.java || probe != test.probe || plan.Out.StackSize != test.probeStack {
			t.Errorf("%s, sse %d, %s:\n got %s -> %s in %d bytes\nwant %s -> %s in %d bytes",
				test.target.Name, test.target.SSE, test.sig, java, probe, plan.Out.StackSize, test.java, test.probe, test.probeStack)
		}
	}
}

// incoming lists the Java locations, the receiver's first.
func incoming(plan callconv.Plan) []callconv.Location {
	if plan.Signature.Static {
		return plan.Java.Args
	}
	return append([]callconv.Location{plan.Receiver}, plan.Java.Args...)
}

func TestNativePlanFollowsSystemV(t *testing.T) {
	for sig, want := range map[string]string{
		"static ()V":                            "",
		"(IFLjava/lang/Double;DJ[IB)V":          "rdx xmm0 rcx xmm1 r8 r9 0",
		"static (DDDDDDDDFIIIILjava/io/File;)V": "xmm0 xmm1 xmm2 xmm3 xmm4 xmm5 xmm6 xmm7 0 rdx rcx r8 r9 8",
	} {
		plan := callconv.X64().NativePlan(signature.MustParse(sig))
		if leading, got := places(plan.ISA, plan.Leading...), places(plan.ISA, plan.Out.Args...); leading != "rdi rsi" || got != want {
			t.Errorf("%s: got %s, then %s; want rdi rsi, then %s", sig, leading, got, want)
		}
	}
}

func TestLocationsNeverOverlap(t *testing.T) {
	targets := append(callconv.Targets(), x86At(callconv.SSE0), x86At(callconv.SSE1))
	floating := rapid.SampledFrom([]signature.Kind{signature.Float, signature.Double})
	kinds := rapid.SliceOfN(rapid.OneOf(floating, rapid.SampledFrom(signature.Kinds())), 0, 127)
	rapid.Check(t, func(t *rapid.T) {
		sig := signature.Of(kinds.Draw(t, "kinds")...)
		sig.Static = rapid.Bool().Draw(t, "static")
		for _, target := range targets {
			probe, native := target.ProbePlan(sig), target.NativePlan(sig)
			for side, err := range map[string]error{
				"Java":   checkTiling(target, incoming(probe), 0, probe.Java.StackSize),
				"probe":  checkTiling(target, probe.Out.Args, target.C.HomeArea, probe.Out.StackSize),
				"native": checkTiling(target, append(native.Out.Args, native.Leading...), target.C.HomeArea, native.Out.StackSize),
			} {
				if err != nil {
					t.Errorf("%s, sse %d, %s side of %s: %v", target.Name, target.SSE, side, sig, err)
				}
			}
		}
	})
}

// checkTiling wants each register used once at most, and each stack byte from low to high exactly once.
func checkTiling(target callconv.Target, locations []callconv.Location, low, high int) error {
	regs, bytes := target.Preserved()|cpu.SetOf(target.ExpectedClass), map[int]bool{}
	for i, l := range locations {
		if !l.OnStack() {
			if regs.Has(l.Reg) {
				return fmt.Errorf("location %d takes %s, which is in use", i, l.Format(target.ISA))
			}
			regs |= cpu.SetOf(l.Reg)
			continue
		}
		for at := l.Offset; at < l.Offset+l.Size; at++ {
			if bytes[at] || at < low || at >= high {
				return fmt.Errorf("location %d takes byte %d, which is in use or outside %d to %d", i, at, low, high)
			}
			bytes[at] = true
		}
	}
	if len(bytes) != high-low {
		return fmt.Errorf("only %d of the bytes from %d to %d are used", len(bytes), low, high)
	}
	return nil
}

func TestNativePlanOnWindowsGoesByPosition(t *testing.T) {
	for sig, want := range map[string]string{"static (DI)V": "xmm2 r9", "(IFDJ)V": "r8 xmm3 32 40"} {
		plan := callconv.X64Windows().NativePlan(signature.MustParse(sig))
		if got := places(plan.ISA, plan.Out.Args...); got != want {
			t.Errorf("%s: got %s, want %s", sig, got, want)
		}
	}
}

func TestNativePlanPlacesTheResult(t *testing.T) {
	for _, test := range []struct {
		target    callconv.Target
		sig, want string
	}{
		{callconv.X64(), "()V", ""},
		{callconv.X64(), "()J", "rax rax"},
		{callconv.X64Windows(), "()F", "xmm0 xmm0"},
		{callconv.AArch64(), "()[I", "x0 x0"},
		{callconv.AArch64(), "()D", "v0 v0"},
		{callconv.X86(), "()J", "eax edx eax edx"},
		{callconv.X86(), "()D", "xmm0 st0"},
		{x86At(callconv.SSE1), "()D", "st0 st0"},
		{x86At(callconv.SSE1), "()F", "xmm0 st0"},
		{x86At(callconv.SSE0), "()F", "st0 st0"},
	} {
		plan := test.target.NativePlan(signature.MustParse(test.sig))
		all := []callconv.Location{plan.JavaResult, plan.JavaResultHigh, plan.OutResult, plan.OutResultHigh}
		if got := places(plan.ISA, slices.DeleteFunc(all, func(l callconv.Location) bool { return l.Size == 0 })...); got != test.want {
			t.Errorf("%s, sse %d, %s: got %s, want %s", test.target.Name, test.target.SSE, test.sig, got, test.want)
		}
	}
}

func TestRoutinePlan(t *testing.T) {
	for i, want := range []string{"0 4 eax", "rdi rsi rax", "rcx rdx rax", "x0 x1 x0"} {
		target := callconv.Targets()[i]
		if got := places(target.ISA, append(target.RoutinePlan(2).Args, target.RoutineResult())...); got != want {
			t.Errorf("%s: got %s, want %s", target.Name, got, want)
		}
	}
}

func BenchmarkPlans(b *testing.B) {
	sig := signature.MustParse("static long f(int, long, Object, byte, String, double, float, Long)")
	for _, target := range callconv.Targets() {
		for name, plan := range map[string]func(signature.Signature) callconv.Plan{"probe": target.ProbePlan, "native": target.NativePlan} {
			b.Run(target.Name+"/"+name, func(b *testing.B) {
				for b.Loop() {
					plan(sig)
				}
			})
		}
	}
}
