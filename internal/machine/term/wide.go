package term

// Terms wider than 64 bits hold memory. A narrow Extract of one, and an Eq of two, reduce to narrow operations
// over extracts of variables, so nothing else meets them.

type extractKey struct {
	t          Term
	low, width int32
}

func (a *Arena) extractBytes(t Term, low, width int) Term {
	data := a.contents(a.at(t))[low/8:]
	switch {
	case width <= 64:
		value := readWord(data) >> (low % 8)
		if len(data) > 8 {
			value |= uint64(data[8]) << (64 - low%8)
		}
		return a.by(ruleExtractBytes, a.Const(width, value))
	case low%8 == 0 && width%8 == 0 && width <= 8*256: // longer ones would be copied again and again
		return a.by(ruleExtractBytes, a.Bytes(data[:width/8]))
	}
	return a.intern(OpExtract, width, t, None, None, uint64(low))
}

// extractWideIte remembers its results, because the arms of nested choices share terms.
func (a *Arena) extractWideIte(t Term, low, width int) Term {
	if width > 64 {
		return a.intern(OpExtract, width, t, None, None, uint64(low))
	}
	key := extractKey{t, int32(low), int32(width)}
	result, ok := a.wideExtracts[key]
	if !ok {
		a.steps += 4
		n := a.at(t)
		result = a.Ite(n.a, a.Extract(n.b, low, width), a.Extract(n.c, low, width))
		a.wideExtracts[key] = result
	}
	return a.by(ruleExtractWideIte, result)
}

func (a *Arena) concatWide(high, low Term) Term {
	h, l := a.at(high), a.at(low)
	bottom, top := h, l
	for bottom.op == OpConcat {
		bottom = a.at(bottom.b)
	}
	for top.op == OpConcat {
		top = a.at(top.a)
	}
	if adjacent(bottom, top) && a.Width(top.a) > 64 {
		fused := a.Extract(top.a, int(top.k), int(bottom.width+top.width))
		upper := a.slice(high, int(bottom.width), int(h.width-bottom.width))
		lower := a.slice(low, 0, int(l.width-top.width))
		return a.by(ruleFuseWide, a.balance(a.balance(upper, fused), lower))
	}
	return a.balance(high, low)
}

// balance joins two parts, either of which may be None. Like a binary counter, it keeps a tree shallow
// that grows at one end.
func (a *Arena) balance(high, low Term) Term {
	h, l := a.at(high), a.at(low)
	switch {
	case high == None || low == None || h.width+l.width <= 64:
		return a.above(high, low)
	case l.op == OpConcat && l.width > 64 && a.at(l.a).width+h.width <= a.at(l.b).width:
		return a.intern(OpConcat, int(h.width+l.width), a.balance(high, l.a), l.b, None, 0)
	case h.op == OpConcat && h.width > 64 && a.at(h.b).width+l.width <= a.at(h.a).width:
		return a.intern(OpConcat, int(h.width+l.width), h.a, a.balance(h.b, low), None, 0)
	}
	return a.intern(OpConcat, int(h.width+l.width), high, low, None, 0)
}

func (a *Arena) eqWide(x, y Term) Term {
	width := a.Width(x)
	all := True
	for low := 0; low < width && all != False; low += 64 {
		size := min(64, width-low)
		all = a.And(all, a.Eq(a.Extract(x, low, size), a.Extract(y, low, size)))
	}
	return a.by(ruleEqWide, all)
}
