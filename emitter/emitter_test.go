package emitter

import (
	"slices"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/signature"
)

func repeated(k signature.Kind, count int) signature.Signature {
	return signature.Of(slices.Repeat([]signature.Kind{k}, count)...)
}

func TestFrameSizes(t *testing.T) {
	for title, want := range map[string]int{
		"x86-32 original: static void f()":                  8,
		"x86-32 original: static void f(int)":               16,
		"x86-32 original: static void f(String)":            272,
		"x86-32 original: static void f(int, long, String)": 280,

		// Only a frame that would misalign its calls is padded.
		"x86-32: static void f()":                  8,
		"x86-32: static void f(int)":               16,
		"x86-32: static void f(String)":            280,
		"x86-32: static void f(int, long, String)": 280,

		// Without a String, the frame holds only the linkage and what the probe finds on the stack.
		"x86-64: void f(Long, float, Byte, double, Object, int)":          16,
		"x86-64: void f(Long, float, Byte, double, Object, int, int)":     16 + 16,
		"x86-64-win: void f(Long, float, Byte, double)":                   16 + 32,
		"arm64: void f(Long, float, Byte, double, Object, int, int, int)": 16,
		"x86-64: static void f(String)":                                   16 + 256,
		"x86-64-win: static void f(String)":                               16 + 256 + 32,
	} {
		s := emitAsTitled(t, title)
		if got := *s.FrameWords * s.Target.WordSize(); got != want {
			t.Errorf("%s: the frame has %d bytes, want %d", title, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	type request struct {
		variant Variant
		at      Addresses
		callconv.Target
		sig signature.Signature
	}
	for _, test := range []struct {
		want   string
		change func(*request)
	}{
		{`unknown emitter "best"`, func(r *request) { r.variant = "best" }},
		{"original emitter does not apply to x86-64", func(r *request) { r.variant = Original }},
		{"no instruction set", func(r *request) { r.Target = callconv.Target{} }},
		{"sse 1 does not apply", func(r *request) { r.SSE = callconv.SSE1 }},
		{"parameter 1 is void", func(r *request) { r.sig = signature.Of(signature.Int, signature.Void) }},
		{"256 parameter slots", func(r *request) { r.sig = repeated(signature.Long, 128) }},

		{"ExpectedClass", func(r *request) { r.ExpectedClass = cpu.NoReg }},
		{"Java.Ints", func(r *request) { r.Java.Ints = []cpu.Reg{cpu.RAX} }},
		{"Java.Ints", func(r *request) { r.Java.Ints = []cpu.Reg{cpu.RDX, cpu.RDX} }},
		{"Java.Floats", func(r *request) { r.Java.Floats = []cpu.Reg{cpu.Vector(16)} }},
		{"C.Ints", func(r *request) { r.C.Ints = []cpu.Reg{cpu.R15} }},
		{"a C callee must keep", func(r *request) { r.Thread = cpu.R11 }},
		{"home area of 8 bytes", func(r *request) { r.C.HomeArea = 8 }},
		{"two general registers", func(r *request) { r.C.Ints = []cpu.Reg{cpu.RAX, cpu.RBX, cpu.R10, cpu.R11, cpu.R13, cpu.R14} }},
		{"two general registers", func(r *request) {
			r.Target = callconv.X86()
			r.Java.Ints = []cpu.Reg{cpu.RCX, cpu.RDX, cpu.RBX, cpu.RSI, cpu.RDI}
		}},

		{"lies inside the code", func(r *request) { r.at.GetUTF = r.at.Base + 1 }},
		{"does not fit below", func(r *request) { r.Target, r.at.Base = callconv.X86(), 1<<32 }},
		{"address 0x100000000 does not fit 32 bits", func(r *request) { r.Target, r.at.GetUTF = callconv.X86(), 1<<32 }},
		{"not a multiple of 4", func(r *request) { r.Target, r.at.Base = callconv.AArch64(), 0x1002 }},
		{"not a multiple of 4", func(r *request) { r.Target, r.at.GetUTF = callconv.AArch64(), 0x1002 }},
	} {
		r := request{Fixed, DefaultAddresses(), callconv.X64(), signature.Of(signature.String)}
		test.change(&r)
		if s, err := r.variant.EmitAt(r.at, r.Target, r.sig); s != nil || err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got the error %v, want one with %q", err, test.want)
		}
	}
}

func BenchmarkEmit(b *testing.B) {
	sigs := make([]signature.Signature, 256)
	c := randomChoices(len(sigs) * 8)
	for i := range sigs {
		sigs[i] = signature.Of(c.kinds(8)...)
	}
	for _, target := range callconv.Targets() {
		b.Run(target.Name, func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if _, err := Emit(target, sigs[i%len(sigs)]); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
