//go:build conformance

package conformance

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/machine/lift"
)

var arm64Stride = flag.Int("arm64.stride", 31, "TestARM64Decoding tries one in so many values of an instruction's top 22 bits")

// llvmListing spells each word without its spaces, and gives "" for one that LLVM knows to be no instruction.
func llvmListing(t *testing.T, words []uint32) (texts []string) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "words"), arm64Code(words...), 0o600); err != nil {
		t.Fatal(err)
	}
	object := clangOutput(t, cpu.ARM64, `.incbin "words"`, "-xassembler", "-c", "-I"+dir)
	objdump := exec.Command("llvm-objdump", "--disassemble-all", "--section=.text", "--disassemble-zeroes", "--no-show-raw-insn", "--mattr=+v8.7a,+crypto", "-")
	objdump.Stdin = object
	listing, err := objdump.Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listing)) {
		line, _, _ = strings.Cut(line, "//")
		if _, text, found := strings.Cut(line, "\t"); found && strings.HasPrefix(line, " ") {
			texts = append(texts, strings.TrimPrefix(strings.Join(strings.Fields(text), ""), "<unknown>"))
		}
	}
	if len(texts) != len(words) {
		t.Fatalf("%d lines for %d words", len(texts), len(words))
	}
	return texts
}

// The lifter takes a trusted word to be valid. A reserved one among them would be proved, and then fault on a CPU.
func TestARM64DecodingAgreesWithLLVM(t *testing.T) {
	b := openARM64Bench(t)
	var words []uint32
	for top := 0; top < 1<<22; top += *arm64Stride {
		if w := uint32(top)<<10 | b.Uint32N(1<<10); b.decode(w).Modelled() || b.decode(w).Class == disasm.Trusted {
			words = append(words, w)
		}
	}
	for _, family := range lift.ARM64Families() {
		for range 50 {
			words = append(words, b.drawWord(family))
		}
	}
	// Of the others, arm64asm's spelling has its own style.
	spelledHere := regexp.MustCompile(`^(cas|swp|ldap|stlur|(ld|st)(add|clr|eor|set|[su]m(ax|in)))|^bti`).MatchString
	spelled := 0
	for i, want := range llvmListing(t, words) {
		w := words[i]
		switch got := strings.ReplaceAll(b.text(w), " ", ""); {
		case !b.decode(w).Modelled():
			b.differ(&lifterTrial{name: b.mnemonic(w), code: arm64Code(w)}, "model", "it is trusted, but not modelled")
		case want == "":
			b.differ(&lifterTrial{name: b.mnemonic(w), code: arm64Code(w)}, "validity", "LLVM refuses it")
		case spelledHere(want) || arm64UsesSignature(want) || strings.HasPrefix(got, "(bytes"):
			if spelled++; got != want {
				b.differ(&lifterTrial{name: b.mnemonic(w), code: arm64Code(w)}, "spelling", "LLVM has %s", want)
			}
		}
	}
	b.counts["valid words"], b.counts["spelled alike"] = len(words), spelled
	b.report(nil)
}
