package lift

import (
	"encoding/binary"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
)

// Decoder decodes and compiles each distinct instruction once, since stubs share most of theirs.
// It is not safe for concurrent use.
type Decoder struct {
	set     *disasm.Set
	insts   map[encoding]*Inst
	lengths [1 << 16]uint16 // by an instruction's first two bytes: a bit for each length seen
}

// encoding is an instruction's bytes, with their number in the last of 16.
type encoding struct{ low, high uint64 }

const maxCached = 1 << 16

// NewDecoder returns a decoder that has seen nothing yet.
func NewDecoder(isa cpu.ISA) *Decoder {
	return &Decoder{set: disasm.For(isa), insts: map[encoding]*Inst{}}
}

// Decode decodes the instruction that starts code, which must not be empty. The result is shared: do not change it.
func (d *Decoder) Decode(code []byte) *Inst {
	var window [16]byte
	copy(window[:], code)
	low, high := binary.LittleEndian.Uint64(window[:]), binary.LittleEndian.Uint64(window[8:])
	prefix := func(length int) encoding {
		return encoding{low & (1<<(8*length) - 1), high&(1<<(8*max(length-8, 0))-1) | uint64(length)<<56}
	}
	// No instruction is a prefix of another, so any that matches is the one.
	lengths := &d.lengths[uint16(low)]
	for length := 1; *lengths>>length != 0 && length <= len(code); length++ {
		if *lengths>>length&1 != 0 {
			if inst := d.insts[prefix(length)]; inst != nil {
				return inst
			}
		}
	}
	inst := d.compile(code)
	// The length of any other instruction can be a guess.
	if inst.Modelled() || inst.Class.Runs() {
		if len(d.insts) >= maxCached {
			clear(d.insts)
		}
		*lengths |= 1 << inst.Len
		d.insts[prefix(inst.Len)] = inst
	}
	return inst
}

func (d *Decoder) compile(code []byte) *Inst {
	inst := &Inst{Inst: d.set.Decode(code)}
	if inst.Class != disasm.Trusted && inst.Class != disasm.Untrusted {
		return inst
	}
	// Each of these sets inst.run and inst.Order if it models the instruction.
	switch d.set.ISA {
	case cpu.ARM64:
		compileARM64(inst, code)
	default:
		compileX86(inst, d.set, code)
	}
	return inst
}
