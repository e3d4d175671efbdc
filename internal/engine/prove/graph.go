package prove

import (
	"math"
	"slices"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/machine/lift"
	"github.com/stubcheck/stubcheck/internal/machine/term"
	"github.com/stubcheck/stubcheck/internal/program/image"
)

// graph orders the instructions so that paths wait for each other where they meet. It only steers: any order is sound.
// It does not look into a function until a path calls it.
type graph struct {
	contract *contract.Contract
	decoder  *lift.Decoder

	chunks map[image.Address]*chunk // by their first address
	used   []*chunk
	last   *chunk          // that find looked in
	nodes  []*node         // those past its length are for reuse
	roots  []image.Address // where the searches began

	stack              []*node
	visits, components int32
	covered            int
	coveredBytes       int
	sight              lift.Sight // the widest of any instruction
}

const (
	chunkSize  = 128
	windowSize = chunkSize + disasm.MaxLen + 1
)

// chunk has the nodes of some addresses.
type chunk struct {
	start  image.Address
	nodes  [chunkSize]int32 // each is one more than its index in the graph, or 0
	window image.Window     // of the segment in which a node was last made
	gated  bool             // whether a gate lies in it
}

type node struct {
	inst   *lift.Inst
	module *image.Module // nil for code at a stated address
	linked *linked       // nil if a linker only moves the instruction, or does nothing
	next   *node         // that follows in the same module, if the search has come there from here
	pc     image.Address
	// The last address that a path has jumped to from here in this case, and its node.
	lastNode   *node
	lastTarget term.Term
	offset     int32 // in the listing
	// component numbers the loop that holds the instruction, or the instruction alone. Direct jumps lead only to lower numbers.
	component    int32
	visit        int32 // 0 until it is searched
	forks        uint8 // how often a path has forked here in this case, up to a few
	covered      bool
	endsFunction bool // a symbol says that another starts just after it
	isGate       bool // of the program's, so that no path runs it
}

// linked is what a linker or a loader does to an instruction.
type linked struct {
	code   []byte
	fixups []image.Fixup
	detour *image.Detour
}

func (g *graph) reset(c *contract.Contract, decoder *lift.Decoder) {
	const mostKept = 256
	if clear(g.chunks); g.chunks == nil || len(g.used) > mostKept {
		g.chunks, g.used, g.nodes, g.stack = map[image.Address]*chunk{}, nil, nil, nil
	}
	*g = graph{contract: c, decoder: decoder, chunks: g.chunks, used: g.used[:0], nodes: g.nodes[:0], roots: g.roots[:0], stack: g.stack[:0]}
	for _, entry := range c.Entries {
		g.at(c.Image.AddressOf(entry))
	}
}

// extend appends a zero value to a list, and reuses one that lies past its length.
func extend[T any](list *[]*T) *T {
	count := len(*list)
	if count == cap(*list) || (*list)[:count+1][count] == nil {
		*list = append(*list, new(T))
	} else {
		var zero T
		*list = (*list)[:count+1]
		*(*list)[count] = zero
	}
	return (*list)[count]
}

// chunkOf returns the chunk of an address, or nil if that has none yet and no instruction can start there.
func (g *graph) chunkOf(pc image.Address) *chunk {
	start, im := pc&^(chunkSize-1), g.contract.Image
	if g.last = g.chunks[start]; g.last == nil && im.IsCode(pc) {
		g.last = extend(&g.used)
		g.last.start, g.chunks[start] = start, g.last
		g.last.gated = im.Program != nil && slices.ContainsFunc(g.contract.Gates, func(gate contract.Gate) bool { return gate.Address-uint64(start) < chunkSize })
	}
	return g.last
}

