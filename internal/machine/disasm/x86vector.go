package disasm

import (
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/stubcheck/stubcheck/cpu"
)

// The bits of a REX prefix.
const (
	rexB = 1 << iota
	rexX
	rexR
	rexW
)

// vectorInst is an instruction of vectorForms, if form is not nil.
type vectorInst struct {
	X86Inst
	form      *vectorForm
	length    int
	undefined bool // it names a second source that the form lacks

	prefixes x86Prefixes // with a VEX prefix's bits in rex
	opcode   vectorOpcode
	long     bool // VEX.L
	second   byte // VEX.vvvv
	extended bool // see isExtendedSpill
}

// isVectorPrefix reports whether a VEX or EVEX prefix starts code.
// In 32-bit mode the same first bytes start les, lds and bound, which cannot have a register operand.
func (mode x86) isVectorPrefix(code []byte) bool {
	return len(code) >= 2 && (code[0] == 0xc4 || code[0] == 0xc5 || code[0] == 0x62) && (mode == 64 || code[1] >= 0xc0)
}

func (mode x86) hasVectorPrefix(code []byte) bool {
	_, opcode := mode.splitPrefixes(code)
	return mode.isVectorPrefix(opcode)
}

func (mode x86) decodeVector(code []byte) vectorInst {
	var padded [2 * MaxLen]byte
	available := copy(padded[:MaxLen], code)
	var v vectorInst
	rest, ok := v.readOpcode(mode, padded[:])
	if !ok {
		return vectorInst{}
	}
	forms := vectorFormsByOpcode[v.opcode]
	found := slices.IndexFunc(forms, func(form *vectorForm) bool { return v.fits(mode, form, rest[0]) })
	if found < 0 {
		return vectorInst{}
	}
	v.form, v.Name = forms[found], forms[found].name
	v.length = len(padded) - len(v.readOperands(mode, rest))
	v.undefined = v.second != 0 && !v.form.hasOperand("HB")
	if v.length > available {
		return vectorInst{}
	}
	return v
}

// readOpcode returns what follows the opcode. It refuses prefixes that CPUs refuse or may read differently.
func (v *vectorInst) readOpcode(mode x86, code []byte) (rest []byte, ok bool) {
	p, rest := mode.splitPrefixes(code)
	if p.conflict || p.lock || p.data && p.repeat != 0 || mode == 32 && (p.address || p.segment == 0x2e) {
		return nil, false
	}
	v.prefixes, v.X86Inst = p, p.start(mode, "")
	switch {
	case rest[0] == 0x0f:
		v.opcode.prefix = byte(slices.Index([]bool{!p.data && p.repeat == 0, p.data, p.repeat == 0xf3, p.repeat == 0xf2}, true))
		v.opcode.table, rest = 1, rest[1:]
		if escape := slices.Index([]byte{0x38, 0x3a}, rest[0]); escape >= 0 {
			v.opcode.table, rest = byte(2+escape), rest[1:]
		}
	case mode.isVectorPrefix(rest) && rest[0] != 0x62 && !p.data && p.repeat == 0 && p.rex == 0:
		rest = v.readVEX(rest)
		if mode == 32 && (v.prefixes.rex&rexB != 0 || v.second >= 8) {
			return nil, false
		}
	case mode == 64 && isExtendedSpill(rest) && len(rest) == len(code):
		v.VEX, v.extended, v.opcode.table, v.prefixes.rex = true, true, 1, ^rest[1]>>5
		v.opcode.prefix, v.second, rest = rest[2]&3, ^rest[2]>>3&15, rest[4:]
	default:
		return nil, false
	}
	v.opcode.opcode = rest[0]
	return rest[1:], true
}

// isExtendedSpill recognises the one use of EVEX that has a model: an unmasked vmovsd between memory and
// one of xmm16 to xmm31, or a vmovlpd that loads one, with which a stub keeps those around a call.
func isExtendedSpill(code []byte) bool {
	isMOVSD := code[2] == 0xff && code[3] == 0x08 && code[4]&^1 == 0x10
	isMOVLPD := code[2]&0x87 == 0x85 && code[3] == 0x00 && code[4] == 0x12 // whose other source is one of those too
	return code[0] == 0x62 && code[1]&0x1f == 0x01 && (isMOVSD || isMOVLPD) && code[5] < 0xc0
}

func (v *vectorInst) readVEX(code []byte) (rest []byte) {
	last := 1
	v.VEX, v.opcode.table, v.prefixes.rex = true, 1, ^code[1]>>5&rexR
	if code[0] == 0xc4 {
		last = 2
		v.opcode.table, v.prefixes.rex = code[1]&0x1f, ^code[1]>>5|code[2]>>4&rexW
	}
	v.second, v.long, v.opcode.prefix = ^code[last]>>3&15, code[last]&4 != 0, code[last]&3
	return code[last+1:]
}

