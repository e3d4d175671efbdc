package verify_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

const mixed = "void f(Byte b, String s, long l)"

var (
	x86     = callconv.X86()
	x64     = callconv.X64()
	windows = callconv.X64Windows()
	arm64   = callconv.AArch64()
	large   = "static void f(" + strings.Repeat("String, ", 99) + "String)"
)

// Each case corrupts a good stub so that it breaks one clause of the contract.
var corruptions = []struct {
	check  verify.CheckID
	name   string
	target callconv.Target
	line   string
	edit   edit
}{
	{"argument", "zero extension of a Byte", x86, mixed, replace("movsx edx", "0fb65208")},
	{"argument", "no zero for a null box", x86, mixed, replace("mov dword [esp], 0x0", "")},
	{"argument", "a long's high half lost", x86, mixed, replace("mov dword [esp+0xc], ebx", "")},
	{"argument", "a long moved as 32 bits", windows, mixed, replace("mov r8, rdi", "4189f8")},
	{"argument", "null tested in the low half", windows, "static void f(Long)", replace("test rcx, rcx", "85c9")},
	{"argument", "null tested in the low byte", x86, "void f(int, Boolean, Long)", replace("test eax, eax", "84c0")},
	{"argument", "null tested against another register", x64, "static void f(Long)", replace("test rdi, rdi", "4885df")},
	{"argument", "an argument left in a register that get_utf destroys", arm64, mixed, replace("mov x2, x21", "e20304aa")},

	{"string", "no call of get_utf", x86, mixed, replace("call get_utf", "")},
	{"string", "no zero for null", x86, mixed, replace("mov dword [esp+0x4], 0x0", "")},
	{"string", "two Strings in one buffer", x86, "static void f(String, String)", replace("lea eax, [esp+0x108]", "8d442408")},
	{"string", "a pointer cut to 32 bits", windows, mixed, replace("mov rdx, r13", "4489ea")},

	{"probe", "not a nop", x86, mixed, func(_ testing.TB, s *stub.Stub) { s.PatchOffset++ }},
	{"probe", "a 0x90 inside an instruction", x86, "static void f(int)", func(t testing.TB, s *stub.Stub) {
		beforeReturn("b090")(t, s)
		s.PatchOffset += 2
	}},
	{"probe", "skipped for null", x86, "static void f(Integer)", func(t testing.TB, s *stub.Stub) { find(t, s, "jz @5").Bytes[2]++ }},
	{"probe", "run twice", x86, "static void f()", func(t testing.TB, s *stub.Stub) {
		beforeReturn("81fe78563412 be78563412 75f2")(t, s) // cmp esi, n; mov esi, n; jne back to the probe
	}},

	{"entry", "a short first instruction", x86, "static void f()", func(t testing.TB, s *stub.Stub) {
		s.Target.ShadowPages = 0
		replace("mov dword [esp-", "")(t, s)
	}},
	{"entry", "misaligned", x64, "static void f()", func(_ testing.TB, s *stub.Stub) { s.Base += 4 }},
	{"entry", "not a nop on arm64", arm64, mixed, replace("nop", "e803082a")},

	{"class-check", "never misses", x86, mixed, replace("jz @16", "eb0b")},
	{"class-check", "always misses", x86, mixed, replace("jz @16", "")},
	{"class-check", "a hit lands past the verified entry", x86, mixed, func(t testing.TB, s *stub.Stub) {
		s.Target.ShadowPages = 0
		replace("mov dword [esp-", "0f1f8000000000")(t, s)
		find(t, s, "jz @16").Bytes[2] += 7
	}},
	{"class-check", "accepts greater classes", x86, mixed, replace("jz @16", "760b")},
	{"class-check", "compares 32 bits", windows, mixed, replace("cmp rax, rbx", "39d8")},
	{"class-check", "reads the wrong register", windows, mixed, replace("mov ebx, dword [rdx", "8b5908")},
	{"class-check", "calls ic_miss", x86, mixed, replace("jmp ic_miss", "e8f2000010")},
	{"class-check", "destroys an argument on a miss", arm64, mixed, func(t testing.TB, s *stub.Stub) {
		replace("mov x8, #0x100", "042080d2")(t, s)
		replace("movk x8", "0400a4f2")(t, s)
		replace("br x8", "80001fd6")(t, s)
	}},

	{"stack-bang", "none", x86, mixed, replace("mov dword [esp-", "0f1f8000000000")},
	{"stack-bang", "a byte short", x86, mixed, replace("mov dword [esp-", "89842401d0ffff")},
	{"stack-bang", "a stride over a page", x86, large, replace("sub ebx, 0x1000", "81eb10100000")},
	{"stack-bang", "a frame deeper than the whole stack", x86, "static void f()", func(_ testing.TB, s *stub.Stub) {
		*s = *handWritten("static void f()", "81ec00008000 | 81c400008000 c3")
		s.Target.ShadowPages = 3
	}},

	{"frame", "the saved FP changed for a moment", x86, "static void f()", func(_ testing.TB, s *stub.Stub) {
		s.Code = slices.Insert(s.Code, s.PatchOffset, unhex("f65503 f65503")...) // not byte [ebp+3], twice
		s.PatchOffset += 6
	}},
	{"frame", "frame_words off by one", x86, mixed, func(_ testing.TB, s *stub.Stub) { *s.FrameWords++ }},
	{"frame", "frame_complete too early", x86, mixed, func(t testing.TB, s *stub.Stub) { *s.FrameComplete = find(t, s, "mov ebp").Offset }},
	{"frame", "frame_complete inside an instruction", x86, mixed, func(_ testing.TB, s *stub.Stub) { *s.FrameComplete++ }},
	{"frame", "FP lent out for a moment", x86, "static void f(int, int)", func(t testing.TB, s *stub.Stub) {
		s.Code = slices.Insert(s.Code, s.PatchOffset, unhex("95 95")...)
		s.PatchOffset += 2
	}},
	{"frame", "an argument in the return address's place", x86, "static void f(int)", func(_ testing.TB, s *stub.Stub) {
		*s = *handWritten("static void f(int)", "5e 51 | 58 56 c3")
	}},

	{"call", "misaligned", x86, mixed, func(t testing.TB, s *stub.Stub) {
		replace("sub esp, 0x110", "81ec18010000")(t, s)
		*s.FrameWords += 2
	}},
	{"call", "null for get_utf", x86, "static void f(String)", func(t testing.TB, s *stub.Stub) {
		replace("test ecx, ecx", "85e4")(t, s)
	}},
	{"call", "a buffer in the home area", windows, mixed, replace("lea rdx, [rsp+0x20]", "488d542418")},
	{"call", "a misaligned arm64 SP in use", arm64, "static void f()", beforeReturn("ff2300d1 ff0300f9 ff230091")},

	{"preserved", "the thread", x64, mixed, beforeReturn("4d31ff")},
	{"preserved", "the heap base", arm64, mixed, beforeReturn("3b0080d2")},
	{"preserved", "the direction flag", x86, mixed, beforeReturn("fd")},
	{"preserved", "the rounding mode", x86, mixed, beforeReturn("68803f0000 0fae1424 58")},
	{"preserved", "fpcr", arm64, mixed, beforeReturn("0808a0d2 08441bd5")},
	{"preserved", "SP", x86, "static void f(int)", func(_ testing.TB, s *stub.Stub) { s.Code = append(s.Code[:len(s.Code)-1], 0xc2, 4, 0) }},

	{"memory", "a write to the caller's frame", x86, "static void f(int)", beforeReturn("894508")},
	{"memory", "a write to the thread", x64, mixed, beforeReturn("498907")},
	{"memory", "a write to the receiver", x86, "void f()", beforeReturn("8901")},
	{"memory", "a write to the code", x86, mixed, beforeReturn("a200000010")},
	{"memory", "a read past a box", x64, "static void f(Float)", func(t testing.TB, s *stub.Stub) {
		replace("jz @", "7407 488b7f0c 89ff 90")(t, s) // the load takes 8 bytes, and is narrowed
	}},
	{"memory", "a store below SP", windows, mixed, beforeReturn("48894424f8")},
	{"memory", "a store below the red zone", x64, mixed, beforeReturn("8884247fffffff")},
	{"memory", "data kept below SP for a moment", x86, mixed, beforeReturn("55 83c404 83ec04 5d")},
	{"memory", "the return address below SP for a moment", x86, "static void f()", func(_ testing.TB, s *stub.Stub) {
		*s = *handWritten("static void f()", "| 83c404 83ec04 c3")
	}},
	{"memory", "an incoming argument below SP for a moment", x86, "static void f(long)", func(_ testing.TB, s *stub.Stub) {
		*s = *handWritten("static void f(long)", "5e 83c404 83ec04 56 ff742408 ff742408 | 83c408 c3")
	}},
	{"memory", "the upper bytes of a word below SP for a moment", x86, "static void f(int)", func(_ testing.TB, s *stub.Stub) {
		*s = *handWritten("static void f(int)", "51 83c404 83ec04 880c24 | 58 c3")
	}},
	{"memory", "SP far from the stack at the probe", x86, "static void f()", func(_ testing.TB, s *stub.Stub) {
		*s = *handWritten("static void f()", "89e6 bc00100000 | 89f4 c3")
	}},
	{"memory", "SP in the caller's frame for a moment", x86, "static void f()", func(_ testing.TB, s *stub.Stub) {
		*s = *handWritten("static void f()", "| 59 83c404 83ec04 ffe1")
	}},
	{"memory", "SP without its high half", x64, "static void f()", beforeReturn("83ec10")},
	{"memory", "a bang that is too deep", x86, "static void f()", replace("mov dword [esp-", "8984240000ffff")},

	{"completion", "no null test", x86, "static void f(Integer)", replace("jz @5", "")},
	{"completion", "an endless loop", x86, mixed, beforeReturn("ebfe")},
	{"completion", "a system call", x64, mixed, beforeReturn("0f05")},
	{"completion", "a stray breakpoint", arm64, mixed, beforeReturn("000020d4")},
	{"completion", "a return to the saved FP", x86, mixed, replace("pop ebp", "")},
	{"completion", "a store across the start of the code", x86, "static void f()", beforeReturn("a3feffff0f")},
	{"completion", "misaligned movaps", x64, "static void f()", beforeReturn("0f294424e8")},
}

