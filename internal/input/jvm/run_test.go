package jvm

import (
	"errors"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/signature"
)

func TestACrashInAMethodNamesItsSignature(t *testing.T) {
	batch := []signature.Signature{signature.MustParse("void first()"), signature.MustParse("static int second(long)")}
	err := nameMethod(errors.New("# J 3  StubcheckWrappers.w1(J)I (0 bytes)"), batch)
	if want := `StubcheckWrappers.w1 stands for "static int second(long)"`; !strings.HasSuffix(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
	for _, other := range []error{nil, errors.New("StubcheckWrappers.w2")} {
		if got := nameMethod(other, batch); got != other {
			t.Errorf("%v became %v", other, got)
		}
	}
}
