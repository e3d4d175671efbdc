package objfile

import (
	"bytes"
	"cmp"
	"debug/elf"
	"math/bits"
	"slices"
	"sort"

	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/program/relocation"
)

// A RISC-V linker may relax an object, by shortening calls and address loads. So the assembler cannot know how many nops an alignment needs.
// It writes as many as could be, and every linker cuts those. This file cuts them as one that relaxes nothing would, and notes where
// another may remove more.

// cutPadding is some nops of an object that are left out.
type cutPadding struct {
	start, end uint64 // in the file's section, of all the nops
	kept       uint64
	totalCut   uint64 // up to end
}

// relaxRISCV cuts a section's padding, and finds its shrinks.
func relaxRISCV(s *Section, entries []elfEntry) {
	slices.SortStableFunc(entries, func(a, b elfEntry) int { return cmp.Compare(a.place, b.place) })
	var code []byte
	var done, cut uint64
	for i, e := range entries {
		add := func(shrink relocation.Shrink) {
			shrink.Offset = e.place - cut
			s.Shrinks, s.uncutShrinks = append(s.Shrinks, shrink), append(s.uncutShrinks, e.place)
		}
		switch size := uint64(e.addend); {
		case e.place < done || e.place > uint64(len(s.data)):
		case elf.R_RISCV(e.typ) == elf.R_RISCV_ALIGN && size > 0 && size <= uint64(len(s.data))-e.place:
			align := uint64(1) << bits.Len64(size) // the nops are a little fewer than that
			kept := min(-(e.place-cut)%align, size)
			if s.Shrinks != nil { // or else nothing before it changes, and so neither does it
				add(relocation.Shrink{Size: kept, Removable: kept, Align: align})
			}
			code = append(append(code, s.data[done:e.place]...), riscvNops(kept)...)
			done, cut = e.place+size, cut+size-kept
			s.paddings = append(s.paddings, cutPadding{e.place, done, kept, cut})
		case !isRelaxable(entries, i) || !mayBeRemoved(e):
		case isRISCVCall(e):
			add(relocation.Shrink{Size: 8, Removable: 6}) // auipc and jalr may become c.j
		default:
			_, length := disasm.ReadRISCV(s.data[e.place:])
			add(relocation.Shrink{Size: uint64(length), Removable: uint64(length)})
		}
	}
	if s.paddings != nil {
		s.data, s.Size = append(code, s.data[done:]...), s.Size-cut
	}
}

// riscvNops starts with a zero if they would not lie where an instruction can.
func riscvNops(size uint64) []byte {
	nop, compressedNop := []byte{0x13, 0, 0, 0}, []byte{1, 0}
	return slices.Concat(make([]byte, size%2), bytes.Repeat(compressedNop, int(size%4/2)), bytes.Repeat(nop, int(size/4)))
}

// afterCuts returns where an offset of the file's section lies once the padding is cut.
func (s *Section) afterCuts(offset uint64) uint64 {
	i := sort.Search(len(s.paddings), func(i int) bool { return s.paddings[i].start >= offset }) - 1
	if i < 0 {
		return offset
	}
	p := s.paddings[i]
	return min(max(offset, p.end), offset+p.end-p.start-p.kept) - p.totalCut
}

// followCuts moves a symbol to where its bytes lie once the padding is cut.
func (s *Symbol) followCuts() {
	in := s.Section
	s.ShrinksBefore, _ = slices.BinarySearch(in.uncutShrinks, s.Value)
	s.Value, s.Size = in.afterCuts(s.Value), in.afterCuts(s.Value+s.Size)-in.afterCuts(s.Value)
}

// isRelaxable reports whether the next entry allows a linker to relax one.
func isRelaxable(entries []elfEntry, i int) bool {
	return i+1 < len(entries) && entries[i+1].place == entries[i].place && elf.R_RISCV(entries[i+1].typ) == elf.R_RISCV_RELAX
}

func isRISCVCall(e elfEntry) bool {
	return elf.R_RISCV(e.typ) == elf.R_RISCV_CALL || elf.R_RISCV(e.typ) == elf.R_RISCV_CALL_PLT
}

// mayBeRemoved reports whether relaxing an entry can remove its instruction. A lower half always stays.
func mayBeRemoved(e elfEntry) bool {
	switch elf.R_RISCV(e.typ) {
	case elf.R_RISCV_LO12_I, elf.R_RISCV_LO12_S, elf.R_RISCV_PCREL_LO12_I, elf.R_RISCV_PCREL_LO12_S, elf.R_RISCV_TPREL_LO12_I, elf.R_RISCV_TPREL_LO12_S:
		return false
	case elf.R_RISCV_GOT_HI20: // it goes only if its symbol is a small number
		return e.target == nil || e.target.Kind == Absolute || e.target.Kind == Undefined && e.target.Weak
	case elf.R_RISCV_PCREL_HI20: // it goes only if gp reaches its symbol, and linkers never reach code through gp
		return e.target == nil || e.target.Section == nil || !e.target.Section.Executable
	}
	return true
}
