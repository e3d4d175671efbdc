// Package x86 is a macro assembler for x86 in 32-bit and 64-bit mode. Destinations come first.
package x86

import (
	"encoding/binary"
	"math"

	"github.com/stubcheck/stubcheck/emitter/asm"
)

// Mode is the processor's mode, in bits.
type Mode uint8

// The modes.
const (
	Mode32 Mode = 32
	Mode64 Mode = 64
)

// Assembler emits instructions into its buffer, whose Finish returns the code or the mistakes.
type Assembler struct {
	asm.Buffer
	mode Mode
}

// New returns an assembler for code that will run at base.
func New(mode Mode, base uint64) *Assembler {
	a := &Assembler{mode: mode}
	a.Start(base)
	return a
}

// Word returns the size of a pointer.
func (a *Assembler) Word() asm.Size { return asm.Size(a.mode / 8) }

// Mov fills all of dst from src, with mov, movzx, movsx or movsxd as the width asks.
func (a *Assembler) Mov(dst Reg, src Operand, w asm.Width) {
	// Writing 32 bits clears the upper half, so only a sign needs the full word.
	size := max(w.Size, asm.Bits32)
	if w.Signed {
		size = max(size, a.Word())
	}
	prefix := a.rexForSize(size)
	var op opcode
	switch w {
	case asm.Width{Size: size, Signed: w.Signed}:
		op = 0x8b
	case asm.Width{Size: asm.Bits32, Signed: true}:
		op = 0x63
	case asm.Width{Size: asm.Bits16, Signed: true}:
		op = 0x0fbf
	case asm.Width{Size: asm.Bits16}:
		op = 0x0fb7
	case asm.Width{Size: asm.Bits8, Signed: true}:
		op, prefix = 0x0fbe, prefix|a.rexForByte(src)
	case asm.Width{Size: asm.Bits8}:
		op, prefix = 0x0fb6, prefix|a.rexForByte(src)
	default:
		a.Errorf("mov takes no %d-byte operand", w.Size)
	}
	a.encode(op, prefix, uint8(dst), src)
}

// MovImm sets dst to v, in 5 bytes or more, and leaves the flags alone.
func (a *Assembler) MovImm(dst Reg, v uint64) {
	if v <= math.MaxUint32 {
		a.encodeShort(0xb8, 0, dst)
		a.Emit32(uint32(v))
		return
	}
	a.encodeShort(0xb8, a.rexForSize(asm.Bits64), dst)
	a.Emit32(uint32(v))
	a.Emit32(uint32(v >> 32))
}

// MovFromXMM copies the low bits of src, with movd or movq.
func (a *Assembler) MovFromXMM(size asm.Size, dst Reg, src XMM) {
	a.encode(0x660f7e, a.rexForSize(size), uint8(src), dst)
}

// Store is mov to memory.
func (a *Assembler) Store(size asm.Size, dst Address, src Reg) {
	a.encode(0x89, a.rexForSize(size), uint8(src), dst)
}

// StoreImm is mov of a constant to memory.
func (a *Assembler) StoreImm(size asm.Size, dst Address, v int) {
	a.encode(0xc7, a.rexForSize(size), 0, dst)
	a.emitInt32(v)
}

// StoreXMM stores the low bits of src, with movss or movsd.
func (a *Assembler) StoreXMM(size asm.Size, dst Address, src XMM) {
	switch size {
	case asm.Bits32:
		a.encode(0xf30f11, 0, uint8(src), dst)
	case asm.Bits64:
		a.encode(0xf20f11, 0, uint8(src), dst)
	default:
		a.Errorf("no instruction stores %d bytes of an xmm register", size)
	}
}

// Lea sets dst to the address itself.
func (a *Assembler) Lea(dst Reg, src Address) {
	a.encode(0x8d, a.rexForSize(a.Word()), uint8(dst), src)
}

// Add adds a constant.
func (a *Assembler) Add(size asm.Size, dst Reg, v int) { a.arithmetic(0, size, dst, v) }

// Sub subtracts a constant.
func (a *Assembler) Sub(size asm.Size, dst Reg, v int) { a.arithmetic(5, size, dst, v) }

func (a *Assembler) arithmetic(extension uint8, size asm.Size, dst Reg, v int) {
	if asm.FitsSigned(int64(v), 8) {
		a.encode(0x83, a.rexForSize(size), extension, dst)
		a.Emit8(byte(v))
		return
	}
	a.encode(0x81, a.rexForSize(size), extension, dst)
	a.emitInt32(v)
}

// Shl shifts left by a constant.
func (a *Assembler) Shl(size asm.Size, dst Reg, count int) {
	if count < 0 || count >= 8*int(size) {
		a.Errorf("cannot shift %d bytes by %d", size, count)
	}
	a.encode(0xc1, a.rexForSize(size), 4, dst)
	a.Emit8(byte(count))
}

// Xor flips the bits of dst that src has.
func (a *Assembler) Xor(size asm.Size, dst Reg, src Operand) {
	a.encode(0x33, a.rexForSize(size), uint8(dst), src)
}

// Cmp sets the flags from left - right.
func (a *Assembler) Cmp(size asm.Size, left Reg, right Operand) {
	a.encode(0x3b, a.rexForSize(size), uint8(left), right)
}

// Test sets the flags from left & right.
func (a *Assembler) Test(size asm.Size, left Operand, right Reg) {
	a.encode(0x85, a.rexForSize(size), uint8(right), left)
}

// Push pushes a word.
func (a *Assembler) Push(r Reg) { a.encodeShort(0x50, 0, r) }

// Pop pops a word.
func (a *Assembler) Pop(r Reg) { a.encodeShort(0x58, 0, r) }

// Jcc branches to l if c holds. It takes 2 bytes if l is bound and near, and otherwise 6.
func (a *Assembler) Jcc(c Condition, l asm.Label) {
	const shortSize = 2
	if c > 0xf {
		a.Errorf("there is no condition %d", c)
	}
	target, bound := a.Bound(l)
	if distance := target - a.Offset() - shortSize; bound && asm.FitsSigned(int64(distance), 8) {
		a.Emit8(0x70 | byte(c))
		a.Emit8(byte(distance))
		return
	}
	a.emitOpcode(0x0f80|opcode(c), 0)
	a.Refer(l, patchRel32)
	a.Emit32(0)
}

func patchRel32(field []byte, distance int) bool {
	distance -= 4 // it counts from the end of the field
	binary.LittleEndian.PutUint32(field, uint32(distance))
	return asm.FitsSigned(int64(distance), 32)
}

// Ret returns to the caller.
func (a *Assembler) Ret() { a.Emit8(0xc3) }

// Nop is the one-byte nop.
func (a *Assembler) Nop() { a.Emit8(0x90) }
