package image

import "slices"

// Window is some code in one segment, linked as in the sample layout. It spares a decoder a search for each instruction.
// The zero value holds none.
type Window struct {
	Module *Module // nil in an image with no Program

	start, size Address
	bytes       []byte
	fixups      []Fixup
	alignment   Address   // of an instruction
	functions   []Address // that start within it, or just after it
}

// WindowAt returns the part of size bytes from start that lies in the segment of an address. It holds none unless that is code.
func (im *Image) WindowAt(at, start Address, size int) Window {
	s := im.segmentAt(at)
	if s == nil || !s.Executable {
		return Window{}
	}
	start, size = max(start, s.Start), int(min(Address(size), s.end()-start)-(max(start, s.Start)-start))
	w := Window{start: start, size: Address(size), alignment: Address(im.ISA.InstructionAlignment())}
	if im.Program == nil {
		w.bytes = s.Bytes[start-s.Start:] // as Instruction has them
		return w
	}
	w.Module, w.fixups, w.functions = im.ModuleAt(at), im.fixups(nil, start, size), im.Program.FunctionsIn(start, size+1)
	if len(w.fixups) == 0 && uint64(len(s.Bytes)) >= s.Size {
		w.bytes = s.Bytes[start-s.Start:][:size]
	} else {
		w.bytes = make([]byte, size)
		w.Module.link(nil, start, w.bytes, w.fixups)
	}
	return w
}

// Holds reports whether an address lies in the window.
func (w *Window) Holds(at Address) bool { return at-w.start < w.size }

// IsCode reports whether an instruction may start there.
func (w *Window) IsCode(at Address) bool { return w.Holds(at) && at&(w.alignment-1) == 0 }

// From returns the bytes from such an address on.
func (w *Window) From(at Address) []byte { return w.bytes[at-w.start:] }

// FixupsIn returns, in order, those that overlap size bytes of the window, or nil.
func (w *Window) FixupsIn(at Address, size int) []Fixup {
	all := w.fixups
	for len(all) > 0 && all[0].At+Address(all[0].Size) <= at {
		all = all[1:]
	}
	for len(all) > 0 && all[len(all)-1].At >= at+Address(size) {
		all = all[:len(all)-1]
	}
	if len(all) == 0 {
		return nil
	}
	return all
}

// StartsFunction reports whether a symbol says that one starts at an address in the window, or just after it in its segment.
func (w *Window) StartsFunction(at Address) bool { return slices.Contains(w.functions, at) }
