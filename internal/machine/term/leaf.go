package term

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
)

// Range limits a variable: it is from Min to Max, unsigned, and its low AlignBits bits are zero.
type Range struct {
	Min, Max  uint64
	AlignBits int
}

// Bool is True or False.
func Bool(b bool) Term {
	if b {
		return True
	}
	return False
}

// Const is the value, truncated to a width of 64 bits at most.
func (a *Arena) Const(width int, value uint64) Term {
	if uint(width-2) > 62 {
		if width != 1 {
			panic("term: a constant's width must be from 1 to 64")
		}
		return False + Term(value&1)
	}
	value &= ones(width)
	if t, n := a.likely(hash(OpConst, int32(width), None, None, None, value)); n.k == value && n.op == OpConst && n.width == int32(width) {
		a.steps++
		return t
	}
	t, slot := a.find(OpConst, int32(width), None, None, None, value)
	if t != None {
		return t
	}
	t, n := a.push()
	n.width, n.k, n.size, n.bounds = int32(width), value, 1, exactly(value, ones(width))
	return a.enter(t, slot)
}

// Bytes is a little-endian constant of one byte or more. It copies them.
func (a *Arena) Bytes(data []byte) Term {
	if len(data) <= 8 {
		return a.Const(8*len(data), readWord(data))
	}
	a.steps += int64(len(data) / 64)
	// The upper half of k tells apart contents with one checksum.
	for k := uint64(crc32.ChecksumIEEE(data)); ; k += 1 << 32 {
		t, slot := a.find(OpBytes, int32(8*len(data)), None, None, None, k)
		if t == None {
			t, n := a.push()
			n.op, n.width, n.k, n.size = OpBytes, int32(8*len(data)), k, 1
			n.min = uint64(len(a.bytes)) // a wide node has no bounds, so this field is free
			a.bytes = append(a.bytes, data...)
			return a.enter(t, slot)
		}
		if bytes.Equal(a.contents(a.at(t)), data) {
			return t
		}
	}
}

func (a *Arena) contents(n *node) []byte { return a.bytes[n.min:][:n.width/8] }

func readWord(data []byte) uint64 {
	var word [8]byte
	copy(word[:], data)
	return binary.LittleEndian.Uint64(word[:])
}

// Var is a fresh variable of up to 1<<27 bits.
func (a *Arena) Var(width int) Term { return a.fresh(OpVar, width) }

// Undefined is a fresh value that the CPU does not define. No assignment gives it a value.
func (a *Arena) Undefined(width int) Term {
	if a.zeroUndefined {
		return a.Const(width, 0)
	}
	return a.fresh(OpUndefined, width)
}

// ZeroUndefined makes every later Undefined, which may then have 64 bits at most, the constant 0.
// That suits an arena which stands in for one CPU. It outlasts Reset.
func (a *Arena) ZeroUndefined() { a.zeroUndefined = true }

func (a *Arena) fresh(op Op, width int) Term {
	t, n := a.push()
	n.op, n.width, n.size, n.max = op, int32(width), 1, ones(width)
	if width == 1 {
		n.traits = hasCondition
	}
	return t
}

// Bounded is a fresh variable, of 64 bits at most, within a range that must hold a value.
// Rewrites rely on the range, so an Assignment must respect it. The solver does.
func (a *Arena) Bounded(width int, r Range) Term {
	low := ones(r.AlignBits)
	b := bounds{zeros: low & ones(width), min: (r.Min + low) &^ low, max: min(r.Max, ones(width)) &^ low}
	if width > 64 || b.min < r.Min || b.min > b.max {
		panic("term: the range is empty or too wide")
	}
	b.tighten(ones(width))
	t := a.Var(width)
	n := a.at(t)
	n.bounds, n.k = b, uint64(r.AlignBits)
	return t
}

// Bounds is the range of a variable of 64 bits at most. Min and Max are aligned.
func (a *Arena) Bounds(v Term) Range {
	n := a.at(v)
	return Range{Min: n.min, Max: n.max, AlignBits: int(n.k)}
}

// Label gives a variable a number, by which its maker finds what else it knows of it.
func (a *Arena) Label(v Term, number int) { a.at(v).label = int32(number) }

// LabelOf returns that number.
func (a *Arena) LabelOf(v Term) int { return int(a.at(v).label) }

// Opaque is an uninterpreted function of x, y and z, of which y and z may be None. No assignment gives it a value.
func (a *Arena) Opaque(function uint32, width int, x, y, z Term) Term {
	return a.intern(OpOpaque, width, x, y, z, uint64(function))
}

// Value is the value of t, if it is a constant of 64 bits at most.
func (a *Arena) Value(t Term) (uint64, bool) {
	n := a.at(t)
	if n.op != OpConst {
		return 0, false
	}
	return n.k, true
}

// ReadBytes copies t to out, lowest byte first, and reports whether t is a constant. Out must have room.
func (a *Arena) ReadBytes(t Term, out []byte) bool {
	width := a.Width(t)
	for low := 0; low < width; low += 64 {
		size := min(64, width-low)
		value, ok := a.Value(a.Extract(t, low, size))
		if !ok {
			return false
		}
		for i := range (size + 7) / 8 {
			out[low/8+i] = byte(value >> (8 * i))
		}
	}
	return true
}
