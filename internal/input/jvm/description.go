package jvm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/input/jvm/symbols"
)

// Description says which JVM made the wrappers.
type Description struct {
	Java          string // the launcher's path
	Name, Version string
	Flags         []string // as the JVM lists them, so with those from the environment, less those that capture adds
	Release       int      // such as 8 or 17
	Library       *symbols.Library

	isa        cpu.ISA
	knownFlags map[string]uint64
}

func describe(java string, vm *hotSpot, r *report, ownArgs []string) Description {
	d := Description{Java: java, Name: r.properties["java.vm.name"], Version: r.properties["java.vm.version"], knownFlags: vm.flags}
	d.Release, d.isa, d.Library = vm.release, vm.isa, vm.libjvm.Library
	args, count := vm.word(vm.field("Arguments::_jvm_args_array")), vm.int32(vm.field("Arguments::_num_jvm_args"))
	for i := range min(count, maxEntries) {
		if arg := vm.text(args + uint64(i*vm.wordSize())); !slices.Contains(ownArgs, arg) {
			d.Flags = append(d.Flags, arg)
		}
	}
	return d
}

// String returns the name, the version and the flags.
func (d Description) String() string {
	return strings.Join(append([]string{d.Name, d.Version}, d.Flags...), " ")
}

// Warning says why the JVM's routines have no names. It is empty if they have.
func (d Description) Warning() string {
	if d.Library == nil {
		return ""
	}
	status, cause := d.Library.Status()
	switch {
	case status == symbols.Loaded:
		return ""
	case cause != nil:
		return fmt.Sprintf("%s is %s (%v), so its routines have no names", d.Library.Path(), status, cause)
	}
	return fmt.Sprintf("%s is %s, so its routines have no names; install the JDK's debug symbols", d.Library.Path(), status)
}
