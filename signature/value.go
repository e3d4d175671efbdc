package signature

import "slices"

// Value is an argument. Its parameter's kind says which fields count.
// The zero Value is 0, false, the empty String or some object, never null.
type Value struct {
	Null bool
	Bits uint64   // a primitive's or box's bits, zero above its size
	Text []uint16 // a String's UTF-16 units, which need not pair up
}

// Equal reports whether two values are the same.
func (v Value) Equal(other Value) bool {
	return v.Null == other.Null && v.Bits == other.Bits && slices.Equal(v.Text, other.Text)
}

// Extend widens a primitive's bits to 64: with its sign if k has one, else with zeros.
func (k Kind) Extend(bits uint64) uint64 {
	spare := 64 - 8*k.Size()
	if k.IsSigned() {
		return uint64(int64(bits<<spare) >> spare)
	}
	return bits << spare >> spare
}

// Truncate drops the bits above a primitive's size.
func (k Kind) Truncate(bits uint64) uint64 {
	spare := 64 - 8*k.Size()
	return bits << spare >> spare
}

// Pin is what may follow a signature on its line: one frame to run besides the generated ones.
type Pin struct {
	Values []Value   // from `with`, one a parameter; nil without
	Frame  *FrameID  // from `seed N frame K`; nil without
	Where  []Setting // from `where`; nil without
}

// Setting gives a value to one of a frame's inputs: an address, a class, or some junk.
type Setting struct {
	Name  string
	Value uint64
}

// IsZero reports whether nothing is pinned.
func (p Pin) IsZero() bool { return p.Values == nil && p.Frame == nil && p.Where == nil }

// FrameID names a generated frame, and with it the frame's addresses and junk.
type FrameID struct {
	Seed  uint64
	Index int
}
