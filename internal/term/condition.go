package term

// searchDepth is how far into a conjunction the rules for conditions look.
const searchDepth = 3

// Implies is the condition that y holds wherever x does.
func (a *Arena) Implies(x, y Term) Term { return a.Not(a.And(x, a.Not(y))) }

// literal strips a negation from a condition.
func (a *Arena) literal(cond Term) (atom Term, positive bool) {
	if n := a.at(cond); n.op == OpXorConst {
		return n.a, false
	}
	return cond, true
}

func (a *Arena) opposite(x, y Term) bool {
	atomX, positiveX := a.literal(x)
	atomY, positiveY := a.literal(y)
	return atomX == atomY && positiveX != positiveY
}

// given is True or False if fact plainly decides cond, and otherwise None.
func (a *Arena) given(fact, cond Term, depth int) Term {
	atom, positive := a.literal(cond)
	answer := a.lookUp(fact, atom, searchDepth)
	if n := a.at(atom); answer == None && n.op == OpAnd && depth > 0 {
		x, y := a.given(fact, n.a, depth-1), a.given(fact, n.b, depth-1)
		switch {
		case x == False || y == False:
			answer = False
		case x == True && y == True:
			answer = True
		}
	}
	if answer == None {
		return None
	}
	return Bool((answer == True) == positive)
}

// lookUp searches the conjuncts of fact for one that decides atom.
func (a *Arena) lookUp(fact, atom Term, depth int) Term {
	stated, positive := a.literal(fact)
	n, m := a.at(stated), a.at(atom)
	switch {
	case stated == atom:
		return Bool(positive)
	case !positive:
	case n.op == OpEq && m.op == OpEq && n.a == m.a && a.at(n.b).op == OpConst && a.at(m.b).op == OpConst:
		return a.by(ruleOneValue, False)
	case n.op == OpAnd && depth > 0:
		if answer := a.lookUp(n.b, atom, depth-1); answer != None {
			return answer
		}
		return a.lookUp(n.a, atom, depth-1)
	}
	return None
}

// both is the conjunction of two conditions.
func (a *Arena) both(x, y Term) Term {
	switch {
	case x == False || y == False:
		return False
	case x == True:
		return y
	case y == True:
		return x
	}
	for range 2 {
		switch a.given(x, y, 1) {
		case True:
			return a.by(ruleAndImplied, x)
		case False:
			return a.by(ruleAndContradiction, False)
		}
		x, y = y, x
	}
	nx, ny := a.negatedAnd(x), a.negatedAnd(y)
	if nx != nil && ny != nil {
		for _, p := range [2][2]Term{{nx.a, nx.b}, {nx.b, nx.a}} {
			if p[0] == ny.a && a.opposite(p[1], ny.b) || p[0] == ny.b && a.opposite(p[1], ny.a) {
				return a.by(ruleResolution, a.Not(p[0]))
			}
		}
	}
	for range 2 {
		switch {
		case ny == nil:
		case ny.a == x:
			return a.by(ruleUnit, a.both(x, a.Not(ny.b)))
		case ny.b == x:
			return a.by(ruleUnit, a.both(x, a.Not(ny.a)))
		}
		x, y, nx, ny = y, x, ny, nx
	}
	return a.pair(OpAnd, 1, x, y)
}

// negatedAnd is the conjunction that cond denies, or nil.
func (a *Arena) negatedAnd(cond Term) *node {
	atom, positive := a.literal(cond)
	if n := a.at(atom); !positive && n.op == OpAnd {
		return n
	}
	return nil
}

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
	if nx.op == OpIte {
		if answer := a.given(cond, nx.a, 1); answer != None {
			return a.by(ruleIteDecided, a.Ite(cond, a.Ite(answer, nx.b, nx.c), y))
		}
	}
	if ny.op == OpIte {
		if answer := a.given(a.Not(cond), ny.a, 1); answer != None {
			return a.by(ruleIteDecided, a.Ite(cond, x, a.Ite(answer, ny.b, ny.c)))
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
