//go:build conformance

package conformance

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/conformance/internal/native"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

// plantedFault replaces old with new in a correct wrapper. It breaks the named check, or none.
type plantedFault struct{ old, new, check string }

// handWritten holds a correct wrapper of `void f(String, Byte)` for each target, and faults to plant in it.
var handWritten = map[string]struct {
	source string
	faults []plantedFault
}{
	"x86-32": {`
		cmp 4(%ecx), %eax; jne ic_miss; .balign 8
		verified_entry: mov %eax, -12288(%esp); push %ebp; mov %esp, %ebp; sub $280, %esp
		frame_complete: xor %esi, %esi; xor %edi, %edi
		mov 8(%ebp), %eax; test %eax, %eax; jz 1f; movsbl 8(%eax), %edi
		1: test %edx, %edx; jz 2f; lea 16(%esp), %esi; mov %edx, (%esp); mov %esi, 4(%esp); call get_utf
		2: mov %esi, (%esp); mov %edi, 4(%esp)
		patch_offset: nop; leave; ret`, []plantedFault{
		{"leave", "movl $0, 8(%ebp); leave", ""},
		{"leave", "notl 12(%ebp); leave", "memory"},
		{"movsbl", "movzbl", "argument"},
		{"$280", "$288", "call"},
		{"2: mov %esi, (%esp)", "2: test %esi, %esi; jnz 3f; mov %esi, (%esp); 3:", "string"},
		{"leave", "movw $0x27f, (%esp); fldcw (%esp); leave", "preserved"},
		{"leave", "mov $20, %eax; int $0x80; leave", "completion"},
	}},
	"x86-64": {`
		mov 8(%rsi), %r10d; shl $3, %r10; cmp %r10, %rax; jne ic_miss; .balign 8
		verified_entry: mov %eax, -81920(%rsp); push %rbp; mov %rsp, %rbp; sub $256, %rsp
		frame_complete: xor %ebx, %ebx; xor %r13d, %r13d
		test %rcx, %rcx; jz 1f; movsbq 12(%rcx), %r13
		1: test %rdx, %rdx; jz 2f; mov %rsp, %rbx; mov %rdx, %rdi; mov %rbx, %rsi; call *get_utf@GOTPCREL(%rip)
		2: mov %rbx, %rdi; mov %r13, %rsi
		patch_offset: nop; leave; ret`, []plantedFault{
		{"nop;", "nop; mov %rax, -128(%rsp); std; cld;", ""},
		{"patch_offset: nop; leave", "mov %rbp, -128(%rsp); patch_offset: nop; mov -128(%rsp), %rbp; leave", ""},
		{"patch_offset: nop; leave", "mov %r15, -136(%rsp); patch_offset: nop; mov -136(%rsp), %r15; leave", "preserved"},
		{"test %rcx, %rcx", "test %ecx, %ecx", "argument"},
		{"test %rcx, %rcx", "test %rcx, %r11", "argument"},
		{"xor %r13d, %r13d", "", "argument"},
		{"%r13", "%r11", "argument"},
		{"mov %rbx, %rdi", "mov %ebx, %edi", "string"},
		{"call *", "std; call *", "call preserved"},
		{"mov %rdx, %rdi", "mov %rsi, %rdi", "call string"},
		{"cmp %r10, %rax", "cmp %r10d, %eax", "class-check"},
		{"jne", "jb", "class-check"},
		{"cmp %r10, %rax", "sub %r10, %rax", "class-check"},
		{"-81920", "-81919", "stack-bang"},
		{"mov %eax, -81920(%rsp)", "mov -81920(%rsp), %eax", ""}, // a load touches the page too
		{"mov %eax, -81920(%rsp)", "{disp32} lea -81920(%rsp), %rax", "stack-bang"},
		{"mov %eax, -81920(%rsp); push %rbp", "{disp32} lea (%rsp), %rax; push %rbp; mov %eax, -81920(%rsp)", "memory stack-bang"},
		{"-81920", "-86400", "memory"},
		{"verified_entry:", "verified_entry: nop;", "entry"},
		{"patch_offset: nop", "test %rbx, %rbx; jz 3f; patch_offset: nop; 3:", "probe"},
		{"patch_offset: nop", "patch_offset: nop; cmpb $0x90, patch_offset(%rip); jne 3f; ud2; 3:", "completion"},
		{"leave", "inc %r12; leave", "preserved"},
		{"leave", "movl $0x9f80, (%rsp); ldmxcsr (%rsp); leave", "preserved"},
		{"leave", "movl $0x1f81, (%rsp); ldmxcsr (%rsp); leave", ""},
		{"ret", "ret $8", "preserved"},
		{"leave", "movb $0, 16(%rbp); leave", "memory"},
		{"movsbq", "orb $0, (%rcx); movsbq", "completion"},
		{"movsbq", "mov 12(%rcx), %rax; movsbq", "completion"},
		{"leave", "movb $0, (%r15); leave", "completion"},
		{"leave", "movb $0xc9, 3f(%rip); 3: leave", "completion"},
		{"leave", "jmp .", "completion"},
		{"leave", "jmp patch_offset", "completion"},
		{"leave", "mov $1, %eax; xor %edx, %edx; mov $1, %edi; syscall; leave", "completion"},
	}},
	"x86-64-win": {`
		mov 8(%rdx), %r10d; shl $3, %r10; cmp %r10, %rax; jne ic_miss; .balign 8
		verified_entry: mov %eax, -24576(%rsp); push %rbp; mov %rsp, %rbp; sub $288, %rsp
		frame_complete: xor %esi, %esi; xor %eax, %eax
		test %r9, %r9; jz 1f; movsbq 12(%r9), %rax
		1: movq %rax, %xmm6; test %r8, %r8; jz 2f; lea 32(%rsp), %rsi; mov %r8, %rcx; mov %rsi, %rdx; call get_utf
		2: mov %rsi, %rcx; movq %xmm6, %rdx
		patch_offset: nop; leave; ret`, []plantedFault{
		{"xmm6", "xmm5", "argument"},
		{"32(%rsp)", "31(%rsp)", "string"},
		{"32(%rsp)", "33(%rsp)", "frame preserved"},
	}},
	"arm64": {`
		ldr w10, [x1, 8]; cmp x9, x10, lsl 3; b.ne ic_miss
		verified_entry: nop; sub x9, sp, 81920; str xzr, [x9]; stp x29, x30, [sp, -16]!; mov x29, sp; sub sp, sp, 256
		frame_complete: mov x19, 0; mov x20, 0
		cbz x3, 1f; ldrsb x20, [x3, 12]
		1: cbz x2, 2f; mov x19, sp; mov x0, x2; mov x1, x19; adrp x16, :got:get_utf; ldr x16, [x16, :got_lo12:get_utf]; blr x16
		2: mov x0, x19; mov x1, x20
		patch_offset: nop; mov sp, x29; ldp x29, x30, [sp], 16; ret`, []plantedFault{
		{"adrp x16, :got:get_utf; ldr x16, [x16, :got_lo12:get_utf]", "ldr x16, :got:get_utf", ""},
		{"ldrsb x20", "ldrsb w20", "argument"},
		{"cbz x2", "cbz w2", "string"},
		{"x20", "x18", "argument"},
		{"x20", "x28", "preserved"},
		{"sp, 256", "sp, 264", "call"},
		{"81920", "77824", "stack-bang"},
		{"verified_entry: nop", "verified_entry: yield", "entry"},
		{"ret", "mov x0, 1<<24; msr fpcr, x0; ret", "preserved"},
		{"ret", "b .", "completion"},
	}},
}

