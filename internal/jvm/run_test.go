package jvm

import (
	"errors"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/signature"
)

func TestACrashInAWrapperNamesItsSignature(t *testing.T) {
	batch := []signature.Signature{signature.MustParse("void first()"), signature.MustParse("static int second(long)")}
	err := nameMethod(errors.New("# J 3  StubcheckWrappers.m1(J)I (0 bytes)"), batch)
	if want := `StubcheckWrappers.m1 stands for "static int second(long)"`; !strings.HasSuffix(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
	for _, other := range []error{nil, errors.New("StubcheckWrappers.m2")} {
		if got := nameMethod(other, batch); got != other {
			t.Errorf("%v became %v", other, got)
		}
	}
}
