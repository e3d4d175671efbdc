// Package symbols names the addresses of a process, from its libraries' ELF symbol tables and its named blobs of code.
//
// It is made for a few look-ups in large tables: it reads a library when an address first falls
// in it, scans instead of sorting, and demangles only the name that it returns.
package symbols

import (
	"fmt"
	"path/filepath"
)

// Location is an address as a person would spell it.
type Location struct {
	Name   string // of a symbol, a blob or, failing both, a library's file; empty if nothing holds the address
	Offset uint64 // from the start of Name, or else the address itself
}

// String returns a form such as "Threads::add", "libjvm.so+0x1234" or "0x7f001234".
func (l Location) String() string {
	switch {
	case l.Name == "":
		return fmt.Sprintf("%#x", l.Offset)
	case l.Offset == 0:
		return l.Name
	}
	return fmt.Sprintf("%s+%#x", l.Name, l.Offset)
}

// Blob is a named range of generated code. Blobs may nest.
type Blob struct {
	Name        string
	Start, Size uint64
}

// Mapping says where a process loaded a library.
type Mapping struct {
	*Library
	Base, Size uint64 // Base is added to the addresses in the file
}

// Table describes one process. Once filled, it is safe for concurrent use.
type Table struct {
	Blobs    []Blob
	Mappings []Mapping
}

// Lookup names an address after the smallest blob or symbol that holds it.
func (t *Table) Lookup(address uint64) Location {
	var best *Blob
	for i, b := range t.Blobs {
		if address-b.Start < b.Size && (best == nil || b.Size < best.Size) {
			best = &t.Blobs[i]
		}
	}
	if best != nil {
		return Location{best.Name, address - best.Start}
	}
	m, found := t.MappingOf(address)
	if !found {
		return Location{Offset: address}
	}
	if location, found := m.contents().lookup(address - m.Base); found {
		return location
	}
	return Location{filepath.Base(m.Path()), address - m.Base}
}

// MappingOf returns the mapping that holds an address.
func (t *Table) MappingOf(address uint64) (Mapping, bool) {
	for _, m := range t.Mappings {
		if address-m.Base < m.Size {
			return m, true
		}
	}
	return Mapping{}, false
}

// Find returns the address of a function or variable, by a name such as "errno" or "Threads::add". Of overloads it takes any.
func (m Mapping) Find(name string) (address uint64, found bool) {
	p := m.place(name)
	if !p.found {
		return 0, false
	}
	return m.Base + p.value, true
}
