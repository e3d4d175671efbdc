package arm64

import (
	"math/bits"

	"github.com/stubcheck/stubcheck/emitter/asm"
)

// And sets dst to left & right.
func (a *Assembler) And(size asm.Size, dst, left, right Reg) {
	a.logic(0x0a000000, size, dst, left, right)
}

// Orr sets dst to left | right.
func (a *Assembler) Orr(size asm.Size, dst, left, right Reg) {
	a.logic(0x2a000000, size, dst, left, right)
}

// Eor sets dst to left ^ right.
func (a *Assembler) Eor(size asm.Size, dst, left, right Reg) {
	a.logic(0x4a000000, size, dst, left, right)
}

func (a *Assembler) logic(op uint32, size asm.Size, dst, left, right Reg) {
	a.Emit32(op | a.wide(size)<<31 | a.orZR(right)<<16 | a.orZR(left)<<5 | a.orZR(dst))
}

// AndImm sets dst to src & mask. The mask must be a run of ones, rotated and repeated, such as 0xff or ^uint64(15).
func (a *Assembler) AndImm(size asm.Size, dst, src Reg, mask uint64) {
	a.Emit32(0x12000000 | a.wide(size)<<31 | a.bitmask(size, mask)<<10 | a.orZR(src)<<5 | a.orSP(dst))
}

// OrrImm sets dst to src | mask, for a mask that AndImm could take.
func (a *Assembler) OrrImm(size asm.Size, dst, src Reg, mask uint64) {
	a.Emit32(0x32000000 | a.wide(size)<<31 | a.bitmask(size, mask)<<10 | a.orZR(src)<<5 | a.orSP(dst))
}

// bitmask encodes a mask as the fields N, immr and imms.
func (a *Assembler) bitmask(size asm.Size, mask uint64) uint32 {
	repeated := mask
	if size == asm.Bits32 {
		repeated |= mask << 32
	}
	period := 64
	for period > 2 && bits.RotateLeft64(repeated, period/2) == repeated {
		period /= 2
	}
	ones := bits.OnesCount64(repeated) * period / 64
	for rotation := range period {
		isRun := bits.RotateLeft64(repeated, rotation)&(1<<period-1) == 1<<ones-1
		if isRun && ones%period != 0 && mask>>(8*size) == 0 {
			return uint32(period/64<<12 | rotation<<6 | -2*period&63 | (ones - 1))
		}
	}
	a.Errorf("%#x is not a mask that a %d-byte instruction can hold", mask, size)
	return 0
}

// Lsl shifts left by a constant.
func (a *Assembler) Lsl(size asm.Size, dst, src Reg, count int) {
	last := a.lastBit(size, count)
	a.bitfield(0x53000000, size, dst, src, -count&last, last-count)
}

// Lsr shifts right by a constant, and fills with zeros.
func (a *Assembler) Lsr(size asm.Size, dst, src Reg, count int) {
	a.bitfield(0x53000000, size, dst, src, count, a.lastBit(size, count))
}

// Asr shifts right by a constant, and fills with the sign.
func (a *Assembler) Asr(size asm.Size, dst, src Reg, count int) {
	a.bitfield(0x13000000, size, dst, src, count, a.lastBit(size, count))
}

func (a *Assembler) lastBit(size asm.Size, count int) int {
	if count < 0 || count >= 8*int(size) {
		a.Errorf("cannot shift %d bytes by %d", size, count)
	}
	return 8*int(size) - 1
}

func (a *Assembler) bitfield(op uint32, size asm.Size, dst, src Reg, rotation, top int) {
	wide := a.wide(size)
	a.Emit32(op | wide<<31 | wide<<22 | uint32(rotation)<<16 | uint32(top)<<10 | a.orZR(src)<<5 | a.orZR(dst))
}
