package relocation

// The fields of RISC-V's branches.
var (
	RISCVBranch           = halfwordOffset(4, 13, part{1, 4, 8}, part{5, 6, 25}, part{11, 1, 7}, part{12, 1, 31})
	RISCVJump             = halfwordOffset(4, 21, part{1, 10, 21}, part{11, 1, 20}, part{12, 8, 12}, part{20, 1, 31}).viaPLT()
	RISCVCompressedBranch = halfwordOffset(2, 9, part{1, 2, 3}, part{3, 2, 10}, part{5, 1, 2}, part{6, 2, 5}, part{8, 1, 12})
	RISCVCompressedJump   = halfwordOffset(2, 12,
		part{1, 3, 3}, part{4, 1, 11}, part{5, 1, 2}, part{6, 1, 7}, part{7, 1, 6}, part{8, 2, 9}, part{10, 1, 8}, part{11, 1, 12})
)

// The halves of a number of 32 bits: the upper for lui or auipc, and the lower for an instruction of type I or a store.
var (
	RISCVUpper         = halfField(upperHalf, part{lowerBits, 20, 12})
	RISCVLower         = halfField(lowerHalf, part{0, lowerBits, 20})
	RISCVLowerOfStore  = halfField(lowerHalf, part{0, 5, 7}, part{5, 7, 25})
	RISCVRelativeUpper = RISCVUpper.relative()
	RISCVCall          = RISCVRelativeUpper.viaPLT()
)

// RISCVImmediate is the whole immediate of an instruction of type I.
var RISCVImmediate = newField(4, part{0, lowerBits, 20}).signedIn(lowerBits)

// RISCVLow6 is the operand of DW_CFA_advance_loc.
var RISCVLow6 = newField(1, part{0, 6, 0}).unsigned(6)

// LowerOf returns the field, which is a lower half, for the same value as an upper half that lies at a distance from it.
func (f Field) LowerOf(upper Field, distance int64) Field {
	f.Relative, f.ViaGOT, f.ThreadOffset, f.ViaPLT, f.origin = upper.Relative, upper.ViaGOT, upper.ThreadOffset, upper.ViaPLT, distance
	return f
}

func halfwordOffset(size, bits int, parts ...part) Field {
	f := newField(size, parts...).signedIn(bits).relative()
	f.alignBits = 1
	return f
}

func halfField(which half, parts ...part) Field {
	f := newField(4, parts...)
	if f.half = which; which == upperHalf {
		return f.signedIn(wholeBits)
	}
	return f
}

func (f Field) viaPLT() Field {
	f.ViaPLT = true
	return f
}

// RISCVAddsThread marks the add between the halves of a thread-local address, which a linker may remove. It fills no bits.
var RISCVAddsThread = Field{Size: 4, ThreadOffset: true, Relaxable: true}
