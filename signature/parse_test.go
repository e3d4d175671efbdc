package signature_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/stubcheck/stubcheck/signature"
)

var compareTypes = cmp.Options{cmpopts.EquateComparable(signature.Type{}), cmpopts.EquateEmpty()}

// essence spells what a wrapper depends on, without the help of Signature.String.
func essence(s signature.Signature) string {
	text := s.Descriptor()
	if s.Synchronized {
		text = "synchronized " + text
	}
	if s.Static {
		text = "static " + text
	}
	return text
}

func list(item string, n int) string { return strings.TrimSuffix(strings.Repeat(item+", ", n), ", ") }

var goodLines = []struct{ line, want string }{
	{"void f()", "()V"},
	{"static int f(boolean, byte, char, short, int, long, float, double)", "static (ZBCSIJFD)I"},
	{"void f(Boolean, Byte, Character, Short)", "(Ljava/lang/Boolean;Ljava/lang/Byte;Ljava/lang/Character;Ljava/lang/Short;)V"},
	{"void f(Integer, Long, Float, java.lang.Double)", "(Ljava/lang/Integer;Ljava/lang/Long;Ljava/lang/Float;Ljava/lang/Double;)V"},
	{"Void f(Object, com.acme.String, com.acme.string)", "(Ljava/lang/Object;Lcom/acme/String;Lcom/acme/string;)Ljava/lang/Void;"},
	{"\t synchronized public static native long f( final int a ,long b ) ;; // why\r\n", "static synchronized (IJ)J"},
	{"void f(int a) { # why", "(I)V"},
	{"void f(int a) {}", "(I)V"},
	{"/* a */ static /* b(c) */ void f(/* long x, */ int/**/y) /* // */ ;", "static (I)V"},
	{"\ufeffstatic\u00a0void größe(int 数, Straße $_1)", "static (ILStraße;)V"},
	{"int[] f(int[] a[], String... b)[]", "([[I[Ljava/lang/String;)[[I"},
	{"void f(byte[] ... rows) throws java.io.IOException, E", "([[B)V"},
	{`@A(v = ")", w = {@B('('), @C}) @d.E static void f(@F(1) final @G int a, java.lang.@H String @I [] b)`, "static (I[Ljava/lang/String;)V"},
	{"@A(1)Long f()", "()Ljava/lang/Long;"},
	{"void f(Map<String, List<? extends int[]>[]>a, Set<@A ? super a.B<C>.D>[] b)", "(LMap;[LSet;)V"},
	{"void f(java.util.HashMap<K, V>.KeySet, a.B$C)", "(Ljava/util/HashMap$KeySet;La/B$C;)V"},
	{"<T> T f(T, T[])", "(Ljava/lang/Object;[Ljava/lang/Object;)Ljava/lang/Object;"},
	{"<T extends Long & Comparable<T>> void f(T)", "(Ljava/lang/Long;)V"},
	{"<A extends B, B extends C, C extends String, D extends A> void f(A, D)", "(Ljava/lang/String;Ljava/lang/String;)V"},
	{"<String, INT> void f(String, INT, java.lang.String)", "(Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/String;)V"},
	{"<E> void f() throws java/io/IOException, E;", "()V"},
	{"int box-impl(int with, int seed)", "(II)I"},
	{"module f(non m)", "(Lnon;)Lmodule;"},
	{"(ILjava/lang/String;J)V", "(ILjava/lang/String;J)V"},
	{"public static(JD)[[I; // why", "static (JD)[[I"},
	{"a/B.c:(I)La/B;;", "(I)La/B;"},
	{"static a.B::c (I)Z", "static (I)Z"},
	{`(LString;La\u0020b;L\u006aava/lang/string;)V`, "(LString;La b;Ljava/lang/string;)V"},
	{"static void f(" + list("int", 255) + ")", "static (" + strings.Repeat("I", 255) + ")V"},
	{"void f(" + list("long", 127) + ")", "(" + strings.Repeat("J", 127) + ")V"},
	{"static void f(" + list("Long", 255) + ")", "static (" + strings.Repeat("Ljava/lang/Long;", 255) + ")V"},
}

func TestParse(t *testing.T) {
	for _, test := range goodLines {
		sig, pin, err := signature.Parse(test.line)
		if got := essence(sig); err != nil || got != test.want || !pin.IsZero() {
			t.Errorf("Parse(%q) = %s, %v, %v; want %s", test.line, got, pin, err, test.want)
		}
	}
}

