//go:build conformance

package conformance

import (
	"bytes"
	"fmt"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/disasm"
)

// llvmSpellings has LLVM disassemble each of the encodings, and fails unless it finds one instruction in each.
func llvmSpellings(t *testing.T, isa cpu.ISA, encodings [][]byte) []string {
	var input, complaints bytes.Buffer
	for _, code := range encodings {
		fmt.Fprintf(&input, "[% #x]\n", code)
	}
	triple := map[cpu.ISA]string{cpu.I386: "i386", cpu.AMD64: "x86_64"}[isa]
	llvm := exec.Command("llvm-mc", "--disassemble", "--triple="+triple, "--output-asm-variant=1", "--print-imm-hex")
	llvm.Stdin, llvm.Stderr = &input, &complaints
	output, err := llvm.Output()
	lines := regexp.MustCompile(`(?m)^\t[a-z][^#\n]*`).FindAllString(string(output), -1)
	if err != nil || complaints.Len() > 0 || len(lines) != len(encodings) {
		t.Fatalf("llvm-mc gave %d lines for %d encodings: %v\n%.1000s", len(lines), len(encodings), err, &complaints)
	}
	return lines
}

// x86Style matches what LLVM and our listings write differently, for the same meaning: spaces, an index that is not there,
// a scale of 1, and segments whose base is 0.
var x86Style = regexp.MustCompile(` \+ (\d\*)?[re]iz|(\d\*)?[re]iz( \+)?|\s|ptr|\b1\*|\b[cdes]s:`)

// VEX is decoded and spelled by our own table. For the rest, x86asm must at least have words.
func TestX86ListingsSpellWhatIsModelled(t *testing.T) {
	for _, isa := range []cpu.ISA{cpu.I386, cpu.AMD64} {
		t.Run(isa.String(), func(t *testing.T) {
			b := openX86Bench(t, isa)
			var vex [][]byte
			for _, forms := range b.sample() {
				for _, code := range slices.Concat(slices.Collect(maps.Values(forms))...) {
					if strings.HasPrefix(b.set.Format(code, 0, nil), "(bytes") {
						t.Errorf("%x is not spelled", code)
					}
					// LLVM leaves an address relative to the PC as it is.
					if inst, _ := b.set.DecodeX86(code); inst.VEX && !slices.ContainsFunc(inst.Operands, isFromNext) {
						vex = append(vex, code)
					}
				}
			}
			for i, want := range llvmSpellings(t, isa, vex) {
				if isa == cpu.I386 && strings.Contains(want, "blendv") && vex[i][len(vex[i])-1] >= 0x80 {
					continue // CPUs ignore that bit here, but LLVM names a register that the mode lacks
				}
				if got := b.set.Format(vex[i], 0, nil); x86Style.ReplaceAllString(got, "") != x86Style.ReplaceAllString(want, "") {
					b.differ(&lifterTrial{name: strings.Fields(got)[0], code: vex[i]}, "spelling", "LLVM has %s", want)
				}
			}
			b.counts["VEX encodings"] = len(vex)
			b.report(nil)
		})
	}
}

func isFromNext(op disasm.X86Operand) bool { return op.FromNext }
