package term

// assumptions is the state of one call of Under.
type assumptions struct {
	results     Map[Term]
	pending     []Term
	lastStep    int64
	substitutes bool // some fact gives a value to a term that is no condition
}

// What lies beyond these limits stays as it is.
const (
	maxUnderDepth = 10_000
	maxUnderSteps = 500_000
)

// Under is t, simplified on the assumption that all the conditions in facts hold.
// It returns at once for a term that has no Ite or condition inside.
func (a *Arena) Under(t Term, facts []Term) Term {
	if a.at(t).traits&hasCondition == 0 || len(facts) == 0 {
		return t
	}
	a.assume(facts)
	a.assumed.lastStep = a.steps + maxUnderSteps
	return a.simplify(t, maxUnderDepth)
}

func (a *Arena) assume(facts []Term) {
	s := &a.assumed
	s.results.Reset()
	s.substitutes = false
	s.pending = append(s.pending[:0], facts...)
	for i := 0; i < len(s.pending); i++ {
		atom, positive := a.literal(s.pending[i])
		if _, seen := s.results.Get(atom); seen || atom <= True {
			continue
		}
		s.results.Set(atom, Bool(positive))
		switch n := a.at(atom); {
		case positive && n.op == OpAnd:
			s.pending = append(s.pending, n.a, n.b)
		case positive && n.op == OpEq && a.at(n.b).op == OpConst:
			s.results.Set(n.a, n.b)
			s.substitutes = true
		}
	}
	a.steps += int64(len(s.pending) / 4)
}

func (a *Arena) simplify(t Term, depth int) Term {
	s := &a.assumed
	if result, ok := s.results.Get(t); ok {
		return result
	}
	n := a.at(t)
	if n.a == None || depth == 0 || a.steps > s.lastStep || n.traits&hasCondition == 0 && !(s.substitutes && n.small()) {
		return t
	}
	a.steps++
	var result Term
	x := a.simplify(n.a, depth-1)
	switch {
	case n.op == OpIte && x == True:
		result = a.simplify(n.b, depth-1)
	case n.op == OpIte && x == False:
		result = a.simplify(n.c, depth-1)
	default:
		result = a.rebuild(t, x, a.simplify(n.b, depth-1), a.simplify(n.c, depth-1))
		if stated, ok := s.results.Get(result); ok {
			result = stated
		}
	}
	s.results.Set(t, result)
	return result
}

// rebuild is t with other operands.
func (a *Arena) rebuild(t, x, y, z Term) Term {
	n := a.at(t)
	if x == n.a && y == n.b && z == n.c {
		return t
	}
	switch n.op {
	case OpOpaque:
		return a.Opaque(uint32(n.k), int(n.width), x, y, z)
	case OpExtract:
		return a.Extract(x, int(n.k), int(n.width))
	case OpFill:
		return a.fill(x, int(n.width))
	case OpIte:
		return a.Ite(x, y, z)
	case OpXorConst:
		return a.xorConst(x, n.k)
	case OpAddConst:
		return a.AddConst(x, n.k)
	case OpMulConst:
		return a.mulConst(x, n.k)
	}
	return a.binary(n.op, x, y)
}

// Pivot is a condition inside cond that is worth a case split with Under, or None if cond is a plain comparison or bit.
func (a *Arena) Pivot(cond Term) Term {
	pivot := None
	for range 32 {
		n := a.at(cond)
		switch {
		case n.op == OpIte:
			return n.a
		case n.width == 1 && (n.op == OpAnd || n.op == OpXor):
			pivot, _ = a.literal(n.a)
			cond = n.b
		case n.op == OpXorConst || a.at(n.a).traits&hasIte != 0:
			cond = n.a
		case a.at(n.b).traits&hasIte != 0:
			cond = n.b
		default:
			return pivot
		}
	}
	return pivot
}
