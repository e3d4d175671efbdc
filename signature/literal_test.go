package signature_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/stubcheck/stubcheck/signature"
)

func bits(n uint64) signature.Value { return signature.Value{Bits: n} }

func text(s string) signature.Value { return signature.Value{Text: utf16.Encode([]rune(s))} }

// The spelling in text is the one that Literal gives; those in also read the same.
var literals = []struct {
	kind  signature.Kind
	value signature.Value
	text  string
	also  []string
}{
	{signature.Boolean, bits(1), "true", nil},
	{signature.BoxedBoolean, bits(0), "false", nil},
	{signature.BoxedByte, bits(0xff), "-1", []string{"(byte) 0xFF", "(byte)-1", "0xffffffff"}},
	{signature.BoxedByte, signature.Value{Null: true}, "null", nil},
	{signature.Short, bits(0x8000), "-32768", []string{"Short.MIN_VALUE"}},
	{signature.Char, bits('\''), `'\''`, []string{"39", `'\47'`}},
	{signature.Char, bits(0xffff), `'\uffff'`, []string{"Character.MAX_VALUE", "0xFFFF"}},
	{signature.Int, bits(0x8000_0000), "-2147483648", []string{"Integer.MIN_VALUE", "0x8000_0000"}},
	{signature.Int, bits(65), "65", []string{"+65", "0101", "0b100_0001", "6__5", "'A'"}},
	{signature.Long, bits(1 << 63), "-9223372036854775808L", []string{"Long.MIN_VALUE", "0x8000000000000000L"}},
	{signature.Long, bits(0xffff_ffff), "4294967295L", []string{"4294967295", "0xffffffffl"}},
	{signature.Long, bits(0xffff_ffff_8000_0000), "-2147483648L", []string{"Integer.MIN_VALUE"}},
	{signature.Float, bits(0x3f80_0000), "1.0f", []string{"1", "1F", "1.", "10e-1", "0x1p0f", "(float) 1.0"}},
	{signature.Float, bits(0x8000_0000), "-0.0f", []string{"-0f"}},
	{signature.Float, bits(1), "1e-45f", []string{"Float.MIN_VALUE", "1.4E-45f"}},
	{signature.Float, bits(0x7f7f_ffff), "3.4028235e+38f", []string{"Float.MAX_VALUE"}},
	{signature.Float, bits(0x7fc0_0000), "NaN", []string{"Float.NaN"}},
	{signature.BoxedFloat, bits(0xff80_0001), "Float.intBitsToFloat(0xff800001)", []string{"Float.intBitsToFloat(-8388607)"}},
	{signature.Double, bits(0x7ff0_0000_0000_0001), "Double.longBitsToDouble(0x7ff0000000000001L)", nil},
	{signature.Double, bits(0xfff0_0000_0000_0000), "-Infinity", []string{"Double.NEGATIVE_INFINITY"}},
	{signature.Double, bits(0x3fb9_9999_9999_999a), "0.1", []string{".1d"}},
	{signature.Double, bits(0x3fb9_9999_a000_0000), "0.10000000149011612", []string{"0.1f"}},
	{signature.Double, bits(0x408f_4000_0000_0000), "1000.0", []string{"1_000.0"}},
	{signature.String, text(""), `""`, []string{`"a".repeat(0)`}},
	{signature.String, text("é😀\x00\n\"\\'# //"), `"\u00e9\ud83d\ude00\u0000\n\"\\'# //"`, []string{`"é😀\0\12\"\\\'#\s//"`}},
	{signature.String, text(" 0"), `" 0"`, []string{`"\400"`, `"\uu0020" + "0"`}},
	{signature.String, signature.Value{Text: []uint16{0xdc00, 0xd800}}, `"\udc00\ud800"`, nil},
	{signature.String, text(strings.Repeat("a", 256)), `"a".repeat(256)`, nil},
	{signature.String, text("<" + strings.Repeat("😀", 50) + ">"), `"<" + "\ud83d\ude00".repeat(50) + ">"`, nil},
	{signature.Object, signature.Value{}, "new Object()", []string{"new java.util.ArrayList<String>()", "new ArrayList<>()"}},
	{signature.Array, signature.Value{}, "new int[0]", []string{"new String[3][]"}},
}

func TestLiterals(t *testing.T) {
	for _, test := range literals {
		if got := test.kind.Literal(test.value); got != test.text {
			t.Errorf("%s %v is spelt %s, want %s", test.kind, test.value, got, test.text)
		}
		for _, spelling := range append(test.also, test.text) {
			_, pin, err := signature.Parse(fmt.Sprintf("void f(%s) with %s", test.kind, spelling))
			if err != nil || !cmp.Equal(pin.Values, []signature.Value{test.value}, compareTypes) {
				t.Errorf("%s %s reads as %v, %v; want %v", test.kind, spelling, pin.Values, err, test.value)
			}
		}
	}
}

func TestPinSuffixes(t *testing.T) {
	one, frame := []signature.Value{bits(1)}, &signature.FrameID{Seed: 1<<64 - 1, Index: 7}
	for line, want := range map[string]signature.Pin{
		"void f(int) throws E; with 1; // why":          {Values: one},
		"(I)V seed 0xffffffffffffffff frame 7":          {Frame: frame},
		"(I)V with 1 seed 18446744073709551615 frame 7": {Values: one, Frame: frame},
	} {
		if _, got, err := signature.Parse(line); err != nil || !cmp.Equal(got, want) {
			t.Errorf("Parse(%q) pins %v, %v", line, got, err)
		}
	}
}

func drawValue(t *rapid.T, k signature.Kind) (v signature.Value) {
	switch primitive := k.Unboxed(); {
	case k.IsReference() && rapid.Bool().Draw(t, "null"):
		v.Null = true
	case primitive == signature.Boolean:
		v.Bits = rapid.Uint64Max(1).Draw(t, "truth")
	case primitive.IsPrimitive():
		// The high patterns make NaNs, infinities and negative numbers common.
		high := rapid.SampledFrom([]uint64{0, 0x7f80 << 16, 0xff80 << 16, 0x7ff0 << 48, 0xfff0 << 48}).Draw(t, "high")
		v.Bits = primitive.Truncate(high | rapid.Uint64().Draw(t, "bits"))
	case k == signature.String:
		for range rapid.IntRange(0, 3).Draw(t, "runs") {
			run := rapid.SliceOfN(rapid.Uint16(), 0, 14).Draw(t, "run")
			v.Text = append(v.Text, slices.Repeat(run, rapid.IntRange(1, 40).Draw(t, "count"))...)
		}
	}
	return v
}

func TestEveryValueReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var pin signature.Pin
		kinds := rapid.SliceOfN(rapid.SampledFrom(signature.Kinds()), 0, 40).Draw(t, "kinds")
		for _, k := range kinds {
			pin.Values = append(pin.Values, drawValue(t, k))
		}
		if rapid.Bool().Draw(t, "frame") {
			pin.Frame = &signature.FrameID{Seed: rapid.Uint64().Draw(t, "seed"), Index: rapid.IntRange(0, 1<<20).Draw(t, "index")}
		}
		sig := signature.Of(kinds...)
		checkRoundTrip(t, sig, pin)
		if line := sig.Line(pin); strings.ContainsFunc(line, func(r rune) bool { return r > unicode.MaxASCII }) {
			t.Errorf("%q is not ASCII", line)
		}
	})
}
