package objfile

import (
	"cmp"
	"debug/elf"
	"math/bits"
	"slices"

	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/program/relocation"
)

// shrinksOf returns, in order, the places at which a linker that relaxes a section's code may remove bytes.
func shrinksOf(section *Section, entries []elfEntry) (all []relocation.Shrink) {
	const callSize = 8 // of auipc and jalr
	for i, e := range entries {
		before := entries[max(i-1, 0)]
		switch typ := elf.R_RISCV(e.typ); {
		case typ == elf.R_RISCV_ALIGN: // its nops are too many already, or may come to be
			if len(all) > 0 || (e.place+uint64(e.addend))&(1<<bits.Len64(uint64(e.addend))-1) != 0 {
				all = append(all, relocation.Shrink{Offset: e.place, Size: min(uint64(e.addend), section.Size), IsPadding: true})
			}
		case typ != elf.R_RISCV_RELAX || !mayBeRemoved(before):
		case elf.R_RISCV(before.typ) == elf.R_RISCV_CALL || elf.R_RISCV(before.typ) == elf.R_RISCV_CALL_PLT:
			all = append(all, relocation.Shrink{Offset: e.place, Size: callSize})
		default:
			_, length := disasm.ReadRISCV(window(section.data, e.place, callSize))
			all = append(all, relocation.Shrink{Offset: e.place, Size: uint64(length)})
		}
	}
	slices.SortStableFunc(all, func(a, b relocation.Shrink) int { return cmp.Compare(a.Offset, b.Offset) })
	return all
}

// mayBeRemoved reports whether relaxing an entry can remove its instruction. A lower half stays, and code is not reached through gp.
func mayBeRemoved(e elfEntry) bool {
	switch elf.R_RISCV(e.typ) {
	case elf.R_RISCV_LO12_I, elf.R_RISCV_LO12_S, elf.R_RISCV_PCREL_LO12_I, elf.R_RISCV_PCREL_LO12_S, elf.R_RISCV_TPREL_LO12_I, elf.R_RISCV_TPREL_LO12_S:
		return false
	case elf.R_RISCV_PCREL_HI20:
		return e.target.Section == nil || !e.target.Section.Executable
	}
	return true
}
