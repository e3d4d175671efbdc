package disasm

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/cpu"
)

func TestDecodeAndFormat(t *testing.T) {
	const at = 0x1000
	name := func(address uint64) string { return map[uint64]string{0x2000: "far"}[address] }
	tests := []struct {
		isa   cpu.ISA
		code  string
		len   int
		class Class
		text  string
	}{
		{cpu.I386, "8b4908", 3, Trusted, "mov ecx, dword [ecx+0x8]"},
		{cpu.I386, "e8fb0f0000", 5, Trusted, "call far"},
		{cpu.I386, "74fe", 2, Trusted, "jz 0x1000"},
		{cpu.I386, "2e8903", 3, Untrusted, "mov dword cs:[ebx], eax"},
		{cpu.I386, "2e8db42600000000", 8, Trusted, ""},
		{cpu.I386, "66c3", 2, Untrusted, ""},
		{cpu.I386, "0f6ec0", 3, Untrusted, "movd mmx0, eax"},
		{cpu.I386, "8ed8", 2, Untrusted, ""},
		{cpu.I386, "8dc0", 1, Undefined, ""},
		{cpu.I386, "b801", 2, Undefined, ""},
		{cpu.AMD64, "64488b042500000000", 9, Trusted, "mov rax, qword fs:[0x0]"},
		{cpu.AMD64, "c5f877c3", 3, Trusted, "vzeroupper"},
		{cpu.AMD64, "c5fc7790", 3, Untrusted, "vzeroall"},
		{cpu.AMD64, "f30f1efac3", 4, Trusted, "endbr64"},
		{cpu.AMD64, "c5fb1005f80f0000", 8, Trusted, "vmovsd xmm0, qword [far]"},
		{cpu.AMD64, "c5f210c2", 4, Untrusted, ""}, // vmovss xmm0, xmm1, xmm2
		{cpu.AMD64, "c5fa10c2", 4, Trusted, ""},   // vmovss xmm0, xmm0, xmm2
		{cpu.AMD64, "c5fe7f00", 4, Untrusted, ""}, // a 32-byte store
		{cpu.AMD64, "c5f21100", 4, Undefined, ""}, // a store with a second source
		{cpu.AMD64, "c4e2f1f7c2", 5, Untrusted, "shlx rax, rdx, rcx"},
		{cpu.AMD64, "64c5fc10448810", 7, Untrusted, "vmovups ymm0, ymmword fs:[rax+4*rcx+0x10]"},
		{cpu.AMD64, "f3c3", 2, Trusted, ""},
		{cpu.AMD64, "66662e0f1f840000000000", 11, Trusted, ""},
		{cpu.AMD64, "f0480fb11a", 5, Trusted, ""},
		{cpu.AMD64, "f083042400", 5, Trusted, ""},
		{cpu.AMD64, "660f6ec0", 4, Trusted, ""},
		{cpu.AMD64, "660f4cc1", 4, Trusted, ""},
		{cpu.AMD64, "f30fbdc1", 4, Trusted, "lzcnt eax, ecx"},
		{cpu.AMD64, "f20f28c1", 1, Untrusted, ""},
		{cpu.AMD64, "0fa2", 2, Untrusted, "cpuid"},
		{cpu.AMD64, "0690", 1, Undefined, ""},
		{cpu.AMD64, "0f05", 2, SystemCall, "syscall"},
		{cpu.AMD64, "cc", 1, Trap, ""},
		{cpu.AMD64, "c2f87f", 3, Trusted, "ret 0x7ff8"},
		{cpu.AMD64, "c20080", 3, Untrusted, "ret 0x8000"},
		{cpu.AMD64, "660f1600", 4, Trusted, ""},     // movhpd from memory
		{cpu.AMD64, "660f16c1", 4, Undefined, ""},   // and from a register
		{cpu.AMD64, "660fc300", 4, Untrusted, ""},   // a 16-bit movnti
		{cpu.AMD64, "66f20f2c1f", 5, Untrusted, ""}, // cvttsd2si with two selecting prefixes
		{cpu.AMD64, "66f30fbdc1", 5, Trusted, "lzcnt ax, cx"},
		{cpu.AMD64, "d3e0", 2, Trusted, "shl eax, cl"},
		{cpu.AMD64, "c12003", 3, Trusted, "shl dword [rax], 0x3"},
		{cpu.AMD64, "d320", 2, Untrusted, "shl dword [rax], cl"},
		{cpu.AMD64, "0fa41803", 4, Untrusted, "shld dword [rax], ebx, 0x3"},
		{cpu.AMD64, "409f", 2, Untrusted, "lahf"},
		{cpu.AMD64, "44c60001", 4, Untrusted, "mov byte [rax], 0x1"},
		{cpu.AMD64, "e100", 2, Untrusted, "loope 0x1002"},
		{cpu.AMD64, "f30f58c1", 4, Untrusted, "addss xmm0, xmm1"},
		{cpu.AMD64, "f20f5ac1", 4, Untrusted, "cvtsd2ss xmm0, xmm1"},
		{cpu.AMD64, "f0f718", 3, Untrusted, "lock neg dword [rax]"},
		{cpu.AMD64, "660f3800c1", 5, Trusted, "pshufb xmm0, xmm1"},
		{cpu.AMD64, "f1", 1, Untrusted, "int1"},
		{cpu.AMD64, "0f33", 2, Untrusted, "rdpmc"},
		{cpu.AMD64, "f00f0028", 4, Untrusted, ""}, // lock verw, which AMD accepts
		{cpu.AMD64, "f08900", 3, Undefined, ""},   // lock mov
		{cpu.AMD64, "d51089c0", 1, Untrusted, ""}, // APX
		{cpu.I386, "f0820001", 1, Untrusted, ""},  // an alias of lock add
		{cpu.ARM64, "00040094", 4, Trusted, "bl far"},
		{cpu.ARM64, "fd7bbfa9", 4, Trusted, "stp x29, x30, [sp,#-16]!"},
		{cpu.ARM64, "000040a9", 4, Untrusted, "ldp x0, x0, [x0]"},
		{cpu.ARM64, "008440f8", 4, Untrusted, "ldr x0, [x0],#8"},
		{cpu.ARM64, "40d03bd5", 4, Untrusted, ""}, // mrs x0, tpidr_el0
		{cpu.ARM64, "e0039fd6", 4, Privileged, "eret"},
		{cpu.ARM64, "63ff3fcb", 4, Undefined, ""}, // an extended register shifted by 7
		{cpu.ARM64, "30fd4092", 4, Undefined, ""}, // a logical immediate of all ones
		{cpu.ARM64, "ff0b5fd6", 4, Untrusted, "retaa"},
		{cpu.ARM64, "1f20", 2, Undefined, ""},
	}
	for _, test := range tests {
		code, _ := hex.DecodeString(test.code)
		set := For(test.isa)
		if inst := set.Decode(code); inst.Class != test.class || inst.Class.Runs() && inst.Len != test.len {
			t.Errorf("%v %s: %v, %d bytes; want %v, %d", test.isa, test.code, inst.Class, inst.Len, test.class, test.len)
		}
		if text := set.Format(code, at, name); test.text != "" && text != test.text {
			t.Errorf("%v %s: %q, want %q", test.isa, test.code, text, test.text)
		}
	}
}

func TestEveryListedNameIsAnInstruction(t *testing.T) {
	known := map[string]bool{}
	for op := range x86Traits {
		known[op.String()] = true
	}
	for name := range strings.FieldsSeq(strings.Join([]string{x86Integer, x86LooseSSE, x86AlignedSSE, x86Privileged}, " ")) {
		if !known[name] {
			t.Errorf("x86asm has no %s", name)
		}
	}
}
