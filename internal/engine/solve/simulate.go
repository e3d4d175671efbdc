package solve

import (
	"cmp"
	"math/bits"
	"math/rand/v2"
	"slices"
)

// maxExhaustive is how many evaluations of gates, on 64 inputs each, are cheaper than a search.
const maxExhaustive = 1 << 16

// forcing is the values that the roots plainly demand of a gate.
type forcing uint8

const (
	forcedOne forcing = 1 << iota
	forcedZero
)

// simulator evaluates a part on 64 inputs at a time.
type simulator struct {
	random rand.PCG
	free   []gateID // the inputs that are not forced
}

// simulate answers for a part if that is easy. A model goes into the values of the inputs.
func (s *simulator) simulate(c *circuit, p part, left *meter) Answer {
	if !s.force(c, p) {
		return Unsatisfiable
	}
	rounds := 1 << min(max(len(s.free)-6, 0), 30)
	exhaustive := rounds == 1 || rounds <= maxExhaustive/len(p.gates)
	if !exhaustive {
		rounds = 1
		left.pay(priceGuess * int64(len(s.free)))
	}
	for round := range rounds {
		if !left.pay(priceSimulate * int64(len(p.gates)+len(p.roots))) {
			return Unknown
		}
		if exhaustive {
			for i, id := range s.free {
				c.gates[id].lanes = countingLanes(round, i)
			}
		} else {
			s.guess(c)
		}
		if satisfied := evaluate(c, p); satisfied != 0 {
			lane := bits.TrailingZeros64(satisfied)
			for _, id := range p.gates {
				c.gates[id].value = c.gates[id].lanes>>lane&1 != 0
			}
			return Satisfiable
		}
	}
	if exhaustive {
		return Unsatisfiable
	}
	return Unknown
}

// force fixes the inputs that the roots demand through "and" gates, and lists the others.
// It reports whether the demands agree.
func (s *simulator) force(c *circuit, p part) bool {
	demand := func(l literal) { c.gates[l.gate()].forced |= forcedOne << (l & 1) }
	for _, root := range p.roots {
		demand(root)
	}
	agree := true
	s.free = s.free[:0]
	for _, id := range slices.Backward(p.gates) {
		g := &c.gates[id]
		switch {
		case g.forced == forcedOne|forcedZero:
			agree = false
		case g.kind == andGate && g.forced == forcedOne:
			demand(g.x)
			demand(g.y)
		case g.kind == inputGate && g.forced == 0:
			s.free = append(s.free, id)
		case g.kind == inputGate:
			g.lanes = -uint64(g.forced & forcedOne)
		}
		g.forced = 0
	}
	return agree
}

// countingLanes is one bit of each of the numbers from 64*round to 64*round+63.
func countingLanes(round, bit int) uint64 {
	if bit < 6 {
		return ^(^uint64(0) / (1<<(1<<bit) + 1))
	}
	return -uint64(round >> (bit - 6) & 1)
}

// guess sets the free inputs to likely values. Lane 0 is the latest model. Lanes 1 to 20 add or subtract a small power
// of two in every other word of it, which follows a loop from round to round. Then come plain and random numbers.
func (s *simulator) guess(c *circuit) {
	const (
		latest     = 1<<21 - 1
		subtracted = 0x19_9998
		allOnes    = 1 << 21
		small      = 1<<40 - 1<<23
		random     = 1<<64 - 1<<40
	)
	slices.SortFunc(s.free, func(x, y gateID) int {
		return cmp.Or(cmp.Compare(c.gates[x].x, c.gates[y].x), cmp.Compare(c.gates[x].y, c.gates[y].y))
	})
	var carry uint64
	words, position := 0, 0
	for i, id := range s.free {
		input := &c.gates[id]
		if i > 0 && input.x != c.gates[s.free[i-1]].x {
			words, position, carry = words+1, 0, 0
		}
		var before uint64
		if input.value {
			before = latest
		}
		carry |= 0b1010 << (4*position + words%2) & latest
		r := s.random.Uint64()
		input.lanes = before ^ carry | allOnes | r&random
		if input.y < 8 {
			input.lanes |= r & small
		}
		carry &= before ^ subtracted
		position++
	}
}

// evaluate returns the lanes in which all the roots are one.
func evaluate(c *circuit, p part) uint64 {
	lanes := func(l literal) uint64 { return c.gates[l.gate()].lanes ^ -uint64(l&1) }
	for _, id := range p.gates {
		switch g := &c.gates[id]; g.kind {
		case andGate:
			g.lanes = lanes(g.x) & lanes(g.y)
		case xorGate:
			g.lanes = lanes(g.x) ^ lanes(g.y)
		case muxGate:
			g.lanes = lanes(g.x)&lanes(g.y) | ^lanes(g.x)&lanes(g.z)
		}
	}
	satisfied := ^uint64(0)
	for _, root := range p.roots {
		satisfied &= lanes(root)
	}
	return satisfied
}
