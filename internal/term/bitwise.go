package term

import "slices"

// Not inverts every bit.
func (a *Arena) Not(x Term) Term { return a.xorConst(x, ^uint64(0)) }

func (a *Arena) xorConst(x Term, k uint64) Term {
	n := a.at(x)
	width := int(n.width)
	k &= n.mask()
	switch {
	case uint(width-1) >= 64:
		panic("term: an operand's width must be from 1 to 64")
	case k == 0:
		return x
	case n.op == OpConst:
		return a.Const(width, n.k^k)
	case n.op == OpXorConst:
		return a.by(ruleXorConstTwice, a.xorConst(n.a, n.k^k))
	case width > 1 && a.flat(n):
		return a.by(ruleXorConstIte, a.Ite(n.a, a.xorConst(n.b, k), a.xorConst(n.c, k)))
	}
	if fixed := k & a.constantPieces(n); fixed != 0 {
		return a.by(ruleXorConstPieces, a.xorConst(a.flipPieces(x, fixed), k&^fixed))
	}
	if n.alignment() < 64 && k>>n.alignment() == 0 {
		return a.by(ruleXorIsOffset, a.AddConst(x, k))
	}
	if n.op == OpAddConst && k>>a.at(n.a).alignment() == 0 {
		return a.by(ruleXorIsOffset, a.AddConst(n.a, n.k^k))
	}
	return a.intern(OpXorConst, width, x, None, None, k)
}

// constantPieces is a mask of the constants in a list of pieces.
func (a *Arena) constantPieces(n *node) (mask uint64) {
	if n.known() == 0 {
		return 0
	}
	for ; n.op == OpConcat; n = a.at(n.b) {
		if piece := a.at(n.a); piece.op == OpConst {
			mask |= piece.mask() << a.at(n.b).width
		}
	}
	if n.op == OpConst {
		mask |= n.mask()
	}
	return mask
}

// flipPieces inverts bits within constantPieces.
func (a *Arena) flipPieces(x Term, k uint64) Term {
	n := a.at(x)
	switch {
	case k&n.mask() == 0:
		return x
	case n.op == OpConst:
		return a.Const(int(n.width), n.k^k)
	}
	return a.Concat(a.flipPieces(n.a, k>>a.at(n.b).width), a.flipPieces(n.b, k))
}

// And is the bitwise and; of conditions, their conjunction.
func (a *Arena) And(x, y Term) Term {
	if a.Width(x) == 1 && a.Width(y) == 1 {
		return a.both(x, y)
	}
	return a.andOr(OpAnd, x, y)
}

// Or is the bitwise or; of conditions, their disjunction.
func (a *Arena) Or(x, y Term) Term {
	if a.Width(x) == 1 && a.Width(y) == 1 {
		return a.Not(a.both(a.Not(x), a.Not(y)))
	}
	return a.andOr(OpOr, x, y)
}

func (a *Arena) andOr(op Op, x, y Term) Term {
	nx, ny, width := a.operands(x, y)
	mask := nx.mask()
	// The result is x in the bits of keepX, and y in those of keepY.
	keepX, keepY, dominant := nx.zeros|ny.ones, ny.zeros|nx.ones, uint64(0)
	if op == OpOr {
		keepX, keepY, dominant = keepY, keepX, mask
	}
	switch {
	case x == y || keepX == mask:
		return a.by(ruleBitwiseKeep, x)
	case keepY == mask:
		return a.by(ruleBitwiseKeep, y)
	case nx.op == OpConst && ny.op == OpConst:
		return a.Const(width, compute(op, width, nx.k, ny.k))
	case keepX|keepY == mask && nx.op == OpConst:
		return a.by(ruleBitwiseBlend, a.blend(^(nx.k^dominant), x, y))
	case keepX|keepY == mask && ny.op == OpConst:
		return a.by(ruleBitwiseBlend, a.blend(^(ny.k^dominant), y, x))
	case keepX|keepY == mask:
		return a.by(ruleBitwiseBlend, a.blend(keepX, x, y))
	case inverts(nx, y) || inverts(ny, x):
		return a.by(ruleBitwiseComplement, a.Const(width, dominant))
	}
	for range 2 {
		if (nx.op == OpAnd || nx.op == OpOr) && (nx.a == y || nx.b == y) {
			if nx.op == op {
				return a.by(ruleBitwiseAbsorb, x)
			}
			return a.by(ruleBitwiseAbsorb, y)
		}
		if a.choosesConstants(nx) && (ny.traits&hasIte == 0 || a.flat(ny) && ny.a == nx.a) {
			return a.by(ruleBitwiseIte, a.distribute(op, nx.a, x, y))
		}
		x, y, nx, ny = y, x, ny, nx
	}
	if a.flat(nx) && a.flat(ny) && nx.a == ny.a {
		return a.by(ruleBitwiseIte, a.distribute(op, nx.a, x, y))
	}
	if result := a.piecewise(op, x, y); result != None {
		return result
	}
	return a.pair(op, width, x, y)
}

