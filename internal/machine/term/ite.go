package term

// Ite is x if cond holds, and otherwise y.
func (a *Arena) Ite(cond, x, y Term) Term {
	nc, nx, ny := a.at(cond), a.at(x), a.at(y)
	width := int(nx.width)
	switch {
	case nc.width != 1 || nx.width != ny.width:
		panic("term: Ite needs a condition and two arms of one width")
	case cond == True || x == y:
		return x
	case cond == False:
		return y
	case nc.op == OpXorConst:
		return a.by(ruleIteNot, a.Ite(nc.a, y, x))
	}
	if (nx.traits|ny.traits)&hasIte != 0 {
		then, otherwise := a.restrict(x, cond), a.restrict(y, a.Not(cond))
		if then != x || otherwise != y {
			return a.by(ruleIteDecided, a.Ite(cond, then, otherwise))
		}
	}
	switch {
	case width == 1:
		return a.chooseCondition(cond, x, y)
	case nc.op == OpEq && (nc.a == x && nc.b == y || nc.a == y && nc.b == x):
		return a.by(ruleIteEqual, y)
	case ny.op == OpIte && ny.b == x:
		return a.by(ruleIteSharedArm, a.Ite(a.Or(cond, ny.a), x, ny.c))
	case ny.op == OpIte && ny.c == x:
		return a.by(ruleIteSharedArm, a.Ite(a.And(a.Not(cond), ny.a), ny.b, x))
	case nx.op == OpIte && nx.c == y:
		return a.by(ruleIteSharedArm, a.Ite(a.And(cond, nx.a), nx.b, y))
	case nx.op == OpIte && nx.b == y:
		return a.by(ruleIteSharedArm, a.Ite(a.And(cond, a.Not(nx.a)), nx.c, y))
	case nc.op == OpExtract && nx.op == OpConst && ny.op == OpConst && ny.k == 0 && nx.k == 1:
		return a.by(ruleIteIsBit, a.ZeroExtend(cond, width))
	case nc.op == OpExtract && nx.op == OpConst && ny.op == OpConst && ny.k == 0 && nx.k == nx.mask():
		return a.by(ruleIteIsBit, a.fill(cond, width))
	}
	return a.intern(OpIte, width, cond, x, y, 0)
}

// restrict removes the choices that fact plainly decides, from the top of t and from all of a small t.
func (a *Arena) restrict(t, fact Term) Term {
	n := a.at(t)
	if n.traits&hasIte == 0 {
		return t
	}
	a.steps++
	if n.op == OpIte {
		if answer := a.given(fact, n.a, 1); answer != None {
			return a.restrict(a.Ite(answer, n.b, n.c), fact)
		}
	}
	switch {
	case !n.small():
		return t
	case n.op == OpIte:
		return a.rebuild(t, n.a, a.restrict(n.b, fact), a.restrict(n.c, fact))
	}
	return a.rebuild(t, a.restrict(n.a, fact), a.restrict(n.b, fact), None)
}

func (a *Arena) chooseCondition(cond, x, y Term) Term {
	switch {
	case x == True || x == cond:
		return a.by(ruleIteIsLogic, a.Or(cond, y))
	case x == False || a.opposite(x, cond):
		return a.by(ruleIteIsLogic, a.And(a.Not(cond), y))
	case y == False || y == cond:
		return a.by(ruleIteIsLogic, a.And(cond, x))
	case y == True || a.opposite(y, cond):
		return a.by(ruleIteIsLogic, a.Implies(cond, x))
	case a.opposite(x, y):
		return a.by(ruleIteIsLogic, a.Xor(cond, y))
	}
	return a.intern(OpIte, 1, cond, x, y, 0)
}

// Choice gives the parts of t, if it is an Ite. The condition is never a negation.
func (a *Arena) Choice(t Term) (cond, x, y Term, ok bool) {
	if n := a.at(t); n.op == OpIte {
		return n.a, n.b, n.c, true
	}
	return None, None, None, false
}

// flat reports whether n is an Ite with no other in its arms. Operations move into those at no risk of blowing up.
func (a *Arena) flat(n *node) bool {
	return n.op == OpIte && n.width > 1 && (a.at(n.b).traits|a.at(n.c).traits)&hasIte == 0
}

func (a *Arena) choosesConstants(n *node) bool {
	return n.op == OpIte && a.at(n.b).op == OpConst && a.at(n.c).op == OpConst
}

// arms is what t is where cond holds and where it does not, as far as the top of t tells.
func (a *Arena) arms(t, cond Term) (Term, Term) {
	if n := a.at(t); n.op == OpIte && n.a == cond {
		return n.b, n.c
	}
	return t, t
}

// distribute moves an operation into the arms of operands that choose by cond.
func (a *Arena) distribute(op Op, cond, x, y Term) Term {
	x1, x0 := a.arms(x, cond)
	y1, y0 := a.arms(y, cond)
	return a.Ite(cond, a.binary(op, x1, y1), a.binary(op, x0, y0))
}
