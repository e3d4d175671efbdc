package unicorn

/*
#include <stdlib.h>
#include "engine.h"
*/
import "C"

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"unsafe"
)

// PageSize divides the start and the size of every region.
const PageSize = C.PAGE

// MostRegions is how many regions an engine can hold. With 1,024, Unicorn for arm64 aborts.
const MostRegions = 1000

// Region is some whole pages of guest memory. Data starts full of junk, and executable memory full of traps.
type Region struct {
	Start, Size uint64
	Executable  bool
}

func describe(r *C.region) Region { return Region{uint64(r.start), uint64(r.size), bool(r.executable)} }

func view(memory *C.uint8_t, r *C.region) []byte { return unsafe.Slice((*byte)(memory), r.size) }

// SetRegions makes guest memory the given regions, which are in order and disjoint. Those that it has already keep their contents.
func (e *Engine) SetRegions(wanted []Region) error {
	e.c.last_region = 0
	for i := len(e.regions.Items()) - 1; i >= 0; i-- {
		r := &e.regions.Items()[i]
		at, found := slices.BinarySearchFunc(wanted, uint64(r.start), func(w Region, start uint64) int { return cmp.Compare(w.Start, start) })
		if found && wanted[at] == describe(r) {
			continue
		}
		if r.attached {
			if err := check("unmap memory", C.region_detach(e.c, r)); err != nil {
				return err
			}
		}
		C.free(unsafe.Pointer(r.bytes))
		e.regions.Resize(len(slices.Delete(e.regions.Items(), i, i+1)))
	}
	for i, w := range wanted {
		if held := e.regions.Items(); i < len(held) && describe(&held[i]) == w {
			continue
		}
		r, err := e.allocate(w)
		if err != nil {
			return err
		}
		held := e.regions.Resize(len(e.regions.Items()) + 1)
		copy(held[i+1:], held[i:])
		held[i] = r
	}
	return e.attachEarly()
}

// allocate makes one block: the bytes, for code their second copy, then the junk and the pages' flags.
// What follows the bytes lets the hooks read a whole word at any address.
func (e *Engine) allocate(w Region) (C.region, error) {
	var fetchedAt uint64
	if w.Executable {
		fetchedAt = w.Size + PageSize
	}
	junkAt, pages := fetchedAt+w.Size+8, w.Size/PageSize
	size := junkAt + C.JUNK_PERIOD + pages
	var block unsafe.Pointer
	if w.Size >= 1<<48 || C.posix_memalign(&block, PageSize, C.size_t(size)) != 0 {
		return C.region{}, fmt.Errorf("%w (%#x bytes at %#x)", errNoMemory, w.Size, w.Start)
	}
	r := C.region{
		start: C.uint64_t(w.Start), size: C.uint64_t(w.Size), executable: C.bool(w.Executable),
		bytes: (*C.uint8_t)(block), fetched: (*C.uint8_t)(unsafe.Add(block, fetchedAt)),
		junk: (*C.uint8_t)(unsafe.Add(block, junkAt)), filled: (*C.bool)(unsafe.Add(block, size-pages)),
	}
	*r.junk = 0
	for filled, i := unsafe.Slice(r.filled, pages), uint64(0); i < pages; i++ {
		filled[i] = r.executable
	}
	if w.Executable {
		e.FillWithTraps(w.Start, view(r.bytes, &r))
		copy(view(r.fetched, &r), view(r.bytes, &r))
	}
	return r, nil
}

// attachEarly tells Unicorn of what the hooks cannot add on first use: executable memory,
// and the top page, which version 2.1 then takes for an empty entry of its TLB.
func (e *Engine) attachEarly() error {
	for i := range e.regions.Items() {
		if r := &e.regions.Items()[i]; !bool(r.attached) && (bool(r.executable) || r.start+r.size == 0) {
			if err := check("map memory", C.region_attach(e.c, r)); err != nil {
				return fmt.Errorf("%w (%#x bytes at %#x)", err, r.size, r.start)
			}
		}
	}
	return nil
}

// FillWithTraps fills the memory of an address with traps, which are aligned to their size.
func (e *Engine) FillWithTraps(address uint64, memory []byte) {
	if len(memory) == 0 {
		return
	}
	phase := address % uint64(len(e.trap))
	n := copy(memory, e.trap[phase:])
	n += copy(memory[n:], e.trap[:phase])
	for n < len(memory) {
		n += copy(memory[n:], memory[:n])
	}
}

// Bytes returns the host's view of guest memory, or nil if it is not all in one region. A change to code needs Publish.
func (e *Engine) Bytes(address uint64, size int) (memory []byte, executable bool) {
	r, offset := e.find(address, size)
	if r == nil {
		return nil, false
	}
	if slices.Contains(filledPages(r, offset, size), false) {
		C.region_fill(r, C.uint64_t(offset), C.uint64_t(size))
	}
	return view(r.bytes, r)[offset:][:size], bool(r.executable)
}

// DiscardData gives all data its first junk again.
func (e *Engine) DiscardData() {
	for i := range e.regions.Items() {
		if r := &e.regions.Items()[i]; !r.executable {
			clear(filledPages(r, 0, int(r.size)))
		}
	}
}

func filledPages(r *C.region, offset uint64, size int) []C.bool {
	return unsafe.Slice(r.filled, r.size/PageSize)[offset/PageSize : (offset+uint64(size)+PageSize-1)/PageSize]
}

// find returns the region that holds size bytes at an address, or nil.
func (e *Engine) find(address uint64, size int) (r *C.region, offset uint64) {
	regions := e.regions.Items()
	if len(regions) == 0 {
		return nil, 0
	}
	if r = &regions[e.c.last_region]; address-uint64(r.start) >= uint64(r.size) {
		i := sort.Search(len(regions)-1, func(i int) bool { return uint64(regions[i+1].start) > address })
		e.c.last_region, r = C.size_t(i), &regions[i]
	}
	if offset = address - uint64(r.start); uint64(size) > uint64(r.size) || offset > uint64(r.size)-uint64(size) {
		return nil, 0
	}
	return r, offset
}