func TestParseKeepsNames(t *testing.T) {
	for line, want := range map[string]string{
		"public void a.B.c(int n, long)": "void a.B.c(int n, long)",
		"a/B.c:(I)V":                     "void a.B.c(int)",
		"a.B::c (I)V":                    "void a.B.c(int)",
		"(I)V":                           "void f(int)",
	} {
		if got := signature.MustParse(line).String(); got != want {
			t.Errorf("%q reads as %q, want %q", line, got, want)
		}
	}
	if !signature.MustParse("native void f()").Native {
		t.Error("native is lost")
	}
}

var badLines = []struct {
	line   string
	column int
	cause  string
}{
	{"", 1, "expected a method"},
	{"static void f", 14, `expected "(", but the line ends`},
	{"static int count;", 17, `expected "("`},
	{"static f(int)", 8, "needs both a return type and a name"},
	{"static void (int)", 8, "needs both a return type and a name"},
	{"(I)", 1, "descriptor with its return type"},
	{"statc void f()", 1, `unknown modifier "statc"`},
	{"Static (I)V", 1, `unknown modifier "Static"`},
	{"return f(x);", 1, `expected a type, found "return"`},
	{"void f(int", 11, `expected "," or ")"`},
	{"void f(int,)", 12, "expected a parameter's type"},
	{"void f(int a int b)", 14, `expected "," or ")"`},
	{"void f(int long)", 12, "is a comma missing?"},
	{"void f(String Integer)", 15, "is a comma missing?"},
	{"void f(void)", 8, "cannot be void"},
	{"void[] f()", 1, "void is only a return type"},
	{"void f(int[3] a)", 12, `expected "]"`},
	{"void f(Map<String, int a, int b> c)", 24, `expected "," or ">"`},
	{"void f(); void g();", 11, "expected the end of the line"},
	{"void f()\nvoid g()", 9, "expected one line"},
	{"void f() /* open", 10, "never closed"},
	{"@A( void f()", 13, `expected ")"`},
	{"void é(string s)", 8, `unknown type "string"; did you mean String?`},
	{"void f(INT[])", 8, "did you mean int?"},
	{"void f(LONG)", 8, "did you mean long or Long?"},
	{"void f(java.lang.integer)", 8, "did you mean Integer?"},
	{"void f(Java.Lang.String)", 8, "did you mean String?"},
	{"void f(bool)", 8, "did you mean boolean?"},
	{"void f(jint)", 8, "did you mean int?"},
	{"<T extends string> void f(T)", 1, "did you mean String?"},
	{"<T extends U, U extends T> void f(T)", 1, "its own bound"},
	{"<T extends int> void f(T)", 1, "cannot bound"},
	{"<T, T> void f(T)", 1, "cannot name a new type variable"},
	{"(IQ)V", 3, "starts with one of"},
	{"(V)V", 2, "only a return type"},
	{"(I)VI", 5, "expected the end of the line"},
	{"(Ljava/lang/String)V", 2, `lacks its closing ";"`},
	{"(Ljava.lang.String;)V", 2, "joined by slashes"},
	{"(Ljava/lang/string;)V", 1, "did you mean Ljava/lang/String;?"},
	{"(Ljava/lang/StringLjava/lang/Long;)V", 1, `is a ";" missing?`},
	{`(La\u003bI;)V`, 1, "not a class name"},
	{"void f(\x1b[2J)", 8, `found "\u001b"`},
	{"void f(int\u200b)", 11, `found "\u200b"`},
	{"void caf\xe9()", 9, "byte 0xe9 is not UTF-8"},
	{"v\x00o\x00", 2, "UTF-16 without a byte order mark"},
	{"void f(" + list("int", 255) + ")", 1, "256 parameter slots; the limit is 255"},
	{"static (" + strings.Repeat("D", 128) + ")V", 8, "256 parameter slots"},
	{"static (" + strings.Repeat("I", 999) + ")V", 264, "the limit is 255 slots"},
	{"static void f(" + list("int", 999) + ")", 15 + 5*255, "the limit is 255 slots"},
	{"void f(int" + strings.Repeat("[]", 256) + ")", 8, "256 dimensions"},
	{"<T extends " + strings.Repeat("X", 40000) + "> T f(T)", 1, "limit of 65535 bytes"},

	{"void f() with 1", 15, "more values"},
	{"void f(int, int) with 1", 18, "values for 1 of the 2 parameters"},
	{"void f(int, int) with 1 2", 25, `expected ","`},
	{"void f(int) with", 17, "expected a value of type int"},
	{"void f(int) with null", 18, "int cannot be null"},
	{"void f(int) with 1.5", 18, "expected a value of type int"},
	{"void f(int) with 08", 18, "expected a value of type int"},
	{"void f(int) with 2147483648", 18, "out of range for int"},
	{"void f(int) with 0xffffffffffffffff", 18, "out of range for int"},
	{"void f(int) with Long.MAX_VALUE", 18, "out of range for int"},
	{"void f(int) with (byte) 1", 19, "a cast to int"},
	{"void f(Byte) with 0xff", 19, "holds -128 to 127"},
	{"void f(char) with -1", 19, "holds 0 to 65535"},
	{"void f(char) with '😀'", 19, "one UTF-16 unit, not 2"},
	{"void f(long) with 9223372036854775808L", 19, "out of range for long"},
	{"void f(long) with -9223372036854775809L", 19, "out of range for long"},
	{"void f(long) with 0xffffffff", 19, "add L"},
	{"void f(boolean) with 1", 22, "true or false"},
	{"void f(float) with 1e39", 20, "out of range for float"},
	{"void f(float) with 1e-50", 20, "out of range for float"},
	{"void f(float) with 0x7fc00000", 20, "Float.intBitsToFloat"},
	{"void f(double) with nan", 21, "expected a value of type double"},
	{"void f(String) with hello", 21, "double quotes"},
	{`void f(String) with "a`, 21, "closing quote"},
	{`void f(String) with "a\q"`, 23, "unknown escape"},
	{`void f(String) with "\u12"`, 22, "four hexadecimal digits"},
	{"void f(String) with \"\xe9\"", 22, "not UTF-8"},
	{`void f(String) with "ab".repeat(2000000000)`, 21, "limit of 1048576 characters"},
	{`void f(String, String) with "a".repeat(1048576), "b"`, 50, "limit of 1048576 characters"},
	{"void f(Object) with 1", 21, "new Object()"},
	{"void f() seed 1", 16, `expected "frame"`},
	{"void f() seed -1 frame 0", 15, "a seed from 0"},
}

