package unicorn

/*
#include <stdlib.h>
#include "engine.h"
*/
import "C"

import (
	"slices"
	"unsafe"
)

// Map gives the guest size bytes at start, both multiples of a page, and returns them for the host to use.
func (e *Engine) Map(start, size uint64, executable bool) ([]byte, error) {
	const page = 4096
	var memory unsafe.Pointer
	// The spare page lets the hooks read a whole word at any address of the region.
	if C.posix_memalign(&memory, page, C.size_t(size+page)) != 0 {
		return nil, errNoMemory
	}
	r := C.region{start: C.uint64_t(start), size: C.uint64_t(size), bytes: (*C.uint8_t)(memory), executable: C.bool(executable)}
	if err := e.attach(r); err != nil {
		C.free(memory)
		return nil, err
	}
	e.regions.Append(r)
	return unsafe.Slice((*byte)(memory), size), nil
}

func (e *Engine) attach(r C.region) error {
	// Even code is writable here: the engine checks rights unreliably, so the hooks do it.
	rights := C.uint32_t(C.UC_PROT_READ | C.UC_PROT_WRITE)
	if r.executable {
		rights |= C.UC_PROT_EXEC
	}
	return check("map memory", C.uc_mem_map_ptr(e.c.uc, r.start, C.size_t(r.size), rights, unsafe.Pointer(r.bytes)))
}

// Unmap frees the region that Map made at start.
func (e *Engine) Unmap(start uint64) error {
	regions := e.regions.Items()
	i := slices.IndexFunc(regions, func(r C.region) bool { return uint64(r.start) == start })
	r := regions[i]
	// Translations are filed under the engine's own offsets into memory, which a later region can reuse.
	if r.executable {
		if err := e.ForgetCode(start, int(r.size)); err != nil {
			return err
		}
	}
	if err := check("unmap memory", C.uc_mem_unmap(e.c.uc, r.start, C.size_t(r.size))); err != nil {
		return err
	}
	C.free(unsafe.Pointer(r.bytes))
	e.regions.Resize(len(slices.Delete(regions, i, i+1)))
	return nil
}
