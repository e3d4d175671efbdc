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
