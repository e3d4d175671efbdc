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

// Store stores the low bytes of src.
func (a *Assembler) Store(size asm.Size, dst Address, src Reg) {
	switch size {
	case asm.Bits8:
		a.encode(0x88, a.rexForByte(src), uint8(src), dst)
	case asm.Bits16:
		a.encode(0x660089, 0, uint8(src), dst)
	default:
		a.encode(0x89, a.rexForSize(size), uint8(src), dst)
	}
}

// StoreImm is mov of a constant to memory.
func (a *Assembler) StoreImm(size asm.Size, dst Address, v int) {
	a.encode(0xc7, a.rexForSize(size), 0, dst)
	a.emitInt32(v)
}

// Lea sets dst to the address itself.
func (a *Assembler) Lea(dst Reg, src Address) {
	a.encode(0x8d, a.rexForSize(a.Word()), uint8(dst), src)
}

// Add adds a constant.
func (a *Assembler) Add(size asm.Size, dst Reg, v int) { a.arithmetic(0, size, dst, v) }

// Sub subtracts a constant.
func (a *Assembler) Sub(size asm.Size, dst Reg, v int) { a.arithmetic(5, size, dst, v) }

// AndImm keeps the bits of dst that a constant has. In 64 bits, its sign is extended.
func (a *Assembler) AndImm(size asm.Size, dst Reg, v int) { a.arithmetic(4, size, dst, v) }

// OrImm sets the bits of dst that a constant has. In 64 bits, its sign is extended.
func (a *Assembler) OrImm(size asm.Size, dst Reg, v int) { a.arithmetic(1, size, dst, v) }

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
func (a *Assembler) Shl(size asm.Size, dst Reg, count int) { a.shift(4, size, dst, count) }

// Shr shifts right by a constant, and fills with zeros.
func (a *Assembler) Shr(size asm.Size, dst Reg, count int) { a.shift(5, size, dst, count) }

// Sar shifts right by a constant, and fills with the sign.
func (a *Assembler) Sar(size asm.Size, dst Reg, count int) { a.shift(7, size, dst, count) }

func (a *Assembler) shift(extension uint8, size asm.Size, dst Reg, count int) {
	if count < 0 || count >= 8*int(size) {
		a.Errorf("cannot shift %d bytes by %d", size, count)
	}
	a.encode(0xc1, a.rexForSize(size), extension, dst)
	a.Emit8(byte(count))
}

// And keeps the bits of dst that src has.
func (a *Assembler) And(size asm.Size, dst Reg, src Operand) {
	a.encode(0x23, a.rexForSize(size), uint8(dst), src)
}

// Or sets the bits of dst that src has.
func (a *Assembler) Or(size asm.Size, dst Reg, src Operand) {
	a.encode(0x0b, a.rexForSize(size), uint8(dst), src)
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
	if c > Greater {
		a.Errorf("there is no condition %d", c)
	}
	a.branch(0x70|byte(c), 0x0f80|opcode(c), l)
}

// Jmp jumps to l. It takes 2 bytes if l is bound and near, and otherwise 5.
func (a *Assembler) Jmp(l asm.Label) { a.branch(0xeb, 0xe9, l) }

func (a *Assembler) branch(short byte, long opcode, l asm.Label) {
	const shortSize = 2
	target, bound := a.Bound(l)
	if distance := target - a.Offset() - shortSize; bound && asm.FitsSigned(int64(distance), 8) {
		a.Emit8(short)
		a.Emit8(byte(distance))
		return
	}
	a.emitOpcode(long, 0)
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

// RetPop returns, and takes that many bytes of arguments off the stack.
func (a *Assembler) RetPop(bytes uint16) {
	a.Emit8(0xc2)
	a.Emit8(byte(bytes))
	a.Emit8(byte(bytes >> 8))
}

// CallIndirect calls the address that target holds.
func (a *Assembler) CallIndirect(target Operand) { a.encode(0xff, 0, 2, target) }

// JumpIndirect jumps to the address that target holds.
func (a *Assembler) JumpIndirect(target Operand) { a.encode(0xff, 0, 4, target) }

// Nop is the one-byte nop.
func (a *Assembler) Nop() { a.Emit8(0x90) }
