package asmtest

import (
	"fmt"
	"strings"

	"golang.org/x/arch/arm64/arm64asm"
	"golang.org/x/arch/x86/x86asm"

	"github.com/stubcheck/stubcheck/cpu"
)

// Disassemble spells code an instruction a line. Branch targets count from their instruction, as in ".+0x10".
func Disassemble(isa cpu.ISA, code []byte) string {
	var lines []string
	for len(code) > 0 {
		text, size, err := decode(isa, code)
		if err != nil {
			text, size = fmt.Sprintf("(% x: %v)", code, err), len(code)
		}
		lines, code = append(lines, text), code[size:]
	}
	return strings.Join(lines, "\n")
}

func decode(isa cpu.ISA, code []byte) (text string, size int, err error) {
	if isa == cpu.ARM64 {
		inst, err := arm64asm.Decode(code)
		return strings.TrimSpace(arm64asm.GNUSyntax(inst)), 4, err
	}
	inst, err := x86asm.Decode(code, 8*isa.WordSize())
	text = x86asm.IntelSyntax(inst, 0, nil)
	if inst.Op == x86asm.NOP {
		text = strings.TrimSuffix(text, ", eax") // x86asm takes the opcode's extension for a register
	}
	if rel, ok := inst.Args[0].(x86asm.Rel); ok {
		mnemonic, _, _ := strings.Cut(text, " ")
		text = fmt.Sprintf("%s .%+#x", mnemonic, int(rel)+inst.Len)
	}
	return strings.Replace(text, ", ptr [", ", [", 1), inst.Len, err
}
