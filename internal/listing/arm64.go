package listing

import (
	"encoding/binary"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/program/relocation"
	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/stub"
)

func init() { addressFinders.Add(cpu.ARM64, addressFinder{spell: spellARM64, clear: clearARM64}) }

// arm64Word is an instruction. None holds a whole address, so this file looks at a few in a row.
type arm64Word uint32

func (w arm64Word) field(from, bits int) uint64 { return uint64(w) >> from & (1<<bits - 1) }

// arm64Number matches the first operand that is a number.
var arm64Number = text.NewPattern(`^([^#]*?, ?)(#|0x)[-0-9a-fx]+`)

// spellARM64 gives an address's name in place of each part of it.
func spellARM64(s *stub.Stub, line Line, names map[uint64]string) string {
	const longest = 16
	for start := line.Offset; start >= 0 && start > line.Offset-longest; start -= 4 {
		mask, address := arm64Address(s, start)
		name := text.Printable(names[address])
		if name == "" || start+len(mask) <= line.Offset {
			continue
		}
		switch match := arm64Number().FindStringSubmatch(line.Text); {
		case s.IsData(start):
			return "(the address of " + name + ")"
		case match != nil:
			return match[1] + name + line.Text[len(match[0]):]
		}
	}
	return line.Text
}

func clearARM64(s *stub.Stub, code []byte, offset, _ int, names map[uint64]string) string {
	mask, address := arm64Address(s, offset)
	if names[address] != "" {
		for i, bits := range mask {
			code[offset+i] &^= bits
		}
	}
	return names[address]
}

// arm64Address finds the address that starts to be spelled at an offset. Its mask has the bits that do so, from there on.
func arm64Address(s *stub.Stub, offset int) (mask []byte, address uint64) {
	code, pc := s.Code[offset:], s.Base+uint64(offset)
	at := func(i int) arm64Word {
		if len(code) < 4*(i+1) {
			return 0
		}
		return arm64Word(binary.LittleEndian.Uint32(code[4*i:]))
	}
	add := func(f relocation.Field) { mask = binary.LittleEndian.AppendUint64(mask, f.Mask())[:len(mask)+f.Size] }
	switch first := at(0); {
	case s.IsData(offset):
		if len(code) >= 8 {
			add(relocation.Absolute64)
			address = binary.LittleEndian.Uint64(code)
		}
	case first&0x7c00_0000 == 0x1400_0000: // b, bl
		add(relocation.Branch26)
		address = pc + uint64(relocation.SignExtend(uint64(first), 26))<<2
	case first&0xff80_0000 == 0xd280_0000: // movz, then each movk of the same register
		for i := 0; i == 0 || at(i)&0xff80_001f == 0xf280_0000|first&0x1f; i++ {
			add(relocation.MoveWide(0, false))
			address |= at(i).field(5, 16) << (16 * at(i).field(21, 2))
		}
	case first&0x9f00_0000 == 0x9000_0000: // adrp, perhaps a movk of bits 32 to 47, then an add or an access
		add(relocation.ADRP)
		address = pc&^0xfff + uint64(relocation.ADRImmediate(uint32(first)))<<12
		next := at(1)
		if next&0xffe0_001f == 0xf2c0_0000|first&0x1f {
			add(relocation.MoveWide(0, false))
			address, next = address&(1<<32-1)|next.field(5, 16)<<32, at(2)
		}
		switch add(relocation.Low12(0)); {
		case next.field(5, 5) != first.field(0, 5):
			return nil, 0
		case next&0xffc0_0000 == 0x9100_0000:
			address += next.field(10, 12)
		case next&0x3b00_0000 == 0x3900_0000:
			address += next.field(10, 12) << next.field(30, 2)
		default:
			return nil, 0
		}
	}
	return mask, address
}
