package disasm

// vex holds the fields of a VEX- or EVEX-encoded instruction.
type vex struct {
	extended      bool // EVEX
	table         byte // 1 is the 0F opcodes
	prefix        byte // 1 stands for 66, 2 for F3, 3 for F2
	wide, long    bool // W and L
	second        byte // the extra source register; 0 also where there is none
	regHigh       byte // 8 if ModRM.reg names an upper register
	rmHigh        byte // likewise ModRM.rm
	opcode, modRM byte
}

func (mode x86) vexAt(code []byte) (v vex, ok bool) {
	// In 32-bit mode the same first bytes start les, lds and bound, which cannot have a register operand.
	if len(code) < 4 || mode == 32 && code[1] < 0xc0 {
		return v, false
	}
	last := 1
	switch {
	case code[0] == 0xc5:
		v.table = 1
	case code[0] == 0xc4 && len(code) >= 5:
		last = 2
		v.table, v.rmHigh, v.wide = code[1]&0x1f, ^code[1]>>2&8, code[2]&0x80 != 0
	case code[0] == 0x62 && len(code) >= 6:
		return vex{extended: true, modRM: code[5]}, true
	default:
		return v, false
	}
	v.regHigh = ^code[1] >> 4 & 8
	v.second, v.long, v.prefix = ^code[last]>>3&15, code[last]&4 != 0, code[last]&3
	v.opcode, v.modRM = code[last+1], code[last+2]
	return v, true
}

// classify trusts scalar moves, unaligned ones of 128 bits, and xor of registers. The engine runs every VEX
// instruction as its two-operand SSE twin, which is right only if any second source is the destination.
func (v vex) classify(mode x86) Class {
	if v.extended || v.table != 1 || v.long || mode == 32 && (v.wide || v.rmHigh != 0) {
		return Untrusted
	}
	scalar := v.prefix >= 2 && (v.opcode == 0x10 || v.opcode == 0x11)
	integer := v.prefix == 1 && (v.opcode == 0x6e || v.opcode == 0x7e || v.opcode == 0xd6) || v.prefix == 2 && v.opcode == 0x7e
	whole := v.prefix < 2 && (v.opcode == 0x10 || v.opcode == 0x11) || v.prefix == 2 && (v.opcode == 0x6f || v.opcode == 0x7f) // vmovups, vmovupd, vmovdqu
	xor := v.prefix < 2 && v.opcode == 0x57 || v.prefix == 1 && v.opcode == 0xef
	if (scalar || xor) && v.modRM >= 0xc0 {
		dest := v.regHigh | v.modRM>>3&7
		if v.opcode == 0x11 {
			dest = v.rmHigh | v.modRM&7
		}
		if v.second == dest {
			return Trusted
		}
		return Untrusted
	}
	switch {
	case !scalar && !integer && !whole:
		return Untrusted
	case v.second != 0:
		return Undefined
	}
	return Trusted
}
