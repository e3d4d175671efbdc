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
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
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

// checkListings holds VEX, which is decoded and spelled by our own table, against LLVM. For the rest, x86asm must at least have words.
func (b x86Bench) checkListings(sample x86Sample) {
	var vex [][]byte
	for _, forms := range sample {
		for _, code := range slices.Concat(slices.Collect(maps.Values(forms))...) {
			if strings.HasPrefix(b.set.Format(code, 0, nil), "(bytes") {
				b.t.Errorf("%x is not spelled", code)
			}
			if inst, _ := b.set.DecodeX86(code); inst.VEX && b.suitsLLVM(inst, code) {
				vex = append(vex, code)
			}
		}
	}
	for i, want := range llvmSpellings(b.t, b.ISA, vex) {
		if got := b.set.Format(vex[i], 0, nil); x86Style.ReplaceAllString(got, "") != x86Style.ReplaceAllString(want, "") {
			b.differ(&lifterTrial{name: strings.Fields(got)[0], code: vex[i]}, "spelling", "LLVM has %s", want)
		}
	}
	b.counts["spelled as by LLVM"] = len(vex)
}

func (b x86Bench) suitsLLVM(inst disasm.X86Inst, code []byte) bool {
	switch {
	case slices.ContainsFunc(inst.Operands, func(op disasm.X86Operand) bool { return op.FromNext }):
		return false // our listings work out the address
	case inst.AddressSize != b.set.WordSize():
		return !slices.Contains(code, 0xc5) // LLVM 14 refuses some short VEX prefixes after 67, which CPUs run
	case b.ISA == cpu.I386 && strings.Contains(inst.Name, "blendv"):
		return code[len(code)-1] < 0x80 // CPUs ignore that bit, but LLVM names a register that the mode lacks
	}
	return true
}
