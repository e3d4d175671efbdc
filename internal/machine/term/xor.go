package term

import "slices"

// Not inverts every bit.
func (a *Arena) Not(x Term) Term {
	if x-False <= 1 {
		return False + True - x
	}
	return a.xorConst(x, ^uint64(0))
}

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
		return a.by(ruleXorDisjoint, a.Blend(ny.zeros, x, y))
	}
	if a.flat(nx) && a.flat(ny) && nx.a == ny.a {
		return a.by(ruleXorItes, a.distribute(OpXor, nx.a, x, y))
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
