package callconv

import (
	"fmt"
	"strings"

	"github.com/stubcheck/stubcheck/cpu"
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
		ISA:           cpu.I386,
		Java:          Convention{Ints: []cpu.Reg{cpu.RCX, cpu.RDX}, Floats: cpu.Span(cpu.Vector(0), 2), WideFirst: true},
		CalleeSaved:   cpu.SetOf(cpu.RBX, cpu.RSI, cpu.RDI, cpu.RBP),
		ExpectedClass: cpu.RAX,
		Thread:        cpu.NoReg,
		HeapBase:      cpu.NoReg,
		ShadowPages:   3,
		SSE:           SSE2,
	}
}

// X64 returns the target x86-64, with the System V ABI.
func X64() Target {
	return Target{
		Name:           "x86-64",
		ISA:            cpu.AMD64,
		Java:           Convention{Ints: []cpu.Reg{cpu.RSI, cpu.RDX, cpu.RCX, cpu.R8, cpu.R9, cpu.RDI}, Floats: cpu.Span(cpu.Vector(0), 8)},
		C:              Convention{Ints: []cpu.Reg{cpu.RDI, cpu.RSI, cpu.RDX, cpu.RCX, cpu.R8, cpu.R9}, Floats: cpu.Span(cpu.Vector(0), 8)},
		CalleeSaved:    cpu.SetOf(cpu.RBX, cpu.RBP, cpu.R12, cpu.R13, cpu.R14, cpu.R15),
		ExpectedClass:  cpu.RAX,
		Thread:         cpu.R15,
		HeapBase:       cpu.R12,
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
		ISA:            cpu.AMD64,
		Java:           Convention{Ints: []cpu.Reg{cpu.RDX, cpu.R8, cpu.R9, cpu.RDI, cpu.RSI, cpu.RCX}, Floats: cpu.Span(cpu.Vector(0), 8)},
		C:              Convention{Ints: []cpu.Reg{cpu.RCX, cpu.RDX, cpu.R8, cpu.R9}, HomeArea: 32},
		CalleeSaved:    cpu.SetOf(cpu.RBX, cpu.RBP, cpu.RSI, cpu.RDI, cpu.R12, cpu.R13, cpu.R14, cpu.R15) | cpu.SetOf(cpu.Span(cpu.Vector(6), 10)...),
		ExpectedClass:  cpu.RAX,
		Thread:         cpu.R15,
		HeapBase:       cpu.R12,
		ShadowPages:    6,
		SSE:            SSE2,
		CompressedOops: true,
	}
}

// AArch64 returns the target arm64, with Linux's AAPCS64.
func AArch64() Target {
	return Target{
		Name:           "arm64",
		ISA:            cpu.ARM64,
		Java:           Convention{Ints: append(cpu.Span(cpu.X(1), 7), cpu.X(0)), Floats: cpu.Span(cpu.Vector(0), 8)},
		C:              Convention{Ints: cpu.Span(cpu.X(0), 8), Floats: cpu.Span(cpu.Vector(0), 8)},
		CalleeSaved:    cpu.SetOf(cpu.Span(cpu.X(19), 11)...),
		HalfSaved:      cpu.SetOf(cpu.Span(cpu.Vector(8), 8)...),
		ExpectedClass:  cpu.X(9),
		Thread:         cpu.X(28),
		HeapBase:       cpu.X(27),
		ShadowPages:    20,
		SSE:            SSE2,
		CompressedOops: true,
	}
}
