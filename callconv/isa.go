package callconv

import "github.com/stubcheck/stubcheck/cpu"

// Names from package cpu.
type (
	Reg    = cpu.Reg
	RegSet = cpu.RegSet
	ISA    = cpu.ISA
)

// Names from package cpu.
const (
	RAX   = cpu.RAX
	RCX   = cpu.RCX
	RDX   = cpu.RDX
	RBX   = cpu.RBX
	RSP   = cpu.RSP
	RBP   = cpu.RBP
	RSI   = cpu.RSI
	RDI   = cpu.RDI
	R8    = cpu.R8
	R9    = cpu.R9
	R10   = cpu.R10
	R11   = cpu.R11
	R12   = cpu.R12
	R13   = cpu.R13
	R14   = cpu.R14
	R15   = cpu.R15
	NoReg = cpu.NoReg
	I386  = cpu.I386
	AMD64 = cpu.AMD64
	ARM64 = cpu.ARM64
)

// X is cpu.X.
func X(n int) Reg { return cpu.X(n) }

// Vector is cpu.Vector.
func Vector(n int) Reg { return cpu.Vector(n) }

// SetOf is cpu.SetOf.
func SetOf(regs ...Reg) RegSet { return cpu.SetOf(regs...) }

func span(first Reg, count int) []Reg { return cpu.Span(first, count) }
