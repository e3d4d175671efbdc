package solve

import (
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
	}
	for round := range rounds {
		if !left.pay(priceSimulate * int64(len(p.gates)+len(p.roots))) {
			return Unknown
		}
		for i, id := range s.free {
			if exhaustive {
				c.gates[id].lanes = countingLanes(round, i)
			} else {
				c.gates[id].lanes = s.likelyLanes(&c.gates[id])
			}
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

// likelyLanes is an input's value in the latest model, in models near it, and in plain and random numbers.
func (s *simulator) likelyLanes(input *gate) uint64 {
	const (
		latest  = 0x0000_0000_0000_ffff
		near    = 0x0000_0000_0000_fffe
		allOnes = 0x0000_0000_0001_0000
		small   = 0x0000_0000_fffc_0000
		random  = 0xffff_ffff_0000_0000
	)
	r := s.random.Uint64()
	lanes := r&random | allOnes | r&(r>>16)&(r>>32)&(r>>48)&near
	if input.y < 8 {
		lanes |= r & small
	}
	if input.value {
		lanes ^= latest
	}
	return lanes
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
