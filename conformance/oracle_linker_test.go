//go:build conformance

package conformance

import (
	"debug/elf"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/stub"
)

// everyRelocation refers to routines on both sides of the code, and to its own labels and data.
var everyRelocation = map[cpu.ISA]string{
	cpu.I386: `
		call get_utf; call get_utf@PLT; jne ic_miss; mov $get_utf+3, %eax; jmp *table; push $patch_offset
		.section .rodata; .balign 16; table: .long ic_miss, verified_entry, get_utf - .`,
	cpu.AMD64: `
		call get_utf; jne ic_miss; lea get_utf(%rip), %rax; mov $get_utf, %eax; mov $ic_miss-8, %rax
		movabs $far, %rax; cmpl $1, table(%rip)
		.section .rodata; .balign 16; table: .quad far, patch_offset, far - .; .long get_utf, ic_miss - .`,
	cpu.ARM64: `
		bl get_utf; b ic_miss; b.ne ic_miss; cbz x0, get_utf; tbnz x1, 40, ic_miss; adr x2, get_utf+3; adr x2, ic_miss+1
		adrp x3, get_utf; add x3, x3, :lo12:get_utf; adrp x3, ic_miss+0x7654321; ldr x4, table; ldr x16, =far
		ldrb w5, [x3, :lo12:table+1]; ldrh w5, [x3, :lo12:table+2]; ldr w5, [x3, :lo12:table+4]
		ldr x5, [x3, :lo12:table+8]; ldr q5, [x3, :lo12:table+16]
		movz x6, :abs_g3:far; movk x6, :abs_g2_nc:far; movk x6, :abs_g1_nc:far; movk x6, :abs_g0_nc:far
		movz x7, :abs_g2:far; movz x7, :abs_g1:get_utf; movz x7, :abs_g0:low
		.section .rodata; .balign 16; table: .quad far, patch_offset, far - .; .word get_utf, ic_miss - .`,
}

func TestReadELFAgreesWithLLD(t *testing.T) {
	const base = 0x1234_5670
	symbols := map[stub.Symbol]uint64{stub.GetUTF: base + 0x3a5c, stub.ICMiss: base - 0x2b64, "low": 0xbeec, "far": 0x7f12_fedc_ba98}
	script := fmt.Sprintf("SECTIONS { . = %#x; .text : { *(.text) *(.rodata) } =0 }\n", base)
	for name, address := range symbols {
		script += fmt.Sprintf("%s = %#x;\n", name, address)
	}
	scriptPath := filepath.Join(t.TempDir(), "stub.ld")
	if err := os.WriteFile(scriptPath, []byte(script), 0o600); err != nil {
		t.Fatal(err)
	}
	for isa, body := range everyRelocation {
		source := "verified_entry: patch_offset:" + body + "\n"
		opts := stub.ELFOptions{Base: base, Symbols: maps.Clone(symbols)}
		if isa.WordSize() == 4 {
			delete(opts.Symbols, "far")
		}
		s, err := stub.ReadELF("stub.o", clangOutput(t, isa, source, "-xassembler", "-c"), opts)
		if err != nil {
			t.Fatalf("%v: %v", isa, err)
		}
		linked, err := elf.NewFile(clangOutput(t, isa, source, "-xassembler", "-nostdlib", "-static", "-fuse-ld=lld", "-Wl,--build-id=none,--no-relax,-e,0,-T,"+scriptPath))
		if err != nil {
			t.Fatal(err)
		}
		want, err := linked.Section(".text").Data()
		if diff := cmp.Diff(want, s.Code); diff != "" || err != nil {
			t.Errorf("%v: error %v, code (-lld +ours):\n%s", isa, err, diff)
		}
	}
}

func TestReadELFRefusesWhatArm64CannotEncode(t *testing.T) {
	opts := stub.ELFOptions{Symbols: map[stub.Symbol]uint64{"far": stub.DefaultBase + 1<<27}}
	for _, line := range []string{"bl far", "b.ne far", "adr x0, far", "bl get_utf+2", "movz x0, :abs_g0:far", "ldr x0, [x0, :lo12:far+4]"} {
		_, err := stub.ReadELF("stub.o", clangOutput(t, cpu.ARM64, "verified_entry: patch_offset: "+line+"\n", "-xassembler", "-c"), opts)
		if err == nil || !strings.Contains(err.Error(), "cannot reach or encode") {
			t.Errorf("%s: got %v", line, err)
		}
	}
}