func assembleWrapper(t *testing.T, target callconv.Target, source string) *stub.Stub {
	t.Helper()
	opts := stub.ELFOptions{Target: target, Signature: signature.MustParse("void f(String, Byte)")}
	s, err := stub.ReadELF("wrapper.o", clangOutput(t, target.ISA, source+"\n", "-xassembler", "-c"), opts)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func breachedChecks(b native.Breaches) string { return strings.Join(slices.Sorted(maps.Keys(b)), " ") }

// A judge that passed everything would make the other oracles worthless.
func TestNativeJudgeFindsPlantedFaults(t *testing.T) {
	onEachTarget(t, func(t *testing.T, target callconv.Target, c *native.CPU) {
		wrapper, v := handWritten[target.Name], openVerifier(t)
		for _, fault := range append(wrapper.faults, plantedFault{"nop", "nop", ""}) {
			if !strings.Contains(wrapper.source, fault.old) {
				t.Fatalf("the wrapper has no %q", fault.old)
			}
			s := assembleWrapper(t, target, strings.ReplaceAll(wrapper.source, fault.old, fault.new))
			breaches, err := c.Judge(s, 1)
			if err != nil || breachedChecks(breaches) != fault.check {
				t.Errorf("with %q: want %q broken, got %q, error %v", fault.new, fault.check, breaches, err)
			}
			result, err := v.Verify(s)
			if err != nil || (result.Status == verify.Pass) != (fault.check == "") {
				t.Errorf("with %q: want %q broken, but the verifier says %+v, error %v\n%s", fault.new, fault.check, result, err, stubLine(s))
			}
		}
	})
}

func TestNativeJudgeWantsALargeFrameBangedPageByPage(t *testing.T) {
	target := callconv.X64()
	target.ShadowPages = 1
	c := nativeCPU(t, target.ISA)
	for depths, want := range map[string]string{"4096, 8192, 12288": "", "4096, 12288": "stack-bang", "8192, 4096, 12288": "stack-bang"} {
		s := assembleWrapper(t, target, strings.NewReplacer(
			"mov %eax, -81920(%rsp);", "\n.irp depth, "+depths+"\nmov %eax, -\\depth(%rsp)\n.endr\n",
			"$256", "$12272").Replace(handWritten[target.Name].source))
		s.FrameWords = new(12288 / 8)
		if breaches, err := c.Judge(s, 1); err != nil || breachedChecks(breaches) != want {
			t.Errorf("bangs at %s: want %q broken, got %q, error %v", depths, want, breaches, err)
		}
	}
}

func TestQemuNeverGetsASystemCall(t *testing.T) {
	target := callconv.AArch64()
	c := nativeCPU(t, target.ISA)
	for _, call := range []string{"svc 0", "hlt 0xf000"} {
		// It stands after the return, and would not run even if the guard failed.
		if _, err := c.Judge(assembleWrapper(t, target, handWritten[target.Name].source+"; "+call), 1); !errors.Is(err, native.ErrUnconfined) {
			t.Errorf("%s: got %v", call, err)
		}
	}
}