func TestParseErrors(t *testing.T) {
	for _, test := range badLines {
		_, _, err := signature.Parse(test.line)
		got, ok := errors.AsType[*signature.Error](err)
		if !ok || got.Pos.Column != test.column || !strings.Contains(got.Err.Error(), test.cause) {
			t.Errorf("Parse(%.80q): %v; want column %d: %s", test.line, err, test.column, test.cause)
		}
	}
}

func TestErrorsQuoteLittle(t *testing.T) {
	_, _, err := signature.Parse("void f() " + strings.Repeat("é", 5000))
	if n := strings.Count(fmt.Sprint(err), "é"); n < 100 || n > 200 {
		t.Errorf("the error quotes %d characters: %v", n, err)
	}
}

// Each of these would take minutes if the parser were quadratic.
func TestParseHugeLines(t *testing.T) {
	const n = 50_000
	var chain strings.Builder
	for i := range n {
		fmt.Fprintf(&chain, "T%x extends T%x,", i, i+1)
	}
	for name, line := range map[string]string{
		"nested generics":    "void f(Long a, " + strings.Repeat("L<", 6*n) + "X" + strings.Repeat(">", 6*n) + " b)",
		"nested annotations": "void f(Long a, " + strings.Repeat("@A(", 5*n) + strings.Repeat(")", 5*n) + " L b)",
		"many annotations":   strings.Repeat("@A() ", 4*n) + "void f(Long a, L b)",
		"many comments":      "void f(Long a, " + strings.Repeat("/**/", 5*n) + " L b)",
		"chained bounds":     fmt.Sprintf("<%sT%x extends Long> void f(T0 a, L b)", &chain, n),
	} {
		if sig, _, err := signature.Parse(line); err != nil || sig.Descriptor() != "(Ljava/lang/Long;LL;)V" {
			t.Errorf("%s: %s, %v", name, sig.Descriptor(), err)
		}
	}
}

func TestParseDescriptor(t *testing.T) {
	for _, good := range []string{"()V", "([[ZLa/B;J)[La;", "(La b)c\n;)I", "(Ljava/lang/string;)V", `(L\u0041;)V`} {
		if sig, err := signature.ParseDescriptor(good); err != nil || essence(sig) != good {
			t.Errorf("ParseDescriptor(%q) = %s, %v", good, essence(sig), err)
		}
	}
	for _, bad := range []string{
		"", "I", "(", "()", " ()V", "()V;", "()VV", "(V)V", "()[V", "([)V", "(L;)V", "(La)V", "(La.B;)V", "(La//B;)V", "(L/a;)V",
		"(La[;)V", "(L\xff;)V", "(i)V", "f()V", "(" + strings.Repeat("[", 256) + "I)V", "(L" + strings.Repeat("a", 65535) + ";)V",
	} {
		if _, err := signature.ParseDescriptor(bad); err == nil {
			t.Errorf("ParseDescriptor(%.80q) succeeds", bad)
		}
	}
}