func TestEachCorruptionFailsOneCheck(t *testing.T) {
	v := newVerifier(t, verify.Options{})
	covered := map[verify.CheckID]bool{}
	for _, c := range corruptions {
		covered[c.check] = true
		t.Run(string(c.check)+"/"+c.name, func(t *testing.T) {
			s := emit(c.target, c.line)
			if r := must(v.Verify(s)); r.Status != verify.Pass || len(r.Unchecked) > 0 {
				t.Fatalf("before the change: %+v", r)
			}
			c.edit(t, s)
			r := must(v.Verify(s))
			if r.Status != verify.Fail || !slices.Equal(failedChecks(r), []verify.CheckID{c.check}) {
				t.Fatalf("%s: %v", r.Status, r.Findings)
			}
			_, pin, err := signature.Parse(r.Findings[0].Reproducer)
			if err != nil {
				t.Fatal(err)
			}
			if trace := must(v.Trace(s, pin)); len(trace.Findings) == 0 {
				t.Errorf("the frame of %q passes", r.Findings[0].Reproducer)
			}
			skipping := must(newVerifier(t, verify.Options{Skip: []verify.CheckID{c.check}}).Verify(s))
			if slices.Contains(failedChecks(skipping), c.check) || !slices.Contains(skipping.Unchecked, verify.Unchecked{Check: c.check, Reason: "skipped"}) {
				t.Errorf("with the check skipped: %+v", skipping)
			}
		})
	}
	for _, check := range verify.Checks() {
		if slices.Contains(check.Kinds, stub.DTrace) && !covered[check.ID] {
			t.Errorf("no corruption fails %s", check.ID)
		}
	}
}

