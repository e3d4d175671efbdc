package arm64

import "github.com/stubcheck/stubcheck/emitter/asm"

// MovVector copies all 128 bits.
func (a *Assembler) MovVector(dst, src VReg) {
	a.Emit32(0x4ea01c00 | a.vector(src)<<16 | a.vector(src)<<5 | a.vector(dst))
}

// Fmov copies the low 32 or 64 bits of a vector register and clears the rest.
func (a *Assembler) Fmov(size asm.Size, dst Reg, src VReg) {
	wide := a.wide(size)
	a.Emit32(0x1e260000 | wide<<31 | wide<<22 | a.vector(src)<<5 | a.orZR(dst))
}

// FmovToVector sets the low 32 or 64 bits of a vector register and clears the rest.
func (a *Assembler) FmovToVector(size asm.Size, dst VReg, src Reg) {
	wide := a.wide(size)
	a.Emit32(0x1e270000 | wide<<31 | wide<<22 | a.orZR(src)<<5 | a.vector(dst))
}

// LoadVector sets the low bytes of dst and clears the rest.
func (a *Assembler) LoadVector(size asm.Size, dst VReg, src Address) {
	a.access(0x38400000|vectorAccess, size, a.vector(dst), src)
}

// StoreVector stores the low bytes of src.
func (a *Assembler) StoreVector(size asm.Size, dst Address, src VReg) {
	a.access(0x38000000|vectorAccess, size, a.vector(src), dst)
}
