//go:build conformance

package conformance

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/jvm"
	"github.com/stubcheck/stubcheck/internal/listing"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

func mustCapture(t *testing.T, options jvm.Options, signatures ...signature.Signature) []*stub.Stub {
	t.Helper()
	stubs, _, err := captureWrappers(t, options, signatures)
	if err != nil || len(stubs) != len(signatures) {
		t.Fatalf("%d wrappers for %d signatures: %v", len(stubs), len(signatures), err)
	}
	return stubs
}

// jniJudge returns a function that verifies a wrapper.
func jniJudge(t *testing.T, options verify.Options) func(*stub.Stub) verify.Result {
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

func requireWrappersPass(t *testing.T, stubs []*stub.Stub) {
	judge := jniJudge(t, verify.Options{})
	var total verify.Coverage
	for _, s := range stubs {
		r := judge(s)
		if r.Status != verify.Pass || len(r.Unchecked) > 0 {
			t.Fatalf("%v: %s %s %v %v", s.Signature, r.Status, r.Reason, r.Unchecked, r.Findings)
		}
		total.Ran, total.Reachable = total.Ran+r.Coverage.Ran, total.Reachable+r.Coverage.Reachable
	}
	t.Logf("%d wrappers pass; %.1f%% of their instructions ran", len(stubs), 100*float64(total.Ran)/float64(total.Reachable))
}

func TestJVMWrappersPass(t *testing.T) {
	signatures := append(randomNativeSignatures(2000),
		signature.Of(slices.Repeat([]signature.Kind{signature.Object}, signature.MaxSlots)...),
		signature.Of(slices.Repeat([]signature.Kind{signature.Double}, signature.MaxSlots/2)...))
	features := []string{"-XX:+UseZGC", "-XX:+UseCompactObjectHeaders"}
	for _, flag := range features {
		if !slices.ContainsFunc(jdkHomes(t), func(home string) bool { return jdkAccepts(home, []string{flag}) }) {
			t.Errorf("no JDK has %s", flag)
		}
	}
	forEachJDK(t, func(t *testing.T, home string) {
		for _, flag := range append([]string{"", "-XX:-UseCompressedOops", "-XX:UseAVX=0", "-Xcheck:jni"}, features...) {
			args := strings.Fields(flag)
			if slices.Contains(features, flag) && !jdkAccepts(home, args) {
				continue // this JDK is older than the feature
			}
			t.Run(flag, func(t *testing.T) {
				t.Parallel()
				requireWrappersPass(t, mustCapture(t, jvm.Options{Home: home, Args: args}, signatures...))
			})
		}
	})
}

func TestJVMWrappersOfJavaBasePass(t *testing.T) {
	var natives []signature.Signature
	for _, home := range jdkHomes(t) {
		file, err := os.Open(filepath.Join(realJDKHome(t, home), "jmods", "java.base.jmod"))
		if err != nil {
			continue // not every JDK has one, but some must
		}
		defer file.Close()
		for entry, err := range signature.Read(file.Name(), file) {
			if err != nil {
				t.Fatal(err)
			}
			if entry.Native {
				natives = append(natives, entry.Signature)
			}
		}
	}
	if len(natives) < 500 {
		t.Fatalf("the JDKs' java.base.jmod files have only %d native methods", len(natives))
	}
	forEachJDK(t, func(t *testing.T, home string) {
		t.Parallel()
		requireWrappersPass(t, mustCapture(t, jvm.Options{Home: home}, natives...))
	})
}

func blanked(s *stub.Stub, line listing.Line) *stub.Stub {
	mutant := *s
	mutant.Code = bytes.Clone(s.Code)
	copy(mutant.Code[line.Offset:], bytes.Repeat([]byte{0x90}, len(line.Bytes)))
	return &mutant
}

// lineAfter returns the index of the first instruction that matches the last pattern, after ones that match the others in turn.
func lineAfter(t *testing.T, lines []listing.Line, patterns ...string) int {
	t.Helper()
	at := -1
	for _, pattern := range patterns {
		next := slices.IndexFunc(lines[at+1:], func(l listing.Line) bool { return regexp.MustCompile(pattern).MatchString(l.Text) })
		if next < 0 {
			t.Fatalf("the wrapper has no %q in the sequence %q", pattern, patterns)
		}
		at += 1 + next
	}
	return at
}

func TestJNIFaultKinds(t *testing.T) {
	fixtures := []struct {
		kind, signature string
		blank           []string // leads to the instruction to blank
		want            verify.CheckID
		origin          string
	}{
		{"a result lost on a slow path, of the kind in JDK-8278489", "static synchronized int f()",
			[]string{"call native_function", "^lock cmpxchg", `^mov rax, qword \[rbp`}, verify.ResultCheck, ""},
		{"a result lost at a safepoint", "static synchronized int f()",
			[]string{"call .*check_special_condition", `^mov rax, qword \[rbp`}, verify.ResultCheck, "destroyed by"},
		{"a result not normalised, of the kind in eclipse-openj9/openj9#4086", "static boolean f()",
			[]string{"call native_function", "^setnz"}, verify.ResultCheck, ""},
		{"a state not restored, of the kind in openjdk/panama-foreign#356", "static void f()",
			[]string{"call .*check_special_condition", `^mov dword \[r15.*, 0x8$`}, verify.ThreadStateCheck, ""},
		{"a safepoint poll that tests nothing", "static void f()",
			[]string{"call native_function", `^(cmp|test) .*\[`}, verify.ThreadStateCheck, ""},
		{"a null that gets a handle", "static void f(Object)",
			[]string{"^cmovz"}, verify.HandleCheck, "the result of `lea"},
	}
	forEachJDK(t, func(t *testing.T, home string) {
		judge := jniJudge(t, verify.Options{})
		for _, f := range fixtures {
			s := mustCapture(t, jvm.Options{Home: home}, signature.MustParse(f.signature))[0]
			lines := listing.All(s)
			r := judge(blanked(s, lines[lineAfter(t, lines, f.blank...)]))
			if len(r.Findings) == 0 || slices.ContainsFunc(r.Findings, func(g verify.Finding) bool { return g.Check != f.want }) ||
				!strings.HasPrefix(r.Findings[0].Origin, f.origin) {
				t.Errorf("%s: want %s, got %s %v", f.kind, f.want, r.Status, r.Findings)
			}
			if r := judge(s); r.Status != verify.Pass {
				t.Errorf("%s: the twin gives %v", f.kind, r.Findings)
			}
		}
	})
}

func TestTheBranchAfterLockingIsNeeded(t *testing.T) {
	forEachJDK(t, func(t *testing.T, home string) {
		// Biased locking has a compare-and-swap of its own, whose loss needs a race.
		s := mustCapture(t, jvm.Options{Home: home, Args: []string{"-XX:+IgnoreUnrecognizedVMOptions", "-XX:-UseBiasedLocking"}}, signature.MustParse("synchronized void f()"))[0]
		lines := listing.All(s)
		if r := jniJudge(t, verify.Options{})(blanked(s, lines[lineAfter(t, lines, "^lock cmpxchg", "^j")])); r.Status != verify.Fail {
			t.Errorf("%s %s", r.Status, r.Reason)
		}
	})
}

func TestAnExceptionMustLeaveByItsOwnRoutine(t *testing.T) {
	forEachJDK(t, func(t *testing.T, home string) {
		s := mustCapture(t, jvm.Options{Home: home}, signature.MustParse("static void f()"))[0]
		s.JNI.Switches = slices.DeleteFunc(s.JNI.Switches, func(sw stub.JNISwitch) bool { return strings.Contains(string(sw.Callee), "forward") })
		for name, address := range maps.Clone(s.Symbols) {
			if strings.Contains(string(name), "forward") {
				delete(s.Symbols, name)
				s.Symbols["a second SafepointBlob"] = address
			}
		}
		if r := jniJudge(t, verify.Options{})(s); len(r.Findings) != 1 || !strings.Contains(r.Findings[0].Problem, "an exception is pending") {
			t.Errorf("%s %v", r.Status, r.Findings)
		}
	})
}

func TestTheResultAndTheLockedObjectMoveAtASafepoint(t *testing.T) {
	forEachJDK(t, func(t *testing.T, home string) {
		var resultMoved, lockMoved bool
		watch := verify.Check{ID: "watch", Run: func(r *verify.Run) {
			for _, c := range r.Calls {
				for _, a := range r.AccessesOf(c.Step) {
					if strings.Contains(string(c.Symbol), "check_special_condition") && a.Value != a.Old {
						resultMoved = resultMoved || a.Value == r.End.Registers[cpu.RAX].Low
						lockMoved = lockMoved || a.Address == r.Handover.Registers[cpu.RSI].Low
					}
				}
			}
		}}
		s := mustCapture(t, jvm.Options{Home: home}, signature.MustParse("synchronized Object f()"))[0]
		if r := jniJudge(t, verify.Options{Checks: []verify.Check{watch}})(s); r.Status != verify.Pass || !resultMoved || !lockMoved {
			t.Errorf("%s %v; the result moved: %t; the locked object: %t", r.Status, r.Findings, resultMoved, lockMoved)
		}
	})
}

var (
	savesOrRestores = regexp.MustCompile(`^(push|pop|v?movs[sd]) |\[rbp-0x8\]|\br12\b|^mov (rbx, qword \[r15|qword \[r15\+0x8\], rbx)|^(add|sub) rsp, 0x[1-9]`)
	// The first changes nothing that a caller can see. The second undoes an alignment of SP that finds it aligned.
	redundant = regexp.MustCompile(`^(vzeroupper|mov rsp, r12)$`)
	// A receiver is never null.
	testsReceiver = regexp.MustCompile(`^(cmp rsi, 0x0|cmovz rsi,)`)
)

func TestBlankingAJNIWrapperIsCaught(t *testing.T) {
	var signatures []signature.Signature
	for _, line := range []string{
		"static synchronized Object f(Object, int, float)",
		"synchronized boolean f(byte, double, String, long, char, int[], short, Object, boolean, float)",
		"static byte f(double, double, double, double, double, double, double, double, float, double, int, int, int, int, long, Object)",
		"synchronized double f(long, long, long, long, long, Object, Object, float)",
		"static char f(short)", "short f()", "static synchronized float f(char)", "long f(Object)",
	} {
		signatures = append(signatures, signature.MustParse(line))
	}
	forEachJDK(t, func(t *testing.T, home string) {
		t.Parallel()
		ran := map[int]bool{}
		record := jniJudge(t, verify.Options{Observers: []verify.Observer{{
			Events: []verify.EventID{verify.SingleStep}, Can: []verify.Capability{verify.CanSeeSteps},
			On: func(e verify.Event) { ran[e.Run.Offset(e.Step)] = true },
		}}})
		judge, caught := jniJudge(t, verify.Options{}), 0
		for _, s := range mustCapture(t, jvm.Options{Home: home}, signatures...) {
			clear(ran)
			record(s)
			lines := listing.All(s)
			shuffle := slices.IndexFunc(lines, func(l listing.Line) bool { return l.Offset == *s.FrameComplete })
			anchor := shuffle + lineAfter(t, lines[shuffle:], `^mov qword \[r15`)
			call, transition := lineAfter(t, lines, "call native_function"), lineAfter(t, lines, "call native_function", `\[r15`)
			for i, line := range lines {
				inScope := shuffle <= i && i < anchor || call < i && i < transition || savesOrRestores.MatchString(line.Text)
				if !inScope || !ran[line.Offset] || redundant.MatchString(line.Text) || !s.Signature.Static && testsReceiver.MatchString(line.Text) {
					continue
				}
				if r := judge(blanked(s, line)); r.Status != verify.Fail {
					t.Errorf("%v: without `%s` at %d it gives %s", s.Signature, line.Text, line.Offset, r.Status)
				}
				caught++
			}
		}
		t.Logf("%d instructions blanked", caught)
	})
}
