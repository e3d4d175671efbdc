package relocation

import "github.com/stubcheck/stubcheck/internal/machine/term"

// Value is the arithmetic of Difference and Store on terms: it returns what is to go into a field that lies at place.
func (f Field) Value(a *term.Arena, to, minus, place term.Term) term.Term {
	if f.FromPage {
		minus = pageOf(a, minus)
	}
	target := a.Sub(to, minus)
	if f.paged {
		target, place = pageOf(a, target), pageOf(a, place)
	}
	if f.Relative {
		return a.Sub(target, a.AddConst(place, uint64(f.origin)))
	}
	return target
}

func pageOf(a *term.Arena, address term.Term) term.Term {
	return a.And(address, a.Const(a.Width(address), ^uint64(pageMask)))
}

// Fits returns whether a linker would accept a value.
func (f Field) Fits(a *term.Arena, value term.Term) term.Term {
	width := a.Width(value)
	fits := a.IsZero(a.And(value, a.Const(width, ones(f.alignBits))))
	if f.rangeBits == 0 || f.rangeBits >= width {
		return fits
	}
	return a.And(fits, a.Ult(a.AddConst(value, f.rounding()+f.rangeOffset()), a.Const(width, 1<<f.rangeBits)))
}

// Bytes returns the field's bytes once they hold a value that fits, given what they held before.
func (f Field) Bytes(a *term.Arena, value term.Term, before uint64) term.Term {
	width := a.Width(value)
	if f.isWhole() && 8*f.Size <= width {
		// Code widens such a field again, and should then be seen to have the value.
		bytes := a.Extract(value, 0, 8*f.Size)
		if f.signed {
			a.Equate(a.SignExtend(bytes, width), value)
		} else if f.rangeBits != 0 {
			a.Equate(a.ZeroExtend(bytes, width), value)
		}
		return bytes
	}
	bytes, value := a.Const(64, before&^f.mask), a.AddConst(value, f.rounding())
	for _, p := range f.parts {
		if count := min(int(p.count), width-int(p.from)); count > 0 {
			bytes = a.Or(bytes, a.Shl(a.ZeroExtend(a.Extract(value, int(p.from), count), 64), a.Const(64, uint64(p.to))))
		}
	}
	return a.Extract(bytes, 0, 8*f.Size)
}

// Operand returns the number that an instruction takes from the field, once that holds a value that fits.
func (f Field) Operand(a *term.Arena, value term.Term) term.Term {
	width := a.Width(value)
	switch {
	case f.half == upperHalf:
		return f.UpperOf(a, value)
	case f.half == lowerHalf: // as a difference, so that the sum of the two is plainly the value
		return a.Sub(value, f.UpperOf(a, value))
	case f.isWhole() && f.signed && f.Relative && 8*f.Size <= width: // since it fits, widening gives it back
		return value
	case f.isWhole():
		return a.SignExtend(a.Extract(f.Bytes(a, value, 0), 0, min(8*f.Size, width)), width)
	case f.signed, f.FromPage: // no bit of it is left out
		return value
	}
	p := f.parts[0]
	operand := a.And(value, a.Const(width, ones(p.count)<<p.from))
	if ones(p.from+p.count) == pageMask { // code adds it to the page, and should then be seen to have the value
		a.Equate(a.Add(pageOf(a, value), operand), value)
	}
	return operand
}

// UpperOf returns the upper half of a value. That of a call need not fit, and then the lower one has the Shortfall too.
func (f Field) UpperOf(a *term.Arena, value term.Term) term.Term {
	upper := pageOf(a, a.AddConst(value, upperRounding))
	if f.ViaPLT {
		return a.SignExtend(a.Extract(upper, 0, wholeBits), a.Width(value))
	}
	return upper
}
