package solve

import (
	"cmp"
	"slices"
)

// part is some of a query's conditions, which share no input with the others.
type part struct {
	roots []literal // all must be one
	gates []gateID  // all that they depend on, operands first
}

// cone finds the gates that a query depends on.
type cone struct {
	gates    []gateID
	branches []branch
	stack    []gateID

	parts     []part
	partRoots []literal
	partGates []gateID
}

// branch is a root, and the gates that no earlier root reached.
type branch struct {
	root     literal
	from, to int
	leader   int // an earlier branch of the same part, or itself
}

// split groups the roots into parts, the smallest first. They are valid until the next call.
func (k *cone) split(c *circuit, roots []literal) []part {
	k.gates, k.branches = k.gates[:0], k.branches[:0]
	if c.visits > 1<<31 {
		for i := range c.gates {
			c.gates[i].visit = 0
		}
		c.visits = 0
	}
	first := c.visits + 1
	for _, root := range roots {
		k.walk(c, root, first)
	}
	for i := range k.branches {
		k.branches[i].leader = k.leader(i)
	}
	slices.SortStableFunc(k.branches, func(x, y branch) int { return cmp.Compare(x.leader, y.leader) })

	k.parts = k.parts[:0]
	k.partRoots, k.partGates = slices.Grow(k.partRoots[:0], len(roots)), slices.Grow(k.partGates[:0], len(k.gates))
	firstRoot, firstGate := 0, 0
	for i, b := range k.branches {
		k.partRoots, k.partGates = append(k.partRoots, b.root), append(k.partGates, k.gates[b.from:b.to]...)
		if i+1 == len(k.branches) || k.branches[i+1].leader != b.leader {
			k.parts = append(k.parts, part{k.partRoots[firstRoot:], k.partGates[firstGate:]})
			firstRoot, firstGate = len(k.partRoots), len(k.partGates)
		}
	}
	slices.SortStableFunc(k.parts, func(x, y part) int { return cmp.Compare(len(x.gates), len(y.gates)) })
	return k.parts
}

// walk adds the branch of a root. The walk for branch i marks its gates with first+i.
func (k *cone) walk(c *circuit, root literal, first uint32) {
	const finished = 1 << 31
	c.visits++
	self := len(k.branches)
	k.branches = append(k.branches, branch{root: root, from: len(k.gates), leader: self})
	k.stack = append(k.stack[:0], root.gate())
	for len(k.stack) > 0 {
		id := k.stack[len(k.stack)-1]
		k.stack = k.stack[:len(k.stack)-1]
		g := &c.gates[id&^finished]
		switch {
		case id&finished != 0:
			k.gates = append(k.gates, id&^finished)
		case g.visit < first:
			g.visit = c.visits
			k.stack = append(k.stack, id|finished)
			operands, count := g.operands()
			for _, operand := range operands[:count] {
				k.stack = append(k.stack, operand.gate())
			}
		case g.visit != c.visits:
			x, y := k.leader(self), k.leader(int(g.visit-first))
			k.branches[max(x, y)].leader = min(x, y)
		}
	}
	k.branches[self].to = len(k.gates)
}

func (k *cone) leader(i int) int {
	for k.branches[i].leader != i {
		k.branches[i].leader = k.branches[k.branches[i].leader].leader
		i = k.branches[i].leader
	}
	return i
}