func checkPrintable(t rapid.TB, text string) {
	t.Helper()
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		t.Errorf("%q is not safe on a terminal", text)
	}
}

// checkRoundTrip reads the line as part of a file, where more words are special than in Parse.
func checkRoundTrip(t rapid.TB, sig signature.Signature, pin signature.Pin) {
	t.Helper()
	line := sig.Line(pin)
	checkPrintable(t, line)
	entries, errs := readAll(strings.NewReader(line))
	if len(entries) != 1 || len(errs) != 0 || essence(entries[0].Signature) != essence(sig) {
		t.Fatalf("%q is spelt %q, which reads as %v, %v", essence(sig), line, entries, errs)
	}
	if diff := cmp.Diff(pin, entries[0].Pin, compareTypes); diff != "" {
		t.Errorf("%q reads back with another pin:\n%s", line, diff)
	}
}

func TestOddNamesReadBack(t *testing.T) {
	odd := rapid.OneOf(
		rapid.SampledFrom([]string{
			"String", "string", "int", "void", "Void", "static", "final", "class", "record", "sealed", "non", "module", "with",
			"descriptor", "bool", "T", "java/lang/string", "java/lang/int", "java/aLjava/b", "static/a", "a/B$1", "a-b", "1",
		}),
		rapid.StringMatching(`[a-c ()<>#*@:,"\\\n\x00\x1b\x{202e}é😀-]{1,4}`),
	)
	rapid.Check(t, func(t *rapid.T) {
		dimensions := rapid.SampledFrom([]string{"", "["})
		class := func() string { return dimensions.Draw(t, "dimensions") + "L" + odd.Draw(t, "class") + ";" }
		descriptor := rapid.SampledFrom([]string{"(I)V", "(" + class() + ")V", "(I)" + class()}).Draw(t, "descriptor")
		sig, err := signature.ParseDescriptor(descriptor)
		if err != nil {
			t.Fatal(err)
		}
		names := rapid.OneOf(rapid.Just(""), odd)
		sig.Name, sig.Params[0].Name = names.Draw(t, "name"), names.Draw(t, "parameter")
		sig.Static, sig.Synchronized = rapid.Bool().Draw(t, "static"), rapid.Bool().Draw(t, "synchronized")
		checkRoundTrip(t, sig, signature.Pin{})
		checkPrintable(t, sig.Params[0].Type.String())
	})
}

func FuzzParse(f *testing.F) {
	for _, test := range goodLines {
		f.Add(test.line)
	}
	for _, test := range badLines {
		f.Add(test.line[:min(len(test.line), 2000)])
	}
	for _, test := range literals {
		f.Add(fmt.Sprintf("void f(%s) with %s seed 1 frame 2", test.kind, test.text))
	}
	f.Add(javapOutput)
	f.Add("Classfile A.class\nclass A<T extends a.B<T> & C>\n{\n  <U extends T> A$a b$1[] c (d)(U, A<T>.I...) throws E;\n    Code:\n}\nA: b\n")
	f.Add("Compiled from \"A\"\nclass a.A {\n  void f(n int32);\n  <T> T g(int, T[]);\n}")
	f.Add("class A<N extends java.!> {\n  void f(N);\n}")
	f.Fuzz(func(t *testing.T, text string) {
		if sig, pin, err := signature.Parse(text); err == nil {
			checkRoundTrip(t, sig, pin)
		}
		if sig, err := signature.ParseDescriptor(text); err == nil && sig.Slots() <= signature.MaxSlots {
			checkRoundTrip(t, sig, signature.Pin{})
		}
		checkRead(t, []byte(text))
	})
}

const benchmarkLine = "static void request(String url, int status, long nanos, Integer code, double ratio, Object tag, byte[] body, boolean ok)"

func BenchmarkParse(b *testing.B) {
	sig := signature.MustParse(benchmarkLine)
	for name, line := range map[string]string{"declaration": benchmarkLine, "descriptor": sig.Descriptor()} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				signature.MustParse(line)
			}
		})
	}
}

func BenchmarkString(b *testing.B) {
	sig := signature.MustParse(benchmarkLine)
	b.ReportAllocs()
	for b.Loop() {
		_ = sig.String()
	}
}
