package stub

import (
	"encoding/hex"
	"fmt"
	"strconv"
)

// HexWord is an address or a machine word. Its text form is "0x1f", since JSON numbers lose bits.
type HexWord uint64

// MarshalText implements encoding.TextMarshaler.
func (w HexWord) MarshalText() ([]byte, error) {
	return strconv.AppendUint([]byte("0x"), uint64(w), 16), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (w *HexWord) UnmarshalText(text []byte) error {
	digits, isHex := cutHexPrefix(string(text))
	value, err := strconv.ParseUint(digits, 16, 64)
	if !isHex || err != nil {
		return fmt.Errorf(`%.40q is not a 64-bit word such as "0x10000000"`, text)
	}
	*w = HexWord(value)
	return nil
}

// HexBytes are bytes whose text form is two hex digits each.
type HexBytes []byte

// MarshalText implements encoding.TextMarshaler.
func (b HexBytes) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, b), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (b *HexBytes) UnmarshalText(text []byte) (err error) {
	*b, err = hex.AppendDecode(nil, text)
	return err
}