func TestOtherStylesPass(t *testing.T) {
	v := newVerifier(t, verify.Options{})
	for name, s := range map[string]*stub.Stub{
		"frameless, by pushes":           handWritten("static void f(int, int)", "52 51 | 58 58 c3"),
		"a wide load narrowed":           handWritten("static void f(Byte)", "31c0 e306 8b4108 0fbec0 50 | 58 c3"),
		"a return through a register":    handWritten("static void f(int)", "51 | 58 5e ffe6"),
		"incoming arguments overwritten": handWritten("static void f(long)", "ff742408 ff742408 894c240c | 83c408 c3"),
		"a constant in the code":         handWritten("static void f(Object)", "ff350e000010 | 58 c3 00000000"),
	} {
		if r := must(v.Verify(s)); r.Status != verify.Pass {
			t.Errorf("%s: %s %s %v", name, r.Status, r.Reason, r.Findings)
		}
	}
}

func TestAFaultBehindAConstantIsFound(t *testing.T) {
	s := handWritten("static void f(int)", "81f9efbe0d00 7501 41 51 | 58 c3") // adds 1 to 0xdbeef alone
	r := must(newVerifier(t, verify.Options{}).Verify(s))
	if len(r.Findings) != 1 || !strings.HasSuffix(r.Findings[0].Reproducer, "with 900847") {
		t.Errorf("%s: %v", r.Status, r.Findings)
	}
}

