package jvm

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stubcheck/stubcheck/signature"
)

func TestClassFileKeepsKindsAndModifiersButNoNames(t *testing.T) {
	class := classFile([]signature.Signature{
		signature.MustParse("synchronized com.acme.Gone secret(com.acme.Gone[][] a, long b)"),
		signature.MustParse("static boolean secret(Byte b)"),
	})
	var got []string
	for entry, err := range signature.Read("generated.class", bytes.NewReader(class)) {
		if err != nil || !entry.Signature.Native {
			t.Fatalf("%v: %v", entry, err)
		}
		got = append(got, entry.Signature.String())
	}
	want := []string{
		"static synchronized void StubcheckWrappers.main(String[])",
		"synchronized Object StubcheckWrappers.w0(int[], long)",
		"static boolean StubcheckWrappers.w1(Byte)",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