func (v *vectorInst) fits(mode x86, form *vectorForm, modRM byte) bool {
	wide, inRegister := v.prefixes.rex&rexW != 0, modRM >= 0xc0
	encoding := byte('s')
	if v.long {
		encoding = 'y'
	} else if v.VEX {
		encoding = 'x'
	}
	switch {
	case !form.has(encoding), form.extension >= 0 && form.extension != int(modRM>>3&7):
		return false
	case wide && form.has('0'), !wide && (form.has('1') || form.has('q')):
		return false
	case wide && mode == 32 && form.hasOperand("GE"): // W would ask for a register of 64 bits
		return false
	case inRegister:
		return !form.hasOperand("M")
	}
	return !form.hasOperand("UN")
}

// extend adds the bit of REX that belongs to a register's number.
func (v *vectorInst) extend(number, bit byte) byte {
	if v.prefixes.rex&bit != 0 {
		return number&7 | 8
	}
	return number & 7
}

func (v *vectorInst) readOperands(mode x86, code []byte) (rest []byte) {
	modRM, rest := code[0], code[1:]
	var memory X86Operand
	if modRM < 0xc0 {
		memory, rest = v.readAddress(mode, modRM, rest)
	}
	if v.extended && modRM>>6 == 1 {
		memory.Value *= 8 // EVEX counts a short displacement in operands
	}
	for _, spec := range v.form.operands {
		operand := X86Operand{Kind: X86Vector}
		switch letter := spec[0]; {
		case letter == 'I':
			operand, rest = X86Operand{Kind: X86Immediate, Value: int64(rest[0])}, rest[1:]
		case letter == 'V', letter == 'G', letter == 'P':
			operand.Reg = cpu.Reg(v.extend(modRM>>3, rexR))
		case letter == 'H', letter == 'B':
			operand.Reg = cpu.Reg(v.second)
		case letter == 'L' && v.VEX:
			operand.Reg, rest = cpu.Reg(rest[0]>>4%byte(mode/4)), rest[1:]
		case letter == 'L': // xmm0
		case modRM >= 0xc0:
			operand.Reg = cpu.Reg(v.extend(modRM, rexB))
		default:
			operand = memory
		}
		operand.Size = v.size(spec[1:])
		switch {
		case operand.Kind == X86Memory:
			operand.Aligned = v.form.has('a') || !v.VEX && operand.Size == 16 && !v.form.has('u')
		case spec[0] == 'G', spec[0] == 'B', spec[0] == 'E':
			operand.Kind = X86General
		case spec[0] == 'P', spec[0] == 'N', spec[0] == 'Q':
			operand.Kind, operand.Reg = X86MMX, operand.Reg&7
		case v.extended:
			operand.Kind, operand.Value = X86Extended, 16+int64(operand.Reg)
		case operand.Kind == X86Vector:
			operand.Reg = cpu.Vector(int(operand.Reg))
		}
		v.Operands = append(v.Operands, operand)
	}
	if i := slices.Index(v.form.operands, "Hx"); i >= 0 && !v.VEX {
		v.Operands[i] = v.Operands[1-i]
	}
	return rest
}

func (v *vectorInst) size(spec string) int {
	length, word := 16, 4
	if v.long {
		length = 32
	}
	if v.prefixes.rex&rexW != 0 {
		word = 8
	}
	if halvings := slices.Index([]string{"x", "h", "q", "o"}, spec); halvings >= 0 {
		return length >> halvings
	}
	if spec == "y" {
		return word
	}
	size, _ := strconv.Atoi(spec) // an immediate has none
	return size
}

func (v *vectorInst) readAddress(mode x86, modRM byte, code []byte) (memory X86Operand, rest []byte) {
	memory = X86Operand{Kind: X86Memory, Index: cpu.NoReg, Segment: v.prefixes.threadSegment()}
	base, hasSIB := modRM, modRM&7 == 4
	if hasSIB {
		base, code = code[0], code[1:]
		if index := cpu.Reg(v.extend(base>>3, rexX)); index != cpu.RSP {
			memory.Index, memory.Scale = index, 1<<(base>>6)
		}
	}
	memory.Reg = cpu.Reg(v.extend(base, rexB))
	switch mod := modRM >> 6; {
	case mod == 0 && base&7 == 5:
		memory.Reg, memory.FromNext = cpu.NoReg, mode == 64 && !hasSIB
	case mod == 0:
		return memory, code
	case mod == 1:
		memory.Value = int64(int8(code[0]))
		return memory, code[1:]
	}
	memory.Value = int64(int32(binary.LittleEndian.Uint32(code)))
	return memory, code[4:]
}
