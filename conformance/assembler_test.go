//go:build conformance

package conformance

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/asmtest"
)

// Each case gets a slot of its own in llvm-mc's output, filled up with int3.
const (
	assemblerSlot   = 16
	assemblerFiller = "\xcc"
)

func TestAssemblersAgreeWithLLVM(t *testing.T) {
	for _, set := range []struct {
		isa   cpu.ISA
		flags []string
		// x86 has several encodings for some instructions, which must then only mean the same.
		unique bool
	}{
		{cpu.I386, []string{"-triple=i386-linux", "-x86-asm-syntax=intel"}, false},
		{cpu.AMD64, []string{"-triple=x86_64-linux", "-x86-asm-syntax=intel"}, false},
		{cpu.ARM64, []string{"-triple=aarch64-linux"}, true},
	} {
		t.Run(set.isa.String(), func(t *testing.T) {
			var cases []asmtest.Case
			for _, form := range asmtest.Forms(set.isa) {
				cases = slices.AppendSeq(cases, form.Cases())
			}
			text := assembleInSlots(t, set.flags, cases)
			identical, failures := 0, 0
			for i, c := range cases {
				slot := text[i*assemblerSlot:][:assemblerSlot]
				switch {
				case c.Err != nil:
					t.Fatalf("%s: %v", c.Text, c.Err)
				case bytes.HasPrefix(slot, c.Code) && len(bytes.TrimLeft(slot[len(c.Code):], assemblerFiller)) == 0:
					identical++
				case set.unique || asmtest.Disassemble(set.isa, c.Code) != meaningOfSlot(set.isa, slot):
					t.Errorf("%s: we give % x, llvm-mc gives % x", c.Text, c.Code, slot)
					if failures++; failures == 20 {
						t.FailNow()
					}
				}
			}
			t.Logf("%d cases, %d of them identical in bytes", len(cases), identical)
		})
	}
}

func meaningOfSlot(isa cpu.ISA, slot []byte) string {
	text, _, _ := strings.Cut(asmtest.Disassemble(isa, slot), "\nint3")
	return text
}

func assembleInSlots(t *testing.T, flags []string, cases []asmtest.Case) []byte {
	t.Helper()
	var source bytes.Buffer
	for i, c := range cases {
		// In Intel syntax llvm-mc does not take "." for the current address.
		label := fmt.Sprint(".Lcase", i)
		text := strings.Replace(c.Text, " .", " "+label, 1)
		fmt.Fprintf(&source, "%s: %s\n.balign %d, %d\n", label, text, assemblerSlot, assemblerFiller[0])
	}
	path := filepath.Join(t.TempDir(), "cases.o")
	command := exec.Command("llvm-mc", append(flags, "-filetype=obj", "-o", path)...)
	command.Stdin = &source
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("llvm-mc: %v\n%.2000s", err, output)
	}
	object, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer object.Close()
	text, err := object.Section(".text").Data()
	if err != nil || len(text) != assemblerSlot*len(cases) {
		t.Fatalf("llvm-mc gave %d bytes for %d cases: %v", len(text), len(cases), err)
	}
	return text
}
