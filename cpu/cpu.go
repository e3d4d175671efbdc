// Package cpu names instruction sets and their registers.
package cpu

import (
	"fmt"
	"iter"
	"math/bits"
)

// Reg is a register: 0 to 31 are the general ones by hardware number, 32 to 63 the vector ones.
type Reg uint8

// NoReg stands where a target has no register for a purpose.
const NoReg Reg = 0xff

const firstVector Reg = 32

// The registers that are neither general nor vector ones. No RegSet holds them.
const (
	Flags     Reg = 64 // eflags or nzcv
	FPControl Reg = 65 // mxcsr or fpcr
)

// The x86 general registers. On x86-32 the first eight stand for eax to edi.
const (
	RAX Reg = iota
	RCX
	RDX
	RBX
	RSP
	RBP
	RSI
	RDI
	R8
	R9
	R10
	R11
	R12
	R13
	R14
	R15
)

// X returns arm64's general register xn. Number 31 is SP.
func X(n int) Reg { return Reg(n) }

// Vector returns xmmn on x86 and vn on arm64.
func Vector(n int) Reg { return firstVector + Reg(n) }

// IsVector reports whether r is a vector register.
func (r Reg) IsVector() bool { return r >= firstVector }

// Number returns r's hardware number within its class.
func (r Reg) Number() int { return int(r % firstVector) }

// Span returns count consecutive registers.
func Span(first Reg, count int) []Reg {
	regs := make([]Reg, count)
	for i := range regs {
		regs[i] = first + Reg(i)
	}
	return regs
}

// RegSet is a set of registers.
type RegSet uint64

// SetOf returns the set of regs, leaving out NoReg.
func SetOf(regs ...Reg) RegSet {
	var s RegSet
	for _, r := range regs {
		s |= 1 << r
	}
	return s
}

// Has reports whether r is in s.
func (s RegSet) Has(r Reg) bool { return s>>r&1 != 0 }

// All yields the registers of s in ascending order.
func (s RegSet) All() iter.Seq[Reg] {
	return func(yield func(Reg) bool) {
		for rest := s; rest != 0 && yield(Reg(bits.TrailingZeros64(uint64(rest)))); {
			rest &= rest - 1
		}
	}
}

// ISA is an instruction set.
type ISA uint8

// The instruction sets.
const (
	I386 ISA = iota + 1
	AMD64
	ARM64
)

var isas = [...]struct {
	name                   string
	wordSize               int
	general, vectors       int
	sp, fp, link           Reg
	generalName            func(n int) string
	vectorPrefix           string
	flagsName, controlName string
}{
	I386:  {"i386", 4, 8, 8, RSP, RBP, NoReg, x86Name("e"), "xmm", "eflags", "mxcsr"},
	AMD64: {"amd64", 8, 16, 16, RSP, RBP, NoReg, x86Name("r"), "xmm", "eflags", "mxcsr"},
	ARM64: {"arm64", 8, 32, 32, 31, 29, 30, arm64Name, "v", "nzcv", "fpcr"},
}

func x86Name(prefix string) func(int) string {
	return func(n int) string {
		if n < 8 {
			return prefix + [...]string{"ax", "cx", "dx", "bx", "sp", "bp", "si", "di"}[n]
		}
		return fmt.Sprint("r", n)
	}
}

func arm64Name(n int) string {
	if n == 31 {
		return "sp"
	}
	return fmt.Sprint("x", n)
}

// IsValid reports whether a is one of the instruction sets.
func (a ISA) IsValid() bool { return a != 0 && int(a) < len(isas) }

func (a ISA) String() string { return isas[a].name }

// WordSize returns the size of a pointer in bytes.
func (a ISA) WordSize() int { return isas[a].wordSize }

// SP returns the stack pointer.
func (a ISA) SP() Reg { return isas[a].sp }

// FP returns the frame pointer.
func (a ISA) FP() Reg { return isas[a].fp }

// Link returns the register in which a call leaves its return address, or NoReg if a call pushes it.
func (a ISA) Link() Reg { return isas[a].link }

// PushedByCall returns how many bytes a call puts on the stack.
func (a ISA) PushedByCall() int {
	if a.Link() == NoReg {
		return a.WordSize()
	}
	return 0
}

// Wrap cuts an address to the size of a word.
func (a ISA) Wrap(address uint64) uint64 { return address & (1<<(8*a.WordSize()) - 1) }

// ReordersAccesses reports whether other processors may see two stores, or a load and a later access, out of order.
func (a ISA) ReordersAccesses() bool { return a == ARM64 }

// InstructionAlignment returns what the address of every instruction is a multiple of.
func (a ISA) InstructionAlignment() int {
	if a == ARM64 {
		return 4
	}
	return 1
}

// General returns the general registers, SP among them.
func (a ISA) General() RegSet { return 1<<isas[a].general - 1 }

// Vectors returns the vector registers.
func (a ISA) Vectors() RegSet { return (1<<isas[a].vectors - 1) << firstVector }

// RegName spells r at its full width.
func (a ISA) RegName(r Reg) string {
	switch {
	case r == Flags:
		return isas[a].flagsName
	case r == FPControl:
		return isas[a].controlName
	case r.IsVector():
		return fmt.Sprint(isas[a].vectorPrefix, r.Number())
	}
	return isas[a].generalName(r.Number())
}

// RegNamed returns the register that RegName spells so, or NoReg.
func (a ISA) RegNamed(name string) Reg {
	for r := range (a.General() | a.Vectors()).All() {
		if a.RegName(r) == name {
			return r
		}
	}
	return NoReg
}
