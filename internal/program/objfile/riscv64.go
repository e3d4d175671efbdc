package objfile

import (
	"debug/elf"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/program/relocation"
)

// These are later than debug/elf.
const (
	riscvIRelative elf.R_RISCV = 58
	riscvPLT32     elf.R_RISCV = 59
)

func init() {
	// The GOT has plain R_RISCV_64, so no type is for imported data alone.
	loader := elfLoaderTypes[elf.R_RISCV]{elf.R_RISCV_RELATIVE, elf.R_RISCV_JUMP_SLOT, elf.R_RISCV_JUMP_SLOT, riscvIRelative, elf.R_RISCV_TLS_TPREL64, elf.R_RISCV_COPY}
	machines.Add(cpu.RISCV64, &machine{isa: cpu.RISCV64, elf: elfMachine{
		number: elf.EM_RISCV, class: elf.ELFCLASS64, threadLocalsFollow: true, checkABI: checkRISCVABI, join: joinRISCV, relax: relaxRISCV,
		elfTypes: newELFTypes(cpu.RISCV64, loader, nil, nil, map[elf.R_RISCV]relocation.Field{
			elf.R_RISCV_64:           relocation.Absolute64,
			elf.R_RISCV_32:           relocation.Absolute32,
			elf.R_RISCV_32_PCREL:     relocation.Relative32,
			riscvPLT32:               relocation.Relative32,
			elf.R_RISCV_BRANCH:       relocation.RISCVBranch,
			elf.R_RISCV_JAL:          relocation.RISCVJump,
			elf.R_RISCV_RVC_BRANCH:   relocation.RISCVCompressedBranch,
			elf.R_RISCV_RVC_JUMP:     relocation.RISCVCompressedJump,
			elf.R_RISCV_CALL:         relocation.RISCVCall,
			elf.R_RISCV_CALL_PLT:     relocation.RISCVCall,
			elf.R_RISCV_HI20:         relocation.RISCVUpper,
			elf.R_RISCV_LO12_I:       relocation.RISCVLower,
			elf.R_RISCV_LO12_S:       relocation.RISCVLowerOfStore,
			elf.R_RISCV_PCREL_HI20:   relocation.RISCVRelativeUpper,
			elf.R_RISCV_GOT_HI20:     relocation.RISCVRelativeUpper.GOT(),
			elf.R_RISCV_TLS_GOT_HI20: relocation.RISCVRelativeUpper.GOT().Thread(),
			elf.R_RISCV_PCREL_LO12_I: relocation.RISCVLower,
			elf.R_RISCV_PCREL_LO12_S: relocation.RISCVLowerOfStore,
			elf.R_RISCV_TPREL_HI20:   relocation.RISCVUpper.Thread(),
			elf.R_RISCV_TPREL_LO12_I: relocation.RISCVLower.Thread(),
			elf.R_RISCV_TPREL_LO12_S: relocation.RISCVLowerOfStore.Thread(),
		}),
	}})
}

func checkRISCVABI(class elf.Class, flags uint32) error {
	const floatABI, doubleFloat, embedded = 0x6, 0x4, 0x8
	switch {
	case class != elf.ELFCLASS64:
		return errors.New("the object is for 32-bit RISC-V, and stubcheck knows only RV64")
	case flags&embedded != 0:
		return errors.New("the object is for RV64E, and stubcheck knows only the ABI lp64d")
	case flags&floatABI != doubleFloat:
		name := [...]string{"soft-float ABI lp64", "single-float ABI lp64f", 3: "quad-float ABI lp64q"}[flags&floatABI>>1]
		return fmt.Errorf("the object is for RISC-V's %s, and stubcheck knows only lp64d; build it with -march=rv64gc -mabi=lp64d", name)
	}
	return nil
}

// riscvDifferences has each two types that put one address less another into a field.
// Code widens an entry of a jump table by its sign, and every code model keeps it in that range.
var riscvDifferences = map[[2]elf.R_RISCV]relocation.Field{
	{elf.R_RISCV_SET6, elf.R_RISCV_SUB6}:   relocation.RISCVLow6,
	{elf.R_RISCV_SET8, elf.R_RISCV_SUB8}:   relocation.Pointer(1),
	{elf.R_RISCV_SET16, elf.R_RISCV_SUB16}: relocation.Pointer(2),
	{elf.R_RISCV_SET32, elf.R_RISCV_SUB32}: relocation.Absolute32Signed,
	{elf.R_RISCV_ADD8, elf.R_RISCV_SUB8}:   relocation.Pointer(1),
	{elf.R_RISCV_ADD16, elf.R_RISCV_SUB16}: relocation.Pointer(2),
	{elf.R_RISCV_ADD32, elf.R_RISCV_SUB32}: relocation.Absolute32Signed,
	{elf.R_RISCV_ADD64, elf.R_RISCV_SUB64}: relocation.Absolute64,
}

