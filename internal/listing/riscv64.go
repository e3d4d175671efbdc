package listing

import (
	"fmt"
	"strings"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/program/relocation"
	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/stub"
)

func init() {
	addressFinders.Add(cpu.RISCV64, addressFinder{spell: spellRISCV, clear: clearRISCV, completed: completedRISCV})
}

// completedRISCV knows an auipc and the instruction after it, if that adds to it.
func completedRISCV(code []byte, offset int) (distance int64, found bool) {
	if offset < 4 {
		return 0, false
	}
	first, _ := disasm.ReadRISCV(code[offset-4:])
	second, length := disasm.ReadRISCV(code[offset:])
	return first.Immediate() + second.Immediate() - 4, first.IsAUIPC() && length == 4 && second.AddsToRS1() && second.RS1() == first.RD()
}

// riscvPart is an instruction, or a literal, that holds a part of an address in the bits of a mask.
type riscvPart struct {
	offset, length int
	mask           uint64
}

// The operations that build an address, as a major opcode and funct3.
const (
	riscvLUI, riscvAUIPC, riscvJAL   = 0x37, 0x17, 0x6f
	riscvADDI, riscvADDIW, riscvSLLI = 0x13, 0x1b, 0x1013
	riscvADD                         = 0x33

	riscvLongestAddress      = 8      // instructions
	riscvCompressedImmediate = 0x107c // the mask
)

// riscvAddress follows the constants that the instructions from an offset on build, up to the last one that has a name.
func riscvAddress(s *stub.Stub, offset int, names map[uint64]string) (name string, parts []riscvPart) {
	if s.IsData(offset) {
		if offset+8 > len(s.Code) {
			return "", nil
		}
		return names[relocation.Load(s.Code[offset:][:8])], []riscvPart{{offset, 8, 1<<64 - 1}}
	}
	var (
		values      [32]uint64
		known       = cpu.RegSet(1)
		seen        []riscvPart
		shiftsCount bool // The shortest way to a number shifts by its count of zeros. Only that way has an addiw.
	)
	first, _ := disasm.ReadRISCV(s.Code[offset:])
	for i := 0; i < riscvLongestAddress && offset < len(s.Code); i++ {
		w, length := disasm.ReadRISCV(s.Code[offset:])
		pc, base, immediate := s.Base+uint64(offset), values[w.RS1()], uint64(w.Immediate())
		value, mask, ends := base+immediate, relocation.RISCVLower.Mask(), false
		switch operation := w.Opcode() | w.Funct3()<<12; {
		case w.Opcode() == riscvLUI && (i == 0 || i == 1 && first.Opcode() == riscvLUI):
			value, mask = immediate, relocation.RISCVUpper.Mask()
		case w.Opcode() == riscvAUIPC && i == 0:
			value, mask = pc+immediate, relocation.RISCVUpper.Mask()
		case w.Opcode() == riscvJAL && i == 0 && length == 4:
			value, mask, ends = pc+immediate, relocation.RISCVJump.Mask(), true
		case known&(1<<w.RS1()) == 0, w.RS1() == 0 && (i > 0 || operation != riscvADDI):
			return name, parts
		case operation == riscvADDI:
		case operation == riscvADDIW:
			value, shiftsCount = uint64(int32(value)), true
		case operation == riscvSLLI && immediate < 64:
			if value = base << immediate; !shiftsCount {
				mask = 0
			}
		case operation == riscvADD && w.Field(25, 7) == 0 && known&(1<<w.RS2()) != 0 && w.RS2() != 0:
			value, mask = base+values[w.RS2()], 0
		case w.IsStore():
			mask, ends = relocation.RISCVLowerOfStore.Mask(), true
		case w.AddsToRS1():
			ends = true
		default:
			return name, parts
		}
		if length == 2 && mask != 0 {
			if mask = riscvCompressedImmediate; ends {
				mask = 0
			}
		}
		if seen = append(seen, riscvPart{offset, length, mask}); names[value] != "" {
			name, parts = names[value], seen
		}
		if ends || w.RD() == 0 {
			break
		}
		values[w.RD()], known, offset = value, known|1<<w.RD(), offset+length
	}
	return name, parts
}

func clearRISCV(s *stub.Stub, code []byte, offset, _ int, names map[uint64]string) string {
	name, parts := riscvAddress(s, offset, names)
	for _, part := range parts {
		for i := 0; i < part.length && name != ""; i++ {
			code[part.offset+i] &^= byte(part.mask >> (8 * i))
		}
	}
	return name
}

// riscvLastNumber matches the last operand, or its displacement.
var riscvLastNumber = text.NewPattern(`(-?\b(?:0x[0-9a-f]+|\d+))(\(\w+\))?$`)

// spellRISCV gives an address's name in place of each part of it.
func spellRISCV(s *stub.Stub, line Line, names map[uint64]string) string {
	for start := max(line.Offset-4*(riscvLongestAddress-1), line.Offset%2); start <= line.Offset; start += 2 {
		name, parts := riscvAddress(s, start, names)
		for _, part := range parts {
			switch {
			case name == "" || part.mask == 0:
			case s.IsData(start) && line.Offset < start+part.length:
				return "(the address of " + text.Printable(name) + ")"
			case part.offset == line.Offset:
				return riscvWithName(line, text.Printable(name))
			}
		}
	}
	return line.Text
}

// riscvWithName spells an instruction in one way for any immediate, though some have a short form for 0.
func riscvWithName(line Line, name string) string {
	w, _ := disasm.ReadRISCV(line.Bytes)
	rd, rs1 := cpu.RISCV64.RegName(cpu.Reg(w.RD())), cpu.RISCV64.RegName(cpu.Reg(w.RS1()))
	spelt, _, _ := strings.Cut(line.Text, " <")
	switch operation := w.Opcode() | w.Funct3()<<12; {
	case w.Opcode() == riscvJAL:
		return line.Text
	case operation == riscvADDI:
		return fmt.Sprintf("addi %s, %s, %s", rd, rs1, name)
	case operation == riscvADDIW:
		return fmt.Sprintf("addiw %s, %s, %s", rd, rs1, name)
	case strings.HasPrefix(spelt, "j") && w.RD() == 0:
		return fmt.Sprintf("jr %s(%s)", name, rs1)
	case strings.HasPrefix(spelt, "j"):
		return fmt.Sprintf("jalr %s, %s(%s)", rd, name, rs1)
	}
	if at := riscvLastNumber().FindStringSubmatchIndex(spelt); at != nil {
		return spelt[:at[2]] + name + spelt[at[3]:]
	}
	return spelt
}
