package jvm

import (
	"fmt"
	"strings"

	"github.com/stubcheck/stubcheck/internal/input/jvm/symbols"
)

// namer goes between a process's addresses and their names.
type namer struct {
	symbols *symbols.Table
	libjvm  symbols.Mapping
	names   map[uint64]string
	uses    map[string]int
}

func newNamer(table *symbols.Table, inLibjvm uint64) namer {
	libjvm, _ := table.MappingOf(inLibjvm)
	return namer{table, libjvm, map[uint64]string{}, map[string]int{}}
}

// name gives each address a name of its own, although overloads and blobs can share one.
func (n *namer) name(address uint64) string {
	if _, known := n.names[address]; !known {
		n.setName(address, n.symbols.Lookup(address).String())
	}
	return n.names[address]
}

func (n *namer) setName(address uint64, name string) {
	if n.uses[name]++; n.uses[name] > 1 {
		name = fmt.Sprintf("%s#%d", name, n.uses[name])
	}
	n.names[address] = name
}

func (n *namer) hasSymbols() bool {
	if n.libjvm.Library == nil {
		return false
	}
	status, _ := n.libjvm.Status()
	return status == symbols.Loaded
}

// symbol returns the address of the first of some names that libjvm's symbol table has.
func (vm *hotSpot) symbol(names ...string) uint64 {
	for _, name := range names {
		if address, found := vm.libjvm.Find(name); found {
			return address
		}
	}
	vm.lacks("the symbol " + strings.Join(names, " or "))
	return 0
}

// nameLoopPolls leaves their shared name to just that one of the handlers of polls which serves a return.
// The address is that of its blob, whose header lies before its code.
func nameLoopPolls(blobs []symbols.Blob, returnHandler uint64) {
	const shared = "SafepointBlob"
	nearest := ^uint64(0)
	for _, b := range blobs {
		if b.Name == shared && b.Start >= returnHandler {
			nearest = min(nearest, b.Start)
		}
	}
	for i, b := range blobs {
		if b.Name == shared && b.Start != nearest {
			blobs[i].Name += " of a loop"
		}
	}
}
