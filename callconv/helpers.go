package callconv

import (
	"strings"

	"github.com/stubcheck/stubcheck/cpu"
)

// VectorCount is the register whose low byte bounds the vector registers of a VariadicCounted call.
const VectorCount = cpu.RAX

// Helper is the convention of a routine that compilers call with one argument, and that keeps nearly every register.
type Helper struct {
	Arg      cpu.Reg
	Unit     uint64 // the bytes that the argument counts, if it is a size
	Destroys []cpu.Reg
	MovesSP  bool // whether it leaves SP lower by that size
}

// StackProbe returns the convention of one of the forms of __chkstk, named without its leading underscores.
func StackProbe(isa cpu.ISA, name string) Helper {
	switch isMicrosofts := name == "chkstk" || strings.HasPrefix(name, "alloca"); {
	case isa == cpu.ARM64 && name == "chkstk_darwin":
		return Helper{Arg: cpu.X(9), Unit: 1, Destroys: cpu.Span(cpu.X(16), 2)}
	case isa == cpu.ARM64:
		return Helper{Arg: cpu.X(15), Unit: 16, Destroys: cpu.Span(cpu.X(16), 2)}
	case isa == cpu.I386 && isMicrosofts:
		return Helper{Arg: cpu.RAX, Unit: 1, Destroys: []cpu.Reg{cpu.RAX}, MovesSP: true}
	case isMicrosofts:
		return Helper{Arg: cpu.RAX, Unit: 1, Destroys: []cpu.Reg{cpu.R10, cpu.R11}}
	}
	return Helper{Arg: cpu.RAX, Unit: 1}
}

// CookieCheck returns the convention of Microsoft's __security_check_cookie.
func CookieCheck(isa cpu.ISA) Helper {
	if isa == cpu.ARM64 {
		return Helper{Arg: cpu.X(0), Destroys: cpu.Span(cpu.X(16), 2)}
	}
	return Helper{Arg: cpu.RCX, Destroys: []cpu.Reg{cpu.RCX}}
}
