package emitter

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

// farAddresses are out of reach of any direct branch.
func farAddresses() Addresses {
	return Addresses{Base: 0x5555_0000_1000, GetUTF: 0x7f12_3456_789c, ICMiss: 0x2000_0100}
}

func TestListings(t *testing.T) {
	archive, err := txtar.ParseFile("testdata/listings.txtar")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range archive.Files {
		t.Run(file.Name, func(t *testing.T) {
			if diff := cmp.Diff(string(file.Data), listing(emitAsTitled(t, file.Name))); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

// emitAsTitled reads "target setting...: signature".
func emitAsTitled(t *testing.T, title string) *stub.Stub {
	t.Helper()
	head, sig, _ := strings.Cut(title, ": ")
	words := strings.Fields(head)
	target, err := callconv.Lookup(words[0])
	if err != nil {
		t.Fatal(err)
	}
	variant, at := Fixed, DefaultAddresses()
	for _, setting := range words[1:] {
		map[string]func(){
			"original":   func() { variant = Original },
			"far":        func() { at = farAddresses() },
			"no-bang":    func() { target.ShadowPages = 0 },
			"plain-oops": func() { target.CompressedOops = false },
			"sse0":       func() { target.SSE = callconv.SSE0 },
		}[setting]()
	}
	s, err := variant.EmitAt(at, target, signature.MustParse(sig))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func listing(s *stub.Stub) string {
	name := func(address uint64) string {
		for symbol, at := range s.Symbols {
			if at == address {
				return string(symbol)
			}
		}
		return fmt.Sprint(address - s.Base)
	}
	var b strings.Builder
	fmt.Fprintf(&b, "verified entry %d, frame complete %d, probe %d, %d words\n", s.VerifiedEntry, *s.FrameComplete, s.PatchOffset, *s.FrameWords)
	set, notes := disasm.For(s.Target.ISA), s.Notes
	for offset := 0; offset < len(s.Code); offset += set.Decode(s.Code[offset:]).Len {
		line := fmt.Sprintf("%3d  %s", offset, set.Format(s.Code[offset:], s.Base+uint64(offset), name))
		if len(notes) > 0 && notes[0].Offset == offset {
			line = fmt.Sprintf("%-42s ; %s", line, notes[0].Text)
			if notes[0].Arg != stub.NoArg {
				line += fmt.Sprint(" ", notes[0].Arg)
			}
			notes = notes[1:]
		}
		b.WriteString(line + "\n")
	}
	return b.String()
}
