package verify

import (
	"math"
	"math/bits"
	"strconv"

	"github.com/stubcheck/stubcheck/signature"
)

// theme is the sort of value that all arguments of a frame get.
type theme uint8

const (
	typical theme = iota // positive, with bytes that tell the arguments apart
	least
	greatest
	zero
	// From here on, booleans spell their ordinals.
	minusOne
	negative
	signalling // signalling NaNs, and integers whose low half is zero
	small
	random
	// No frame that the contract requires has these.
	edge  // near a power of two, or a text of any length and any start
	mixed // any of the above for each argument, or null
	constant
)

const freeBooleanThemes = int(random - minusOne + 1)

// dice is a splitmix64 generator. Frames must be the same in every release that shares a
// reproducer, which the standard library's methods do not promise.
type dice uint64

func (d *dice) roll() uint64 {
	*d += 0x9e37_79b9_7f4a_7c15
	z := uint64(*d)
	z = (z ^ z>>30) * 0xbf58_476d_1ce4_e5b9
	z = (z ^ z>>27) * 0x94d0_49bb_1331_11eb
	return z ^ z>>31
}

func (d *dice) below(n uint64) uint64 {
	high, _ := bits.Mul64(d.roll(), n)
	return high
}

// fillValues gives each parameter its value under the frame's recipe.
func (f *Frame) fillValues(params []signature.Param) {
	d := dice(f.ID.Seed ^ uint64(f.ID.Index)<<32 ^ 1)
	booleans := 0
	for i, p := range params {
		theme, kind := f.recipe.theme, p.Kind().Unboxed()
		value := signature.Value{Null: f.recipe.null.has(i) && !f.recipe.spared.has(i)}
		if theme == mixed {
			theme, value.Null = d.theme(), d.below(4) == 0
		}
		value.Null = value.Null && p.Kind().IsReference()
		switch {
		case kind == signature.Boolean && theme >= minusOne && f.recipe.theme != mixed:
			booleans++
			value.Bits = uint64(booleans) >> ((f.ID.Index - int(minusOne)) & 7) & 1
		case kind == signature.Boolean:
			value.Bits = [...]uint64{typical: 1, greatest: 1, minusOne: 1, small: 1, random: d.below(2), edge: d.below(2)}[theme]
		case theme == constant && kind.IsPrimitive():
			value.Bits = kind.Truncate(f.recipe.constant)
		case kind.IsPrimitive():
			value.Bits = kind.Truncate(theme.number(kind, i, &d))
		case kind == signature.String && !value.Null:
			start := len(f.text)
			f.text = theme.appendText(f.text, i, &d)
			value.Text = f.text[start:]
		}
		if value.Null {
			value.Bits = 0
		}
		if twin := f.twinOf(params, i); twin >= 0 {
			value = f.Values[twin]
		}
		f.Values = append(f.Values, value)
	}
}

// theme returns edge half of the time, and otherwise one of the themes before it.
func (d *dice) theme() theme { return min(edge, theme(d.below(2*uint64(edge)))) }

func (t theme) number(kind signature.Kind, arg int, d *dice) uint64 {
	size := 8 * kind.Size()
	sign := uint64(1) << (size - 1)
	// Argument 0 is 0x…131211, argument 1 0x…232221, and all 255 differ in their low byte.
	marker := 0x0706_0504_0302_0100 + 0x0101_0101_0101_0101*uint64(bits.RotateLeft8(uint8(arg), 4)+0x11)
	largest, infinity := sign-1, uint64(0)
	switch kind {
	case signature.Float:
		largest, infinity = uint64(math.Float32bits(math.MaxFloat32)), 0x7f80_0000
	case signature.Double:
		largest, infinity = math.Float64bits(math.MaxFloat64), 0x7ff0_0000_0000_0000
	}
	switch t {
	case typical:
		return marker &^ sign
	case negative:
		return ^marker | sign
	case minusOne:
		return math.MaxUint64
	case zero:
		return 0
	case least, greatest:
		if kind == signature.Char {
			return uint64(t-least) * math.MaxUint16
		}
		if t == greatest {
			return largest
		}
		if kind.IsFloating() {
			return sign | largest
		}
		return sign
	case signalling:
		if kind.IsFloating() {
			return infinity | marker&0xffff | 1
		}
		return (marker | 1) << (size / 2)
	case small:
		if kind.IsFloating() {
			return sign // -0.0
		}
		return 1
	case edge:
		if kind.IsFloating() && d.below(2) == 0 { // around the infinities, the zeros and the quiet bit
			return sign*d.below(2) | [...]uint64{0, infinity, infinity | infinity>>1&^sign}[d.below(3)] + d.below(3) - 1
		}
		bit := d.below(uint64(size))
		if d.below(2) == 0 { // where one width ends and the next begins
			bit = min(8<<d.below(3)-d.below(2), uint64(size-1))
		}
		return (1<<bit + d.below(3) - 1) ^ -d.below(2)
	}
	return d.roll()
}

// appendText starts most texts with the argument's number, so that no two are alike.
func (t theme) appendText(text []uint16, arg int, d *dice) []uint16 {
	if t == least || t == zero {
		return text
	}
	if t == edge {
		shift := [...]uint64{9, 9, 5, 0}[d.below(4)]
		for range d.below(300) >> (3 * d.below(2) * d.below(3)) {
			text = append(text, uint16(d.roll())>>shift)
		}
		return text
	}
	start := len(text)
	for _, digit := range strconv.AppendInt(append(make([]byte, 0, 8), "arg"...), int64(arg), 10) {
		text = append(text, uint16(digit))
	}
	padTo := func(units int, unit uint16) {
		for len(text) < start+units {
			text = append(text, unit)
		}
	}
	switch t {
	case greatest: // one byte too long
		padTo(256, 'a')
	case minusOne: // cut between two-byte units
		padTo(140, 'é')
	case negative: // every width, a zero, and a surrogate pair
		text = append(text, 0, 0x7f, 0x80, 0x7ff, 0x800, 0xffff, 0xd83d, 0xde00)
	case signalling: // cut inside a surrogate pair, at exactly 255 bytes
		padTo(252, 'b')
		text = append(text, 0xd83d, 0xde00)
	case random:
		for range d.below(12) {
			text = append(text, uint16(d.roll())>>d.below(12))
		}
	}
	return text
}
