package dump

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/text"
)

func init() {
	amd64 := signs{
		inAssembly:   text.NewPattern(`(?i)\b(r[abcd]x|r[sd]i|r[sbi]p|r([89]|1[0-5])[dwb]?)\b`).MatchString,
		inPlatform:   text.NewPattern(`x86[-_]64|amd64`).MatchString,
		findUnlinked: x86Unlinked(cpu.AMD64),
	}
	isaSigns.Add(cpu.AMD64, amd64)

	// x86-64 can show the signs of x86-32 too.
	register, platform := text.NewPattern(`(?i)(\(%|\[|\b(push|pop)l?\s+%?)e([abcd]x|[sd]i|[sb]p)\b`), text.NewPattern(`i386|x86`)
	isaSigns.Add(cpu.I386, signs{
		inAssembly: func(assembly string) bool { return !amd64.inAssembly(assembly) && register.MatchString(assembly) },
		inPlatform: func(name string) bool { return !amd64.inPlatform(name) && platform.MatchString(name) },
		parameter:  "ecx", findUnlinked: x86Unlinked(cpu.I386),
	})
}

func x86Unlinked(isa cpu.ISA) func([]byte, bool) int {
	return func(code []byte, inPlace bool) int {
		set := disasm.For(isa)
		for at, length := 0, 0; at < len(code); at += length {
			inst := set.Decode(code[at:])
			length = min(max(inst.Len, 1), len(code)-at)
			if full, _ := set.DecodeX86(code[at:]); !inst.HasDirectTarget() && mayHoldAddress(full, code[at:][:length], inPlace) {
				return at
			}
		}
		return -1
	}
}

// x86Padding is the long forms of `lea 0(%esi), %esi`, with which GNU as aligns code on x86-32.
var x86Padding = []string{"\x8d\xb6\x00\x00\x00\x00", "\x8d\xb4\x26\x00\x00\x00\x00", "\x2e\x8d\xb4\x26\x00\x00\x00\x00"}

// mayHoldAddress looks for an operand of 32 bits or more that could be an addend. Code adds no address to SP or FP.
func mayHoldAddress(inst disasm.X86Inst, code []byte, inPlace bool) bool {
	const largestAddend = 1 << 20
	isStack := func(op disasm.X86Operand) bool { return op.Reg == cpu.RSP || op.Reg == cpu.RBP }
	if inst.Name == "nop" || slices.Contains(x86Padding, string(code)) || len(inst.Operands) == 0 || inst.Operands[0].Kind == disasm.X86General && inst.Operands[0].Reg == cpu.RSP {
		return false
	}
	return slices.ContainsFunc(inst.Operands, func(op disasm.X86Operand) bool {
		isNumber := op.Kind == disasm.X86Immediate || op.Kind == disasm.X86Memory && !isStack(op)
		return isNumber && (op.Value == 0 || inPlace && max(op.Value, -op.Value) < largestAddend) &&
			bytes.Contains(code[1:], binary.LittleEndian.AppendUint32(nil, uint32(op.Value)))
	})
}