// find returns the node of an address, or nil if no instruction can start there.
func (g *graph) find(pc image.Address) *node {
	c := g.last
	if c == nil || c.start != pc&^(chunkSize-1) {
		if c = g.chunkOf(pc); c == nil {
			return nil
		}
	}
	number := &c.nodes[pc%chunkSize]
	if *number != 0 {
		return g.nodes[*number-1]
	}
	n := g.decode(c, pc)
	if n != nil {
		*number = int32(len(g.nodes))
	}
	return n
}

// at is find, but searches from there if need be.
func (g *graph) at(pc image.Address) *node {
	n := g.find(pc)
	if n != nil && n.visit == 0 {
		g.roots = append(g.roots, pc)
		g.search(n, mostSearchDepth)
	}
	return n
}

// These bound the search, in depth and in chunks. What lies further on is searched when a path comes to it.
const (
	mostSearchDepth = 1 << 16
	mostChunks      = 2 * image.MaxCodeSize / chunkSize
)

// search is Tarjan's, for strongly connected components. It returns the earliest visit that a node leads back to.
func (g *graph) search(n *node, depthLeft int) (earliest int32) {
	g.visits++
	n.visit, earliest = g.visits, g.visits
	g.stack, g.sight = append(g.stack, n), max(g.sight, n.inst.Sight)
	if inst := n.inst; inst.Modelled() && depthLeft > 0 && len(g.used) <= mostChunks {
		if inst.HasDirectTarget() && inst.Flow != disasm.Call {
			earliest = min(earliest, g.follow(g.find(image.Address(g.contract.ISA.Wrap(uint64(n.pc)+uint64(inst.Rel)))), depthLeft))
		}
		// A function that ends in a call which never returns would lead the search through all that follow it in the file.
		if inst.FallsThrough() && !n.endsFunction {
			next := g.find(n.pc + image.Address(inst.Len))
			// What follows its module in the sample may lie anywhere.
			if earliest = min(earliest, g.follow(next, depthLeft)); next != nil && !next.isGate && next.module == n.module {
				n.next = next
			}
		}
	}
	if earliest == n.visit {
		g.components++
		for n.component == 0 {
			g.stack[len(g.stack)-1].component = g.components
			g.stack = g.stack[:len(g.stack)-1]
		}
	}
	return earliest
}

// follow is search for a node that another leads to, if there is one. It may have been searched already.
func (g *graph) follow(n *node, depthLeft int) (earliest int32) {
	switch {
	case n == nil || n.isGate || n.component != 0:
		return math.MaxInt32
	case n.visit == 0:
		return g.search(n, depthLeft-1)
	}
	return n.visit
}

// decode makes the node of an address in a chunk, unless no instruction can start there.
func (g *graph) decode(c *chunk, pc image.Address) *node {
	im, w := g.contract.Image, &c.window
	if !w.Holds(pc) {
		*w = im.WindowAt(pc, c.start, windowSize)
	}
	if !w.IsCode(pc) {
		return nil
	}
	n := extend(&g.nodes)
	if n.pc, n.offset, n.module = pc, int32(im.OffsetOf(pc)), w.Module; n.module == nil {
		n.inst = g.decoder.Decode(w.From(pc))
		return n
	}
	n.inst = g.decoder.DecodeAt(uint64(pc), w.From(pc))
	n.endsFunction, n.isGate = w.StartsFunction(pc+image.Address(n.inst.Len)), c.gated && g.contract.GateAt(uint64(pc)) != nil
	fixups := w.FixupsIn(pc, n.inst.Len)
	var detour *image.Detour
	if n.inst.Flow != disasm.Next && (fixups != nil || !n.inst.HasDirectTarget()) {
		detour = im.Detour(pc, n.inst.Inst)
	}
	if fixups != nil || detour != nil {
		n.linked = &linked{w.From(pc), fixups, detour}
	}
	return n
}

// forgetCase drops what the nodes know of the last case.
func (g *graph) forgetCase() {
	for _, n := range g.nodes {
		n.forks, n.lastTarget = 0, term.None
	}
}
