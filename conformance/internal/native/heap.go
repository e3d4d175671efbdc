//go:build conformance

package native

import "github.com/stubcheck/stubcheck/signature"

// valueOffset returns where a box keeps its primitive.
func (j *judge) valueOffset(k signature.Kind) int {
	switch {
	case j.word == 4:
		return 8
	case j.compressed && !isWide(k.Unboxed()):
		return 12
	}
	return 16
}

func (j *judge) objectSize(k signature.Kind) int {
	if k.IsBox() {
		return (j.valueOffset(k) + k.Unboxed().Size() + 7) &^ 7
	}
	return 2 * j.word
}

// allocate makes an object. The heap is read-only, and classes are not mapped at all.
func (j *judge) allocate(f frame, i int) {
	k, address, class := j.kinds[i], f.objects[i], f.class
	page, ok := j.heap[pageOf(address)]
	if !ok {
		page = j.Map(address, 1, ReadOnly)
		j.heap[page.Address] = page
	}
	copy(page.Bytes, j.junkBytes[f.junk])
	clear(page.From(address)[:j.objectSize(k)])
	page.Store(address, j.word, f.junk.word(j.rng))
	if i >= j.receivers {
		class = j.randomClass()
	}
	if j.compressed {
		page.Store(address+8, 4, class>>3)
	} else {
		page.Store(address+uint64(j.word), j.word, class)
	}
	if k.IsBox() {
		page.Store(address+uint64(j.valueOffset(k)), k.Unboxed().Size(), f.values[i].Bits)
	} else if j.compressed {
		page.Store(address+12, 4, f.junk.word(j.rng)) // a field, or an array's length
	}
}
