//go:build conformance

package conformance

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

var unwindMutants = flag.Int("unwind.mutants", 15, "how many mutants of each function's unwind table are held against libgcc; -v prints the figures")

// The answers of the programs in testdata/unwind.
const (
	unwoundRight = iota
	unwoundWrong
	unwoundToEnd
)

const (
	jitBase       = 0x1000_0000
	jitTableStart = 2048
)

// buildUnwindJudge links testdata/unwind/libgcc.c as the program "judge".
func (c toolchain) buildUnwindJudge(more string) {
	c.write("judge.c", readFixture(c.T, "testdata/unwind/libgcc.c"))
	c.linkWithLibc("judge.c "+more, "judge")
}

// linkWithLibc makes a program at a fixed address, with Debian's libc and libgcc for the instruction set.
func (c toolchain) linkWithLibc(inputs, name string) {
	l := findLibffi(c)
	system, usr := filepath.Join(l.root, "lib", l.triplet), filepath.Join(l.root, "usr/lib", l.triplet)
	loaders, _ := filepath.Glob(filepath.Join(system, "ld-linux*"))
	if len(loaders) == 0 {
		c.Fatal("there is no loader in ", system)
	}
	c.run(fmt.Sprintf("GCC -O1 -w -fasynchronous-unwind-tables -fno-pie -no-pie -nostdlib --sysroot=%s/ -idirafter %[1]s/usr/include/%s %s/crt1.o %s %s/libc.so.6 %[3]s/libc_nonshared.a %[5]s/libgcc_s.so.1 %[7]s "+
		"-o %[6]s -Wl,-z,now,--disable-new-dtags,--dynamic-linker=%[7]s,-rpath=%[5]s", l.root, l.triplet, usr, inputs, system, name, loaders[0]))
}

func (c toolchain) command(name string, args ...string) *exec.Cmd {
	words := slices.Concat(strings.Fields(drivers[c.isa].emulator), []string{filepath.Join(c.dir, name)}, args)
	return exec.CommandContext(c.Context(), words[0], words[1:]...)
}

// givenTarget returns a bridge of no arguments that is passed its target, under the instruction set's C convention.
func (c toolchain) givenTarget() *stub.BridgeData {
	to := conventionNamed(c.T, c.convention("GCC"))
	from := *to
	from.Context = []callconv.Context{{Name: "target", In: callconv.InArgument, Holds: callconv.HoldsTarget}}
	return bridgeOf(c.T, &from, to, "void f(void)")
}

