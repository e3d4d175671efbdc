package stub

import (
	"debug/elf"
	"encoding/binary"

	"github.com/stubcheck/stubcheck/cpu"
)

const gotEntrySize = 8

// relocation says how an address gets into a field of the code.
type relocation struct {
	size    int  // of the field, in bytes
	viaGOT  bool // the target is a slot that holds the address
	measure func(target, place uint64) int64
	fits    func(value int64) bool
	spread  func(value uint64) uint64 // moves a value's bits to their places in the field
}

func (r relocation) store(field []byte, value int64) {
	merged := load(field)&^r.spread(^uint64(0)) | r.spread(uint64(value))
	copy(field, binary.LittleEndian.AppendUint64(nil, merged))
}

func (r relocation) got() relocation {
	r.viaGOT = true
	return r
}

func absolute(target, _ uint64) int64     { return int64(target) }
func relative(target, place uint64) int64 { return int64(target - place) }
func pages(target, place uint64) int64    { return int64(target>>12 - place>>12) }

func always(int64) bool { return true }

func signed(bits int) func(int64) bool {
	return func(v int64) bool { return v>>(bits-1) == v>>63 }
}

func unsigned(bits int) func(int64) bool {
	return func(v int64) bool { return v>>bits == 0 }
}

// bitField takes count bits from bit from, and puts them at bit to.
func bitField(from, count, to int) func(uint64) uint64 {
	return func(v uint64) uint64 { return v >> from & (1<<count - 1) << to }
}

// whole fills a field of size bytes.
func whole(size int, measure func(target, place uint64) int64, fits func(int64) bool) relocation {
	return relocation{size: size, measure: measure, fits: fits, spread: bitField(0, 8*size, 0)}
}

// wordOffset is the distance, in instructions, of an arm64 branch or literal load.
func wordOffset(bits, to int) relocation {
	fits := func(v int64) bool { return v%4 == 0 && signed(bits+2)(v) }
	return relocation{size: 4, measure: relative, fits: fits, spread: bitField(2, bits, to)}
}

// adr is the split immediate of adr and adrp.
func adr(measure func(target, place uint64) int64) relocation {
	spread := func(v uint64) uint64 { return bitField(0, 2, 29)(v) | bitField(2, 19, 5)(v) }
	return relocation{size: 4, measure: measure, fits: signed(21), spread: spread}
}

// low12 is the offset within a page, for an access of 1<<scale bytes.
func low12(scale int) relocation {
	fits := func(v int64) bool { return v&(1<<scale-1) == 0 }
	return relocation{size: 4, measure: absolute, fits: fits, spread: bitField(scale, 12-scale, 10)}
}

// movw is one 16-bit group of an address, for movz or movk.
func movw(group int, fits func(int64) bool) relocation {
	return relocation{size: 4, measure: absolute, fits: fits, spread: bitField(16*group, 16, 5)}
}

type machineID struct {
	machine elf.Machine
	class   elf.Class
}

// machine is an instruction set as ELF knows it.
type machine struct {
	isa         cpu.ISA
	relocations map[uint32]relocation
	name        func(number uint32) string
}

func newMachine[R interface {
	~int
	String() string
}](isa cpu.ISA, table map[R]relocation) machine {
	m := machine{isa, map[uint32]relocation{}, func(number uint32) string { return R(number).String() }}
	for number, r := range table {
		m.relocations[uint32(number)] = r
	}
	return m
}

var machines = map[machineID]machine{
	{elf.EM_386, elf.ELFCLASS32}: newMachine(cpu.I386, map[elf.R_386]relocation{
		elf.R_386_32:    whole(4, absolute, always), // addresses wrap around
		elf.R_386_PC32:  whole(4, relative, always),
		elf.R_386_PLT32: whole(4, relative, always),
		elf.R_386_PC8:   whole(1, relative, signed(8)),
	}),
	{elf.EM_X86_64, elf.ELFCLASS64}: newMachine(cpu.AMD64, map[elf.R_X86_64]relocation{
		elf.R_X86_64_64:            whole(8, absolute, always),
		elf.R_X86_64_32:            whole(4, absolute, unsigned(32)),
		elf.R_X86_64_32S:           whole(4, absolute, signed(32)),
		elf.R_X86_64_PC64:          whole(8, relative, always),
		elf.R_X86_64_PC32:          whole(4, relative, signed(32)),
		elf.R_X86_64_PLT32:         whole(4, relative, signed(32)),
		elf.R_X86_64_PC8:           whole(1, relative, signed(8)),
		elf.R_X86_64_GOTPCREL:      whole(4, relative, signed(32)).got(),
		elf.R_X86_64_GOTPCRELX:     whole(4, relative, signed(32)).got(),
		elf.R_X86_64_REX_GOTPCRELX: whole(4, relative, signed(32)).got(),
	}),
	{elf.EM_AARCH64, elf.ELFCLASS64}: newMachine(cpu.ARM64, map[elf.R_AARCH64]relocation{
		elf.R_AARCH64_ABS64:               whole(8, absolute, always),
		elf.R_AARCH64_ABS32:               whole(4, absolute, unsigned(32)),
		elf.R_AARCH64_PREL64:              whole(8, relative, always),
		elf.R_AARCH64_PREL32:              whole(4, relative, signed(32)),
		elf.R_AARCH64_CALL26:              wordOffset(26, 0),
		elf.R_AARCH64_JUMP26:              wordOffset(26, 0),
		elf.R_AARCH64_CONDBR19:            wordOffset(19, 5),
		elf.R_AARCH64_TSTBR14:             wordOffset(14, 5),
		elf.R_AARCH64_LD_PREL_LO19:        wordOffset(19, 5),
		elf.R_AARCH64_ADR_PREL_LO21:       adr(relative),
		elf.R_AARCH64_ADR_PREL_PG_HI21:    adr(pages),
		elf.R_AARCH64_ADD_ABS_LO12_NC:     low12(0),
		elf.R_AARCH64_LDST8_ABS_LO12_NC:   low12(0),
		elf.R_AARCH64_LDST16_ABS_LO12_NC:  low12(1),
		elf.R_AARCH64_LDST32_ABS_LO12_NC:  low12(2),
		elf.R_AARCH64_LDST64_ABS_LO12_NC:  low12(3),
		elf.R_AARCH64_LDST128_ABS_LO12_NC: low12(4),
		elf.R_AARCH64_MOVW_UABS_G0:        movw(0, unsigned(16)),
		elf.R_AARCH64_MOVW_UABS_G1:        movw(1, unsigned(32)),
		elf.R_AARCH64_MOVW_UABS_G2:        movw(2, unsigned(48)),
		elf.R_AARCH64_MOVW_UABS_G3:        movw(3, always),
		elf.R_AARCH64_MOVW_UABS_G0_NC:     movw(0, always),
		elf.R_AARCH64_MOVW_UABS_G1_NC:     movw(1, always),
		elf.R_AARCH64_MOVW_UABS_G2_NC:     movw(2, always),
		elf.R_AARCH64_GOT_LD_PREL19:       wordOffset(19, 5).got(),
		elf.R_AARCH64_ADR_GOT_PAGE:        adr(pages).got(),
		elf.R_AARCH64_LD64_GOT_LO12_NC:    low12(3).got(),
	}),
}
