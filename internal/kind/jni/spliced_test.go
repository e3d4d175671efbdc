package jni_test

import (
	"testing"

	"github.com/stubcheck/stubcheck/internal/kind/jni/jnitest"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

const barrierTest = "entry barrier value"

var before = jnitest.Before

// jdk25 returns the wrappers of jnitest.Signature, and of a static method with no lock.
func jdk25(t *testing.T) (usual, static *stub.Stub) {
	stubs := saved(t, "testdata/jdk25.json")
	return stubs[0], stubs[2]
}

func mustFail(t *testing.T, want jnitest.Fault, s *stub.Stub, splices ...jnitest.Splice) {
	t.Helper()
	if missed := want.Missed(jnitest.Judge(t, verify.Options{})(jnitest.Spliced(s, splices...))); missed != "" {
		t.Error(missed)
	}
}

func TestTheCallIsIntactAtTheEntryBarrier(t *testing.T) {
	const exchange = "\x48\x87\xd6" // xchg rsi, rdx
	s, _ := jdk25(t)
	mustFail(t, jnitest.Fault{Check: "call", Says: "the receiver is not intact at entry_barrier"}, s,
		before(exchange, barrierTest), before(exchange, "call .*entry_barrier", ""))
}
