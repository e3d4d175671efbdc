package term

// memo maps terms to values, and forgets them all in constant time.
type memo[V any] struct {
	entries []memoEntry[V]
	epoch   uint32
}

type memoEntry[V any] struct {
	epoch uint32
	value V
}

func (m *memo[V]) reset() {
	m.epoch++
	if m.epoch == 0 {
		clear(m.entries)
		m.epoch = 1
	}
}

func (m *memo[V]) get(t Term) (value V, ok bool) {
	if int(t) >= len(m.entries) || m.entries[t].epoch != m.epoch {
		return value, false
	}
	return m.entries[t].value, true
}

func (m *memo[V]) set(t Term, value V) {
	if missing := int(t) + 1 - len(m.entries); missing > 0 {
		m.entries = append(m.entries, make([]memoEntry[V], missing+64)...)
	}
	m.entries[t] = memoEntry[V]{m.epoch, value}
}

// assumptions is the state of one call of Under.
type assumptions struct {
	results     memo[Term]
	pending     []Term
	substitutes bool // some fact gives a value to a term that is no condition
}

// maxUnderDepth bounds the stack. Deeper terms stay as they are.
const maxUnderDepth = 10_000

// Under is t, simplified on the assumption that all the conditions in facts hold.
// It returns at once for a term that has no Ite or condition inside.
func (a *Arena) Under(t Term, facts []Term) Term {
	if a.at(t).traits&hasCondition == 0 || len(facts) == 0 {
		return t
	}
	a.assume(facts)
	return a.simplify(t, maxUnderDepth)
}

func (a *Arena) assume(facts []Term) {
	s := &a.assumed
	s.results.reset()
	s.substitutes = false
	s.pending = append(s.pending[:0], facts...)
	for i := 0; i < len(s.pending); i++ {
		atom, positive := a.literal(s.pending[i])
		if _, seen := s.results.get(atom); seen || atom <= True {
			continue
		}
		s.results.set(atom, Bool(positive))
		switch n := a.at(atom); {
		case positive && n.op == OpAnd:
			s.pending = append(s.pending, n.a, n.b)
		case positive && n.op == OpEq && a.at(n.b).op == OpConst:
			s.results.set(n.a, n.b)
			s.substitutes = true
		}
	}
	a.steps += int64(len(s.pending) / 4)
}

func (a *Arena) simplify(t Term, depth int) Term {
	s := &a.assumed
	if result, ok := s.results.get(t); ok {
		return result
	}
	n := a.at(t)
	if n.a == None || depth == 0 || n.traits&hasCondition == 0 && !(s.substitutes && n.small()) {
		return t
	}
	a.steps++
	var result Term
	switch x := a.simplify(n.a, depth-1); {
	case n.op == OpIte && x == True:
		result = a.simplify(n.b, depth-1)
	case n.op == OpIte && x == False:
		result = a.simplify(n.c, depth-1)
	default:
		result = a.rebuild(t, x, a.simplify(n.b, depth-1), a.simplify(n.c, depth-1))
		if stated, ok := s.results.get(result); ok {
			result = stated
		}
	}
	s.results.set(t, result)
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
