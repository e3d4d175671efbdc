package term

import "math/bits"

// bounds is what holds of a term of 64 bits at most under every assignment.
type bounds struct {
	zeros, ones uint64 // the known bits, within the width
	min, max    uint64
}

func exactly(value, mask uint64) bounds {
	return bounds{zeros: mask &^ value, ones: value, min: value, max: value}
}

func (b *bounds) known() uint64 { return b.zeros | b.ones }

// alignment counts the low bits that are known to be zero.
func (b *bounds) alignment() int { return bits.TrailingZeros64(^b.zeros) }

// tighten lets the known bits and the range inform each other.
func (b *bounds) tighten(mask uint64) {
	b.min, b.max = max(b.min, b.ones), min(b.max, mask&^b.zeros)
	shared := mask &^ ones(bits.Len64(b.min^b.max))
	b.ones |= b.min & shared
	b.zeros |= shared &^ b.min
}

// shiftsWhole reports whether adding k wraps for all values in the range or for none.
func (n *node) shiftsWhole(k uint64) bool { return (n.min+k)&n.mask() <= (n.max+k)&n.mask() }

// Max is a cheap unsigned upper bound of t, which has 64 bits at most.
func (a *Arena) Max(t Term) uint64 { return a.at(t).max }

// Min is a cheap unsigned lower bound of t, which has 64 bits at most.
func (a *Arena) Min(t Term) uint64 { return a.at(t).min }

// bound derives the bounds of a new node from those of its operands.
func (a *Arena) bound(n *node) {
	mask := n.mask()
	x, y := a.at(n.a), a.at(n.b)
	b := &n.bounds
	b.max = mask
	if n.width > 64 || x.width > 64 {
		return
	}
	switch n.op {
	case OpExtract:
		b.zeros, b.ones = x.zeros>>n.k&mask, x.ones>>n.k&mask
		if x.min>>n.k&^mask == x.max>>n.k&^mask {
			b.min, b.max = x.min>>n.k&mask, x.max>>n.k&mask
		}
	case OpConcat:
		s := uint(y.width)
		*b = bounds{x.zeros<<s | y.zeros, x.ones<<s | y.ones, x.min<<s | y.min, x.max<<s | y.max}
	case OpIte:
		z := a.at(n.c)
		*b = bounds{y.zeros & z.zeros, y.ones & z.ones, min(y.min, z.min), max(y.max, z.max)}
	case OpXorConst:
		b.xor(&x.bounds, new(exactly(n.k, mask)))
	case OpXor:
		b.xor(&x.bounds, &y.bounds)
	case OpAnd:
		b.zeros, b.ones, b.max = x.zeros|y.zeros, x.ones&y.ones, min(x.max, y.max)
	case OpOr:
		b.zeros, b.ones, b.min = x.zeros&y.zeros, x.ones|y.ones, max(x.min, y.min)
	case OpAddConst:
		b.add(&x.bounds, new(exactly(n.k, mask)), mask)
	case OpAdd:
		b.add(&x.bounds, &y.bounds, mask)
	case OpMulConst:
		b.multiply(&x.bounds, new(exactly(n.k, mask)), mask)
		if n.k == mask && x.min > 0 {
			b.min, b.max = -x.max&mask, -x.min&mask
		}
	case OpMul:
		b.multiply(&x.bounds, &y.bounds, mask)
	case OpUDiv:
		if y.min > 0 {
			b.min, b.max = x.min/y.max, x.max/y.min
		}
	case OpURem:
		b.max = x.max
		if y.min > 0 {
			b.max = min(x.max, y.max-1)
		}
	case OpLShr:
		b.max = x.max
	default:
		return
	}
	b.tighten(mask)
}

func (b *bounds) xor(x, y *bounds) {
	b.zeros, b.ones = x.zeros&y.zeros|x.ones&y.ones, x.zeros&y.ones|x.ones&y.zeros
}

func (b *bounds) add(x, y *bounds, mask uint64) {
	// A carry is known where the least and the greatest sums of the known bits have the same one.
	least, greatest := x.ones+y.ones, ^x.zeros+^y.zeros
	known := x.known() & y.known() &^ (least ^ greatest)
	b.zeros, b.ones = known&^least, known&least

	low, high := (x.min+y.min)&mask, (x.max+y.max)&mask
	if (low < x.min) == (high < x.max) {
		b.min, b.max = low, high
	}
}

func (b *bounds) multiply(x, y *bounds, mask uint64) {
	b.zeros = ones(x.alignment()+y.alignment()) & mask
	overflow, product := bits.Mul64(x.max, y.max)
	if overflow == 0 && product <= mask {
		b.min, b.max = x.min*y.min, product
	}
}

// KnownBits gives masks of bits of t, which has 64 at most, that are 0 and that are 1 under every assignment.
func (a *Arena) KnownBits(t Term) (zeros, ones uint64) { return a.at(t).zeros, a.at(t).ones }
