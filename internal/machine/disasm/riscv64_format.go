package disasm

import (
	"encoding/binary"
	"strings"
	"sync"

	"golang.org/x/arch/riscv64/riscv64asm"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/text"
)

var riscvRegisterNumber = text.NewPattern(`\b[xf][0-9]+\b`)

// formatRISCV spells a compressed instruction as the word that it stands for, as objdump does.
func formatRISCV(code []byte, address uint64, name Namer) string {
	w, length := ReadRISCV(code)
	if w == 0 && length == 2 && code[0]|code[1] == 0 {
		return "unimp"
	}
	raw, err := askRISCV64Asm(w)
	if err != nil || w == 0 {
		return formatBytes(code[:length])
	}
	mnemonic, operands, _ := strings.Cut(riscv64asm.GNUSyntax(raw), " ")
	operands = riscvRegisterNumber().ReplaceAllStringFunc(strings.ReplaceAll(operands, ",", ", "), func(number string) string {
		if r := cpu.RISCV64.RegNamed(number); r != cpu.NoReg {
			return cpu.RISCV64.RegName(r)
		}
		return "zero"
	})
	if w.Opcode() == riscvJAL || w.Opcode() == riscvBranch {
		operands = operands[:strings.LastIndexByte(operands, ' ')+1] + name(address+uint64(w.Immediate()))
	}
	return strings.TrimSpace(mnemonic + " " + operands + w.spellRounding(mnemonic))
}

// spellRounding gives the operand that riscv64asm drops. Assemblers leave it out where it is fcsr's mode, or cannot matter.
func (w RISCVWord) spellRounding(mnemonic string) string {
	operation, formats, _ := strings.Cut(mnemonic, ".")
	switch operation {
	case "fadd", "fsub", "fmul", "fdiv", "fsqrt", "fmadd", "fmsub", "fnmadd", "fnmsub", "fcvt":
		if isExact := formats == "d.s" || formats == "d.w" || formats == "d.wu"; !isExact || w.Funct3() != 0 {
			return [...]string{", rne", ", rtz", ", rdn", ", rup", ", rmm", ", 5", ", 6", ""}[w.Funct3()]
		}
	}
	return ""
}

// Like arm64asm, riscv64asm notes in a global which of its forms it has decoded.
var riscv64asmLock sync.Mutex

func askRISCV64Asm(w RISCVWord) (riscv64asm.Inst, error) {
	riscv64asmLock.Lock()
	defer riscv64asmLock.Unlock()
	return riscv64asm.Decode(binary.LittleEndian.AppendUint32(nil, uint32(w)))
}