func inverts(n *node, t Term) bool { return n.op == OpXorConst && n.a == t && n.k == n.mask() }

// piecewise applies a bitwise operation to each piece of a list, if every piece is constant
// or meets a constant or itself. Otherwise it returns None.
func (a *Arena) piecewise(op Op, x, y Term) Term {
	for range 2 {
		if a.at(x).op == OpConcat && a.piecesMeet(x, y) {
			n := a.at(x)
			seam := a.Width(n.b)
			high := a.binary(op, n.a, a.Extract(y, seam, a.Width(n.a)))
			return a.by(rulePiecewise, a.Concat(high, a.binary(op, n.b, a.Extract(y, 0, seam))))
		}
		x, y = y, x
	}
	return None
}

func (a *Arena) piecesMeet(list, y Term) bool {
	for list != None {
		piece, rest := list, None
		if n := a.at(list); n.op == OpConcat {
			piece, rest = n.a, n.b
		}
		if a.at(piece).op != OpConst {
			other := a.Extract(y, a.Width(rest), a.Width(piece))
			if other != piece && a.at(other).op != OpConst {
				return false
			}
		}
		list = rest
	}
	return true
}

// Xor is the bitwise exclusive or.
func (a *Arena) Xor(x, y Term) Term {
	nx, ny, width := a.operands(x, y)
	switch {
	case x == y:
		return a.by(ruleXorSelf, a.Const(width, 0))
	case nx.op == OpConst:
		return a.xorConst(y, nx.k)
	case ny.op == OpConst:
		return a.xorConst(x, ny.k)
	case nx.op == OpXorConst:
		return a.by(ruleXorConstOutermost, a.xorConst(a.Xor(nx.a, y), nx.k))
	case ny.op == OpXorConst:
		return a.by(ruleXorConstOutermost, a.xorConst(a.Xor(x, ny.a), ny.k))
	}
	var buffer [2 * maxAtoms]Term
	atoms := a.xorAtoms(a.xorAtoms(buffer[:0], x), y)
	slices.Sort(atoms)
	kept := atoms[:0]
	for _, atom := range atoms {
		if len(kept) > 0 && kept[len(kept)-1] == atom {
			kept = kept[:len(kept)-1]
		} else {
			kept = append(kept, atom)
		}
	}
	switch {
	case len(kept) == 0:
		return a.Const(width, 0)
	case len(kept) == 1:
		return a.by(ruleXorCancel, kept[0])
	case len(kept) > maxAtoms:
		return a.pair(OpXor, width, x, y)
	case len(kept) == 2:
		if result := a.xorTwo(kept[0], kept[1]); result != None {
			return result
		}
	}
	result := kept[0]
	for _, atom := range kept[1:] {
		result = a.intern(OpXor, width, result, atom, None, 0)
	}
	return a.by(ruleXorSort, result)
}

// xorAtoms appends up to maxAtoms terms whose exclusive or is t.
func (a *Arena) xorAtoms(atoms []Term, t Term) []Term {
	for i := 1; i < maxAtoms && a.at(t).op == OpXor; i++ {
		atoms, t = append(atoms, a.at(t).b), a.at(t).a
	}
	return append(atoms, t)
}

func (a *Arena) xorTwo(x, y Term) Term {
	nx, ny := a.at(x), a.at(y)
	if nx.zeros|ny.zeros == nx.mask() {
		return a.by(ruleXorDisjoint, a.blend(ny.zeros, x, y))
	}
	if nx.op == OpAddConst || ny.op == OpAddConst {
		baseX, offsetX := a.Split(x)
		baseY, offsetY := a.Split(y)
		if baseX == baseY && (offsetX^offsetY)>>a.at(baseX).alignment() == 0 {
			return a.by(ruleXorOffsets, a.Const(int(nx.width), offsetX^offsetY))
		}
	}
	return a.piecewise(OpXor, x, y)
}
