package solve

import "github.com/stubcheck/stubcheck/internal/machine/term"

// blaster turns terms into gates, each term once.
type blaster struct {
	circuit
	arena  *term.Arena
	starts term.Map[int32] // of each term's vector in bits
	bits   []literal
	stack  []term.Term

	words     []word
	wordIndex map[wordKey]int
}

// wordKey names 64 bits of a variable, an Undefined or an Opaque.
type wordKey struct {
	v     term.Term
	index int32
}

type word struct {
	wordKey
	mask uint64 // the inputs that a query depends on, while its model is read
}

func (b *blaster) reset() {
	b.circuit.reset()
	b.starts.Reset()
	b.bits, b.words = b.bits[:0], b.words[:0]
	b.wordIndex = map[wordKey]int{}
}

// fuller reports whether the circuit takes more than one in so many parts of the memory that it may.
func (b *blaster) fuller(parts int) bool {
	return len(b.gates) > maxGates/parts || len(b.bits) > maxBits/parts || len(b.words) > maxWords/parts
}

// blast returns the gate of a condition, unless the budget or the memory runs out.
func (b *blaster) blast(cond term.Term, left *meter) (literal, bool) {
	b.stack = append(b.stack[:0], cond)
	for len(b.stack) > 0 {
		t := b.stack[len(b.stack)-1]
		if b.vector(t) != nil {
			b.stack = b.stack[:len(b.stack)-1]
			continue
		}
		n := b.arena.Node(t)
		b.built = 0
		if operand := b.missingOperand(n); operand != term.None {
			b.stack = append(b.stack, operand)
		} else {
			start := len(b.bits)
			b.bits = append(b.bits, make([]literal, n.Width)...)
			b.build(b.bits[start:], t, n)
			b.starts.Set(t, int32(start))
		}
		if !left.pay(priceTermStep+priceBit*int64(n.Width)+priceGate*b.built) || b.fuller(1) {
			return zero, false
		}
	}
	return b.vector(cond)[0], true
}

// vector is the bits of t, or nil if they are not built.
func (b *blaster) vector(t term.Term) vector {
	start, ok := b.starts.Get(t)
	if !ok {
		return nil
	}
	return b.bits[start:][:b.arena.Width(t)]
}

func (b *blaster) missingOperand(n term.Node) term.Term {
	if n.Op == term.OpOpaque || b.arena.Width(n.A) > 64 {
		return term.None
	}
	for _, operand := range [3]term.Term{n.A, n.B, n.C} {
		if operand != term.None && b.vector(operand) == nil {
			return operand
		}
	}
	return term.None
}

// build fills out, which holds zeros, from the vectors of the operands.
func (b *blaster) build(out vector, t term.Term, n term.Node) {
	x, y := b.vector(n.A), b.vector(n.B)
	var buffer [128]literal
	scratch := buffer[:len(out)]
	switch n.Op {
	case term.OpConst:
		constant(out, n.K)
	case term.OpVar:
		b.variable(out, t)
	case term.OpUndefined, term.OpOpaque:
		b.inputs(out, t, 0)
	case term.OpExtract:
		if b.arena.Width(n.A) > 64 {
			b.inputs(out, n.A, int(n.K))
		} else {
			copy(out, x[n.K:])
		}
	case term.OpConcat:
		copy(out[copy(out, y):], x)
	case term.OpFill:
		for i := range out {
			out[i] = x[0]
		}
	case term.OpIte:
		b.choose(out, x[0], y, b.vector(n.C))
	case term.OpXorConst:
		bitwise(out, x, constant(scratch, n.K), b.xor)
	case term.OpXor:
		bitwise(out, x, y, b.xor)
	case term.OpAnd:
		bitwise(out, x, y, b.and)
	case term.OpOr:
		bitwise(out, x, y, b.or)
	case term.OpAddConst:
		b.add(constant(out, n.K), x, zero)
	case term.OpAdd:
		copy(out, x)
		b.add(out, y, zero)
	case term.OpMulConst:
		b.scale(out, x, n.K)
	case term.OpMul:
		b.multiply(out, x, y)
	case term.OpUMulHigh:
		b.multiply(buffer[:2*len(out)], x, y)
		copy(out, buffer[len(out):])
	case term.OpUDiv:
		b.divide(out, scratch, x, y)
	case term.OpURem:
		b.divide(scratch, out, x, y)
	case term.OpShl:
		b.shift(out, x, y, 1, zero)
	case term.OpLShr:
		b.shift(out, x, y, -1, zero)
	case term.OpAShr:
		b.shift(out, x, y, -1, x[len(x)-1])
	case term.OpEq:
		out[0] = b.equal(x, y)
	case term.OpUlt:
		out[0] = b.less(x, y)
	default:
		panic("solve: a term that has no gates")
	}
}

func bitwise(out, x, y vector, gate func(x, y literal) literal) {
	for i := range out {
		out[i] = gate(x[i], y[i])
	}
}

// inputs fills out with the free bits of v from low up.
func (b *blaster) inputs(out vector, v term.Term, low int) {
	index := 0
	for i := range out {
		bit := low + i
		if i == 0 || bit%64 == 0 {
			index = b.word(wordKey{v, int32(bit / 64)})
		}
		out[i] = b.input(index, bit%64)
	}
}

func (b *blaster) word(key wordKey) int {
	index, ok := b.wordIndex[key]
	if !ok {
		index = len(b.words)
		b.wordIndex[key] = index
		b.words = append(b.words, word{wordKey: key})
	}
	return index
}

// variable makes inputs outside the range stand for its least value. So any inputs are valid, and the range
// needs no constraint beside the query.
func (b *blaster) variable(out vector, v term.Term) {
	b.inputs(out, v, 0)
	zeros, ones := b.arena.KnownBits(v)
	for i := range out {
		if (zeros|ones)>>i&1 != 0 {
			out[i] = literal(ones >> i & 1)
		}
	}
	var least, greatest [64]literal
	r := b.arena.Bounds(v)
	constant(least[:], r.Min)
	outside := b.or(b.less(out, least[:]), b.less(constant(greatest[:len(out)], r.Max), out))
	b.choose(out, outside, least[:], out)
}

// takeWord reads the model's value of a word of a variable, and clears the word's mask.
func (b *blaster) takeWord(key wordKey) (bits, mask uint64) {
	index := b.wordIndex[key]
	mask, b.words[index].mask = b.words[index].mask, 0
	for bit := range 64 {
		if mask>>bit&1 != 0 && b.gates[b.input(index, bit).gate()].value {
			bits |= 1 << bit
		}
	}
	width := b.arena.Width(key.v)
	if width > 64 {
		return bits, mask
	}
	r, whole := b.arena.Bounds(key.v), uint64(1)<<width-1
	if r == (term.Range{Max: whole}) {
		return bits, mask
	}
	_, ones := b.arena.KnownBits(key.v)
	bits |= ones
	if bits < r.Min || bits > r.Max {
		bits = r.Min
	}
	return bits, whole
}
