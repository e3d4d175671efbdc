// Package relocation says how an address gets into some bytes of code or data, for numbers and for terms.
package relocation

import (
	"encoding/binary"
	"math/bits"
)

// Field is the bits that a relocation fills, and the value that goes there.
type Field struct {
	Size         int  // in bytes
	Relative     bool // to the field's own address
	ViaGOT       bool // what is meant is a slot that holds the symbol's value
	ThreadOffset bool // the symbol's value is its offset from the thread pointer
	// Extensible says that it is a branch which a linker may lead through a veneer.
	Extensible bool
	// ViaPLT says that it is a branch, or half of one, which a linker may lead through a PLT.
	ViaPLT bool
	// NeedsGOTRegister says that it is a branch whose PLT, in code that can move, finds its slot from a register that holds the GOT's address.
	NeedsGOTRegister bool
	// FromPage says that the address which is subtracted from the symbol's is first rounded down to 4 KiB.
	FromPage bool
	// Relaxable says that it is one of the instructions for an address that a linker may join. Only the last then sets its register.
	Relaxable bool

	paged  bool // both addresses are rounded down to 4 KiB
	half   half
	origin int64 // where a Relative value counts from, as a distance from the field
	// A linker refuses a value that is not a multiple of 1<<alignBits, or that needs more than rangeBits, unless that is 0.
	alignBits, rangeBits int
	signed               bool
	parts                [8]part // lowest bits of the value first
	mask                 uint64  // the bits that are replaced
}

// part puts count bits of the value, from one bit up, at another bit of the field.
type part struct{ from, count, to uint8 }

func partOf(from, count, to int) part { return part{uint8(from), uint8(count), uint8(to)} }

// half says that two instructions share a value. Each widens its half by the sign, so the upper one is rounded to the nearest.
type half uint8

const (
	upperHalf half = iota + 1
	lowerHalf
)

const (
	wholeBits, lowerBits = 32, 12
	upperRounding        = 1 << (lowerBits - 1)
)

// Origin returns where a Relative value counts from, as a distance from the field.
func (f Field) Origin() int64 { return f.origin }

// IsHalf reports whether the field holds one half of a value that two instructions add up.
func (f Field) IsHalf() bool { return f.half != 0 }

// IsUpperHalf reports whether it holds the one that comes first.
func (f Field) IsUpperHalf() bool { return f.half == upperHalf }

// IsLowerHalf reports whether it holds the other.
func (f Field) IsLowerHalf() bool { return f.half == lowerHalf }

// rounding is added to the value before the field takes its bits.
func (f Field) rounding() uint64 {
	if f.half == upperHalf {
		return upperRounding
	}
	return 0
}

const pageMask = 0xfff

// Difference returns the target of a field that holds one address less another.
func (f Field) Difference(to, minus uint64) uint64 {
	if f.FromPage {
		minus &^= pageMask
	}
	return to - minus
}

// Store writes target into the field, which starts code and lies at the address place. It reports whether the value fits.
func (f Field) Store(code []byte, target, place uint64) bool {
	if f.paged {
		target, place = target&^pageMask, place&^pageMask
	}
	if f.Relative {
		target -= place + uint64(f.origin)
	}
	target += f.rounding()
	merged := Load(code[:f.Size]) &^ f.mask
	for i := 0; i < len(f.parts) && f.parts[i].count != 0; i++ {
		p := f.parts[i]
		merged |= target >> p.from & ones(p.count) << p.to
	}
	copy(code[:f.Size], binary.LittleEndian.AppendUint64(make([]byte, 0, 8), merged))
	return target&ones(f.alignBits) == 0 && (f.rangeBits == 0 || (target+f.rangeOffset())>>f.rangeBits == 0)
}

// Shortfall returns by how much a branch at place misses target, once its field has cut the distance.
func (f Field) Shortfall(target, place uint64) uint64 {
	distance, bits := target-place-uint64(f.origin), f.rangeBits
	if f.IsHalf() {
		distance, bits = distance+upperRounding, wholeBits
	}
	if bits == 0 {
		return 0
	}
	return distance - uint64(SignExtend(distance, bits))
}

// rangeOffset moves the least value that fits to 0.
func (f Field) rangeOffset() uint64 {
	if f.signed {
		return 1 << (f.rangeBits - 1)
	}
	return 0
}

// Mask returns the bits of the field's bytes that are replaced.
func (f Field) Mask() uint64 { return f.mask }

// Shift returns how many low bits of the value the field leaves out.
func (f Field) Shift() int { return int(f.parts[0].from) }

func (f Field) isWhole() bool { return bits.OnesCount64(f.mask) == 8*f.Size }

func ones[N int | uint8](count N) uint64 { return 1<<uint(count) - 1 }

// Load reads a little-endian number of up to 8 bytes.
func Load(field []byte) uint64 {
	var wide [8]byte
	copy(wide[:], field)
	return binary.LittleEndian.Uint64(wide[:])
}

// LoadSigned is Load for a number with a sign.
func LoadSigned(field []byte) int64 { return SignExtend(Load(field), 8*len(field)) }

// SignExtend reads the low bits of value as a number with a sign.
func SignExtend(value uint64, bits int) int64 { return int64(value<<(64-bits)) >> (64 - bits) }

// The fields that are whole bytes.
var (
	Absolute64       = Pointer(8)
	Absolute32       = Pointer(4).unsigned(32)
	Absolute32Signed = Pointer(4).signedIn(32)
	Wrapping32       = Pointer(4) // 32-bit addresses wrap around
	Relative64       = Absolute64.relative()
	Relative32       = Absolute32Signed.relative()
	RelativeWrapping = Wrapping32.relative()
	Relative8        = Pointer(1).signedIn(8).relative()
)

// Pointer returns the field that is a whole address of size bytes.
func Pointer(size int) Field { return newField(size, partOf(0, 8*size, 0)) }

func newField(size int, parts ...part) Field {
	f := Field{Size: size}
	for i, p := range parts {
		f.parts[i], f.mask = p, f.mask|ones(p.count)<<p.to
	}
	return f
}

func (f Field) relative() Field {
	f.Relative = true
	return f
}

func (f Field) unsigned(bits int) Field {
	f.rangeBits = bits
	return f
}

func (f Field) signedIn(bits int) Field {
	f.rangeBits, f.signed = bits, true
	return f
}

// GOT returns the same field for the symbol's slot in the GOT.
func (f Field) GOT() Field {
	f.ViaGOT = true
	return f
}

// Thread returns the same field for the symbol's offset from the thread pointer.
func (f Field) Thread() Field {
	f.ThreadOffset = true
	return f
}
