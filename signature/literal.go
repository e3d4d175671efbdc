package signature

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Literal spells v, a value of kind k, in ASCII and much as Java does. It reads back to the same value.
func (k Kind) Literal(v Value) string {
	if v.Null && k.IsReference() {
		return "null"
	}
	switch k = k.Unboxed(); k {
	case Boolean:
		return strconv.FormatBool(v.Bits != 0)
	case Char:
		return quoteUnits([]uint16{uint16(v.Bits)}, '\'')
	case Byte, Short, Int:
		return strconv.FormatInt(int64(k.Extend(v.Bits)), 10)
	case Long:
		return strconv.FormatInt(int64(v.Bits), 10) + "L"
	case Float, Double:
		return floatingOf(k).literal(v.Bits)
	case String:
		return textLiteral(v.Text)
	case Array:
		return "new int[0]"
	}
	return "new Object()"
}

// floating describes float or double.
type floating struct {
	kind           Kind
	suffix         string
	fromBits       string // the method that makes a value from its bits
	bitsKind       Kind
	bitsFormat     string
	nan, infinity  uint64
	smallestNormal uint64
	bitSize        int
}

func floatingOf(k Kind) floating {
	if k == Float {
		return floating{Float, "f", "Float.intBitsToFloat", Int, "%s(%#x)", 0x7fc0_0000, 0x7f80_0000, 1 << 23, 32}
	}
	return floating{Double, "", "Double.longBitsToDouble", Long, "%s(%#xL)", 0x7ff8 << 48, 0x7ff0 << 48, 1 << 52, 64}
}

func (f floating) number(bits uint64) float64 {
	if f.kind == Float {
		return float64(math.Float32frombits(uint32(bits)))
	}
	return math.Float64frombits(bits)
}

func (f floating) bits(number float64) uint64 {
	if f.kind == Float {
		return uint64(math.Float32bits(float32(number)))
	}
	return math.Float64bits(number)
}

func (f floating) literal(bits uint64) string {
	number := f.number(bits)
	switch {
	case bits == f.nan:
		return "NaN"
	case math.IsNaN(number):
		return fmt.Sprintf(f.bitsFormat, f.fromBits, bits)
	case math.IsInf(number, 1):
		return "Infinity"
	case math.IsInf(number, -1):
		return "-Infinity"
	}
	digits := strconv.FormatFloat(number, 'g', -1, f.bitSize)
	if !strings.ContainsAny(digits, ".e") {
		digits += ".0"
	}
	return digits + f.suffix
}

// A stretch of text is spelt with repeat if it is this long and its period this short.
const (
	minRepeated = 24
	maxPeriod   = 12
)

func textLiteral(text []uint16) string {
	var terms []string
	spelt := 0
	for i := 0; i < len(text); {
		period, count := repetition(text[i:])
		if count == 0 {
			i++
			continue
		}
		if spelt < i {
			terms = append(terms, quoteUnits(text[spelt:i], '"'))
		}
		terms = append(terms, fmt.Sprintf("%s.repeat(%d)", quoteUnits(text[i:i+period], '"'), count))
		i += period * count
		spelt = i
	}
	if spelt < len(text) || len(terms) == 0 {
		terms = append(terms, quoteUnits(text[spelt:], '"'))
	}
	return strings.Join(terms, " + ")
}

// repetition finds the shortest period that repeats at the start of text. The count is 0 if none does.
func repetition(text []uint16) (period, count int) {
	for period = 1; period <= maxPeriod; period++ {
		end := period
		for end < len(text) && text[end] == text[end-period] {
			end++
		}
		if end >= minRepeated {
			return period, end / period
		}
	}
	return 0, 0
}

// Java's escapes by letter, and the characters that they stand for.
const (
	escapeLetters = `btnfrs"'\`
	escapedChars  = "\b\t\n\f\r \"'\\"
)

func quoteUnits(units []uint16, delimiter byte) string {
	b := []byte{delimiter}
	for _, unit := range units {
		if ' ' <= unit && unit <= '~' && unit != '\\' && unit != uint16(delimiter) {
			b = append(b, byte(unit))
		} else if i := strings.IndexRune(escapedChars, rune(unit)); i >= 0 {
			b = append(b, '\\', escapeLetters[i])
		} else {
			b = fmt.Appendf(b, `\u%04x`, unit)
		}
	}
	return string(append(b, delimiter))
}
