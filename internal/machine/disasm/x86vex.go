package disasm

import (
	"fmt"
	"strings"

	"github.com/stubcheck/stubcheck/cpu"
)

// classifyVEX trusts scalar moves, unaligned ones of 128 bits, and xor of registers. The engine runs every VEX
// instruction as its two-operand SSE twin, which is right only if any second source is the destination.
func (v *vectorInst) classifyVEX(mode x86) Class {
	switch {
	case v.undefined:
		return Undefined
	case v.extended, v.long, v.prefixes.address, v.prefixes.segment != 0, v.prefixes.rex&rexW != 0 && mode == 32:
		return Untrusted
	}
	switch v.Name {
	case "movups", "movupd", "movdqu", "movd", "movq", "movss", "movsd", "xorps", "xorpd", "pxor":
		if len(v.Operands) == 2 || v.Operands[0] == v.Operands[1] && v.Operands[2].Kind == X86Vector {
			return Trusted
		}
	}
	return Untrusted
}

// vexInst sums up a VEX instruction.
func (v *vectorInst) vexInst(mode x86) Inst {
	inst := Inst{Len: v.length, Class: v.classifyVEX(mode)}
	if dest := v.Operands[0]; inst.Class == Trusted && dest.Kind == X86Vector {
		inst.ClearsUpper = cpu.SetOf(dest.Reg)
	}
	return inst
}

// formatVEX spells an instruction as x86asm spells others.
func (v *vectorInst) formatVEX(address uint64, name Namer) string {
	operands := make([]string, len(v.Operands))
	for i, operand := range v.Operands {
		switch {
		case operand.Kind == X86Immediate:
			operands[i] = fmt.Sprintf("%#x", operand.Value)
		case operand.Kind == X86General:
			operands[i] = x86GeneralName(operand.Reg, operand.Size)
		case operand.Kind == X86Memory:
			operands[i] = v.formatMemory(operand, address+uint64(v.length), name)
		case operand.Kind == X86Extended:
			operands[i] = fmt.Sprint("xmm", operand.Value)
		case operand.Size == 32:
			operands[i] = fmt.Sprint("ymm", operand.Reg.Number())
		default:
			operands[i] = fmt.Sprint("xmm", operand.Reg.Number())
		}
	}
	text := v.Name + " " + strings.Join(operands, ", ")
	if v.form.has('n') {
		return text
	}
	return "v" + text
}

// x86GeneralName spells a register of 8 bytes, or else of 4.
func x86GeneralName(r cpu.Reg, size int) string {
	switch {
	case size == 8:
		return cpu.AMD64.RegName(r)
	case r >= cpu.R8:
		return cpu.AMD64.RegName(r) + "d"
	}
	return cpu.I386.RegName(r)
}

func (v *vectorInst) formatMemory(memory X86Operand, next uint64, name Namer) string {
	address := ""
	if memory.Reg != cpu.NoReg {
		address = x86GeneralName(memory.Reg, v.AddressSize)
	}
	if memory.Index != cpu.NoReg {
		address += fmt.Sprintf("+%d*%s", memory.Scale, x86GeneralName(memory.Index, v.AddressSize))
	}
	switch {
	case memory.FromNext:
		address = name(next + uint64(memory.Value))
	case memory.Value != 0 || address == "":
		address += fmt.Sprintf("%+#x", memory.Value)
	}
	size := map[int]string{1: "byte", 2: "word", 4: "dword", 8: "qword", 16: "xmmword", 32: "ymmword"}[memory.Size]
	return fmt.Sprintf("%s %s[%s]", size, [...]string{X86FS: "fs:", X86GS: "gs:"}[memory.Segment], strings.TrimPrefix(address, "+"))
}
