package stub

import (
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/signature"
)

// maxObjectSize bounds an object file, debugging information and all.
const maxObjectSize = 64 << 20

// ELFOptions holds what an object file cannot say for itself.
type ELFOptions struct {
	Signature signature.Signature
	// Target must have the object's instruction set. The zero value stands for the first known target that has.
	Target callconv.Target
	// Base is the address of .text; 0 stands for DefaultBase.
	Base uint64
	// Symbols gives routines their addresses. Unless named here, get_utf and ic_miss
	// go on the page after the code, where even arm64's conditional branches reach them.
	Symbols map[Symbol]uint64
}

// ReadELF links a relocatable object into a probe wrapper. Its .text starts with the unverified entry,
// and the labels verified_entry, patch_offset and, optionally, frame_complete give the offsets.
// Read-only sections that the code refers to follow it in the stub's Code. Errors start with name.
func ReadELF(name string, r io.Reader, opts ELFOptions) (*Stub, error) {
	s, err := readELF(r, opts)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return s, nil
}

func readELF(r io.Reader, opts ELFOptions) (*Stub, error) {
	obj, err := openObject(r)
	if err != nil {
		return nil, err
	}
	s := &Stub{Kind: DTrace, Signature: opts.Signature, Base: cmp.Or(opts.Base, DefaultBase)}
	if s.Target, err = chooseTarget(obj.machine.isa, opts.Target); err != nil {
		return nil, err
	}
	if s.VerifiedEntry, err = obj.label("verified_entry"); err != nil {
		return nil, err
	}
	if s.PatchOffset, err = obj.label("patch_offset"); err != nil {
		return nil, err
	}
	if complete, err := obj.label("frame_complete"); err == nil {
		s.FrameComplete = &complete
	} else if !errors.Is(err, errNoLabel) {
		return nil, err
	}
	if err := link(obj, s, opts.Symbols); err != nil {
		return nil, err
	}
	if err := s.Validate(); err != nil {
		return nil, err
	}
	return s, nil
}

func chooseTarget(isa cpu.ISA, wanted callconv.Target) (callconv.Target, error) {
	if wanted.ISA == isa {
		return wanted, nil
	}
	targets := callconv.Targets()
	usual := targets[slices.IndexFunc(targets, func(t callconv.Target) bool { return t.ISA == isa })]
	if wanted.ISA != 0 {
		return wanted, fmt.Errorf("the object holds %s code, but the target is %s", usual.Name, wanted.Name)
	}
	return usual, nil
}

// object is a relocatable ELF file for a known instruction set.
type object struct {
	*elf.File
	machine machine
	symbols []elf.Symbol // numbered as relocations number them
	text    elf.SectionIndex
}

func openObject(r io.Reader) (*object, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxObjectSize+1))
	switch {
	case err != nil:
		return nil, err
	case !bytes.HasPrefix(data, []byte(elf.ELFMAG)):
		return nil, errors.New("not an ELF object; assemble for a Linux target, even a stub meant for Windows")
	case len(data) > maxObjectSize:
		return nil, errors.New("the object is over the limit of 64 MiB")
	}
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return nil, damaged(err)
	}
	if file.Type != elf.ET_REL {
		return nil, fmt.Errorf("this is a linked program or library (%v); give the object that `as` or `clang -c` wrote", file.Type)
	}
	obj := &object{File: file}
	var known bool
	if obj.machine, known = machines[machineID{file.Machine, file.Class}]; !known || file.Data != elf.ELFDATA2LSB {
		return nil, fmt.Errorf("the object is for %v (%v, %v), not for i386, x86-64 or little-endian arm64", file.Machine, file.Class, file.Data)
	}
	text := slices.IndexFunc(file.Sections, func(s *elf.Section) bool { return s.Name == ".text" && s.Size > 0 })
	if text <= 0 {
		return nil, errors.New("there is no code in the section .text")
	}
	obj.text = elf.SectionIndex(text)
	symbols, err := file.Symbols()
	if err != nil && !errors.Is(err, elf.ErrNoSymbols) {
		return nil, damaged(err)
	}
	// A relocation without a symbol refers to an absolute address.
	obj.symbols = append([]elf.Symbol{{Section: elf.SHN_ABS}}, symbols...)
	return obj, nil
}

func damaged(err error) error { return fmt.Errorf("the object is truncated or damaged: %w", err) }

// contents returns a section's bytes, which take no more room than the file does.
func (o *object) contents(section *elf.Section) ([]byte, error) {
	if section.ReaderAt == nil || section.Type == elf.SHT_NOBITS {
		return nil, fmt.Errorf("section %.200q is compressed or has no contents", section.Name)
	}
	data, err := io.ReadAll(io.NewSectionReader(section, 0, int64(section.FileSize)))
	if err != nil || uint64(len(data)) != section.FileSize {
		return nil, damaged(fmt.Errorf("section %.200q ends early", section.Name))
	}
	return data, nil
}

var errNoLabel = errors.New("is missing")

// label returns the offset that a local or global label marks in .text.
func (o *object) label(name string) (int, error) {
	i := slices.IndexFunc(o.symbols, func(s elf.Symbol) bool { return s.Name == name && s.Section != elf.SHN_UNDEF })
	if i < 0 {
		return 0, fmt.Errorf("the label %s %w; write `%[1]s:` before its instruction", name, errNoLabel)
	}
	switch label, size := o.symbols[i], o.Sections[o.text].Size; {
	case label.Section != o.text && label.Section != elf.SHN_ABS:
		return 0, fmt.Errorf("the label %s is not in the section .text", name)
	case label.Value >= size:
		return 0, fmt.Errorf("the label %s, at %d, is outside the code, which has %d bytes", name, label.Value, size)
	default:
		return int(label.Value), nil
	}
}
