package arm64

// Reg is a general register: x0 to x30 by number, SP or ZR. An instruction's size says how much of it is meant.
type Reg uint8

// The registers with names. SP and ZR share a number in the encoding, so each operand takes only one of them.
const (
	FP Reg = 29
	LR Reg = 30
	SP Reg = 31
	ZR Reg = 32
)

// VReg is a vector register, by number.
type VReg uint8

// Address is the memory at a register plus an offset.
type Address struct {
	Base   Reg
	Offset int
}

// Condition is what a branch asks of the flags.
type Condition uint8

// The conditions. Lower and Higher compare without a sign, Less and Greater with one.
const (
	Equal Condition = iota
	NotEqual
	HigherOrSame
	Lower
	Minus
	Plus
	Overflow
	NoOverflow
	Higher
	LowerOrSame
	GreaterOrEqual
	Less
	Greater
	LessOrEqual
	Always

	Carry   = HigherOrSame
	NoCarry = Lower
)
