//go:build conformance

package native

import (
	"encoding/binary"
	"math/rand/v2"
	"strings"
	"unicode/utf16"

	"github.com/stubcheck/stubcheck/signature"
)

const bufferSize = 256

func lowBytes(v uint64, size int) uint64 { return v & (1<<(8*size) - 1) }

// widen extends a primitive's bits to 64, as its Java type does.
func widen(k signature.Kind, bits uint64) uint64 {
	switch k {
	case signature.Byte:
		return uint64(int8(bits))
	case signature.Short:
		return uint64(int16(bits))
	case signature.Int:
		return uint64(int32(bits))
	}
	return bits
}

// edgeCount is how many hard values each kind has.
const edgeCount = 8

// edgeValue returns one of k's hard values.
func edgeValue(k signature.Kind, n int) signature.Value {
	n %= edgeCount
	if k == signature.String {
		return signature.Value{Text: edgeText(n)}
	}
	k = k.Unboxed()
	if !k.IsPrimitive() {
		return signature.Value{}
	}
	sign := uint64(1) << (8*k.Size() - 1)
	edges := [edgeCount]uint64{1<<64 - 1, 0, sign, sign - 1, 1, 0x8080_8080_8080_8080, 0x7fff_ffff_0000_0100, 0xffff_ff80}
	switch k {
	case signature.Float:
		edges[6], edges[7] = 0x7f80_0001, 0xffa5_5a5a // signalling NaNs
	case signature.Double:
		edges[6] = 0x7ff0_0000_0000_0001
	}
	return signature.Value{Bits: clip(k, edges[n])}
}

func clip(k signature.Kind, bits uint64) uint64 {
	if k == signature.Boolean {
		return bits & 1
	}
	return lowBytes(bits, k.Size())
}

func edgeText(n int) []uint16 {
	return utf16.Encode([]rune([edgeCount]string{
		strings.Repeat("a", 256), "", strings.Repeat("é", 128), "\x00\U0001F600",
		strings.Repeat("€", 85), strings.Repeat("b", 252) + "\U0001F600", "c", strings.Repeat("d", 254),
	}[n]))
}

// randomValue is never null. Half its Strings fill the buffer.
func randomValue(rng *rand.Rand, k signature.Kind) signature.Value {
	if k != signature.String {
		return signature.Value{Bits: clip(k.Unboxed(), rng.Uint64())}
	}
	text := make([]uint16, min(rng.IntN(2*bufferSize), bufferSize))
	for i := range text {
		text[i] = uint16(1 + rng.IntN(0x7f))
	}
	return signature.Value{Text: text}
}

// modifiedUTF8 returns what get_utf writes, its closing zero included.
func modifiedUTF8(text []uint16) []byte {
	out := make([]byte, 0, bufferSize+2)
	for _, u := range text {
		before := len(out)
		switch {
		case u >= 0x800:
			out = append(out, 0xe0|byte(u>>12), 0x80|byte(u>>6)&0x3f, 0x80|byte(u)&0x3f)
		case u >= 0x80 || u == 0:
			out = append(out, 0xc0|byte(u>>6), 0x80|byte(u)&0x3f)
		default:
			out = append(out, byte(u))
		}
		if len(out) >= bufferSize {
			out = out[:before]
			break
		}
	}
	return append(out, 0)
}

// junk is what fills everything that has no value. A stub may depend on none of it,
// so besides noise there are the two patterns that noise never yields.
type junk int

const (
	noise junk = iota
	zeros
	ones
	mixed // each word is one of the above
	junkStyles
)

func (j junk) word(rng *rand.Rand) uint64 {
	if j == mixed {
		j = junk(rng.IntN(int(mixed)))
	}
	return [...]uint64{noise: rng.Uint64(), zeros: 0, ones: 1<<64 - 1}[j]
}

func (j junk) bytes(rng *rand.Rand, size int) []byte {
	out := make([]byte, 0, size+8)
	for len(out) < size {
		out = binary.LittleEndian.AppendUint64(out, j.word(rng))
	}
	return out[:size]
}
