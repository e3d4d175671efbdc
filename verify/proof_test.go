package verify_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

// Each of these is wrong only for values that no fixed frame has. The reproducer must name them, and no others.
func TestARareFaultIsFoundWithItsCause(t *testing.T) {
	const spoil = "7501 41 51 | 58 c3" // unless the last comparison found a difference, add 1 to the first argument
	for _, test := range []struct{ name, line, code, want string }{
		{"a range", "static void f(int)", "89c8 c1e810 7503 0fbfc9 51 | 58 c3", "static void f(int) with "},
		{"a relation of two", "static void f(int, int)", "8d82efbeadde 39c1 7501 41 52 51 | 58 58 c3", "static void f(int, int) with "},
		{"junk in a register", "static void f(int)", "81fe78563412" + spoil, "with 0 where esi = 0x12345678"},
		{"junk on the stack", "static void f(int)", "83ec04 58 3d78563412" + spoil, "with 0 where stack[-8] = "},
		{"one SP", "static void f(int)", "81fc0c003412" + spoil, "with 0 where sp = 0x12340010"},
		{"one return address", "static void f(int)", "813c2478563412" + spoil, "with 0 where return = 0x12345678"},
		{"one address of an object", "static void f(int, Object)", "81fa78563412 7501 41 6a00 51 | 58 58 c3", "with 0, new Object() where object1 = 0x12345678"},
		{"one object twice", "static void f(Object, Object)", "31c0 e305 39d1 0f94c0 50 6a00 | 58 58 c3", "with new Object(), new Object() where object"},
	} {
		s, v := handWritten(test.line, test.code), newVerifier(t, verify.Options{ProofOnly: true})
		r := must(v.Verify(s))
		if len(r.Findings) != 1 || !strings.Contains(r.Findings[0].Reproducer, test.want) {
			t.Errorf("%s: %s %s %v", test.name, r.Status, r.Reason, r.Findings)
			continue
		}
		_, pin, err := signature.Parse(r.Findings[0].Reproducer)
		if err != nil {
			t.Fatal(err)
		}
		if trace := must(v.Trace(s, pin)); len(trace.Findings) != 1 {
			t.Errorf("%s: the frame of %q shows %v", test.name, r.Findings[0].Reproducer, trace.Findings)
		}
	}
}

func TestJunkThatACalleeLeavesIsReproduced(t *testing.T) {
	s := emit(x86, "static void f(String)")
	beforeReturn("81fa78563412 7501 fd")(t, s) // std, if edx is a certain number
	r := must(newVerifier(t, verify.Options{}).Verify(s))
	if len(r.Findings) != 1 || !strings.HasSuffix(r.Findings[0].Reproducer, "edx = 0x12345678") {
		t.Fatalf("%s %s %v", r.Status, r.Reason, r.Findings)
	}
	_, pin, _ := signature.Parse(`static void f(String) with "" where call1.edx = 0x12345678`)
	if trace := must(newVerifier(t, verify.Options{}).Trace(s, pin)); len(trace.Findings) != 1 {
		t.Errorf("with the junk of the first call set: %v", trace.Findings)
	}
}

func TestWhichFramesRunBesideAProof(t *testing.T) {
	s := emit(x86, "static void f(int, String)")
	pin := signature.Pin{Values: []signature.Value{{Bits: 7}, {Null: true}}}
	const fixed = 9 + 1 + 1 // of values, with the String null, and without the trap
	for _, test := range []struct {
		options verify.Options
		pins    []signature.Pin
		frames  int
	}{
		{verify.Options{}, nil, 1},
		{verify.Options{ProofOnly: true}, nil, 0},
		{verify.Options{ProofOnly: true}, []signature.Pin{pin}, 1},
		{verify.Options{Frames: 30}, []signature.Pin{pin}, 32},
		{verify.Options{Checks: []verify.Check{{ID: "mine", Run: func(*verify.Run) {}}}}, nil, fixed},
		{verify.Options{Routines: []verify.Routine{{ID: "never_called", NoReturn: true}}}, nil, fixed},
	} {
		if r := must(newVerifier(t, test.options).Verify(s, test.pins...)); !r.Proved || r.Frames != test.frames {
			t.Errorf("%+v: want a proof and %d frames, got %+v", test.options, test.frames, r)
		}
	}
}

func TestARoutineOfTheUsersIsNotProved(t *testing.T) {
	v := newVerifier(t, verify.Options{Replace: []verify.Routine{{
		ID: stub.GetUTF, Params: make([]verify.Param, 2),
		Run: func(c *verify.Call) {
			_, value, _ := c.Object(c.Arg(0))
			c.Write(c.Arg(1), verify.AppendUTF(nil, value.Text))
		},
	}}})
	s := emit(x86, "static void f(String, int)")
	if r := must(v.Verify(s)); r.Status != verify.Pass || r.Proved || r.Frames < 2000 {
		t.Errorf("want a pass by random frames, got %+v", r)
	}
	beforeReturn("817c2404efbeadde 7501 fd")(t, s)
	if r := must(v.Verify(s)); !slices.Equal(failedChecks(r), []verify.CheckID{"preserved"}) {
		t.Errorf("a rare fault after the routine: %s %v", r.Status, r.Findings)
	}
}

func TestSettingsThatNoCallerCouldGiveAreRefused(t *testing.T) {
	v, s := newVerifier(t, verify.Options{}), emit(x86, "static void f(Integer, String)")
	for where, want := range map[string]string{
		"rbx = 1":                "no input called rbx",
		"caller = 1":             "no input called caller",
		"call1.rbx = 1":          "no input called call1.rbx",
		"sp = 0x12345678":        "a multiple of 16",
		"object0 = 0":            "must be 0x1000 to",
		"ebx = 1, ebx = 2":       "set twice",
		"object0 = 0x10000000":   "lie apart",
		"text1[0] = 0xff":        "modified UTF-8",
		"ebx = 0x100000000":      "must be 0x0 to 0xffffffff",
		"stack[-99999999] = 0x1": "no input called stack[-99999999]",
	} {
		_, pin, err := signature.Parse("static void f(Integer, String) where " + where)
		if err == nil {
			_, err = v.Verify(s, pin)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", where, err, want)
		}
	}
}

func TestTheMostStringsAreProved(t *testing.T) {
	v := newVerifier(t, verify.Options{})
	for _, target := range callconv.Targets() {
		if r := must(v.Verify(emit(target, "static void f("+strings.Repeat("String, ", 254)+"String)"))); !r.Proved || r.Frames != 1 {
			t.Errorf("%s: %+v", target.Name, r)
		}
	}
}

func TestALoadIsABang(t *testing.T) {
	s := emit(x86, mixed)
	replace("mov dword [esp-", "85842400d0ffff")(t, s) // test [esp-0x3000], eax
	verify.Test(t, s)
}

// The second store changes the first argument just if the two are one object. Only the memory check would rule that out.
func TestWritesToObjectsThatMayBeOneAreNotProved(t *testing.T) {
	s := handWritten("static void f(Object, Object)", "31c0 e30b 85d2 7407 8901 c60201 8b01 6a00 50 | 58 58 c3")
	if r := must(newVerifier(t, verify.Options{Skip: []verify.CheckID{"memory"}}).Verify(s)); r.Status != verify.Fail || r.Findings[0].Check != "argument" {
		t.Errorf("%s %s %v", r.Status, r.Reason, r.Findings)
	}
}
