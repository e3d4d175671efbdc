package term

import "math/bits"

// Concat is high above low.
//
// Up to 64 bits, the result is a list: a node's A is one piece, and its B is the rest.
func (a *Arena) Concat(high, low Term) Term {
	h, l := a.at(high), a.at(low)
	width := int(h.width + l.width)
	switch {
	case h.width == 0 || l.width == 0:
		panic("term: Concat of None")
	case width > 64:
		return a.concatWide(high, low)
	case h.op == OpConst && l.op == OpConst:
		return a.Const(width, h.k<<l.width|l.k)
	case h.op == OpXorConst:
		return a.by(ruleConcatXorConst, a.xorConst(a.Concat(h.a, low), h.k<<l.width))
	case l.op == OpXorConst:
		return a.by(ruleConcatXorConst, a.xorConst(a.Concat(high, l.a), l.k))
	case h.op == OpConcat:
		return a.by(ruleConcatList, a.Concat(h.a, a.Concat(h.b, low)))
	case h.op == OpConst && l.op == OpAddConst && a.at(l.a).shiftsWhole(l.k):
		least := a.at(l.a).min
		return a.by(ruleExtendAddConst, a.AddConst(a.Concat(high, l.a), (least+l.k)&l.mask()-least))
	case h.op == OpConst && h.k == 0 && l.width == 1 && l.op != OpExtract:
		return a.by(ruleExtendCondition, a.Ite(low, a.Const(width, 1), a.Const(width, 0)))
	}
	top, rest := low, None
	if l.op == OpConcat {
		top, rest = l.a, l.b
	}
	if fused := a.fuse(high, top); fused != None {
		return a.above(fused, rest)
	}
	if fused := a.rejoin(high, low); fused != None {
		return fused
	}
	return a.intern(OpConcat, width, high, low, None, 0)
}

// fuse rewrites two neighbouring pieces, or returns None.
func (a *Arena) fuse(high, low Term) Term {
	h, l := a.at(high), a.at(low)
	width := int(h.width + l.width)
	switch {
	case h.op == OpConst && l.op == OpConst:
		return a.by(ruleFuseConstants, a.Const(width, h.k<<l.width|l.k))
	case adjacent(h, l):
		return a.by(ruleFuseExtracts, a.Extract(l.a, int(l.k), width))
	case a.flat(h) && a.flat(l) && h.a == l.a:
		return a.by(ruleFuseItes, a.Ite(h.a, a.Concat(h.b, l.b), a.Concat(h.c, l.c)))
	case a.flat(h) && l.traits&hasIte == 0:
		return a.by(ruleFuseIntoIte, a.Ite(h.a, a.Concat(h.b, low), a.Concat(h.c, low)))
	case a.flat(l) && h.traits&hasIte == 0:
		return a.by(ruleFuseIntoIte, a.Ite(l.a, a.Concat(high, l.b), a.Concat(high, l.c)))
	case h.op == OpConst && l.op == OpExtract:
		return a.absorbAbove(high, l)
	case h.op == OpExtract && l.op == OpConst:
		return a.absorbBelow(h, low)
	}
	bit := filledWith(high, h)
	switch {
	case bit == None:
	case bit == filledWith(low, l):
		return a.by(ruleFuseFills, a.fill(bit, width))
	case h.op == OpFill:
		if fused := a.rejoin(bit, low); fused != None {
			return a.by(ruleFuseSign, a.Concat(a.fill(bit, int(h.width)-1), fused))
		}
	}
	return None
}

func adjacent(h, l *node) bool {
	return h.op == OpExtract && l.op == OpExtract && h.a == l.a && h.k == l.k+uint64(l.width)
}

// filledWith is the extracted bit that makes up all of t, or None.
func filledWith(t Term, n *node) Term {
	switch {
	case n.op == OpFill:
		return n.a
	case n.op == OpExtract && n.width == 1:
		return t
	}
	return None
}

// rejoin widens the extract high downwards if low starts with the next bits of the same term,
// whatever Extract has made of them. Otherwise it returns None.
func (a *Arena) rejoin(high, low Term) Term {
	h, l := a.at(high), a.at(low)
	if h.op != OpExtract || h.k == 0 {
		return None
	}
	count := min(int(h.k), int(l.width))
	from, rest := int(h.k)-count, int(l.width)-count
	if !adjacent(h, l) && (a.at(h.a).op < OpExtract || l.op == OpConst || a.Extract(h.a, from, count) != a.Extract(low, rest, count)) {
		return None
	}
	return a.by(ruleRejoin, a.above(a.Extract(h.a, from, int(h.width)+count), a.slice(low, 0, rest)))
}

// absorbAbove widens the extract l over as much of the constant above it as its source is known to hold.
func (a *Arena) absorbAbove(constant Term, l *node) Term {
	c, source := a.at(constant), a.at(l.a)
	end := l.k + uint64(l.width)
	matches := (source.ones>>end&c.k | source.zeros>>end&^c.k) & c.mask()
	count := bits.TrailingZeros64(^matches)
	if count == 0 {
		return None
	}
	wider := a.Extract(l.a, int(l.k), int(l.width)+count)
	return a.by(ruleAbsorbAbove, a.above(a.slice(constant, count, int(c.width)-count), wider))
}

// absorbBelow widens the extract h over the constant below it, where the bits of its source are known.
func (a *Arena) absorbBelow(h *node, constant Term) Term {
	c, source := a.at(constant), a.at(h.a)
	low, size := int(h.k), int(c.width)
	if low == 0 || source.known()>>(low-1)&1 == 0 {
		return None
	}
	if low <= size && source.known()&ones(low) == ones(low) {
		moved := a.AddConst(h.a, c.k>>(size-low)-source.ones&ones(low))
		return a.by(ruleLowBitsAreOffset, a.above(a.Extract(moved, 0, int(h.width)+low), a.slice(constant, 0, size-low)))
	}
	value := c.k << (64 - size)
	count := min(size, bits.LeadingZeros64(^(source.ones<<(64-low)&value | source.zeros<<(64-low)&^value)))
	if count == 0 {
		return None
	}
	return a.by(ruleAbsorbBelow, a.above(a.Extract(h.a, low-count, int(h.width)+count), a.slice(constant, 0, size-count)))
}
