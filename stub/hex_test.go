package stub_test

import (
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/stub"
)

func TestReadHex(t *testing.T) {
	for _, text := range []string{"550fab", "55 0F AB\r\n", "\ufeff550f\n\tab", "0x55, 0xf, 0XAB,", " 0x550fab\n", "55\u00a00f ab", "\xff\xfe5\x005\x000\x00f\x00a\x00b\x00"} {
		if code, err := stub.ReadHex(strings.NewReader(text)); err != nil || string(code) != "\x55\x0f\xab" {
			t.Errorf("%q: got %x, %v", text, code, err)
		}
	}
}

func TestReadHexRefusesToGuess(t *testing.T) {
	for text, want := range map[string]string{
		"55 8 4":                `"8", at byte 1, has an odd number of hex digits`,
		"0xd503201f 0xd65f03c0": "byte order is unclear",
		"00000000: 55 c3":       `':', at byte 4, is not a hex digit`,
		"90 é":                  `'é', at byte 1`,
	} {
		if _, err := stub.ReadHex(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
	if _, err := stub.ReadHex(endless('9')); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("endless input: got %v", err)
	}
}
