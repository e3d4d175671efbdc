package disasm

import (
	"bytes"
	"fmt"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"github.com/stubcheck/stubcheck/cpu"
)

func init() {
	sets.Add(cpu.I386, x86Set(cpu.I386))
	sets.Add(cpu.AMD64, x86Set(cpu.AMD64))
}

// x86 decodes in one mode: 32 or 64.
type x86 int

func x86Set(isa cpu.ISA) *Set {
	mode := x86(8 * isa.WordSize())
	return &Set{ISA: isa, Nop: []byte{0x90}, Trap: []byte{0xcc}, Alignment: 1, decode: mode.decode, format: mode.format}
}

// x86Bare are the instructions without operands that x86asm gets wrong or lacks.
var x86Bare = []struct {
	name  string
	code  []byte
	class Class
}{
	{"vzeroupper", []byte{0xc5, 0xf8, 0x77}, Trusted},
	{"vzeroupper", []byte{0xc4, 0xe1, 0x78, 0x77}, Trusted},
	{"vzeroall", []byte{0xc5, 0xfc, 0x77}, Untrusted},
	{"vzeroall", []byte{0xc4, 0xe1, 0x7c, 0x77}, Untrusted},
	{"endbr64", []byte{0xf3, 0x0f, 0x1e, 0xfa}, Trusted},
	{"endbr32", []byte{0xf3, 0x0f, 0x1e, 0xfb}, Trusted},
}

func (mode x86) bareAt(code []byte) (name string, inst Inst) {
	for _, bare := range x86Bare {
		if bytes.HasPrefix(code, bare.code) {
			inst = Inst{Len: len(bare.code), Class: bare.class}
			if bare.name == "vzeroupper" {
				inst.ClearsUpper = cpu.SetOf(cpu.Span(cpu.Vector(0), int(mode)/4)...)
			}
			return bare.name, inst
		}
	}
	return "", inst
}

// raw is x86asm.Decode, but says when it found nothing and keeps RIP as a base under VEX.
func (mode x86) raw(code []byte) (inst x86asm.Inst, ok bool) {
	// x86asm reads past the end of some truncated input, so it gets zeros to read.
	var padded [MaxLen]byte
	copy(padded[:], code)
	inst, err := x86asm.Decode(padded[:], int(mode))
	if err != nil || inst.Op == 0 || inst.Len > len(code) {
		return inst, false
	}
	if mode == 64 && mode.isVectorPrefix(code) {
		for i, arg := range inst.Args {
			if mem, isMem := arg.(x86asm.Mem); isMem && mem.Base == 0 && mem.Scale == 0 {
				mem.Base = x86asm.RIP
				inst.Args[i] = mem
			}
		}
	}
	return inst, true
}

func (mode x86) decode(code []byte) Inst {
	if name, inst := mode.bareAt(code); name != "" {
		return inst
	}
	raw, ok := mode.raw(code)
	vector := mode.decodeVector(code)
	switch {
	case vector.VEX:
		return vector.vexInst(mode)
	case !ok && vector.form != nil:
		return Inst{Len: vector.length, Class: Untrusted}
	case !ok:
		if raw.Op != 0 && raw.Len > len(code) {
			return Inst{Len: len(code), Class: Undefined}
		}
		return Inst{Len: 1, Class: mode.classifyUnknown(code)}
	}
	inst := Inst{Len: raw.Len, Class: mode.classify(&raw, code), Demand: x86Demand(&raw)}
	inst.setX86Flow(&raw)
	return inst
}

func (inst *Inst) setX86Flow(raw *x86asm.Inst) {
	switch raw.Op {
	case x86asm.RET:
		inst.Flow, inst.Via = Return, ViaMemory
		return
	case x86asm.CALL:
		inst.Flow = Call
	case x86asm.JMP:
		inst.Flow = Jump
	default:
		if _, relative := raw.Args[0].(x86asm.Rel); !relative {
			return
		}
		inst.Flow = Branch
	}
	switch target := raw.Args[0].(type) {
	case x86asm.Rel:
		inst.Rel = int64(target) + int64(raw.Len)
	case x86asm.Reg:
		inst.Via, inst.TargetReg = ViaRegister, x86Reg(target)
	default:
		inst.Via = ViaMemory
	}
}

// x86Reg returns the register that r is part of, or NoReg if it is neither general nor xmm.
func x86Reg(r x86asm.Reg) cpu.Reg {
	switch {
	case x86asm.AL <= r && r <= x86asm.BH:
		return cpu.Reg(r-x86asm.AL) % 4
	case x86asm.SPB <= r && r <= x86asm.R15B:
		return cpu.RSP + cpu.Reg(r-x86asm.SPB)
	case x86asm.AX <= r && r <= x86asm.R15:
		return cpu.Reg(r-x86asm.AX) % 16
	case x86asm.X0 <= r && r <= x86asm.X15:
		return cpu.Vector(int(r - x86asm.X0))
	}
	return cpu.NoReg
}

func (mode x86) format(code []byte, address uint64, name Namer) string {
	if text, _ := mode.bareAt(code); text != "" {
		return text
	}
	if vector := mode.decodeVector(code); vector.VEX {
		return vector.formatVEX(address, name)
	}
	raw, ok := mode.raw(code)
	if !ok {
		return formatBytes(code)
	}
	text := strings.ReplaceAll(x86asm.IntelSyntax(raw, 0, nil), " ptr ", " ")
	text = strings.Replace(text, "[]", "[0x0]", 1) // x86asm leaves out a displacement of 0, even if it is the whole address
	next := address + uint64(raw.Len)
	for _, arg := range raw.Args {
		switch arg := arg.(type) {
		case x86asm.Rel:
			text = text[:strings.LastIndexByte(text, ' ')+1] + name(next+uint64(arg))
		case x86asm.Mem:
			if open, end := strings.IndexByte(text, '['), strings.IndexByte(text, ']'); arg.Base == x86asm.RIP && open < end {
				text = fmt.Sprintf("%s[%s%s", text[:open], name(next+uint64(int32(arg.Disp))), text[end:])
			}
		}
	}
	return text
}
