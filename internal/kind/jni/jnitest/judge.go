package jnitest

import (
	"testing"

	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

// Judge returns a function that verifies a stub.
func Judge(t testing.TB, options verify.Options) func(*stub.Stub) verify.Result {
	v, err := verify.New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(v.Close)
	return func(s *stub.Stub) verify.Result {
		result, err := v.Verify(s)
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
}
