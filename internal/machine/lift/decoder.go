package lift

import (
	"encoding/binary"
	"math/bits"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
)

// Decoder decodes and compiles each distinct instruction once, since stubs share most of theirs.
// It is not safe for concurrent use.
type Decoder struct {
	set     *disasm.Set
	insts   []kept // an open hash table by encoding, which takes a third of a map's time
	count   int
	lastAt  *[1 << 14]*Inst // by the low bits of an address
	lengths [1 << 16]uint16 // by an instruction's first two bytes: a bit for each length seen
}

// encoding is an instruction's bytes, with their number in the last of 16.
type encoding struct{ low, high uint64 }

// kept has its own encoding, so that a search need not load the instructions that it passes.
type kept struct {
	encoding
	inst *Inst
}

const maxCached = 1 << 16

// NewDecoder returns a decoder that has seen nothing yet.
func NewDecoder(isa cpu.ISA) *Decoder {
	return &Decoder{set: disasm.For(isa), insts: make([]kept, 256)}
}

// DecodeAt is Decode, but first tries the instruction that was last at the same address, as a library's mostly is.
func (d *Decoder) DecodeAt(address uint64, code []byte) *Inst {
	if d.lastAt == nil {
		d.lastAt = new([len(d.lastAt)]*Inst)
	}
	last := &d.lastAt[address%uint64(len(d.lastAt))]
	if inst := *last; inst == nil || inst.Len > len(code) || inst.encoding != startOf(code).first(inst.Len) {
		*last = d.Decode(code)
	}
	return *last
}

func startOf(code []byte) encoding {
	if len(code) < 16 {
		code = append(make([]byte, 0, 16), code...)[:16]
	}
	return encoding{binary.LittleEndian.Uint64(code), binary.LittleEndian.Uint64(code[8:])}
}

// Decode decodes the instruction that starts code, which must not be empty. The result is shared: do not change it.
func (d *Decoder) Decode(code []byte) *Inst {
	all := startOf(code)
	// No instruction is a prefix of another, so any that matches is the one.
	lengths := &d.lengths[uint16(all.low)]
	for rest := *lengths; rest != 0; rest &= rest - 1 {
		if length := bits.TrailingZeros16(rest); length <= len(code) {
			if inst := d.placeOf(all.first(length)).inst; inst != nil {
				return inst
			}
		}
	}
	inst := d.compile(code)
	// The length of any other instruction can be a guess.
	if inst.Modelled() || inst.Class.Runs() {
		*lengths |= 1 << inst.Len
		inst.encoding = all.first(inst.Len)
		d.keep(kept{inst.encoding, inst})
	}
	return inst
}

func (e encoding) first(length int) encoding {
	mask := &masks[length%len(masks)]
	return encoding{e.low & mask.low, e.high&mask.high | uint64(length)<<56}
}

// masks has, for each length, the bits of that many bytes.
var masks = func() (all [16]encoding) {
	for length := range all {
		all[length] = encoding{1<<uint(8*length) - 1, 1<<uint(8*max(length-8, 0)) - 1}
	}
	return all
}()

// placeOf returns where the instruction of an encoding is kept, or would be.
func (d *Decoder) placeOf(e encoding) *kept {
	high, low := bits.Mul64(e.low^0x9e37_79b9_7f4a_7c15, e.high^0xd6e8_feb8_6659_fd93)
	for i := (high ^ low) * 0xbf58_476d_1ce4_e5b9 >> 32; ; i++ {
		if place := &d.insts[i&uint64(len(d.insts)-1)]; place.inst == nil || place.encoding == e {
			return place
		}
	}
}

func (d *Decoder) keep(k kept) {
	switch d.count++; {
	case d.count > maxCached:
		d.count = 1
		clear(d.insts)
	case 2*d.count > len(d.insts):
		old := d.insts
		d.insts = make([]kept, 2*len(old))
		for _, earlier := range old {
			if earlier.inst != nil {
				*d.placeOf(earlier.encoding) = earlier
			}
		}
	}
	*d.placeOf(k.encoding) = k
}

func (d *Decoder) compile(code []byte) *Inst {
	inst := &Inst{Inst: d.set.Decode(code)}
	if inst.Class == disasm.Trusted || inst.Class == disasm.Untrusted {
		m := models.For(d.set.ISA)
		if m.compile(inst, d.set, code); !inst.Modelled() {
			inst.Lacks = m.lacks(d.set, code)
		}
	}
	return inst
}