// tabledFunctions are compiled for their tables: a command, and the body of a function that calls t.
var tabledFunctions = map[cpu.ISA][][2]string{
	cpu.AMD64: {
		{"GCC", `__asm__("xor %%ebx, %%ebx; xor %%r12d, %%r12d; xor %%r15d, %%r15d" ::: "rbx", "r12", "r15"); t();`},
		{"GCC -fno-omit-frame-pointer", `volatile char a[200]; a[0] = 1; __asm__("xor %%r13d, %%r13d" ::: "r13", "r14"); t();`},
		{"GCC -mforce-drap", `volatile char a[64] __attribute__((aligned(64))); a[0] = 1; __asm__("xor %%ebx, %%ebx" ::: "rbx"); t();`},
		{"CC-linux", `volatile char a[64] __attribute__((aligned(32))); a[0] = 1; t(); __asm__("xor %%r14d, %%r14d" ::: "r14");`},
		{"GCC", `extern void g(void (*)(void)); __asm__("xor %%ebx, %%ebx" ::: "rbx"); g(t); } __attribute__((noipa)) void g(void (*t)(void)) { __asm__("xor %%ebp, %%ebp" ::: "rbp"); t(); __asm__("");`},
	},
	cpu.I386: {
		{"GCC", `__asm__("xor %%ebx, %%ebx; xor %%edi, %%edi" ::: "ebx", "edi"); t();`},
		{"GCC -mforce-drap", `volatile char a[64] __attribute__((aligned(64))); a[0] = 1; __asm__("xor %%esi, %%esi" ::: "esi"); t();`},
	},
	cpu.ARM64: {
		{"GCC", `__asm__("mov x19, 0; mov x22, 0; movi d8, 0; movi d13, 0" ::: "x19", "x20", "x22", "d8", "d13"); t();`},
		{"GCC -mbranch-protection=pac-ret", `volatile char a[600]; a[0] = 1; __asm__("mov x21, 0" ::: "x21"); t();`},
		{"GCC -mbranch-protection=pac-ret+b-key -fomit-frame-pointer", `__asm__("mov x28, 0" ::: "x28"); t();`},
		{"CC-linux", `volatile char a[64] __attribute__((aligned(64))); a[0] = 1; __asm__("mov x19, 0; movi d9, 0" ::: "x19", "d9"); t();`},
		{"GCC", `extern void g(void (*)(void)); __asm__("mov x19, 0" ::: "x19"); g(t); } __attribute__((noipa)) void g(void (*t)(void)) { __asm__("mov x20, 0" ::: "x20"); t(); __asm__("");`},
	},
	cpu.RISCV64: {
		{"GCC -mno-relax", `__asm__("li s1, 0; li s7, 0; fmv.d.x fs0, zero; fmv.d.x fs5, zero" ::: "s1", "s7", "fs0", "fs5"); t();`},
		{"GCC -mno-relax -fno-omit-frame-pointer", `volatile char a[600]; a[0] = 1; __asm__("li s2, 0" ::: "s2"); t();`},
		{"CC-linux", `volatile char a[64] __attribute__((aligned(64))); a[0] = 1; __asm__("li s11, 0; fmv.d.x fs1, zero" ::: "s11", "fs1"); t();`},
	},
}

// compileAsJIT returns a function and its table, as a JIT would have them.
func (c toolchain) compileAsJIT(command, body string) *stub.Stub {
	c.write("f.c", "void f(void (*t)(void)) {"+body+"__asm__(\"\"); }")
	c.write("f.ld", fmt.Sprintf("SECTIONS { .text %#x : { *(.text.f) *(.text*) } .eh_frame %#x : { *(.eh_frame) } /DISCARD/ : { *(.note*) } }", jitBase, jitBase+jitTableStart))
	c.run(command + " -O2 -fno-pic -fno-stack-protector -fasynchronous-unwind-tables -ffunction-sections -c f.c")
	c.run("ld.lld -e f -T f.ld f.o -o f")
	file, err := elf.Open(filepath.Join(c.dir, "f"))
	if err != nil {
		c.Fatal(err)
	}
	defer file.Close()
	code, _ := file.Section(".text").Data()
	table, _ := file.Section(".eh_frame").Data()
	return &stub.Stub{Kind: stub.Bridge, Bridge: c.givenTarget(), Base: jitBase, Code: code, Unwind: &stub.UnwindTable{EHFrame: table, Address: jitBase + jitTableStart}}
}

// mutateTable changes a byte or two of the instructions of a CIE or an FDE.
func mutateTable(rng *rand.Rand, table []byte) []byte {
	var places []int
	for at := 0; at+8 <= len(table) && table[at] != 0; at += 4 + int(table[at]) {
		start := at + 17 // past an FDE's addresses and its empty augmentation
		if binary.LittleEndian.Uint32(table[at+4:]) == 0 {
			start += bytes.IndexByte(table[at+9:], 0) - len("zR")
		}
		for ; start < at+4+int(table[at]); start++ {
			places = append(places, start)
		}
	}
	table = slices.Clone(table)
	for range 1 + rng.IntN(5)/4 {
		at := places[rng.IntN(len(places)-1)]
		switch b := &table[at]; rng.IntN(6) {
		case 0:
			*b ^= 1 << rng.IntN(8)
		case 1:
			*b += []byte{1, 255, 8, 248, 16, 240}[rng.IntN(6)]
		case 2:
			*b = 0
		case 3:
			*b, table[at+1] = 0, 0
		case 4:
			*b = table[places[rng.IntN(len(places))]]
		default:
			other := &table[places[rng.IntN(len(places))]]
			*b, *other = *other, *b
		}
	}
	return table
}

