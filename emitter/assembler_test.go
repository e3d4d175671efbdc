package emitter

import (
	"testing"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/asmtest"
)

func FuzzAssembler(f *testing.F) {
	addSeeds(f, 50)
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, isa := range []cpu.ISA{cpu.I386, cpu.AMD64, cpu.ARM64} {
			for _, form := range asmtest.Forms(isa) {
				c := form.Make(&choices{data})
				if c.Err != nil {
					t.Fatalf("%s %s: %s: %v", isa, form.Name, c.Text, c.Err)
				}
				if got := asmtest.Disassemble(isa, c.Code); got != c.Text {
					t.Errorf("%s %s: % x is %q, want %q", isa, form.Name, c.Code, got, c.Text)
				}
			}
		}
	})
}
