package prove

import (
	"slices"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/machine/lift"
)

// graph orders the instructions so that paths wait for each other where they meet. It only steers: any order is sound.
type graph struct {
	contract *contract.Contract
	decoder  *lift.Decoder
	nodes    []node // by offset

	stack              []int
	visits, components int32
	covered, reachable int
	sight              lift.Sight // the widest of any instruction
}

type node struct {
	inst *lift.Inst
	// component numbers the loop that holds the instruction, or the instruction alone. Direct jumps lead only to lower numbers.
	component int32
	visit     int32
	forks     uint8 // how often a path has forked here in this case, up to a few
	covered   bool
}

func (g *graph) reset(c *contract.Contract, decoder *lift.Decoder) {
	*g = graph{contract: c, decoder: decoder, nodes: slices.Grow(g.nodes[:0], len(c.Code))[:len(c.Code)], stack: g.stack[:0]}
	clear(g.nodes)
	for _, entry := range c.Entries {
		if c.IsCode(c.Base + uint64(entry)) {
			g.at(entry)
		}
	}
}

// at returns the node of an offset at which an instruction may start.
func (g *graph) at(offset int) *node {
	n := &g.nodes[offset]
	if n.inst == nil {
		g.search(offset, mostSearchDepth)
	}
	return n
}

// mostSearchDepth bounds the recursion. What lies further on is searched when a path comes to it.
const mostSearchDepth = 1 << 16

// search is Tarjan's, for strongly connected components. It returns the earliest visit that an offset leads back to.
func (g *graph) search(offset, depthLeft int) (earliest int32) {
	n := &g.nodes[offset]
	g.visits++
	g.reachable++
	n.inst, n.visit, earliest = g.decoder.Decode(g.contract.Code[offset:]), g.visits, g.visits
	g.stack, g.sight = append(g.stack, offset), max(g.sight, n.inst.Sight)
	follow := func(distance int64) {
		pc := g.contract.ISA.Wrap(g.contract.Base + uint64(offset) + uint64(distance))
		if !g.contract.IsCode(pc) || depthLeft == 0 {
			return
		}
		if next := &g.nodes[g.contract.Offset(pc)]; next.inst == nil {
			earliest = min(earliest, g.search(g.contract.Offset(pc), depthLeft-1))
		} else if next.component == 0 {
			earliest = min(earliest, next.visit)
		}
	}
	if n.inst.Modelled() && n.inst.HasDirectTarget() {
		follow(n.inst.Rel)
	}
	if n.inst.Modelled() && n.inst.FallsThrough() {
		follow(int64(n.inst.Len))
	}
	if earliest == n.visit {
		g.components++
		for n.component == 0 {
			g.nodes[g.stack[len(g.stack)-1]].component = g.components
			g.stack = g.stack[:len(g.stack)-1]
		}
	}
	return earliest
}

func (g *graph) cover(n *node) {
	if !n.covered {
		n.covered = true
		g.covered++
	}
}

func (g *graph) forgetForks() {
	for i := range g.nodes {
		g.nodes[i].forks = 0
	}
}
