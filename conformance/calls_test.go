//go:build conformance

package conformance

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

// Each function of calledSource gives back its argument by a roundabout way. If FAULT is 1, each is wrong for some arguments.
const calledSource = `
#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT
#endif
#define HIDE(value) ({ unsigned hidden = value; __asm__ volatile("" : "+r"(hidden)); hidden; })
#define APART static __attribute__((noinline))

EXPORT unsigned by_switch(unsigned a) {
	switch (a & 7) {
	case 0: return HIDE(a + 1) - 1;
	case 1: return HIDE(a ^ 2) ^ 2;
	case 2: return ~HIDE(~a);
	case 3: return -HIDE(-a);
	case 4: return HIDE(a - 3) + 3;
	case 5: return HIDE(a ^ 9) ^ (9 + FAULT);
	case 6: return HIDE(a - 6) | 6;
	default: return a;
	}
}

APART unsigned up(unsigned a) { return a + 1; }
APART unsigned down(unsigned a) { return a - 1; }
static unsigned (*const steps[])(unsigned) = {up, down, down, FAULT ? down : up};
EXPORT unsigned by_pointers(unsigned a) { return steps[a & 1](steps[2 + (a & 1)](a)); }

APART unsigned descend(unsigned n, unsigned a) { return n ? HIDE(descend(n - 1, a + 1)) - (FAULT && n == 3 ? 2 : 1) : a; }
EXPORT unsigned by_recursion(unsigned a) { return descend(a & 3, a); }

#define TWIN(name, last) EXPORT unsigned name(unsigned a) { \
	unsigned b = up(a), c = up(b), d = down(c); return down((((d ^ 0x1234567) + b - c + 1) ^ 0x1234567) + last); }
TWIN(by_twins, FAULT) TWIN(twin2, 2) TWIN(twin3, 3) TWIN(twin4, 4)

EXPORT const unsigned offsets[] = {10, 11, 12, 13 + FAULT};
EXPORT const unsigned char first[] = {4, 6, 0};`

const callingSource = `
#ifndef IMPORT
#define IMPORT
#endif
unsigned target(unsigned, unsigned);
#define BRIDGE(way) IMPORT unsigned by_##way(unsigned); \
	unsigned bridge_##way(unsigned a, unsigned b) { return target(a, by_##way(b)); }
BRIDGE(switch) BRIDGE(pointers) BRIDGE(recursion) BRIDGE(twins)
IMPORT extern const unsigned offsets[4];
IMPORT extern const unsigned char first[3];
unsigned bridge_constants(unsigned a, unsigned b) { return target(a, (b & ~3) + offsets[b & 3] - first[0] - first[1]); }`

var calledWays = []string{"switch", "pointers", "recursion", "twins", "constants"}

// packagings make files of calling.o and called.o. The first file has the bridges, and the rest are linked with it.
var packagings = []struct{ name, compile, link, files string }{
	{"ELF objects", "CC-linux -fno-pic", "", "calling.o called.o"},
	{"ELF archive", "CC-linux -fPIC -ffunction-sections -fdata-sections", "llvm-ar rcs out calling.o called.o", "out"},
	{"ELF object and library", "CC-linux -fPIC", "ld.lld -shared called.o -o called.so", "calling.o called.so"},
	{"PIE", "CC-linux -fPIE", "ld.lld -pie -e 0 calling.o called.o target.so -o out", "out"},
	{"lazy PLTs", "CC-linux -fPIC", "ld.lld -shared -z lazy -s called.o -o called.so; ld.lld -shared -z lazy calling.o -o out", "out called.so"},
	{"copy relocation", "CC-linux -fPIC", "ld.lld -shared called.o -o called.so; CC-linux -O1 -fno-pic -c calling.c; ld.lld -e 0 calling.o called.so target.so -o out", "out called.so"},
	{"gcc's objects", "GCC -fPIE", "", "calling.o called.o"},
	{"gcc's libraries", "GCC -fPIC", "GCC -shared -nostdlib called.o -o called.so; GCC -shared -nostdlib calling.o -o out", "out called.so"},
	{"COFF objects", "CC-windows", "", "calling.o called.o"},
	{"COFF archive", "CC-windows-gnu", "llvm-lib called.o /out:out", "calling.o out"},
	{"DLLs", "CC-windows -DIMPORT=__declspec(dllimport)", "lld-link /dll /noentry /safeseh:no called.o /out:called.dll; " +
		"lld-link /dll /noentry /safeseh:no /debug:symtab calling.o called.lib target.lib /out:out", "out called.dll"},
	{"Mach-O objects", "CC-apple-macos", "", "calling.o called.o"},
	{"Mach-O archive", "CC-apple-macos", "llvm-ar --format=darwin rcs out called.o", "calling.o out"},
}

