package verify_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

// Each stub adds a pointer from a table to its argument and takes the same address off again.
// A witness that found the field unlinked would pass another value, and the stub would be unsupported.
func TestAWitnessGetsTheConstantsThatItReads(t *testing.T) {
	const (
		cancel = ".macro cancel at; add table+\\at(%rip), %rdi; lea table(%rip), %rax; sub %rax, %rdi; .endm;"
		table  = `; jmp t; .section .rodata; .balign 128; table: .zero 6; .rept 1100; .quad table; .endr`
	)
	sysv, v := must(stub.LoadConvention("sysv")), newVerifier(t, verify.Options{})
	for name, code := range map[string]string{
		"one":             "cancel 6",
		"across blocks":   "cancel 126",
		"far apart":       "cancel 6; cancel 4094; cancel 8006",
		"in halves":       "mov table+130(%rip), %eax; shl $32, %rax; add %rax, %rdi; mov table+126(%rip), %eax; add %rax, %rdi; lea table(%rip), %rax; sub %rax, %rdi",
		"two at once":     "movups table+118(%rip), %xmm0; movups %xmm0, -16(%rsp); add -16(%rsp), %rdi; sub -8(%rsp), %rdi",
		"over a thousand": ".set at, 6; .rept 1100; cancel at; .set at, at+8; .endr",
	} {
		path := filepath.Join(t.TempDir(), "f.o")
		assemble := exec.Command("as", "--64", "-o", path)
		assemble.Stdin = strings.NewReader(cancel + ".globl f; f: " + code + table + "\n")
		if output, err := assemble.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		s := must(must(stub.OpenObject(path)).Bridge(must(stub.NewBridge(sysv, sysv, "long f(long)")), stub.LinkOptions{Func: "f"}))
		if result, err := v.Verify(s); result.Status != verify.Pass || err != nil {
			t.Errorf("%s: got %+v, %v", name, result, err)
		}
	}
}
