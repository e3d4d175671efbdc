package solve

// vector is the bits of a number, lowest first.
type vector []literal

func constant(out vector, value uint64) vector {
	for i := range out {
		out[i] = literal(value >> i & 1)
	}
	return out
}

// add adds y to sum in place, or subtracts it if minus is one, and returns the carry out.
func (c *circuit) add(sum, y vector, minus literal) literal {
	carry := minus
	for i, x := range sum {
		addend := y[i] ^ minus
		sum[i], carry = c.xor(c.xor(x, addend), carry), c.majority(x, addend, carry)
	}
	return carry
}

func (c *circuit) less(x, y vector) literal {
	less := zero
	for i := range x {
		less = c.majority(x[i].not(), y[i], less)
	}
	return less
}

// equal starts at the top, so that comparisons with nearby constants share most of their gates.
func (c *circuit) equal(x, y vector) literal {
	equal := one
	for i := len(x) - 1; i >= 0; i-- {
		equal = c.and(equal, c.xor(x[i], y[i]).not())
	}
	return equal
}

func (c *circuit) choose(out vector, cond literal, x, y vector) {
	for i := range out {
		out[i] = c.mux(cond, x[i], y[i])
	}
}

// multiply fills out, which is as wide as the operands or twice that.
func (c *circuit) multiply(out, x, y vector) {
	clear(out)
	var row [64]literal
	for i, bit := range y {
		count := min(len(x), len(out)-i)
		for j := range count {
			row[j] = c.and(x[j], bit)
		}
		carry := c.add(out[i:i+count], row[:], zero)
		if i+count < len(out) {
			out[i+count] = carry
		}
	}
}

// scale multiplies by a constant. A run of ones in it takes one subtraction and one addition.
func (c *circuit) scale(out, x vector, k uint64) {
	clear(out)
	for i := range out {
		switch k >> i & 3 {
		case 1:
			c.add(out[i:], x, zero)
		case 3:
			c.add(out[i:], x, one)
			k += 1 << i
		}
	}
}

// divide is long division. By 0 it gives all ones and x.
func (c *circuit) divide(quotient, remainder, x, y vector) {
	var buffer [64]literal
	var above [65]literal // whether y has a bit from here up
	for i := len(y) - 1; i >= 0; i-- {
		above[i] = c.or(above[i+1], y[i])
	}
	copy(remainder, x)
	for i := len(x) - 1; i >= 0; i-- {
		top := remainder[i:]
		difference := buffer[:copy(buffer[:], top)]
		quotient[i] = c.and(c.add(difference, y, one), above[len(top)].not())
		c.choose(top, quotient[i], difference, top)
	}
}

// shift moves x up (direction 1) or down (-1), and brings in copies of fill.
func (c *circuit) shift(out, x, amount vector, direction int, fill literal) {
	copy(out, x)
	var moved [64]literal
	tooFar := zero
	for stage, bit := range amount {
		if stage >= 6 || 1<<stage >= len(x) {
			tooFar = c.or(tooFar, bit)
			continue
		}
		for i := range out {
			moved[i] = fill
			if from := i - direction<<stage; from >= 0 && from < len(out) {
				moved[i] = out[from]
			}
		}
		c.choose(out, bit, moved[:], out)
	}
	for i := range out {
		out[i] = c.mux(tooFar, fill, out[i])
	}
}
