package callconv

import (
	"fmt"
	"strings"
)

// Targets returns the known targets with their default settings. The first is the default target.
func Targets() []Target { return []Target{X86(), X64(), X64Windows(), AArch64()} }

// Lookup returns the known target of that name.
func Lookup(name string) (Target, error) {
	for _, t := range Targets() {
		if t.Name == name {
			return t, nil
		}
	}
	return Target{}, fmt.Errorf("unknown target %.200q; the targets are %s", name, targetNames())
}

func targetNames() string {
	var names []string
	for _, t := range Targets() {
		names = append(names, t.Name)
	}
	return strings.Join(names, ", ")
}

// X86 returns the target x86-32.
func X86() Target {
	return Target{
		Name:          "x86-32",
		ISA:           I386,
		Java:          Convention{Ints: []Reg{RCX, RDX}, Floats: span(Vector(0), 2), WideFirst: true},
		CalleeSaved:   SetOf(RBX, RSI, RDI, RBP),
		ExpectedClass: RAX,
		Thread:        NoReg,
		HeapBase:      NoReg,
		ShadowPages:   3,
		SSE:           SSE2,
	}
}

// X64 returns the target x86-64, with the System V ABI.
func X64() Target {
	return Target{
		Name:           "x86-64",
		ISA:            AMD64,
		Java:           Convention{Ints: []Reg{RSI, RDX, RCX, R8, R9, RDI}, Floats: span(Vector(0), 8)},
		C:              Convention{Ints: []Reg{RDI, RSI, RDX, RCX, R8, R9}, Floats: span(Vector(0), 8)},
		CalleeSaved:    SetOf(RBX, RBP, R12, R13, R14, R15),
		ExpectedClass:  RAX,
		Thread:         R15,
		HeapBase:       R12,
		RedZone:        128,
		ShadowPages:    20,
		SSE:            SSE2,
		CompressedOops: true,
	}
}

// X64Windows returns the target x86-64-win.
func X64Windows() Target {
	return Target{
		Name:           "x86-64-win",
		ISA:            AMD64,
		Java:           Convention{Ints: []Reg{RDX, R8, R9, RDI, RSI, RCX}, Floats: span(Vector(0), 8)},
		C:              Convention{Ints: []Reg{RCX, RDX, R8, R9}, HomeArea: 32},
		CalleeSaved:    SetOf(RBX, RBP, RSI, RDI, R12, R13, R14, R15) | SetOf(span(Vector(6), 10)...),
		ExpectedClass:  RAX,
		Thread:         R15,
		HeapBase:       R12,
		ShadowPages:    6,
		SSE:            SSE2,
		CompressedOops: true,
	}
}

// AArch64 returns the target arm64, with Linux's AAPCS64.
func AArch64() Target {
	return Target{
		Name:           "arm64",
		ISA:            ARM64,
		Java:           Convention{Ints: append(span(X(1), 7), X(0)), Floats: span(Vector(0), 8)},
		C:              Convention{Ints: span(X(0), 8), Floats: span(Vector(0), 8)},
		CalleeSaved:    SetOf(span(X(19), 11)...),
		HalfSaved:      SetOf(span(Vector(8), 8)...),
		ExpectedClass:  X(9),
		Thread:         X(28),
		HeapBase:       X(27),
		ShadowPages:    20,
		SSE:            SSE2,
		CompressedOops: true,
	}
}
