package explain

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

func TestAnAdaptersSlotsHoldWhatItsCompiledFrameDoes(t *testing.T) {
	v, err := verify.New(verify.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer v.Close()
	for file, want := range map[string][]string{
		"i2c": {"rsi", "", "rdx", "", "xmm0", "rcx", "xmm1", "r8", "r9", "", "rdi", "[sp+0]", "", "[sp+8]"},
		"c2i": {"rsi", "", "rdx", "xmm0"},
	} {
		content, err := os.ReadFile("../../kind/testdata/" + file + ".json")
		if err != nil {
			t.Fatal(err)
		}
		first, _, _ := bytes.Cut(content, []byte("\n"))
		var homes []string
		for entry, err := range stub.Read(file, bytes.NewReader(first)) {
			if err != nil {
				t.Fatal(err)
			}
			trace, err := v.Trace(entry.Stub, signature.Pin{})
			if err != nil {
				t.Fatal(err)
			}
			for i, s := range slots(runOf(trace)) {
				if homes = append(homes, s.Compiled); s.Value != s.CompiledValue || (s.Value == "") != (s.Compiled == "") || s.Offset != 8*(len(want)-1-i) {
					t.Errorf("%s: %+v", file, s)
				}
			}
		}
		if !slices.Equal(homes, want) {
			t.Errorf("%s: got %q, want %q", file, homes, want)
		}
	}
}
