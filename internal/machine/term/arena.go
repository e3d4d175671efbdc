// Package term builds bit-vector terms in a normal form, so that equal values are nearly always the same Term.
//
// The normal form:
//   - Constant shifts, masks and extensions are lists of pieces (OpConcat, OpExtract and OpFill), in which neighbours are fused.
//   - Sums and exclusive ors are sorted lists, with their constant outermost.
//   - Conditions use only OpAnd, OpXor, OpIte, OpEq and OpUlt, and OpXorConst for "not".
//   - Every term carries its known bits and its unsigned range. One that they determine is a constant.
//
// rules.go lists every rewrite. A rewrite looks only a bounded way into its operands, so none can blow up.
package term

import "math/bits"

// Term is an index into an Arena. Terms of equal structure are equal. A condition is a term of width 1.
type Term uint32

// These are valid in every arena.
const (
	None Term = iota
	False
	True
)

// Op is what a node computes from its operands A, B and C and its number K.
type Op uint8

// Only OpVar, OpUndefined, OpOpaque, OpBytes, OpExtract, OpConcat and OpIte can be wider than 64 bits.
const (
	OpConst     Op = iota // K
	OpBytes               // a constant wider than 64 bits
	OpVar                 // a variable within its Bounds
	OpUndefined           // a value that the CPU does not define
	OpOpaque              // the uninterpreted function K of A, B and C
	OpExtract             // the bits of A from K up
	OpConcat              // A above B
	OpFill                // copies of the one bit A
	OpIte                 // B if A, or else C
	OpXorConst            // A ^ K
	OpAddConst            // A + K
	OpMulConst            // A * K
	OpAnd
	OpOr
	OpXor
	OpAdd
	OpMul
	OpUMulHigh
	OpUDiv
	OpURem
	OpShl
	OpLShr
	OpAShr
	OpEq
	OpUlt
)

// Node is the structure of one term. Its operands are older, and so smaller, Terms.
type Node struct {
	K       uint64
	A, B, C Term
	Width   int32
	Op      Op
}

type node struct {
	k       uint64
	a, b, c Term
	width   int32
	label   int32 // of a variable
	op      Op
	traits  traits
	size    uint8 // of the value as a tree, conditions aside; it saturates
	bounds
}

type traits uint8

const (
	hasIte       traits = 1 << iota // in the value itself, not merely in a comparison
	hasCondition                    // anywhere
)

// smallSize is the largest tree that a rewrite may rebuild.
const smallSize = 40

// The hash table starts with the size that the last terms needed, within these bounds.
const (
	leastSlots       = 1 << 10
	mostInitialSlots = 1 << 13
)

// Arena holds terms. It is not safe for concurrent use.
type Arena struct {
	nodes     []node
	slots     []Term // an open hash table of all nodes but variables
	slotShift uint8  // from a hash to a slot
	bytes     []byte // the contents of wide constants
	steps     int64
	fired     [ruleCount]bool

	wideExtracts map[extractKey]Term
	assumed      assumptions
	equated      Map[Term]

	zeroUndefined bool
}

// New returns an empty arena.
func New() *Arena {
	a := &Arena{wideExtracts: map[extractKey]Term{}}
	a.emptySlots(leastSlots)
	a.nodes = append(make([]node, 0, leastSlots/2),
		node{op: OpUndefined},
		node{op: OpConst, width: 1, size: 1, bounds: exactly(0, 1)},
		node{op: OpConst, width: 1, size: 1, k: 1, bounds: exactly(1, 1)})
	return a
}

// Reset forgets every term and keeps the memory.
func (a *Arena) Reset() {
	a.emptySlots(min(max(a.slotsNeeded(), leastSlots), mostInitialSlots))
	a.nodes = a.nodes[:True+1]
	a.bytes = a.bytes[:0]
	a.steps = 0
	a.equated.Reset()
	if len(a.wideExtracts) > 0 {
		a.wideExtracts = map[extractKey]Term{}
	}
}

// Len is one more than the largest Term. A term takes about 80 bytes.
func (a *Arena) Len() int { return len(a.nodes) }

// Steps counts the work done since Reset, in steps of some tens of nanoseconds. It does not depend on the clock.
func (a *Arena) Steps() int64 { return a.steps }

// Width is the number of bits of t.
func (a *Arena) Width(t Term) int { return int(a.nodes[t].width) }

// Node is the structure of t.
func (a *Arena) Node(t Term) Node {
	n := a.at(t)
	return Node{K: n.k, A: n.a, B: n.b, C: n.c, Width: n.width, Op: n.op}
}

