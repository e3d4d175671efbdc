package disasm

import "encoding/binary"

// Cache decodes each distinct instruction once. Wrappers share most of theirs, and decoding
// costs a tenth of what the engine's translation does. It is not safe for concurrent use.
type Cache struct {
	set     *Set
	insts   map[encoding]*Inst
	lengths [1 << 16]uint16 // by an instruction's first two bytes: a bit for each length seen
}

type encoding struct {
	low, high uint64
	length    int
}

const maxCached = 1 << 16

// NewCache returns an empty cache.
func NewCache(set *Set) *Cache { return &Cache{set: set, insts: map[encoding]*Inst{}} }

// Decode is Set.Decode. The result is shared: do not change it.
func (c *Cache) Decode(code []byte) *Inst {
	var window [16]byte
	copy(window[:], code)
	low, high := binary.LittleEndian.Uint64(window[:]), binary.LittleEndian.Uint64(window[8:])
	prefix := func(length int) encoding {
		return encoding{low & (1<<(8*length) - 1), high & (1<<(8*max(length-8, 0)) - 1), length}
	}
	// No instruction is a prefix of another, so any that matches is the one.
	lengths := &c.lengths[uint16(low)]
	for length := 1; *lengths>>length != 0 && length <= len(code); length++ {
		if *lengths>>length&1 != 0 {
			if inst := c.insts[prefix(length)]; inst != nil {
				return inst
			}
		}
	}
	inst := c.set.Decode(code)
	// The length of an instruction that may not run can be a guess.
	if inst.Class.Runs() {
		if len(c.insts) >= maxCached {
			clear(c.insts)
		}
		*lengths |= 1 << inst.Len
		c.insts[prefix(inst.Len)] = &inst
	}
	return &inst
}
