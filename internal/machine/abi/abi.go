// Package abi says what operating systems and compilers do on each instruction set, beyond any one calling convention.
package abi

import (
	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/machine/lift"
	"github.com/stubcheck/stubcheck/internal/machine/perisa"
)

// Facts are those of one instruction set. They are shared: do not change them.
type Facts struct {
	// These are the C conventions. Windows and Apple are nil where that system has none of its own.
	Linux, Windows, Apple *callconv.Convention
	// Go is the convention of compiled Go, or nil if none is built in.
	Go *callconv.Convention

	// ProcessLimit is the end of the addresses that a system gives to a process unasked.
	ProcessLimit uint64
	// AddressLimit is the end of the addresses that a stub may name. A process can ask for more than ProcessLimit.
	AddressLimit uint64

	// Segments are the registers through which code reaches its thread. Contexts count from the first.
	Segments []Segment
	// MayBePlatforms has the registers that some systems keep a pointer in, though a convention may not say so.
	MayBePlatforms cpu.RegSet
	// GlobalPointer has no Symbol where programs keep none.
	GlobalPointer GlobalPointer
	// GuardWord is the offset from Linux's thread pointer of the stack protector's guard.
	GuardWord int
	// PointsToItself says that Linux keeps the thread pointer's own value at offset 0 from it.
	PointsToItself bool

	// StackProbes has the forms of __chkstk, by their names in C.
	StackProbes map[string]Helper
	CookieCheck Helper // Microsoft's __security_check_cookie

	// WindowsPrefixes says that Windows' linkers put an underscore before each C name, as Apple's do.
	WindowsPrefixes bool
	// SignsPointers says that a return address may have a signature in its upper bits.
	SignsPointers bool
	// FloatsInX87 says that floats and doubles are returned, and may be copied, through the x87.
	FloatsInX87 bool
	// PCThunks has the register in which each helper leaves its return address.
	PCThunks map[string]cpu.Reg
}

// Segment is a register that holds the base of some of a thread's own memory.
type Segment struct {
	Slot   lift.Slot
	Format string // spells an offset from it
}

// GlobalPointer is a register that a program loads at its start with the address of a symbol, to reach its data.
type GlobalPointer struct {
	Reg    cpu.Reg
	Symbol string
}

// Helper is the convention of a routine that compilers call with one argument, and that keeps nearly every register.
type Helper struct {
	Arg            cpu.Reg
	Unit           uint64 // the bytes that the argument counts, if it is a size
	Destroys       cpu.RegSet
	MovesSP        bool // whether it leaves SP lower by that size
	NeedsAlignedSP bool // to 16 bytes, since it saves registers there
}

var facts perisa.Table[*Facts]

// For returns the facts of isa.
func For(isa cpu.ISA) *Facts { return facts.For(isa) }

// C returns the C convention of Windows, of Apple's systems, or else of Linux.
func (f *Facts) C(windows, apple bool) *callconv.Convention {
	switch {
	case windows && f.Windows != nil:
		return f.Windows
	case apple && f.Apple != nil:
		return f.Apple
	}
	return f.Linux
}

// PrefixesNames reports whether linkers put an underscore before each C name on the system whose convention c is.
func (f *Facts) PrefixesNames(c *callconv.Convention) bool {
	return f.WindowsPrefixes && c.Model.Microsoft || f.Apple != nil && c.Model == f.Apple.Model
}
