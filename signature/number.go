package signature

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// numeral takes a number or a named constant as one token, with its sign apart.
func (p *parser) numeral(what string) (negative bool, token string) {
	if negative = p.accept("-"); !negative {
		p.accept("+")
	}
	var previous rune
	token = p.peekWhile(func(r rune) bool {
		inExponent := (r == '+' || r == '-') && strings.ContainsRune("eEpP", previous)
		previous = r
		return inExponent || r == '.' || isNamePart(r)
	})
	if token == "" {
		p.expected(what)
	}
	p.advance(len(token))
	return negative, token
}

// parseUnsigned reads Java's integer literals, without a suffix.
func parseUnsigned(token string) (uint64, error) {
	return strconv.ParseUint(strings.ReplaceAll(token, "__", "_"), 0, 64)
}

// count reads a whole number from 0 to limit.
func (p *parser) count(what string, limit uint64) uint64 {
	start := p.pos
	negative, token := p.numeral(what)
	n, err := parseUnsigned(token)
	if err != nil || negative || n > limit {
		p.failAt(start, "expected %s from 0 to %d", what, limit)
		return 0
	}
	return n
}

// acceptCast passes a cast to k, if one comes next.
func (p *parser) acceptCast(k Kind) bool {
	if !p.accept("(") {
		return false
	}
	if !p.acceptWord(k.String()) {
		p.expected("a cast to " + k.String())
	}
	p.expect(")")
	return true
}

// bounds returns an integral kind's extremes.
func (k Kind) bounds() (low, high int64) {
	if !k.IsSigned() {
		return 0, int64(k.Truncate(math.MaxUint64))
	}
	low = -1 << (8*k.Size() - 1)
	return low, ^low
}

// integral reads the bits of a byte, char, short, int or long. Only a cast may drop any.
func (p *parser) integral(k Kind) uint64 {
	cast := p.acceptCast(k)
	start := p.pos
	n := p.integer(k)
	if low, high := k.bounds(); !cast && (n < low || n > high) {
		p.failAt(start, "%d is out of range for %s, which holds %d to %d; a (%s) cast would wrap it", n, k, low, high, k)
	}
	return k.Truncate(uint64(n))
}

func (p *parser) integer(k Kind) int64 {
	start := p.pos
	if p.peek() == '\'' {
		units := p.quoted()
		if len(units) != 1 {
			p.failAt(start, "a character literal holds one UTF-16 unit, not %d", len(units))
			return 0
		}
		return int64(units[0])
	}
	what := "a value of type " + k.String()
	negative, token := p.numeral(what)
	if n, ok := integerConstant(token); ok && !negative {
		return n
	}
	digits := strings.TrimSuffix(strings.ToLower(token), "l")
	magnitude, err := parseUnsigned(digits)
	n, isLong, isDecimal := int64(magnitude), len(digits) < len(token), !strings.HasPrefix(digits, "0")
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		p.failAt(start, "expected %s, found %s", what, quote(token))
	case err != nil, isDecimal && n < 0 && !(negative && n == math.MinInt64), n < 0 && k != Long:
		p.failAt(start, "%s is out of range for %s", quote(token), k)
	case !isDecimal && !isLong && magnitude>>31 == 1:
		// To Java, 0x80000000 to 0xffffffff are negative ints.
		if n = int64(int32(n)); k == Long {
			p.failAt(start, "Java reads %s as %d; add L for %d", quote(token), n, magnitude)
		}
	}
	if negative {
		return -n
	}
	return n
}

func integerConstant(token string) (int64, bool) {
	class, field, _ := strings.Cut(token, ".")
	t, _ := simpleType(class)
	if t.kind < BoxedByte || t.kind > BoxedLong {
		return 0, false
	}
	low, high := t.kind.Unboxed().bounds()
	if field == "MIN_VALUE" {
		return low, true
	}
	return high, field == "MAX_VALUE"
}

// floating reads the bits of a float or double.
func (p *parser) floating(f floating) uint64 {
	p.acceptCast(f.kind)
	start := p.pos
	negative, token := p.numeral("a value of type " + f.kind.String())
	bits, named := f.constant(token)
	switch {
	case token == f.fromBits:
		p.expect("(")
		bits = p.integral(f.bitsKind)
		p.expect(")")
	case !named:
		bits = f.bits(p.fraction(f, token, start))
	}
	if negative {
		bits ^= f.signBit()
	}
	return bits
}

func (f floating) signBit() uint64 { return 1 << (f.bitSize - 1) }

func (f floating) constant(token string) (bits uint64, ok bool) {
	class, _, _ := strings.Cut(f.fromBits, ".")
	switch token {
	case "NaN", class + ".NaN":
		return f.nan, true
	case "Infinity", class + ".POSITIVE_INFINITY":
		return f.infinity, true
	case class + ".NEGATIVE_INFINITY":
		return f.infinity | f.signBit(), true
	case class + ".MAX_VALUE":
		return f.infinity - 1, true
	case class + ".MIN_NORMAL":
		return f.smallestNormal, true
	case class + ".MIN_VALUE":
		return 1, true
	}
	return 0, false
}

// fraction converts a decimal or hexadecimal floating-point literal.
func (p *parser) fraction(f floating, token string, at int) float64 {
	digits, bitSize := strings.ToLower(token), f.bitSize
	exponent := "e"
	if strings.HasPrefix(digits, "0x") {
		exponent = "p"
	}
	if len(digits) > 1 && digits[0] == '0' && !strings.ContainsAny(digits, "."+exponent) && digits[1] != 'f' && digits[1] != 'd' {
		p.failAt(at, "%s is not decimal; to give bits, write %s(...)", quote(token), f.fromBits)
	}
	if single, ok := strings.CutSuffix(digits, "f"); ok {
		digits, bitSize = single, 32
	} else {
		digits = strings.TrimSuffix(digits, "d")
	}
	number, err := strconv.ParseFloat(digits, bitSize)
	mantissa, _, _ := strings.Cut(digits, exponent)
	switch {
	case errors.Is(err, strconv.ErrSyntax), err == nil && !isDigit(digits[0]) && digits[0] != '.':
		p.failAt(at, "expected a value of type %s, found %s", f.kind, quote(token))
	case err != nil, number == 0 && strings.Trim(mantissa, "0x._") != "":
		p.failAt(at, "%s is out of range for %s", quote(token), f.kind)
	}
	return number
}
