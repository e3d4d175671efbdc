package solve

// literal is twice the index of a gate, plus 1 for its negation.
type literal uint32

// Gate 0 is the constant.
const (
	zero literal = iota
	one
)

func (l literal) not() literal  { return l ^ 1 }
func (l literal) gate() gateID  { return gateID(l >> 1) }
func (l literal) negated() bool { return l&1 != 0 }

type gateID uint32

type gateKind uint8

const (
	inputGate gateKind = iota // bit y of word x
	andGate
	xorGate
	muxGate // y if x, or else z
)

type shape struct {
	x, y, z literal
	kind    gateKind
}

type gate struct {
	shape
	lanes    uint64 // its values in 64 simulations
	visit    uint32 // the last walk that reached it
	variable int32  // its number in the lasting instance of CaDiCaL, or 0
	local    int32  // its number in an instance for one part
	value    bool   // of an input, in the latest model
	searched bool   // an earlier search has covered it
	forced   forcing
}

// operands is the gate's operands, and how many it has.
func (s *shape) operands() ([3]literal, int) {
	return [3]literal{s.x, s.y, s.z}, [...]int{inputGate: 0, andGate: 2, xorGate: 2, muxGate: 3}[s.kind]
}

// circuit holds gates, no two of one shape. A gate's operands come before it.
type circuit struct {
	gates  []gate
	slots  []gateID // an open hash table
	visits uint32
	built  int64 // gates asked for, new or not
}

const initialSlots = 1024

func (c *circuit) reset() {
	c.gates = append(c.gates[:0], gate{})
	c.visits = 0
	c.resize(initialSlots)
}

func (c *circuit) resize(size int) {
	c.slots = append(c.slots[:0], make([]gateID, size)...)
	for id := 1; id < len(c.gates); id++ {
		*c.slot(c.gates[id].shape) = gateID(id)
	}
}

func (c *circuit) slot(s shape) *gateID {
	h := (uint64(s.x)<<32 | uint64(s.y)) * 0x9e3779b97f4a7c15
	h = (h ^ h>>32 + uint64(s.z)<<2 + uint64(s.kind)) * 0xbf58476d1ce4e5b9 >> 32
	for ; ; h++ {
		slot := &c.slots[h&uint64(len(c.slots)-1)]
		if *slot == 0 || c.gates[*slot].shape == s {
			return slot
		}
	}
}

func (c *circuit) intern(s shape) literal {
	c.built++
	if 2*len(c.gates) > len(c.slots) {
		c.resize(2 * len(c.slots))
	}
	slot := c.slot(s)
	if *slot == 0 {
		*slot = gateID(len(c.gates))
		c.gates = append(c.gates, gate{shape: s})
	}
	return literal(2 * *slot)
}

func (c *circuit) input(word, bit int) literal {
	return c.intern(shape{kind: inputGate, x: literal(word), y: literal(bit)})
}

func (c *circuit) and(x, y literal) literal {
	x, y = min(x, y), max(x, y)
	switch x {
	case zero, y.not():
		return zero
	case one, y:
		return y
	}
	return c.intern(shape{kind: andGate, x: x, y: y})
}

func (c *circuit) or(x, y literal) literal { return c.and(x.not(), y.not()).not() }

func (c *circuit) xor(x, y literal) literal {
	flip := (x ^ y) & 1
	x, y = min(x, y)&^1, max(x, y)&^1
	switch x {
	case y:
		return flip
	case zero:
		return y ^ flip
	}
	return c.intern(shape{kind: xorGate, x: x, y: y}) ^ flip
}

func (c *circuit) mux(cond, x, y literal) literal {
	switch {
	case cond.negated():
		return c.mux(cond.not(), y, x)
	case cond == zero || x == y:
		return y
	case x == one || x == cond:
		return c.or(cond, y)
	case x == zero || x == cond.not():
		return c.and(cond.not(), y)
	case y == zero || y == cond:
		return c.and(cond, x)
	case y == one || y == cond.not():
		return c.or(cond.not(), x)
	case x == y.not():
		return c.xor(cond, y)
	}
	flip := x & 1
	return c.intern(shape{kind: muxGate, x: cond, y: x ^ flip, z: y ^ flip}) ^ flip
}

// majority is the value that at least two of its operands have.
func (c *circuit) majority(x, y, z literal) literal {
	x, y = min(x, y), max(x, y)
	switch x {
	case zero:
		return c.and(y, z)
	case one:
		return c.or(y, z)
	}
	return c.mux(c.xor(x, y), z, x)
}
