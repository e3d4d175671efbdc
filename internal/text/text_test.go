package text

import "testing"

func TestPrintable(t *testing.T) {
	for in, want := range map[string]string{
		"café <b>":     "café <b>",
		"a\x1b[2Jb\n":  `a\x1b[2Jb\n`,
		"\u202eevil":   `\u202eevil`,
		"\xff\u009b1m": `\ufffd\u009b1m`,
	} {
		if got := Printable(in); got != want {
			t.Errorf("Printable(%q) = %q, want %q", in, got, want)
		}
	}
	if got := Lines("a\r\nb"); got != "a\\r\nb" {
		t.Errorf("Lines gave %q", got)
	}
}
