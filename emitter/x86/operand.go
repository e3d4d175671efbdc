package x86

// Reg is a general register. An instruction's size says how much of it is meant.
type Reg uint8

// The general registers. R8 to R15 exist only in 64-bit mode.
const (
	AX Reg = iota
	CX
	DX
	BX
	SP
	BP
	SI
	DI
	R8
	R9
	R10
	R11
	R12
	R13
	R14
	R15
)

// XMM is a vector register, by number.
type XMM uint8

// Address is the memory at a register plus a displacement.
type Address struct {
	Base Reg
	Disp int
}

// Operand is a Reg or an Address.
type Operand interface{ isOperand() }

func (Reg) isOperand()     {}
func (Address) isOperand() {}

// Condition is what a branch asks of the flags.
type Condition uint8

// The conditions. Below and Above compare without a sign, Less and Greater with one.
const (
	Overflow Condition = iota
	NoOverflow
	Below
	AboveOrEqual
	Equal
	NotEqual
	BelowOrEqual
	Above
	Sign
	NoSign
	Parity
	NoParity
	Less
	GreaterOrEqual
	LessOrEqual
	Greater

	Zero    = Equal
	NotZero = NotEqual
	Carry   = Below
	NoCarry = AboveOrEqual
)
