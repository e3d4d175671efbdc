package verify_test

import (
	"encoding/hex"
	"math"
	"math/bits"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/emitter"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/verify"
)

func TestAppendUTF(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "00",
		"\x00":                               "c08000",
		"\x7f\u0080\u07ff\u0800":             "7fc280dfbfe0a08000",
		"\U0001F600":                         "eda0bdedb88000",
		strings.Repeat("a", 256):             strings.Repeat("61", 255) + "00",
		strings.Repeat("é", 128):             strings.Repeat("c3a9", 127) + "00",
		strings.Repeat("a", 252) + "😀":       strings.Repeat("61", 252) + "eda0bd00",
		strings.Repeat("a", 254) + "é" + "a": strings.Repeat("61", 254) + "00",
	} {
		if got := hex.EncodeToString(verify.AppendUTF(nil, utf16.Encode([]rune(text)))); got != want {
			t.Errorf("%.20q: got %s, want %s", text, got, want)
		}
	}
}

// framesOf returns the frames that reach the probe.
func framesOf(t *testing.T, target callconv.Target, sig signature.Signature) []*verify.Frame {
	var frames []*verify.Frame
	v := newVerifier(t, verify.Options{Observers: []verify.Observer{{
		Events: []verify.EventID{verify.ProbeFired}, Can: []verify.Capability{verify.CanSeeSteps},
		On: func(e verify.Event) { frames = append(frames, e.Trace.Frame) },
	}}})
	must(v.Verify(must(emitter.Emit(target, sig))))
	return frames
}

func TestEachArgumentMeetsTheValuesThatTheContractRequires(t *testing.T) {
	sig := signature.Of(append(signature.Kinds(), signature.Kinds()...)...)
	sig.Static = false
	extremes := map[signature.Kind][]uint64{
		signature.Boolean: {0, 1},
		signature.Byte:    {0x80, 0x7f, 0xff},
		signature.Char:    {0, 0xffff},
		signature.Short:   {0x8000, 0x7fff, 0xffff},
		signature.Int:     {1 << 31, math.MaxInt32, math.MaxUint32},
		signature.Long:    {1 << 63, math.MaxInt64, math.MaxUint64},
		signature.Float:   {0x7f7f_ffff, 0xff7f_ffff, 1 << 31},
		signature.Double:  {0x7fef_ffff_ffff_ffff, 0xffef_ffff_ffff_ffff, 1 << 63},
	}
	frames := framesOf(t, x64, sig)
	for arg, param := range sig.Params {
		meets := func(what string, holds func(*verify.Frame, signature.Value) bool) {
			if !slices.ContainsFunc(frames, func(f *verify.Frame) bool { return holds(f, f.Values[arg]) }) {
				t.Errorf("argument %d (%v) never meets %s", arg, param.Type, what)
			}
		}
		meetsValue := func(what string, holds func(signature.Value) bool) {
			meets(what, func(_ *verify.Frame, v signature.Value) bool { return !v.Null && holds(v) })
		}
		meetsAddress := func(what string, holds func(uint64) bool) {
			meets(what, func(f *verify.Frame, v signature.Value) bool {
				tellsFromNull := v.Bits != 0 || !param.Kind().IsBox()
				return tellsFromNull && slices.ContainsFunc(f.Objects, func(o verify.Object) bool { return o.Arg == arg && holds(o.Start) })
			})
		}
		for _, want := range extremes[param.Kind().Unboxed()] {
			meetsValue("an extreme", func(v signature.Value) bool { return v.Bits == want })
		}
		switch param.Kind().Unboxed() {
		case signature.Float:
			meetsValue("a signalling NaN", func(v signature.Value) bool { return v.Bits>>22&0x1ff == 0x1fe && v.Bits<<42 != 0 })
		case signature.Double:
			meetsValue("a signalling NaN", func(v signature.Value) bool { return v.Bits>>51&0xfff == 0xffe && v.Bits<<13 != 0 })
		case signature.String:
			meetsValue("the empty text", func(v signature.Value) bool { return len(v.Text) == 0 })
			meetsValue("a wide unit", func(v signature.Value) bool { return slices.Contains(v.Text, 0x800) })
			meetsValue("the limit", func(v signature.Value) bool { return len(verify.AppendUTF(nil, v.Text)) == 256 })
		}
		if param.Kind().IsReference() {
			meets("null alone", func(f *verify.Frame, v signature.Value) bool { return v.Null && len(f.Objects) == 22 })
			meetsAddress("a low address", func(a uint64) bool { return a>>32 == 0 })
			meetsAddress("a high address", func(a uint64) bool { return a>>32 != 0 && a<<32 != 0 })
			meetsAddress("a zero low half", func(a uint64) bool { return a<<32 == 0 })
		}
	}
}

func TestAnyThreeStringsMeetEveryPatternOfNulls(t *testing.T) {
	const count = 6
	frames := framesOf(t, x86, signature.Of(slices.Repeat([]signature.Kind{signature.String}, count)...))
	for chosen := range uint(1 << count) {
		patterns := map[uint]bool{}
		for _, f := range frames {
			var nulls uint
			for arg, v := range f.Values {
				if v.Null {
					nulls |= 1 << arg
				}
			}
			patterns[nulls&chosen] = true
		}
		if bits.OnesCount(chosen) == 3 && len(patterns) != 8 {
			t.Errorf("the arguments %06b meet %d patterns", chosen, len(patterns))
		}
	}
}

func TestAnyTwoArgumentsDifferInSomeFrame(t *testing.T) {
	for _, kind := range []signature.Kind{signature.Boolean, signature.Byte, signature.String} {
		frames := framesOf(t, x86, signature.Of(slices.Repeat([]signature.Kind{kind}, signature.MaxSlots)...))
		seen := map[string]int{}
		for arg := range signature.MaxSlots {
			var history strings.Builder
			for _, f := range frames[:min(len(frames), 16)] {
				history.WriteString(kind.Literal(f.Values[arg]) + ",")
			}
			if other, same := seen[history.String()]; same {
				t.Fatalf("%v arguments %d and %d are always equal", kind, other, arg)
			}
			seen[history.String()] = arg
		}
	}
}

func TestOptions(t *testing.T) {
	s := emit(x86, mixed)
	required := must(newVerifier(t, verify.Options{}).Verify(s)).Frames
	if r := must(newVerifier(t, verify.Options{Frames: 50, Seed: 9}).Verify(s)); r.Frames != required+50 || r.Status != verify.Pass {
		t.Errorf("%d frames after adding 50 to %d: %v", r.Frames, required, r.Findings)
	}
	nothing := func(*verify.Run) {}
	for want, options := range map[string]verify.Options{
		`check "memory" is registered twice`:    {Checks: []verify.Check{{ID: "memory", Run: nothing}}},
		`check "mine" needs`:                    {Checks: []verify.Check{{ID: "mine"}}},
		`unknown check "memroy"`:                {Skip: []verify.CheckID{"memroy"}},
		`routine "get_utf" is registered twice`: {Routines: []verify.Routine{{ID: "get_utf", NoReturn: true}}},
		`unknown routine "get_utf8"`:            {Replace: []verify.Routine{{ID: "get_utf8", NoReturn: true}}},
		`unknown event "leap"`:                  {Observers: []verify.Observer{{Events: []verify.EventID{"leap"}, On: func(verify.Event) {}}}},
		`needs the capability "steps"`:          {Observers: []verify.Observer{{Events: []verify.EventID{"step"}, On: func(verify.Event) {}}}},
		"the range is":                          {Frames: -1},
	} {
		if _, err := verify.New(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