// joinRISCV gives an object one relocation for each field. The marks that allow relaxation become a part of that.
func joinRISCV(section *Section, entries []elfEntry, alone []Relocation) (all []Relocation) {
	for i := range alone {
		r := &alone[i]
		r.Relaxable = isRelaxable(entries, i) && (r.IsLowerHalf() || r.IsUpperHalf() && mayBeRemoved(entries[i]))
	}
	uppers := riscvUppers(alone)
	isLow := sync.OnceValue(func() bool { return !section.Executable && isForLowAddresses(section.Object) })
	for i := 0; i < len(entries); i++ {
		e, r, typ := entries[i], alone[i], elf.R_RISCV(entries[i].typ)
		if !e.hasAddend {
			r.Problem = fmt.Errorf("%v has its addend outside a RELA section", typ)
		}
		switch typ {
		case elf.R_RISCV_RELAX, elf.R_RISCV_ALIGN:
			continue
		case elf.R_RISCV_TPREL_ADD:
			if !isRelaxable(entries, i) {
				continue
			}
			r = Relocation{Field: relocation.RISCVAddsThread, Offset: e.place, Symbol: e.target, Addend: e.addend}
		case elf.R_RISCV_CALL, elf.R_RISCV_CALL_PLT: // auipc and jalr
			all = append(all, r)
			r.Field, r.Offset = relocation.RISCVLower.LowerOf(r.Field, -4), r.Offset+4
			r.Relaxable = alone[i].Relaxable
		case elf.R_RISCV_PCREL_LO12_I, elf.R_RISCV_PCREL_LO12_S:
			r = uppers.lowerHalf(r, section)
		case elf.R_RISCV_32:
			if isLow() {
				r.Field = relocation.Absolute32Signed
			}
		case elf.R_RISCV_GOT_HI20, elf.R_RISCV_TLS_GOT_HI20:
			if r.Addend != 0 {
				r.Problem = fmt.Errorf("%v has the addend %d, which the ABI forbids", typ, r.Addend)
			}
		}
		if i+1 < len(entries) && entries[i+1].place == e.place {
			if field, isPair := riscvDifferences[[2]elf.R_RISCV{typ, elf.R_RISCV(entries[i+1].typ)}]; isPair {
				i++
				r = Relocation{Field: field, Offset: e.place, Symbol: e.target, Addend: e.addend - entries[i].addend, Minus: entries[i].target}
				if typ <= elf.R_RISCV_ADD64 {
					r.Addend += relocation.LoadSigned(window(section.data, e.place, uint64(field.Size)))
				}
			}
		}
		all = append(all, r)
	}
	return all
}

// isForLowAddresses reports whether an object's code loads addresses with lui. It is then of the code model medlow,
// under which the whole program lies in the lowest 2 GiB.
func isForLowAddresses(o *Object) bool {
	return slices.ContainsFunc(o.Sections, func(s *Section) bool {
		if !s.Executable {
			return false
		}
		relocations, _ := s.Relocations() // a proof that comes there gets the error
		return slices.ContainsFunc(relocations, func(r Relocation) bool { return r.IsUpperHalf() && !r.Relative && !r.ThreadOffset })
	})
}

// upperHalves are the relocations of auipc, by offset.
type upperHalves map[uint64]*Relocation

func riscvUppers(alone []Relocation) upperHalves {
	uppers := upperHalves{}
	for i, r := range alone {
		if r.IsHalf() && r.Relative && !r.ViaPLT {
			uppers[r.Offset] = &alone[i]
		}
	}
	return uppers
}

// lowerHalf completes a %pcrel_lo, whose symbol only marks the auipc that has the real one.
func (uppers upperHalves) lowerHalf(lower Relocation, section *Section) Relocation {
	upper := uppers[lower.Symbol.Value]
	switch {
	case upper == nil || lower.Symbol.Section != section:
		lower.Problem = errors.New("%pcrel_lo names no auipc of its section whose relocation is understood")
	case lower.Addend != 0:
		lower.Problem = fmt.Errorf("%%pcrel_lo has the addend %d, on whose meaning linkers differ", lower.Addend)
	default:
		lower.Field, lower.Symbol, lower.Addend = lower.LowerOf(upper.Field, int64(upper.Offset-lower.Offset)), upper.Symbol, upper.Addend
		lower.Relaxable = lower.Relaxable && upper.Relaxable
	}
	return lower
}
