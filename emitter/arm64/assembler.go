// Package arm64 is a macro assembler for A64. Destinations come first, also in stores.
package arm64

import "github.com/stubcheck/stubcheck/emitter/asm"

// Assembler emits instructions into its buffer, whose Finish returns the code or the mistakes.
type Assembler struct{ asm.Buffer }

// New returns an assembler for code that will run at base.
func New(base uint64) *Assembler {
	a := new(Assembler)
	a.Start(base)
	a.checkAligned(base)
	return a
}

func (a *Assembler) checkAligned(address uint64) {
	if address%instructionSize != 0 {
		a.Errorf("no instruction can lie at %#x, which is not a multiple of %d", address, instructionSize)
	}
}

// Mov copies 32 or 64 bits and clears the rest. Add with a constant of 0 copies to or from SP.
func (a *Assembler) Mov(size asm.Size, dst, src Reg) { a.Orr(size, dst, ZR, src) }

// Sxtw copies 32 bits and extends their sign.
func (a *Assembler) Sxtw(dst, src Reg) { a.Emit32(0x93407c00 | a.orZR(src)<<5 | a.orZR(dst)) }

// Movz sets one 16-bit quarter of dst, counted from the low end, and clears the others.
func (a *Assembler) Movz(dst Reg, v uint16, quarter int) { a.moveWide(0xd2800000, dst, v, quarter) }

// Movk sets one 16-bit quarter of dst, counted from the low end, and keeps the others.
func (a *Assembler) Movk(dst Reg, v uint16, quarter int) { a.moveWide(0xf2800000, dst, v, quarter) }

func (a *Assembler) moveWide(op uint32, dst Reg, v uint16, quarter int) {
	a.Emit32(op | a.unsigned("quarter", quarter, 2)<<21 | uint32(v)<<5 | a.orZR(dst))
}

// Load fills all of dst from memory, with the member of the ldr family that the width asks for.
func (a *Assembler) Load(dst Reg, src Address, w asm.Width) {
	op := uint32(0x38400000)
	if w.Signed && w.Size != asm.Bits64 {
		op = 0x38800000
	}
	a.access(op, w.Size, a.orZR(dst), src)
}

// Store stores the low bytes of src.
func (a *Assembler) Store(size asm.Size, dst Address, src Reg) {
	a.access(0x38000000, size, a.orZR(src), dst)
}

// PushPair lowers SP by 16 and stores two registers there.
func (a *Assembler) PushPair(low, high Reg) { a.Emit32(0xa9bf03e0 | a.orZR(high)<<10 | a.orZR(low)) }

// PopPair undoes PushPair.
func (a *Assembler) PopPair(low, high Reg) {
	if low == high {
		a.Errorf("a pair cannot be loaded into one register")
	}
	a.Emit32(0xa8c103e0 | a.orZR(high)<<10 | a.orZR(low))
}

// Add adds a constant of 12 bits, which may be shifted left by 12.
func (a *Assembler) Add(dst, src Reg, v int) { a.arithmetic(0x91000000, a.orSP(dst), src, v) }

// Sub subtracts a constant that Add could take.
func (a *Assembler) Sub(dst, src Reg, v int) { a.arithmetic(0xd1000000, a.orSP(dst), src, v) }

// Subs is Sub that sets the flags.
func (a *Assembler) Subs(dst, src Reg, v int) { a.arithmetic(0xf1000000, a.orZR(dst), src, v) }

// Cmp sets the flags from left - right<<shift.
func (a *Assembler) Cmp(left, right Reg, shift int) {
	a.Emit32(0xeb00001f | a.orZR(right)<<16 | a.unsigned("shift", shift, 6)<<10 | a.orZR(left)<<5)
}

// BCond branches to l if c holds.
func (a *Assembler) BCond(c Condition, l asm.Label) {
	a.branch(0x54000000|a.unsigned("condition", int(c), 4), l)
}

// Cbz branches to l if all of r is zero.
func (a *Assembler) Cbz(r Reg, l asm.Label) { a.branch(0xb4000000|a.orZR(r), l) }

// Cbnz branches to l if any bit of r is set.
func (a *Assembler) Cbnz(r Reg, l asm.Label) { a.branch(0xb5000000|a.orZR(r), l) }

// CallIndirect calls the address in target.
func (a *Assembler) CallIndirect(target Reg) { a.Emit32(0xd63f0000 | a.orZR(target)<<5) }

// JumpIndirect jumps to the address in target.
func (a *Assembler) JumpIndirect(target Reg) { a.Emit32(0xd61f0000 | a.orZR(target)<<5) }

// Ret returns to the address in LR.
func (a *Assembler) Ret() { a.Emit32(0xd65f03c0) }

// Nop does nothing.
func (a *Assembler) Nop() { a.Emit32(0xd503201f) }