func TestAStubThatReadsItsProbeRunsEveryFrameUnpatched(t *testing.T) {
	// With no trap in place, and only for a negative argument, it destroys ebp.
	s := handWritten("static void f(int)", "51 | 58 803d0600001090 7505 85c0 7901 45 c3")
	v := newVerifier(t, verify.Options{})
	r := must(v.Verify(s))
	if !slices.Equal(failedChecks(r), []verify.CheckID{"probe", "preserved"}) {
		t.Fatalf("%s: %v", r.Status, r.Findings)
	}
	_, pin, _ := signature.Parse(r.Findings[0].Reproducer)
	if trace := must(v.Trace(s, pin)); len(trace.Findings) != 2 {
		t.Errorf("the frame of %q shows %v", r.Findings[0].Reproducer, trace.Findings)
	}
}

func TestACarryThatIsDroppedIsFound(t *testing.T) {
	for name, s := range map[string]*stub.Stub{
		"from a pointer's low byte": handWritten("static void f(Integer)", "e305 80c108 8b09 51 | 58 c3"),
		"from a pointer's low half": handWritten("static void f(Integer)", "e306 6683c108 8b09 51 | 58 c3"),
		"from SP's low half":        handWritten("static void f(int)", "89e6 6683ec10 890c24 | 89f4 c3"),
	} {
		if r := must(newVerifier(t, verify.Options{}).Verify(s)); r.Status != verify.Fail {
			t.Errorf("%s: %s after %d frames", name, r.Status, r.Frames)
		}
	}
}

func TestAFaultInATableIsFound(t *testing.T) {
	table := make([]byte, 256)
	for i := range table {
		table[i] = byte(i)
	}
	table[0x42]++
	for name, lookUp := range map[string]string{"by a base": "0fb6c1 0fbe8013000010 90", "by an index": "0fb6c1 0fbe040513000010"} {
		s := handWritten("static void f(byte)", lookUp+"50 |")
		s.Code = append(append(s.Code[:s.PatchOffset+1], 0x58, 0xc3), table...)
		binary.LittleEndian.PutUint32(s.Code[bytes.Index(s.Code, unhex("13000010")):], uint32(stub.DefaultBase+len(s.Code)-len(table)))
		r := must(newVerifier(t, verify.Options{}).Verify(s))
		if len(r.Findings) != 1 || !strings.HasSuffix(r.Findings[0].Reproducer, "with 66") {
			t.Errorf("%s: %s: %v", name, r.Status, r.Findings)
		}
	}
}

func TestWhatCannotBeJudgedNeverPasses(t *testing.T) {
	unknown := emit(x86, mixed)
	unknown.Symbols = map[stub.Symbol]uint64{"get_utf16": stub.DefaultGetUTF, stub.ICMiss: stub.DefaultICMiss}
	for _, test := range []struct {
		stub   *stub.Stub
		skip   []verify.CheckID
		reason string
	}{
		{handWritten("static void f(float)", "50 f30f110424 d90424 d9fa d91c24 | 58 c3"), nil, "fsqrt"},
		{unknown, nil, "get_utf16"},
		{handWritten("static void f()", "b80a000010"+strings.Repeat("83c005 ffe0", 1001)+"| c3"), nil, "more than 1000 computed targets"},
		{handWritten("static void f()", "0f0b | c3"), []verify.CheckID{"completion"}, "skipped"},
		{handWritten("static void f(int)", "c3 |"), []verify.CheckID{"probe"}, "skipped"},
	} {
		r := must(newVerifier(t, verify.Options{Skip: test.skip}).Verify(test.stub))
		if r.Status != verify.Unsupported || !strings.Contains(r.Reason, test.reason) {
			t.Errorf("want unsupported for %s; got %s, %q, %v", test.reason, r.Status, r.Reason, r.Findings)
		}
	}
}

func TestTheMostSymbolsFitTheEngine(t *testing.T) {
	for _, target := range callconv.Targets() {
		s := emit(target, mixed)
		for i := uint64(0); len(s.Symbols) < stub.MaxSymbols; i++ {
			s.Symbols[stub.Symbol(fmt.Sprint("unused", i))] = 0x3000_0000 + i<<16
		}
		if r := must(newVerifier(t, verify.Options{}).Verify(s)); r.Status != verify.Pass {
			t.Errorf("%s: %s %v", target.Name, r.Status, r.Findings)
		}
	}
}
