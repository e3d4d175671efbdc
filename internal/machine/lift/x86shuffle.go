package lift

import (
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// x86Shuffles has the instructions that rearrange elements. Most treat each half of a ymm register, a block, by itself.
func x86Shuffles() map[string]x86Effect {
	t := x86Table{
		"movddup":  x86Pick(64, func(_ x86Step, i int) int { return i &^ 1 }),
		"movsldup": x86Pick(32, func(_ x86Step, i int) int { return i &^ 1 }),
		"movshdup": x86Pick(32, func(_ x86Step, i int) int { return i | 1 }),
		"pshufd":   x86Pick(32, x86Step.oneOfFour),
		"pshufw":   x86ShuffleWords(0),
		"pshuflw":  x86ShuffleWords(0),
		"pshufhw":  x86ShuffleWords(4),
		"permilps": x86PermuteInBlocks(32, x86Step.oneOfFour),
		"permilpd": x86PermuteInBlocks(64, x86Step.oneOfTwo),
		"pshufb":   x86Step.shuffleBytes,
		"shufps":   x86PickFromTwo(32, func(x x86Step, i int) (bool, int) { return i&2 != 0, x.oneOfFour(i) }),
		"shufpd":   x86PickFromTwo(64, func(x x86Step, i int) (bool, int) { return i&1 != 0, x.oneOfTwo(i) }),

		"psrldq":  x86Pick(8, func(x x86Step, i int) int { return x86InBlock(i, i%16+x.immediate(0, 8)) }),
		"pslldq":  x86Pick(8, func(x x86Step, i int) int { return x86InBlock(i, i%16-x.immediate(0, 8)) }),
		"palignr": x86PickFromTwo(8, x86Step.alignedByte),

		"pblendw": x86Blend(16), "pblendd": x86Blend(32), "blendps": x86Blend(32), "blendpd": x86Blend(64),
		"pblendvb": x86BlendBySigns(8), "blendvps": x86BlendBySigns(32), "blendvpd": x86BlendBySigns(64),

		"packsswb": x86Pack(8, true), "packssdw": x86Pack(16, true), "packuswb": x86Pack(8, false), "packusdw": x86Pack(16, false),
	}
	t.add(x86Pick(64, x86Step.oneOfFour), "permq", "permpd")
	t.add(x86Step.permuteSingles, "permd", "permps")
	t.add(x86PickFromTwo(64, x86Step.chosenHalf), "perm2f128", "perm2i128")
	for half, letter := range []string{"l", "h"} {
		t.add(x86Interleave(8, half), "punpck"+letter+"bw")
		t.add(x86Interleave(16, half), "punpck"+letter+"wd")
		t.add(x86Interleave(32, half), "punpck"+letter+"dq", "unpck"+letter+"ps")
		t.add(x86Interleave(64, half), "punpck"+letter+"qdq", "unpck"+letter+"pd")
	}
	return t
}

// x86NoElement stands for zero, where an element's index is wanted.
const x86NoElement = -1

func (x x86Step) elementOrZero(v *x86Vector, width, i int) term.Term {
	if i == x86NoElement {
		return x.Const(width, 0)
	}
	return x.element(v, width, i)
}

// x86Pick makes an instruction that takes each element from its source, at the index that from gives.
func x86Pick(width int, from func(x x86Step, i int) int) x86Effect {
	return func(x x86Step) {
		v := x.source(1)
		x.setElements(width, func(i int) term.Term { return x.elementOrZero(&v, width, from(x, i)) })
	}
}

// x86PickFromTwo is x86Pick for two sources.
func x86PickFromTwo(width int, from func(x x86Step, i int) (second bool, index int)) x86Effect {
	return func(x x86Step) {
		first, second := x.source(1), x.source(2)
		x.setElements(width, func(i int) term.Term {
			inSecond, index := from(x, i)
			if inSecond {
				return x.elementOrZero(&second, width, index)
			}
			return x.elementOrZero(&first, width, index)
		})
	}
}

// oneOfFour lets the immediate choose within each group of four elements.
func (x x86Step) oneOfFour(i int) int { return i&^3 + x.immediate(2*(i&3), 2) }

func (x x86Step) oneOfTwo(i int) int { return i&^1 + x.immediate(i, 1) }

// x86InBlock returns the index of the byte at a position in the block of byte i, if the block reaches there.
func x86InBlock(i, position int) int {
	if position < 0 || position >= 16 {
		return x86NoElement
	}
	return i&^15 + position
}

func (x x86Step) alignedByte(i int) (second bool, index int) {
	position := i%16 + x.immediate(0, 8)
	if position < 16 {
		return true, x86InBlock(i, position)
	}
	return false, x86InBlock(i, position-16)
}

func (x x86Step) chosenHalf(i int) (second bool, index int) {
	control := x.immediate(4*(i/2), 4)
	if control&8 != 0 {
		return false, x86NoElement
	}
	return control&2 != 0, 2*(control&1) + i%2
}

func x86ShuffleWords(first int) x86Effect {
	return x86Pick(16, func(x x86Step, i int) int {
		if i&4 == first {
			return x.oneOfFour(i)
		}
		return i
	})
}

func x86Interleave(width, half int) x86Effect {
	return x86PickFromTwo(width, func(x x86Step, i int) (bool, int) {
		perBlock := min(x.width(), 128) / width
		return i&1 != 0, i/perBlock*perBlock + half*perBlock/2 + i%perBlock/2
	})
}

func x86Blend(width int) x86Effect {
	return x86PickFromTwo(width, func(x x86Step, i int) (bool, int) { return x.immediate(i%8, 1) != 0, i })
}

func x86BlendBySigns(width int) x86Effect {
	return func(x x86Step) {
		first, second, mask := x.source(1), x.source(2), x.source(3)
		x.setElements(width, func(i int) term.Term {
			return x.Ite(signBit(x.Arena, x.element(&mask, width, i)), x.element(&second, width, i), x.element(&first, width, i))
		})
	}
}

// x86PermuteInBlocks chooses by an immediate or by a vector, in whose elements the bits that count end at bit 1.
func x86PermuteInBlocks(width int, byImmediate func(x x86Step, i int) int) x86Effect {
	fixed, perBlock := x86Pick(width, byImmediate), 128/width
	return func(x x86Step) {
		if x.operand(2).Kind == disasm.X86Immediate {
			fixed(x)
			return
		}
		v, control := x.source(1), x.source(2)
		x.setElements(width, func(i int) term.Term {
			return x.elementAt(&v, width, i/perBlock*perBlock, x.Extract(x.element(&control, width, i), 2-log2(perBlock), log2(perBlock)))
		})
	}
}

func (x x86Step) permuteSingles() {
	control, v := x.source(1), x.source(2)
	x.setElements(32, func(i int) term.Term { return x.elementAt(&v, 32, 0, x.Extract(x.element(&control, 32, i), 0, 3)) })
}

func (x x86Step) shuffleBytes() {
	v, control := x.source(1), x.source(2)
	x.setElements(8, func(i int) term.Term {
		index := x.element(&control, 8, i)
		return x.Ite(signBit(x.Arena, index), x.Const(8, 0), x.elementAt(&v, 8, i&^15, x.Extract(index, 0, 4)))
	})
}

// x86Pack narrows signed elements to a width, with saturation.
func x86Pack(width int, signed bool) x86Effect {
	perSource, lowest, highest := 64/width, uint64(0), uint64(1)<<width-1
	if signed {
		lowest, highest = ^(highest / 2), highest/2
	}
	return func(x x86Step) {
		sources, low, high := [2]x86Vector{x.source(1), x.source(2)}, x.Const(2*width, lowest), x.Const(2*width, highest)
		x.setElements(width, func(i int) term.Term {
			v := x.element(&sources[i/perSource%2], 2*width, i/(2*perSource)*perSource+i%perSource)
			return x.Extract(x.Ite(x.Slt(v, low), low, x.Ite(x.Slt(high, v), high, v)), 0, width)
		})
	}
}
