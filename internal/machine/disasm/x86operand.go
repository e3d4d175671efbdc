package disasm

import (
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"github.com/stubcheck/stubcheck/cpu"
)

// X86Inst is an x86 instruction in full, for those who give it a meaning.
type X86Inst struct {
	Name     string       // in lower case. A VEX form has the name of its SSE twin, without the v
	Operands []X86Operand // in Intel's order. An SSE form repeats its destination where its VEX twin has another source

	VEX         bool
	Lock        bool
	Repeat      byte // 0xf2, 0xf3 or 0
	StackSize   int  // how many bytes a push or a pop moves
	AddressSize int  // in bytes
}

// X86Kind says what an operand is.
type X86Kind uint8

// The kinds of operand.
const (
	X86General X86Kind = iota
	X86HighByte
	X86Vector
	X86Stack    // a register of the x87 stack; Value is its depth
	X86MMX      // Reg is its number
	X86Extended // xmm16 to xmm31, which are no part of the state that stubcheck models; Value is its number
	X86Memory
	X86Immediate
)

// X86Segment is a segment whose base is not 0.
type X86Segment uint8

// The segments.
const (
	X86Flat X86Segment = iota
	X86FS
	X86GS
)

// X86Operand is a register, an immediate, or memory at Segment + Reg + Index*Scale + Value.
type X86Operand struct {
	Kind     X86Kind
	Reg      cpu.Reg // may be NoReg for memory, like Index
	Index    cpu.Reg
	Scale    uint8
	Segment  X86Segment
	FromNext bool // the address is relative to the next instruction
	Aligned  bool // the address must be a multiple of Size
	Size     int  // how many bytes count; 0 for an immediate
	Value    int64
}

// DecodeX86 decodes a user instruction of an x86 set. It is not ok unless all CPUs read these bytes in one way.
func (s *Set) DecodeX86(code []byte) (inst X86Inst, ok bool) {
	mode := x86(8 * s.WordSize())
	if name, _ := mode.bareAt(code); name != "" {
		return X86Inst{Name: name}, true
	}
	if vector := mode.decodeVector(code); vector.form != nil {
		return vector.X86Inst, !vector.undefined
	}
	raw, ok := mode.raw(code)
	if !ok || mode.hasVectorPrefix(code) {
		return inst, false
	}
	prefixes, opcode := mode.splitPrefixes(code[:raw.Len])
	if prefixes.lock && !isLockable(&raw) || !prefixes.areClear(mode, &raw, opcode) {
		return inst, false
	}
	inst = prefixes.start(mode, strings.ToLower(raw.Op.String()))
	for _, arg := range raw.Args {
		if arg != nil {
			operand, known := prefixes.operand(&raw, arg)
			inst.Operands, ok = append(inst.Operands, operand), ok && known
		}
	}
	return inst, ok
}

// start returns an instruction with all that the prefixes say of it.
func (p x86Prefixes) start(mode x86, name string) X86Inst {
	inst := X86Inst{Name: name, Lock: p.lock, Repeat: p.repeat, StackSize: int(mode) / 8, AddressSize: int(mode) / 8}
	if p.data && p.rex&rexW == 0 {
		inst.StackSize = 2
	}
	if p.address {
		inst.AddressSize /= 2
	}
	return inst
}

func (p x86Prefixes) threadSegment() X86Segment {
	switch p.segment {
	case 0x64:
		return X86FS
	case 0x65:
		return X86GS
	}
	return X86Flat
}

// operand knows no registers but the general ones and the x87 stack.
func (p x86Prefixes) operand(raw *x86asm.Inst, arg x86asm.Arg) (operand X86Operand, known bool) {
	switch arg := arg.(type) {
	case x86asm.Imm:
		return X86Operand{Kind: X86Immediate, Value: int64(arg)}, true
	case x86asm.Rel:
		return X86Operand{Kind: X86Immediate, Value: int64(arg)}, true
	case x86asm.Mem:
		operand = X86Operand{
			Kind: X86Memory, Reg: x86Reg(arg.Base), Index: x86Reg(arg.Index), Scale: arg.Scale, Value: arg.Disp,
			FromNext: arg.Base == x86asm.RIP || arg.Base == x86asm.EIP, Size: raw.MemBytes,
		}
		if arg.Segment != x86asm.ES { // a string's destination takes no override
			operand.Segment = p.threadSegment()
		}
		return operand, true
	case x86asm.Reg:
		switch {
		case x86asm.F0 <= arg && arg <= x86asm.F7:
			return X86Operand{Kind: X86Stack, Value: int64(arg - x86asm.F0)}, true
		case x86asm.AH <= arg && arg <= x86asm.BH:
			return X86Operand{Kind: X86HighByte, Reg: x86Reg(arg), Size: 1}, true
		case arg < x86asm.AX:
			return X86Operand{Reg: x86Reg(arg), Size: 1}, true
		case arg <= x86asm.R15:
			return X86Operand{Reg: x86Reg(arg), Size: 2 << ((arg - x86asm.AX) / 16)}, true
		}
	}
	return operand, false
}
