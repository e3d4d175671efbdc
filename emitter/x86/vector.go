package x86

import "github.com/stubcheck/stubcheck/emitter/asm"

// MovXMM copies all 128 bits, with movaps.
func (a *Assembler) MovXMM(dst, src XMM) { a.encode(0x0f28, 0, uint8(dst), Reg(src)) }

// MovFromXMM copies the low bits of src, with movd or movq.
func (a *Assembler) MovFromXMM(size asm.Size, dst Reg, src XMM) {
	a.encode(0x660f7e, a.rexForSize(size), uint8(src), dst)
}

// MovToXMM sets the low bits of dst and clears the others, with movd or movq.
func (a *Assembler) MovToXMM(size asm.Size, dst XMM, src Reg) {
	a.encode(0x660f6e, a.rexForSize(size), uint8(dst), src)
}

// LoadXMM sets the low bits of dst and clears the others, with movss, movsd or movups. The address need not be aligned.
func (a *Assembler) LoadXMM(size asm.Size, dst XMM, src Address) {
	a.encode(a.prefixForXMM(size)|0x0f10, 0, uint8(dst), src)
}

// StoreXMM stores the low bits of src, with movss, movsd or movups.
func (a *Assembler) StoreXMM(size asm.Size, dst Address, src XMM) {
	a.encode(a.prefixForXMM(size)|0x0f11, 0, uint8(src), dst)
}

func (a *Assembler) prefixForXMM(size asm.Size) opcode {
	switch size {
	case asm.Bits32:
		return 0xf30000
	case asm.Bits64:
		return 0xf20000
	case asm.Bits128:
	default:
		a.Errorf("no instruction moves %d bytes of an xmm register", size)
	}
	return 0
}
