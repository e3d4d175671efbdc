package callconv_test

import (
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/signature"
)

func withPlainOops(target callconv.Target) callconv.Target {
	target.CompressedOops = false
	return target
}

func TestTargets(t *testing.T) {
	// Registers stand in the order of their hardware numbers.
	type facts struct {
		preserved, preservedPlain, calleeSaved, halfSaved, expectedClass, thread string
		word, shadow, redZone                                                    int
	}
	for name, want := range map[string]facts{
		"x86-32": {"esp ebp", "esp ebp", "ebx ebp esi edi", "", "eax", "", 4, 3 * 4096, 0},
		"x86-64": {"rsp rbp r12 r15", "rsp rbp r15", "rbx rbp r12 r13 r14 r15", "", "rax", "r15", 8, 20 * 4096, 128},
		"x86-64-win": {
			"rsp rbp r12 r15", "rsp rbp r15", "rbx rbp rsi rdi r12 r13 r14 r15 xmm6 xmm7 xmm8 xmm9 xmm10 xmm11 xmm12 xmm13 xmm14 xmm15",
			"", "rax", "r15", 8, 6 * 4096, 0,
		},
		"arm64": {
			"x27 x28 x29 sp", "x28 x29 sp", "x19 x20 x21 x22 x23 x24 x25 x26 x27 x28 x29",
			"v8 v9 v10 v11 v12 v13 v14 v15", "x9", "x28", 8, 20 * 4096, 0,
		},
	} {
		target, err := callconv.Lookup(name)
		if err != nil {
			t.Fatal(err)
		}
		names := func(set cpu.RegSet) string {
			var all []string
			for r := range set.All() {
				all = append(all, target.ISA.RegName(r))
			}
			return strings.Join(all, " ")
		}
		got := facts{
			names(target.Preserved()), names(withPlainOops(target).Preserved()), names(target.CalleeSaved), names(target.HalfSaved),
			names(cpu.SetOf(target.ExpectedClass)), names(cpu.SetOf(target.Thread)), target.WordSize(), target.ShadowSize(), target.RedZone,
		}
		if got != want {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got, want)
		}
	}
}

func TestLookupNamesTheChoices(t *testing.T) {
	if _, err := callconv.Lookup("sparc"); err == nil || !strings.Contains(err.Error(), "x86-32, x86-64, x86-64-win, arm64") {
		t.Errorf("got %v", err)
	}
}

func TestValidate(t *testing.T) {
	for _, target := range append(callconv.Targets(), x86At(callconv.SSE0), withPlainOops(callconv.X64())) {
		if err := target.Validate(); err != nil {
			t.Errorf("%s: %v", target.Name, err)
		}
	}
	for cause, spoil := range map[string]func(*callconv.Target){
		"no instruction set":                               func(t *callconv.Target) { *t = callconv.Target{} },
		"must be 0, 1 or 2":                                func(t *callconv.Target) { t.SSE = 3 },
		"sse 1 does not apply":                             func(t *callconv.Target) { *t = callconv.X64(); t.SSE = callconv.SSE1 },
		"compressed oops":                                  func(t *callconv.Target) { t.CompressedOops = true },
		"ExpectedClass: no register":                       func(t *callconv.Target) { t.ExpectedClass = cpu.NoReg },
		"ExpectedClass: xmm0 is of the wrong class":        func(t *callconv.Target) { t.ExpectedClass = cpu.Vector(0) },
		"Java.Ints: ecx is already used for ExpectedClass": func(t *callconv.Target) { t.ExpectedClass = cpu.RCX },
		"Thread: i386 has no register number 15":           func(t *callconv.Target) { t.Thread = cpu.R15 },
		"Java.Floats: eax is of the wrong class":           func(t *callconv.Target) { t.Java.Floats = []cpu.Reg{cpu.RAX} },
		"C.Ints: edx is already used for C.Ints":           func(t *callconv.Target) { t.C.Ints = []cpu.Reg{cpu.RDX, cpu.RDX} },
		"C.Ints: esp is already used":                      func(t *callconv.Target) { t.C.Ints = []cpu.Reg{cpu.RSP} },
		"HeapBase: r15 is already used for Thread":         func(t *callconv.Target) { *t = callconv.X64(); t.HeapBase = cpu.R15 },
		"CalleeSaved: has a register":                      func(t *callconv.Target) { t.CalleeSaved |= cpu.SetOf(cpu.R8) },
		"HalfSaved":                                        func(t *callconv.Target) { t.HalfSaved = cpu.SetOf(cpu.RBX) },
		"C.HomeArea is -4":                                 func(t *callconv.Target) { t.C.HomeArea = -4 },
		"red zone is -1":                                   func(t *callconv.Target) { t.RedZone = -1 },
		"pages are -1":                                     func(t *callconv.Target) { t.ShadowPages = -1 },
		"pages are 257":                                    func(t *callconv.Target) { t.ShadowPages = callconv.MaxShadowPages + 1 },
	} {
		target := callconv.X86()
		spoil(&target)
		if err := target.Validate(); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestObjectLayouts(t *testing.T) {
	type box struct{ value, size int }
	wide := []callconv.Target{callconv.X64(), callconv.X64Windows(), callconv.AArch64()}
	var plain []callconv.Target
	for _, target := range wide {
		plain = append(plain, withPlainOops(target))
	}
	for _, test := range []struct {
		targets       []callconv.Target
		class         callconv.ObjectLayout
		objectSize    int
		large, others box
	}{
		{[]callconv.Target{callconv.X86()}, callconv.ObjectLayout{ClassOffset: 4, ClassSize: 4}, 8, box{8, 16}, box{8, 16}},
		{wide, callconv.ObjectLayout{ClassOffset: 8, ClassSize: 4, ClassShift: 3}, 16, box{16, 24}, box{12, 16}},
		{plain, callconv.ObjectLayout{ClassOffset: 8, ClassSize: 8}, 16, box{16, 24}, box{16, 24}},
	} {
		for _, target := range test.targets {
			layout := target.Objects()
			if size := layout.Size(signature.Object); layout != test.class || size != test.objectSize {
				t.Errorf("%s: %+v in %d bytes, want %+v in %d", target.Name, layout, size, test.class, test.objectSize)
			}
			for k := signature.BoxedBoolean; k <= signature.BoxedDouble; k++ {
				want := test.others
				if k == signature.BoxedLong || k == signature.BoxedDouble {
					want = test.large
				}
				if got := (box{layout.ValueOffset(k), layout.Size(k)}); got != want {
					t.Errorf("%s, %+v: %s is %+v, want %+v", target.Name, layout, k, got, want)
				}
			}
		}
	}
}