// at stays valid while the arena grows, because nodes never change.
func (a *Arena) at(t Term) *node { return &a.nodes[t] }

func (n *node) mask() uint64 { return ones(int(n.width)) }
func (n *node) small() bool  { return n.size <= smallSize }

// ones is a mask of the low bits; all 64 for any greater width.
func ones(width int) uint64 { return 1<<uint(width) - 1 }

// hash is good only in its top bits.
func hash(op Op, width int32, x, y, z Term, k uint64) uint64 {
	h := (k + uint64(x)<<32 + uint64(width)<<24 + uint64(op)<<58) * 0xd6e8feb86659fd93
	return (h ^ h>>32 + uint64(y) + uint64(z)<<32) * 0x9e3779b97f4a7c15
}

// find returns the node of this structure, or None and the slot that it would take.
func (a *Arena) find(op Op, width int32, x, y, z Term, k uint64) (Term, uint64) {
	a.steps++
	for slot := hash(op, width, x, y, z, k) >> (a.slotShift & 63); ; slot = (slot + 1) & uint64(len(a.slots)-1) {
		t := a.slots[slot]
		if t == None {
			return None, slot
		}
		n := a.at(t)
		if n.k == k && n.a == x && n.b == y && n.c == z && n.op == op && n.width == width {
			return t, slot
		}
	}
}

// likely returns the node in the first slot of a hash. It is mostly the one that find would return, and costs far less.
func (a *Arena) likely(hash uint64) (Term, *node) {
	t := a.slots[hash>>(a.slotShift&63)]
	return t, &a.nodes[t]
}

// push adds a node for the caller to fill in.
func (a *Arena) push() (Term, *node) {
	t := Term(len(a.nodes))
	a.nodes = append(a.nodes, node{})
	return t, a.at(t)
}

func (a *Arena) enter(t Term, slot uint64) Term {
	a.slots[slot] = t
	if 2*len(a.nodes) > len(a.slots) {
		a.grow()
	}
	return t
}

func (a *Arena) slotsNeeded() int { return 2 << bits.Len(uint(len(a.nodes))) }

func (a *Arena) emptySlots(count int) {
	if a.slotShift = uint8(64 - bits.TrailingZeros(uint(count))); count > cap(a.slots) {
		a.slots = make([]Term, count)
	} else {
		a.slots = a.slots[:count]
		clear(a.slots)
	}
}

func (a *Arena) grow() {
	a.emptySlots(a.slotsNeeded())
	last := uint64(len(a.slots) - 1)
	for t := True + 1; int(t) < len(a.nodes); t++ {
		n := a.at(t)
		if n.op == OpVar || n.op == OpUndefined {
			continue
		}
		slot := hash(n.op, n.width, n.a, n.b, n.c, n.k) >> a.slotShift
		for a.slots[slot] != None {
			slot = (slot + 1) & last
		}
		a.slots[slot] = t
	}
}

// intern returns the node of this structure, with no rewriting but that to a constant.
func (a *Arena) intern(op Op, width int, x, y, z Term, k uint64) Term {
	t, slot := a.find(op, int32(width), x, y, z, k)
	if t != None {
		return t
	}
	t, n := a.push()
	n.op, n.width, n.a, n.b, n.c, n.k = op, int32(width), x, y, z, k
	a.bound(n)
	if n.min == n.max {
		value := n.min
		a.nodes = a.nodes[:t]
		return a.by(ruleDetermined, a.Const(width, value))
	}
	nx, ny, nz := a.at(x), a.at(y), a.at(z)
	size := 1 + int(nx.size) + int(ny.size)
	n.traits = nx.traits | ny.traits | nz.traits
	switch {
	case op == OpIte:
		size = 1 + int(ny.size) + int(nz.size)
		n.traits = hasIte | hasCondition
	case op == OpEq || op == OpUlt || op == OpOpaque:
		size = 1
		n.traits &^= hasIte
	}
	if width == 1 {
		n.traits |= hasCondition
	}
	n.size = uint8(min(size, 255))
	return a.enter(t, slot)
}

// pair interns a commutative operation.
func (a *Arena) pair(op Op, width int, x, y Term) Term {
	return a.intern(op, width, min(x, y), max(x, y), None, 0)
}

// operands returns the nodes of two terms that must have one width, of 64 bits at most.
func (a *Arena) operands(x, y Term) (nx, ny *node, width int) {
	nx, ny = a.at(x), a.at(y)
	if nx.width != ny.width || uint32(nx.width-1) >= 64 {
		panic("term: operands must have one width, from 1 to 64")
	}
	return nx, ny, int(nx.width)
}
