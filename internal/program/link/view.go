package link

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/program/image"
	"github.com/stubcheck/stubcheck/internal/program/objfile"
	"github.com/stubcheck/stubcheck/internal/program/relocation"
)

// view is a program as one stub sees it, and is that stub's image.Program.
type view struct {
	*program
	threadLocals map[string]int64
	target       image.Ref // is taken to be there, even if it is weak
}

// view returns the program of the linker's function. With a stated base, that lies where its excerpt does.
func (l *linker) view() (*view, error) {
	given := stated{symbols: l.Symbols}
	if section := l.main.section; l.Base != 0 {
		given.section, given.start = section, l.Base+uint64(l.main.offset)-l.main.start
		bias := given.start - section.Address
		switch {
		case given.start > l.Base+uint64(l.main.offset) || given.start == 0:
			return nil, fmt.Errorf("the base %#x leaves no room for the %d bytes before the function", l.Base, l.main.start)
		case l.object.Fixed && bias != 0:
			return nil, fmt.Errorf("the program is linked to run only with this function at %#x; leave out the base", section.Address+l.main.start)
		case l.object.Linked && bias%pageSize != 0:
			return nil, fmt.Errorf("a linked file moves only by whole pages, so the base must end in %#03x", (section.Address+l.main.start)%pageSize)
		}
	}
	target := l.object
	if l.target != nil {
		target = cmp.Or(l.target.Object, target)
	}
	p, err := l.file.programFor(l.object, target, l.Link, given)
	if err != nil {
		return nil, err
	}
	v := &view{program: p, threadLocals: map[string]int64{}}
	maps.Copy(v.threadLocals, l.ThreadLocals)
	maps.Copy(v.threadLocals, l.object.ThreadLocals)
	return v, nil
}

// No field is wider.
const widestField = 8

func (v *view) Fixups(all []image.Fixup, at image.Address, size int) []image.Fixup {
	in := v.partAt(at)
	if in == nil {
		return all
	}
	if s := v.slotAt(in, at); s != nil {
		return append(all, v.fixup(&s.content, in.object, s.Start, &s.Module))
	}
	start := uint64(at - in.start)
	if in.section == nil || start >= in.size {
		return all
	}
	end := start + uint64(size)
	relocations, err := in.section.RelocationsIn(start-min(start, widestField), end)
	if _, missing := in.section.Bytes(start, min(end, in.size)); err == nil && !in.section.Zeroed {
		err = missing
	}
	if err != nil {
		return append(all, image.Fixup{Field: relocation.Field{Size: size}, At: at, Problem: fmt.Errorf("in %s, %w", v.nameOf(in.object), err)})
	}
	if copied := in.section.CopyAt(start); copied != nil {
		return v.copiedFixups(all, in, copied, start, end)
	}
	first := len(all)
	all = slices.Grow(all, len(relocations))
	for i := range relocations {
		r := &relocations[i]
		if r.Copy && r.Offset > start && in.section.CopyAt(r.Offset) == r {
			return v.copiedFixups(all, in, r, r.Offset, end)
		}
		f := v.fixup(r, in.object, in.start+image.Address(r.Offset), in.module)
		if f.Problem == nil && !in.object.Linked && !r.ViaGOT && !r.ThreadOffset {
			v.route(&f, r, in.section)
		}
		if last := len(all) - 1; last >= first && all[last].At+image.Address(all[last].Size) > f.At {
			f.Problem = errors.New("two relocations share a field")
		}
		if r.Offset+uint64(f.Size) > start {
			all = append(all, f)
		}
	}
	return all
}

