package asm

// Size is an operand's size in bytes.
type Size uint8

// The operand sizes.
const (
	Bits8   Size = 1
	Bits16  Size = 2
	Bits32  Size = 4
	Bits64  Size = 8
	Bits128 Size = 16 // only for vector registers
)

// Width says how much of a source counts, and how it extends to fill a register.
type Width struct {
	Size   Size
	Signed bool
}

// FitsSigned reports whether a two's complement field of that many bits can hold v.
func FitsSigned(v int64, bits int) bool { return v<<(64-bits)>>(64-bits) == v }