// hardening returns flags that send indirect calls, and on arm64 repeated code too, through functions of the compiler's own.
func (c toolchain) hardening(compile string) string {
	switch isGCC := strings.HasPrefix(compile, "GCC"); {
	case c.isa == cpu.RISCV64:
		return "-Os -mno-relax -mcmodel=medany"
	case c.isa != cpu.ARM64 && isGCC:
		return "-O2 -mindirect-branch=thunk -mfunction-return=thunk -fcf-protection=none"
	case c.isa != cpu.ARM64 && strings.Contains(compile, "apple"): // clang has no retpolines for Mach-O
		return "-Oz"
	case c.isa != cpu.ARM64:
		return "-O2 -mretpoline"
	case isGCC:
		return "-O2 -mharden-sls=blr"
	case strings.Contains(compile, "apple"):
		return "-Oz -moutline -mllvm -homogeneous-prolog-epilog"
	}
	return "-Oz -moutline"
}

// convention returns that of C for a compiler's command.
func (c toolchain) convention(compile string) string {
	names := map[cpu.ISA][3]string{
		cpu.I386: {"sysv-i386", "win32-cdecl", "sysv-i386"}, cpu.AMD64: {"sysv", "win64", "sysv"}, cpu.ARM64: {"aapcs64", "win-arm64", "apple-arm64"},
		cpu.RISCV64: {"lp64d"},
	}
	return names[c.isa][1+slices.IndexFunc([]string{"windows", "apple"}, func(system string) bool { return strings.Contains(compile, system) })]
}

// judge verifies a bridge to "target" in the first of some files.
func (c toolchain) judge(v *verify.Verifier, convention, signature, function string, files ...string) (*stub.Stub, verify.Result) {
	c.Helper()
	var objects []*stub.Object
	for _, name := range files {
		if !filepath.IsAbs(name) {
			name = filepath.Join(c.dir, name)
		}
		objects = append(objects, openObject(c.T, name))
	}
	both := conventionNamed(c.T, convention)
	s := linkBridge(c.T, objects[0], bridgeOf(c.T, both, both, signature), stub.LinkOptions{Func: function, Calls: "target", Link: objects[1:]})
	result, err := v.Verify(s)
	if err != nil {
		c.Fatal(function, ": ", err)
	}
	return s, result
}

// spoilsOnly reports whether a stub fails, and for nothing but one argument.
func spoilsOnly(result verify.Result, arg int) bool {
	return result.Status == verify.Fail && !slices.ContainsFunc(result.Findings, func(f verify.Finding) bool { return f.Arg != arg })
}

func isUntabledRetpoline(f verify.Finding) bool {
	return f.Check == verify.UnwindCheck && strings.Contains(f.Problem, "__llvm_retpoline_r11 is not in the function table")
}

func TestCallsAreFollowed(t *testing.T) {
	withEachToolchain(t, func(c toolchain) {
		c.write("calling.c", callingSource)
		c.write("called.c", calledSource)
		c.makeTargetLibraries()
		for n, p := range packagings {
			if c.hasOnlyELF() && c.convention(p.compile) == "" {
				continue
			}
			c.Run(p.name, func(t *testing.T) {
				c, v := toolchain{t, c.isa, c.dir}, openVerifier(t)
				levels := []string{"-O0", "-O2", c.hardening(p.compile)}
				if c.isa == cpu.RISCV64 && !*allRISCV { // each packaging takes one in turn
					levels = levels[n%len(levels):][:1]
				}
				for _, flags := range levels {
					for _, fault := range []string{"0", "1"} {
						if err := os.RemoveAll(filepath.Join(c.dir, "out")); err != nil {
							t.Fatal(err)
						}
						for line := range strings.SplitSeq(p.compile+" "+flags+" -DFAULT="+fault+" -c calling.c called.c;"+p.link, ";") {
							if line != "" {
								c.run(line)
							}
						}
						for _, way := range calledWays {
							_, result := c.judge(v, c.convention(p.compile), "unsigned f(unsigned, unsigned)", "bridge_"+way, strings.Fields(p.files)...)
							// That is a defect of clang's, which Wine's unwinder shows too.
							if others := slices.DeleteFunc(slices.Clone(result.Findings), isUntabledRetpoline); len(others) < len(result.Findings) {
								result.Findings, result.Proved = others, len(others) == 0 && result.Reason == ""
							}
							if fault == "0" && !result.Proved || fault == "1" && !spoilsOnly(result, 1) {
								t.Errorf("%s with %s -DFAULT=%s: %s %s %v", way, flags, fault, result.Status, result.Reason, result.Findings)
							}
						}
					}
				}
			})
		}
	})
}

// A retpoline's ret leads to one of two functions, and so is no return from a call.
func TestARetpolineToAChoiceIsProved(t *testing.T) {
	c, v := toolchain{t, cpu.AMD64, t.TempDir()}, openVerifier(t)
	c.write("bridge.c", `long target(long);
		__attribute__((noinline)) static long up(long x) { return x + 1; }
		__attribute__((noinline)) static long down(long x) { return x - 1; }
		long bridge(long x) { long (*volatile step)(long) = x & 1 ? up : down; return target(step(x) + (x & 1 ? -1 : 1)); }`)
	c.run("clang -O2 -mretpoline -c bridge.c")
	if _, result := c.judge(v, "sysv", "long f(long)", "bridge", "bridge.o"); !result.Proved {
		t.Error(outcome(result, nil))
	}
}