// fixup resolves a relocation of an object, whose field lies at an address of a module.
func (v *view) fixup(r *objfile.Relocation, from *objfile.Object, at image.Address, in *image.Module) image.Fixup {
	f := image.Fixup{Field: r.Field, At: at, Sealed: r.Import, Problem: r.Problem}
	if r.Copy {
		f.Size, f.Problem = int(r.Symbol.Size), fmt.Errorf("%s is copied from a library; give that with --link", quoted(r.Symbol.Name))
	}
	if f.Problem != nil {
		f.Size = cmp.Or(f.Size, from.ISA.WordSize()) // no unknown field is wider
		return f
	}
	if f.To, f.Problem = v.value(r, from); f.Problem == nil && r.Minus != nil {
		f.Minus, f.Problem = v.value(&objfile.Relocation{Symbol: r.Minus}, from)
	}
	if s := r.Symbol; s.Raw == "" && s.Value == 0 && !r.ViaGOT && v.placed[s.Section] != nil { // only the addend says which atom is meant
		f.To.Module = v.placeOf(s.Section, uint64(r.Addend+v.bias(r))).Module
	}
	f.ToFragment, f.MinusFragment, f.Addend = v.fragmentOf(r.Symbol, f.To), v.fragmentOf(r.Minus, f.Minus), r.Addend
	if f.To.Address += image.Address(r.Addend); f.Problem == nil && !f.Store(make([]byte, widestField), in, nil) {
		f.Problem = fmt.Errorf("its field cannot reach or encode %s in the layout that stubcheck starts from", quoted(r.Symbol.Name))
	}
	return f
}

// fragmentOf returns the fragment of a symbol that has come to mean an address, or nil if the module there has none.
func (v *view) fragmentOf(s *objfile.Symbol, at image.Ref) *image.Fragment {
	if at.Module == nil || at.Module.Fragments == nil {
		return nil
	}
	return &at.Module.Fragments[v.bind(s).ShrinksBefore]
}

// bias returns what the CPU adds to a field of an instruction that ends with it.
func (v *view) bias(r *objfile.Relocation) int64 {
	if r.Relative && instructionSets.For(v.main.ISA).fromEnd {
		return int64(r.Size)
	}
	return 0
}

// route amends an object's fixup for the code that a linker may put between it and its symbol.
func (v *view) route(f *image.Fixup, r *objfile.Relocation, in *objfile.Section) {
	s := v.bind(r.Symbol)
	isBranch := r.Extensible || r.ViaPLT || in.Executable && r.Relative && instructionSets.For(v.main.ISA).isLongBranch(in.Held()[:min(r.Offset, uint64(len(in.Held())))], r.Size)
	inLibrary := s.Section != nil && s.Section.Object.Linked
	f.Bridged = r.Extensible || isBranch && (inLibrary || s.Kind == objfile.Undefined || s.Kind == objfile.Resolver)
	isWholeAddress := !r.Relative && r.Size == v.main.ISA.WordSize() && !in.Executable // which the loader can fill in
	if inLibrary && s.Section.Executable && !isWholeAddress && (!isBranch || r.Addend+v.bias(r) != 0) && f.To.Address != v.target.Address-image.Address(v.bias(r)) {
		f.Problem = fmt.Errorf("it may get the address of an entry in the PLT in place of %s; go through the GOT", quoted(s.Name))
	}
}

// value returns what a relocation's symbol stands for.
func (v *view) value(r *objfile.Relocation, from *objfile.Object) (image.Ref, error) {
	s := r.Symbol
	switch {
	case r.ViaGOT:
		if slot, ok := v.slotFor(r, from); ok {
			return slot, nil
		}
	case r.ThreadOffset:
		addend := r.Addend
		if s.Name != "" {
			addend = 0
		} else {
			s = threadLocalAt(from, s.Section, s.Value+uint64(addend))
		}
		if offset, known := v.threadLocals[s.Name]; known {
			return image.Ref{Address: image.Address(offset - addend)}, nil
		}
		return image.Ref{}, fmt.Errorf("%s is thread-local, and no context of that name says where it lies", quoted(s.Name))
	}
	ref := v.refer(s, from)
	if isOpen(s) && !v.isStated(s) {
		if b := v.bindingOf(s); b.rival != nil {
			return ref, fmt.Errorf("%s is defined in both %s and %s", quoted(s.Name), v.nameOf(b.found.Object), v.nameOf(b.rival.Object))
		}
	}
	switch s = v.bind(s); {
	case s.Section != nil && s.Section.Unloaded:
		return ref, fmt.Errorf("the section %s is not loaded; declare it with the flag \"a\"", quoted(s.Section.Name))
	case r.ViaGOT || ref == (image.Ref{}) && s.Kind != objfile.Absolute && !v.isStated(r.Symbol):
		return ref, fmt.Errorf("%s is thread-local or in no section, and is reached in a way that is not understood", quoted(s.Name))
	case ref.Module != nil && ref != v.target && v.mayBeNull(s):
		return ref, fmt.Errorf("%s is weak, so it may be null; give the file that has it with --link", quoted(s.Name))
	}
	return ref, nil
}

