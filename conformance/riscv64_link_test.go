//go:build conformance

package conformance

import (
	"debug/elf"
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

var allRISCV = flag.Bool("riscv.all", false, "try RISC-V on as many thunks and settings as the other instruction sets")

// riscvRelocations has each type that needs no GOT. The routine's distances round the upper half up, and down.
const riscvRelocations = `.globl start; start: call routine; tail routine+0x900; j routine; lla a0, routine-3; lui a1, %hi(table+0x7ff); sw a2, %lo(table+0x7ff)(a1)
	1: auipc a3, %pcrel_hi(table+4); 2: beqz a4, 3f; blt a4, t5, 3f; fsd fa0, %pcrel_lo(1b)(a3); lw a3, %pcrel_lo(1b)(a3); .fill 50, 2, 1; 3: bnez a4, 2b; j 2b
	addi a1, a1, %lo(table+0x800); .org 256; .section .rodata; .balign 16; table: .quad routine+1, 3b-table; .word routine, 3b-table; .half 3b-2b; .byte 3b-2b`

func TestRISCVRelocationsAgreeWithBinutils(t *testing.T) {
	const base = 0x1234_5000
	c := toolchain{t, cpu.RISCV64, t.TempDir()}
	c.write("code.s", riscvRelocations)
	c.write("script", fmt.Sprintf("SECTIONS { .text %#x : { *(.text) *(.rodata) } }", base))
	c.run("GCC -mrelax -c code.s")
	for _, routine := range []uint64{base + 0x7fe, base + 0xf_f802, base - 0x5_5556} {
		c.run(fmt.Sprintf("riscv64-linux-gnu-ld --no-relax -e start -T script --defsym routine=%#x code.o -o linked", routine))
		linked, err := elf.Open(filepath.Join(c.dir, "linked"))
		if err != nil {
			t.Fatal(err)
		}
		defer linked.Close()
		code, err := linked.Section(".text").Data()
		if err != nil {
			t.Fatal(err)
		}
		c.compareWithLinked(code, base, routine)
	}
}

// A linker that relaxes shortens the code, and reaches a program's data through gp.
func TestRelaxedProgramsAreProved(t *testing.T) {
	c, v := toolchain{t, cpu.RISCV64, t.TempDir()}, openVerifier(t)
	c.write("code.s", `.globl bridge, target; bridge: addi sp, sp, -16; sd ra, 8(sp); call same; .balign 16
		lui t0, %hi(target); ld t0, %lo(target)(t0); ld ra, 8(sp); addi sp, sp, 16; jr t0
		.type same, @function; same: addi a1, a1, FAULT; ret
		.section .sdata, "aw"; .skip 64; .type target, @object; .size target, 8; target: .quad 0`)
	for _, fault := range []string{"0", "1"} {
		c.run("GCC -static -nostdlib -Wa,--defsym,FAULT=" + fault + " -Wl,-e,bridge code.s -o out")
		if listing := c.output("riscv64-linux-gnu-objdump -d out"); !strings.Contains(listing, "(gp)") {
			t.Fatal("the linker has not relaxed it:\n", listing)
		}
		if _, result := c.judge(v, "lp64d", platformSignature, "bridge", "out"); fault == "0" && !result.Proved || fault == "1" && !spoilsOnly(result, 1) {
			t.Errorf("FAULT=%s: %s %s %v", fault, result.Status, result.Reason, result.Findings)
		}
	}
}

// Each bridge is right as it is assembled. It must go unproved, with the cause, just if it goes wrong once GNU ld has relaxed it.
func TestWhatRelaxingBreaksIsRefused(t *testing.T) {
	const (
		program = `.globl _start, bridge, target; .hidden target; .type bridge, @function; bridge: %s
			.section .text.rest, "ax"; _start: li a0, 8; call bridge; addi a0, a0, -9; snez a0, a0; li a7, 93; ecall; target: addi a0, a0, 1; ret`
		pair   = "tail target; tail target; .fill 8, 2, 0"
		saves  = "addi sp, sp, -16; sd ra, 8(sp); "
		spills = "addi sp, sp, -16; lla t0, 1f; sd t0, (sp); ld t1, (sp); "
		moves  = "ld a1, 8(sp); addi a1, a1, 8; "
		leaves = "; ld ra, 8(sp); addi sp, sp, 16; jr "
		adds   = "lhu t0, 8(t1); add a0, a0, t0; tail target; "
		back   = "; ld ra, 8(sp); addi sp, sp, 16; ret; .fill 8, 2, 0"
	)
	c, v := toolchain{t, cpu.RISCV64, t.TempDir()}, openVerifier(t)
	lp64d := conventionNamed(t, "lp64d")
	for code, breaks := range map[string]bool{
		"andi t0, a0, 8; lla t1, 1f; add t1, t1, t0; jr t1; 1: " + pair:                                                           true,
		"andi t0, a0, 8; lla t2, table; mv t1, t2; add t1, t0, t1; jr t1; .globl table; table: " + pair:                           true,
		"lla t1, 1f; jr 8(t1); 1: " + pair:                                                                                        true,
		"lla t1, 1f+8; jr t1; 1: " + pair:                                                                                         true,
		`lla t1, 1f; jr 8(t1); .section .text.table, "ax"; 1: ` + pair:                                                            true,
		saves + "auipc ra, 0; addi ra, ra, 1024; addi ra, ra, -1004; tail target" + back:                                          true,
		".insn 4, 0x00c0006f; " + pair:                                                                                            true, // j .+12
		"lla t1, 1f; j 2f; 1: " + pair + "; 2: jr 8(t1)":                                                                          true,
		"jal t1, 1f; " + pair + "; 1: jr 8(t1)":                                                                                   true,
		"ld t1, 2f; jr 8(t1); 1: " + pair + "; .section .rodata; 2: .quad 1b":                                                     true,
		spills + "addi t1, t1, 8; sd t1, (sp); ld t2, (sp); addi sp, sp, 16; jr t2; 1: " + pair:                                   true,
		spills + "addi sp, sp, 16; jr t1; tail target; 1: tail target":                                                            false,
		saves + moves + "call 1f; jalr a1" + back + "; 1: lla a1, target; ret":                                                    false,
		saves + moves + "mv t1, sp; sd a1, (t1); lla t1, 1f; ld t1, (t1); jalr t1" + back + "; .section .rodata; 1: .quad target": false,
		".option norelax; andi t0, a0, 8; lla t1, 1f; add t1, t1, t0; jr t1; 1: " + pair:                                          false,
		saves + "lla ra, 1f; tail target; 1: nop" + back:                                                                          false,
		"lla t1, 1f; ld t0, 8(t1); add a0, a0, t0; tail target; .balign 8; 1: .quad 1, 0":                                         false,

		"j 3f; 2: jr 8(t1); 3: lla t1, 1f; j 2b; 1: " + pair:                                                      true,
		"j 4f; 2: jr t2; 3: addi t2, t1, 8; j 2b; 4: lla t1, 1f; j 3b; 1: " + pair:                                true,
		spills + "addi t1, t1, 8; addi t0, sp, 8; sd t1, -8(t0); ld t2, (sp); addi sp, sp, 16; jr t2; 1: " + pair: true,
		spills + "addi t1, t1, 8; sd t1, (sp); j 2f; 1: " + pair + "; 2: ld t2, (sp); addi sp, sp, 16; jr t2":     true,
		"ld t1, 2f; " + adds + "1: tail target; .2byte 0, 1, 1, 1, 1; .section .rodata; 2: .quad 1b":              true,
		"jal t1, 1f; tail target; .2byte 0, 1, 1, 1, 1; 1: " + adds:                                               true,
		"auipc t1, 0; j 1f; .2byte 0, 0, 0, 0; 1: " + adds:                                                        false,
		"ld t1, 2f; " + adds + "1: .2byte 1, 1, 1, 1, 0; .section .rodata; 2: .quad 1b":                           false,

		saves + "lla a1, 2f; call 1f" + leaves + "a1; 1: addi a1, a1, 8; ret; 2: " + pair:                                    true,
		saves + "ld a1, 3f; addi a1, a1, 8; call 1f" + leaves + "a1; 1: ret; 2: " + pair + "; .section .rodata; 3: .quad 2b": true,
		"lla a1, 2f; addi a2, a1, 0; tail 1f; 1: jr 8(a2); 2: " + pair:                                                       true,
		spills + "addi t1, t1, 8; fmv.d.x ft0, t1; fmv.x.d t2, ft0; addi sp, sp, 16; jr t2; 1: " + pair:                      true,
		spills + "li t1, 8; amoadd.d zero, t1, (sp); ld t2, (sp); addi sp, sp, 16; jr t2; 1: " + pair:                        true,
		spills + "lw t2, 2f; add t2, t2, t1; addi sp, sp, 16; jr t2; 1: " + pair + "; .section .rodata; 2: .word 8":          true,
		"lla t2, 2f; ld t1, 3f; " + adds + "1: tail target; 2: .2byte 0, 1, 1, 1, 1; .section .rodata; 3: .quad 1b":          true,
		"lla t0, 1f; lla t1, 2f; sub t1, t1, t0; addi t1, t1, -8; add a0, a0, t1; 1: tail target; 2:":                        true,
		"lla t0, 1f; lla t1, 2f; sub t1, t1, t0; add t0, t0, t1; jr t0; 1: tail target; 2: tail target":                      false,
	} {
		c.write("code.s", fmt.Sprintf(program, code))
		c.run("GCC -c code.s")
		for _, relax := range []string{"--no-relax", "--relax"} {
			c.run("riscv64-linux-gnu-ld code.o -o out " + relax)
			if err := exec.Command("qemu-riscv64", filepath.Join(c.dir, "out")).Run(); (err != nil) != (breaks && relax == "--relax") {
				t.Errorf("%s with %s: qemu gives %v", code, relax, err)
			}
		}
		s, err := openObject(t, filepath.Join(c.dir, "code.o")).Bridge(bridgeOf(t, lp64d, lp64d, "long f(long)"), stub.LinkOptions{Func: "bridge", Calls: "target"})
		var result verify.Result
		if err == nil {
			result, err = v.Verify(s)
		}
		if got := outcome(result, err); result.Proved == breaks || breaks && !strings.Contains(got, "the linker may shorten") {
			t.Errorf("%s: %s", code, got)
		}
	}
}

// An object's padding is longer than any linker leaves it. So a verdict must be that of the linked program, or else unsupported.
func TestAnObjectIsJudgedAsItWouldBeLinked(t *testing.T) {
	const (
		adds   = "add a0, a0, t1; tail target; "
		framed = ".cfi_startproc; addi sp, sp, -16; %s; sd ra, 8(sp); .cfi_offset ra, -8; call 1f; ld ra, 8(sp); addi sp, sp, 16; tail target; .cfi_endproc; " +
			"1: .cfi_startproc; ret; .cfi_endproc"
		table = "; .section .sdata; .skip 64; .section .srodata, \"a\"; .balign 8; v: .word 1, 0"
	)
	c, v := toolchain{t, cpu.RISCV64, t.TempDir()}, openVerifier(t)
	for _, test := range []struct {
		code           string
		object, linked verify.Status
	}{
		{"lla t1, 1f; jr 16(t1); .balign 16; 1: unimp; unimp; .balign 16; tail target", verify.Pass, verify.Pass},
		{"lla t1, 1f; jr 16(t1); .balign 16; 1: tail bridge; .balign 16; tail target", verify.Unsupported, verify.Pass},
		{"lla t1, 1f; andi t1, t1, 15; " + adds + ".balign 16; 1: nop", verify.Pass, verify.Pass},
		{"lla t1, 1f; andi t1, t1, 1; xori t1, t1, 1; " + adds + ".byte 1; .balign 16; 1: nop", verify.Fail, verify.Fail},
		{"call target; ret; .balign 16", verify.Fail, verify.Fail},
		{"lla t0, 1f; lla t1, 2f; sub t1, t1, t0; seqz t1, t1; " + adds + ".balign 16; 1: tail target; .balign 16; 2: ret", verify.Pass, verify.Pass},
		{"nop; lla t0, 1f; lw t1, (t0); " + adds + "1: .balign 4; .word 0", verify.Unsupported, verify.Fail},
		{"lla t0, 1f; lw t1, (t0); " + adds + ".balign 4; 1: .word 0", verify.Pass, verify.Pass},
		{"lw t1, v+4; " + adds + table, verify.Pass, verify.Pass},
		{"li t2, 4; 1: auipc t0, %pcrel_hi(v); add t0, t0, t2; lw t1, %pcrel_lo(1b)(t0); " + adds + table, verify.Unsupported, ""},
		{"lui t0, %hi(v); addi t0, t0, 4; lw t1, %lo(v)(t0); " + adds + table, verify.Unsupported, ""},
		{"lui t0, %hi(v); addi t1, t0, %lo(v); sub t1, t1, t0; srai t1, t1, 12; addi t1, t1, 1; sltiu t1, t1, 2; xori t1, t1, 1; " + adds + table, verify.Unsupported, ""},
		{"lla t0, 1f; lw t1, 8(t0); " + adds + ".section .rodata; 1: tail target; .word 0, 1, 1", verify.Unsupported, verify.Fail},
		{"lw t1, 3f; " + adds + "nop; 1: .balign 4; 2: .section .rodata; 3: .word 2b-1b", verify.Unsupported, verify.Fail},
		{"lla t1, 1f; andi t1, t1, 7; " + adds + ".balign 4; 1: .balign 8", verify.Unsupported, ""},
		{"lbu t1, 1f; addi t1, t1, -0xb7; " + adds + "1: lui t0, %hi(v)" + table, verify.Unsupported, ""},
		{"lui t0, %hi(v); lui t1, %hi(v); sub t1, t1, t0; " + adds + table, verify.Unsupported, ""},
		{"lui t0, %hi(v); lw t1, %lo(w)(t0); " + adds + table + "; w: .word 0", verify.Unsupported, ""},
		{"j 2f; 1: ret; .skip 2016; 2: mv t2, ra; call 1b; call 1b; call 1b; call 1b; mv ra, t2; tail target", verify.Pass, verify.Pass},
		{".cfi_startproc; tail 2f; .cfi_endproc; .balign 4; 2: " + fmt.Sprintf(framed, ".cfi_def_cfa_offset 16"), verify.Pass, verify.Pass},
		{fmt.Sprintf(framed, ".cfi_def_cfa_offset 16"), verify.Pass, verify.Pass},
		{fmt.Sprintf(framed, ".cfi_def_cfa_offset 32"), verify.Fail, verify.Fail},
		{fmt.Sprintf(framed, ".cfi_def_cfa_offset 16; .cfi_escape 0x40+12"), verify.Unsupported, ""},
	} {
		c.write("code.s", ".globl bridge, target; .hidden target; .balign 4; .type bridge, @function; bridge: "+test.code+`; .section .text.rest, "ax"; .balign 4; target: ret`)
		c.run("GCC -c code.s")
		c.run("riscv64-linux-gnu-ld -e bridge code.o -o out")
		for file, want := range map[string]verify.Status{"code.o": test.object, "out": test.linked} {
			if want == "" {
				continue
			}
			if _, result := c.judge(v, "lp64d", "long f(long)", "bridge", file); result.Status != want || want == verify.Unsupported && !strings.Contains(result.Reason, "linker may") {
				t.Errorf("%s, as %s: %s", test.code, file, outcome(result, nil))
			}
		}
	}
}

// gcc's -msave-restore leaves a function's prologue and epilogue to libgcc, and links through t0.
func TestSharedProloguesAreFollowed(t *testing.T) {
	c, v := toolchain{t, cpu.RISCV64, t.TempDir()}, openVerifier(t)
	c.write("bridge.c", platformSource)
	c.run("GCC -Os -msave-restore -DFAULT=0 -c bridge.c")
	library := strings.TrimSpace(c.output("riscv64-linux-gnu-gcc -print-libgcc-file-name"))
	if _, result := c.judge(v, "lp64d", platformSignature, "bridge", "bridge.o", library); !result.Proved {
		t.Errorf("%s %s %v", result.Status, result.Reason, result.Findings)
	}
	if _, result := c.judge(v, "lp64d", platformSignature, "bridge", "bridge.o"); result.Status != verify.Unsupported || !strings.Contains(result.Reason, "--link") {
		t.Errorf("without libgcc: %s %s", result.Status, result.Reason)
	}
}

// A variable in the local-exec or the initial-exec model lies where the context of its name says.
func TestThreadLocalsAreReachedThroughTP(t *testing.T) {
	c, v := toolchain{t, cpu.RISCV64, t.TempDir()}, openVerifier(t)
	c.write("bridge.c", "__thread long other = 1, mine; int target(long, int); int bridge(int a) { return target(WHICH, a); }")
	c.write("from.json", `{"version": 1, "base": "lp64d", "context": [{"name": "mine", "thread_local": 40}]}`)
	c.write("to.json", `{"version": 1, "base": "lp64d", "context": [{"name": "mine", "argument": true}]}`)
	b := bridgeOf(t, conventionIn(c, "from.json"), conventionIn(c, "to.json"), "int f(int)")
	for _, build := range []string{"-fno-pic -c", "-fPIC -ftls-model=initial-exec -c", "-static -nostdlib -Wl,-e,bridge,--defsym,target=0x20000"} {
		for _, which := range []string{"mine", "other"} {
			c.run("GCC -O2 bridge.c -o out -DWHICH=" + which + " " + build)
			object := openObject(t, filepath.Join(c.dir, "out"))
			result, err := v.Verify(linkBridge(t, object, b, stub.LinkOptions{Func: "bridge", Calls: "target"}))
			if err != nil || result.Proved != (which == "mine") {
				t.Errorf("%s with %s: %s", which, build, outcome(result, err))
			}
		}
	}
}

func conventionIn(c toolchain, name string) *callconv.Convention {
	convention, err := stub.LoadConvention(filepath.Join(c.dir, name))
	if err != nil {
		c.Fatal(err)
	}
	return convention
}

func TestRISCVUnwindTablesAreJudged(t *testing.T) {
	runTableCases(t, []tableCase{{
		name: "rules", from: "lp64d",
		source: ".text; .globl f; f: .cfi_startproc; addi sp, sp, -32; .cfi_def_cfa_offset 32; sd ra, 24(sp); .cfi_offset ra, -8; sd s1, 16(sp); .cfi_offset s1, -16; " +
			"fsd fs2, 8(sp); .cfi_offset fs2, -24; li s1, 0; fmv.d.x fs2, zero; call target; ld ra, 24(sp); ld s1, 16(sp); fld fs2, 8(sp); addi sp, sp, 32; ret; .cfi_endproc",
		changes: []tableChange{
			{".cfi_offset s1, -16", "", `fail unwind .*no rule for s1, as if it were unchanged, but it is in \[cfa-16\]`},
			{"fs2, -24", "fs2, -32", `fail unwind .*has fs2 in \[cfa-32\]`},
			{".cfi_offset ra, -8", "", `fail unwind .*the return address`},
			{"offset 32", "offset 16", `fail unwind .*gives the caller's sp as sp\+16, but it is sp\+32`},
		},
	}})
}
