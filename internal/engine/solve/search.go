package solve

import (
	"encoding/binary"
	"slices"

	"github.com/stubcheck/stubcheck/internal/engine/solve/internal/cadical"
)

const (
	maxRememberedGates = 8000
	maxRememberedBytes = 16 << 20
)

// searcher gives parts to CaDiCaL.
//
// A part that is mostly new gets an instance to itself. The outcome then depends on its clauses alone, so it can be
// remembered across Reset, with its cost, and no caller can tell. A part that mostly repeats earlier ones goes to one
// lasting instance, which keeps what it has learned.
type searcher struct {
	lasting *cadical.Solver
	loaded  []gateID // its variables, from 1

	remembered      map[string]outcome // by clauses
	rememberedBytes int

	clauses, assumptions, inputs []int32
	key                          []byte
}

type outcome struct {
	status cadical.Status
	cost   int64
	model  []int32 // a literal for each input
}

func (s *searcher) stop() {
	if s.lasting != nil {
		s.lasting.Close()
	}
	s.lasting, s.loaded = nil, s.loaded[:0]
}

func (s *searcher) unload(c *circuit) {
	for _, id := range s.loaded {
		c.gates[id].variable = 0
	}
	s.stop()
}

// search answers for a part. A model goes into the values of the inputs.
func (s *searcher) search(c *circuit, p part, left *meter) Answer {
	if len(p.gates) > maxSearchGates {
		return Unknown
	}
	repeated := 0
	for _, id := range p.gates {
		if c.gates[id].searched {
			repeated++
		}
		c.gates[id].searched = true
	}
	var result outcome
	if len(p.gates) <= maxRememberedGates && 4*repeated < 3*len(p.gates) {
		result = s.searchAlone(c, p, left)
	} else {
		result = s.searchLasting(c, p, left)
	}
	switch {
	case !left.pay(result.cost) || result.status == cadical.OverLimit:
		return Unknown
	case result.status == cadical.Unsatisfiable:
		return Unsatisfiable
	}
	for _, id := range p.gates {
		if g := &c.gates[id]; g.kind == inputGate {
			g.value, result.model = result.model[0] > 0, result.model[1:]
		}
	}
	return Satisfiable
}

func (s *searcher) searchAlone(c *circuit, p part, left *meter) outcome {
	if !left.pay(priceStart + priceLoad*int64(len(p.gates))) {
		return outcome{}
	}
	number := func(id gateID) int32 { return c.gates[id].local }
	s.clauses = s.clauses[:0]
	for i, id := range p.gates {
		c.gates[id].local = int32(i + 1)
		s.define(c, id, number)
	}
	s.pose(c, p, number)
	for _, root := range s.assumptions {
		s.clauses = append(s.clauses, root, 0)
	}
	s.assumptions = s.assumptions[:0]

	s.key = s.key[:0]
	for _, l := range s.clauses {
		s.key = binary.LittleEndian.AppendUint16(s.key, uint16(int16(l))) // maxRememberedGates fits
	}
	if result, ok := s.remembered[string(s.key)]; ok {
		return result
	}
	instance := cadical.New()
	defer instance.Close()
	result := s.run(instance, len(p.gates), *left)
	if result.status != cadical.OverLimit {
		s.remember(result)
	}
	return result
}

func (s *searcher) remember(result outcome) {
	if s.remembered == nil || s.rememberedBytes > maxRememberedBytes {
		s.remembered, s.rememberedBytes = map[string]outcome{}, 0
	}
	result.model = slices.Clone(result.model)
	s.remembered[string(s.key)] = result
	s.rememberedBytes += 128 + len(s.key) + 4*len(result.model)
}

func (s *searcher) searchLasting(c *circuit, p part, left *meter) outcome {
	// Every search pays for all that the instance holds, so one full of other parts is dropped.
	if len(s.loaded) > 3*len(p.gates)+1000 || len(s.loaded)+countUnloaded(c, p) > maxSearchGates {
		s.unload(c)
	}
	cost := priceLoad * int64(countUnloaded(c, p))
	if s.lasting == nil {
		cost += priceStart
	}
	if !left.pay(cost) {
		return outcome{}
	}
	if s.lasting == nil {
		s.lasting = cadical.New()
	}
	number := func(id gateID) int32 { return c.gates[id].variable }
	s.clauses = s.clauses[:0]
	for _, id := range p.gates {
		if number(id) == 0 {
			s.loaded = append(s.loaded, id)
			c.gates[id].variable = int32(len(s.loaded))
			s.define(c, id, number)
		}
	}
	s.pose(c, p, number)
	result := s.run(s.lasting, len(s.loaded), *left)
	if result.status == cadical.OverLimit {
		s.unload(c)
	}
	return result
}

func countUnloaded(c *circuit, p part) (count int) {
	for _, id := range p.gates {
		if c.gates[id].variable == 0 {
			count++
		}
	}
	return count
}

// numbering gives the variable of a gate in an instance.
type numbering func(gateID) int32

func (number numbering) of(l literal) int32 {
	if l.negated() {
		return -number(l.gate())
	}
	return number(l.gate())
}

// define adds the clauses that tie a gate to its operands.
func (s *searcher) define(c *circuit, id gateID, number numbering) {
	g := &c.gates[id]
	if g.kind == inputGate {
		return
	}
	out, x, y, z := number(id), number.of(g.x), number.of(g.y), number.of(g.z)
	switch g.kind {
	case andGate:
		s.clauses = append(s.clauses, -out, x, 0, -out, y, 0, out, -x, -y, 0)
	case xorGate:
		s.clauses = append(s.clauses, -out, x, y, 0, -out, -x, -y, 0, out, -x, y, 0, out, x, -y, 0)
	case muxGate:
		s.clauses = append(s.clauses, -x, -y, out, 0, -x, y, -out, 0, x, -z, out, 0, x, z, -out, 0,
			-y, -z, out, 0, y, z, -out, 0) // implied, but they propagate sooner
	}
}

// pose lists the roots and the inputs of a part.
func (s *searcher) pose(c *circuit, p part, number numbering) {
	s.assumptions, s.inputs = s.assumptions[:0], s.inputs[:0]
	for _, root := range p.roots {
		s.assumptions = append(s.assumptions, number.of(root))
	}
	for _, id := range p.gates {
		if c.gates[id].kind == inputGate {
			s.inputs = append(s.inputs, number(id))
		}
	}
}

func (s *searcher) run(instance *cadical.Solver, gates int, left meter) outcome {
	instance.Add(s.clauses)
	entry := priceSolve + priceSolveGate*int64(gates)
	prices := cadical.Prices{Poll: pricePoll, Conflict: conflictPrice(int64(gates)), Literal: priceLiteral}
	status, spent := instance.Solve(s.assumptions, prices, int64(left)-entry)
	result := outcome{status: status, cost: entry + spent}
	if status == cadical.Satisfiable {
		instance.Values(s.inputs)
		result.model = s.inputs
	}
	return result
}