// copiedFixups appends the fixups from one offset of a section to another, where the first offset is in a copied variable.
func (v *view) copiedFixups(all []image.Fixup, in *part, copied *objfile.Relocation, start, end uint64) []image.Fixup {
	stop := start + min(end-start, copied.Symbol.Size-(start-copied.Offset))
	if all = v.fillCopy(all, in, copied, start, stop); stop < end {
		return v.Fixups(all, in.start+image.Address(stop), int(end-stop))
	}
	return all
}

// fillCopy appends fixups that give a part of a copy the bytes of the library's constant.
func (v *view) fillCopy(all []image.Fixup, in *part, copied *objfile.Relocation, start, stop uint64) []image.Fixup {
	original, _ := v.definition(copied.Symbol, in.object)
	if original == nil || original.Section == nil || original.Section.Writable || original.Size < copied.Symbol.Size || v.placed[original.Section] == nil {
		return append(all, v.fixup(copied, in.object, in.start+image.Address(copied.Offset), in.module))
	}
	from, to := v.placeOf(original.Section, original.Value), in.start+image.Address(copied.Offset)
	for at := from.Address + image.Address(start-copied.Offset); at < from.Address+image.Address(stop-copied.Offset); {
		var b [1]byte
		from.Module.Raw(at, b[:])
		f := image.Fixup{Field: relocation.Pointer(1), At: at, To: image.Ref{Address: image.Address(b[0])}}
		if inner := v.originalFixups(at); len(inner) > 0 {
			f = inner[0]
		}
		at, f.At = f.At+image.Address(f.Size), f.At-from.Address+to
		all = append(all, f)
	}
	return all
}

// originalFixups is Fixups for one byte of what is copied, which may not be a copy itself.
func (v *view) originalFixups(at image.Address) []image.Fixup {
	if in := v.partAt(at); in == nil || in.section == nil || in.section.CopyAt(uint64(at-in.start)) != nil {
		return []image.Fixup{{Field: relocation.Pointer(1), At: at, Problem: objfile.Damaged(errors.New("a copied variable is itself a copy"))}}
	}
	return v.Fixups(nil, at, 1)
}

func (v *view) Detour(at image.Address, inst disasm.Inst) *image.Detour {
	in, set := v.partAt(at), instructionSets.For(v.main.ISA)
	if in == nil || in.section == nil {
		return nil
	}
	if in.section.BindsLazily && !inst.HasDirectTarget() {
		return &set.resolver
	}
	offset := uint64(at - in.start)
	relocations, _ := in.section.RelocationsIn(offset, offset+uint64(inst.Len)) // the instruction's fixups have any error
	if len(relocations) == 0 || !inst.HasDirectTarget() && !relocations[0].ViaPLT {
		return nil
	}
	switch r, s := relocations[0], v.bind(relocations[0].Symbol); {
	case r.NeedsGOTRegister && s.Global && !s.Protected && !r.Symbol.Protected && !v.isStated(r.Symbol):
		plt := set.resolver
		// LLVM writes @PLT in code for a fixed address too.
		plt.GOT, plt.MayBeFixed = image.Ref{Module: v.anchor, Address: v.anchor.Start}, !in.object.NamesGOT
		return &plt
	case s.Section != nil && s.Section.Object != in.object && s.Section.Object.Linked && in.object.Format != COFF:
		return &set.resolver // such a call can only go through a PLT
	case r.Extensible && (s.Section != in.section || in.object.Format != ELF || s.Kind == objfile.Function):
		return &set.veneer
	case r.ViaPLT && (s.Kind == objfile.Resolver || s.Global && !s.Protected && !r.Symbol.Protected):
		return &set.veneer
	}
	return nil
}