// unwindJobs spells stubs for the programs in testdata/unwind.
func (c toolchain) unwindJobs(all []*stub.Stub) (jobs []byte) {
	for _, s := range all {
		var job struct {
			Count   uint32
			Offsets [255]uint32
			Page    [4096]byte
		}
		for at := 0; at < len(s.Code); at += disasm.For(c.isa).Decode(s.Code[at:]).Len {
			job.Offsets[job.Count], job.Count = uint32(at), job.Count+1
		}
		copy(job.Page[:], s.Code)
		copy(job.Page[jitTableStart:], s.Unwind.EHFrame)
		copy(job.Page[jitTableStart:], s.Unwind.FunctionTable)
		copy(job.Page[jitTableStart+16:], s.Unwind.Info)
		jobs, _ = binary.Append(jobs, binary.LittleEndian, &job)
	}
	return jobs
}

// askLibgcc returns two answers for each stub: for its call, and for each of its instructions too.
func (c toolchain) askLibgcc(all []*stub.Stub) []byte {
	judge := c.command("judge")
	judge.Stdin = bytes.NewReader(c.unwindJobs(all))
	answers, err := judge.Output()
	if err != nil || len(answers) != 2*len(all) {
		c.Fatal(err, len(answers))
	}
	return answers
}

// compareUnwinders names the outcome of a mutant, and reports whether the two judges may differ so.
func compareUnwinders(result verify.Result, err error, answer byte) (name string, allowed bool) {
	switch {
	case err != nil:
		return "refused as corrupt", true
	case result.Status == verify.Unsupported:
		return "unsupported", !strings.Contains(result.Reason, "bug in stubcheck")
	case slices.ContainsFunc(result.Findings, func(f verify.Finding) bool { return f.Check != verify.UnwindCheck }):
	case result.Status == verify.Pass && answer == unwoundRight:
		return "both pass", true
	case result.Status == verify.Fail && answer != unwoundRight:
		return "both fail", true
	case result.Status == verify.Pass && answer == unwoundToEnd:
		return "outermost", true
	case result.Status == verify.Fail && !slices.ContainsFunc(result.Findings, func(f verify.Finding) bool { return !strings.Contains(f.Problem, "is lost") }):
		return "undefined, which libgcc takes for unchanged", true
	}
	return "differ", false
}

func TestUnwindVerdictsAgreeWithLibgcc(t *testing.T) {
	for isa, functions := range tabledFunctions {
		t.Run(isa.String(), func(t *testing.T) {
			t.Parallel()
			c, rng := toolchain{t, isa, t.TempDir()}, rand.New(rand.NewPCG(*thunkSeed, 0))
			c.buildUnwindJudge("")
			var all []*stub.Stub
			for _, f := range functions {
				original := c.compileAsJIT(f[0], f[1])
				all = append(all, original)
				for range *unwindMutants {
					mutant := *original
					mutant.Unwind = &stub.UnwindTable{EHFrame: mutateTable(rng, original.Unwind.EHFrame), Address: original.Unwind.Address}
					all = append(all, &mutant)
				}
			}
			answers := c.askLibgcc(all)
			for mode, where := range []string{"at calls", "everywhere"} {
				v, counts := unwindVerifier(t, mode == 1), map[string]int{}
				for i, s := range all {
					result, err := v.Verify(s)
					name, allowed := compareUnwinders(result, err, answers[2*i+mode]-'0')
					if counts[name]++; !allowed || mode == 0 && i%(*unwindMutants+1) == 0 && name != "both pass" {
						t.Errorf("%s: libgcc answers %c, and stubcheck: %s\ncode %x\ntable %x", where, answers[2*i+mode], outcome(result, err), s.Code, s.Unwind.EHFrame)
					}
				}
				for _, name := range slices.Sorted(maps.Keys(counts)) {
					fmt.Fprintf(t.Output(), "%s, %s: %d\n", where, name, counts[name])
				}
				if counts["both fail"] < len(all)/10 || counts["both pass"] < len(all)/20 {
					t.Errorf("%s, too few mutants were judged by both", where)
				}
			}
		})
	}
}
