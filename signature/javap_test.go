package signature_test

import (
	"strings"
	"testing"
)

// A line may look like javap's and yet be typed.
func TestReadTellsSourceFromJavap(t *testing.T) {
	checkTranscript(t, strings.NewReader(`class Till {
  int count = first(a);
  int total=sum();
  int unused; # once f(int);
  void ring(String, Character);
  void tight(int,long);
  statc Till open(int);
  void wide(u64);
  void wide(u64);
    descriptor: (Lu64;)V
  int a=b(int);
}
Compiled from "Till.java"
class Till {
  void named(String s);
  void pinned(java.lang.Byte); with -1
  static	void tabbed(int);
}`),
		"in:5:3 void Till.ring(String, Character)",
		"in:6:3 void Till.tight(int, long)",
		`error in:7:14: expected the end of the line, found "open"`,
		`error in:8:13: "u64" is not a Java type; for a function of C, Rust or Go, name its conventions with --from and --to`,
		"in:9:3 Till.wide(Lu64;)V",
		`in:11:3 Till.a\u003db(I)I`,
		"in:15:3 void Till.named(String s)",
		"in:16:3 void Till.pinned(Byte) with -1",
		"in:17:3 static void Till.tabbed(int)",
	)
}

func TestReadStopsAtBinaryData(t *testing.T) {
	lines := strings.Repeat("# filler\n", 10_000)
	checkTranscript(t, strings.NewReader(lines+"void f()\n\x00\n\x00\n"),
		"in:10001:1 void f()", "error in:10002:1: found a NUL byte: this is not text, and the rest is not read")
}
