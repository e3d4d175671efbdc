package hotspot

import (
	"math"
	"math/bits"
	"strconv"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/signature"
)

// Theme is the sort of value that all arguments of a frame get.
type Theme uint8

const (
	typical Theme = iota // positive, with bytes that tell the arguments apart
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
	edge     // near a power of two, or a text of any length and any start
	mixed    // any of the above for each argument, or null
	counting // every byte has the same value, which goes up from frame to frame
)

const freeBooleanThemes = int(random - minusOne + 1)

// values gives each parameter its value under a recipe.
func (r *Recipe) values(params []signature.Param) []signature.Value {
	d, values := r.dice(1), make([]signature.Value, 0, len(params))
	var text []uint16
	booleans := 0
	for i, p := range params {
		theme, kind := r.Theme, p.Kind().Unboxed()
		value := signature.Value{Null: r.null.has(i) && !r.spared.has(i)}
		if theme == mixed {
			theme, value.Null = anyTheme(&d), d.Below(4) == 0
		}
		value.Null = value.Null && p.Kind().IsReference()
		switch {
		case kind == signature.Boolean && theme >= minusOne && r.Theme != mixed:
			booleans++
			value.Bits = uint64(booleans) >> ((r.ID.Index - int(minusOne)) & 7) & 1
		case kind == signature.Boolean:
			value.Bits = [...]uint64{typical: 1, greatest: 1, minusOne: 1, small: 1, random: d.Below(2), edge: d.Below(2)}[theme]
		case theme == counting && kind.IsPrimitive():
			value.Bits = kind.Truncate(r.count)
		case kind.IsPrimitive():
			value.Bits = kind.Truncate(theme.Number(kind, i, &d))
		case kind == signature.String && !value.Null:
			start := len(text)
			text = theme.appendText(text, i, &d)
			value.Text = text[start:len(text):len(text)]
		}
		if value.Null {
			value.Bits = 0
		}
		if twin := r.twinOf(params, i); twin >= 0 {
			value = values[twin]
		}
		values = append(values, value)
	}
	return values
}

// anyTheme returns edge half of the time, and otherwise one of the themes before it.
func anyTheme(d *contract.Dice) Theme { return min(edge, Theme(d.Below(2*uint64(edge)))) }

// Number returns the bits of a primitive for the parameter of that number.
func (t Theme) Number(kind signature.Kind, arg int, d *contract.Dice) uint64 {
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
		if kind.IsFloating() && d.Below(2) == 0 { // around the infinities, the zeros and the quiet bit
			return sign*d.Below(2) | [...]uint64{0, infinity, infinity | infinity>>1&^sign}[d.Below(3)] + d.Below(3) - 1
		}
		bit := d.Below(uint64(size))
		if d.Below(2) == 0 { // where one width ends and the next begins
			bit = min(8<<d.Below(3)-d.Below(2), uint64(size-1))
		}
		return (1<<bit + d.Below(3) - 1) ^ -d.Below(2)
	}
	return d.Roll()
}

// appendText starts most texts with the argument's number, so that no two are alike.
func (t Theme) appendText(text []uint16, arg int, d *contract.Dice) []uint16 {
	if t == least || t == zero {
		return text
	}
	if t == edge {
		shift := [...]uint64{9, 9, 5, 0}[d.Below(4)]
		for range d.Below(300) >> (3 * d.Below(2) * d.Below(3)) {
			text = append(text, uint16(d.Roll())>>shift)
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
		for range d.Below(12) {
			text = append(text, uint16(d.Roll())>>d.Below(12))
		}
	}
	return text
}
