package lift

import (
	"slices"
	"strings"
	"sync"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

func init() {
	models.Add(cpu.RISCV64, &model{
		slots:   slices.Concat(registerSlots(cpu.RISCV64), []SlotInfo{{FPControl, "fcsr", 32}}, exclusiveSlots),
		compile: compileRISCV, lacks: riscvLacks,
	})
}

// riscvForm is a family of words with one meaning. Every one of them is valid.
type riscvForm struct {
	name string
	// bits spells the word from its top bit down, in the fields funct7, rs2, rs1, funct3, rd and opcode. Only 0 and 1 fix a bit.
	bits string
	run  func(riscvStep) (next term.Term)
}

// RISCVFamily is the words w with w&Mask == Pattern. No two families share a word.
type RISCVFamily struct {
	Name          string
	Mask, Pattern uint32

	run func(riscvStep) term.Term
}

// RISCVFamilies lists what is modelled, so that tests can reach all of it. The result is shared: do not change it.
var RISCVFamilies = sync.OnceValue(func() (families []RISCVFamily) {
	for _, form := range slices.Concat(riscvIntegerForms, riscvBitForms, riscvJumpForms, riscvMemoryForms, riscvFloatForms, riscvCSRForms) {
		mask, pattern := fixedBits(form.bits)
		families = append(families, RISCVFamily{form.name, mask, pattern, form.run})
	}
	return families
})

func compileRISCV(inst *Inst, _ *disasm.Set, code []byte) {
	w, length := disasm.ReadRISCV(code)
	for _, family := range RISCVFamilies() {
		if uint32(w)&family.Mask == family.Pattern {
			order := riscvOrder(w)
			disturbs, spoilsRetry := order&Atomic == 0 && !w.KeepsReservation(), order&Atomic == 0 && !w.SuitsRetry()
			inst.run = func(x step) term.Term {
				if disturbs {
					x.disturbMonitor()
				}
				if x.mayBeRetrying() {
					x.state.retry.add(x.pc, length, spoilsRetry)
				}
				return family.run(riscvStep{x, w, uint8(length), order})
			}
			if inst.Order = order; order&Atomic != 0 {
				inst.Sight = SeesExtendedState
			}
			return
		}
	}
}

func riscvLacks(set *disasm.Set, code []byte) string {
	switch w, _ := disasm.ReadRISCV(code); {
	case w.IsVector():
		return noModelOf("RISC-V's vector extension")
	case strings.HasPrefix(set.Format(code, 0, nil), "csr"), strings.HasPrefix(set.Format(code, 0, nil), "rd"):
		return noModelOf("control and status registers, but for fcsr, frm and fflags")
	}
	return noModelOf("the extension that has this encoding, if any does; it knows RV64GC, Zba, Zbb and Zbs")
}

// riscvStep is a step with its instruction. A compressed one is the word that it stands for.
type riscvStep struct {
	step
	w      disasm.RISCVWord
	length uint8
	order  Order
}

// riscvDoes is for an instruction that falls through.
func riscvDoes(effect func(riscvStep)) func(riscvStep) term.Term {
	return func(x riscvStep) term.Term {
		effect(x)
		return term.None
	}
}

func (x riscvStep) general(number int) term.Term {
	if number == 0 {
		return x.word(0)
	}
	x.state.reads |= 1 << number
	return x.state.slots[number]
}

func (x riscvStep) rs1() term.Term { return x.taken(x.general(x.w.RS1())) }

func (x riscvStep) rs2() term.Term { return x.general(x.w.RS2()) }

// setRD extends a narrow value by its sign.
func (x riscvStep) setRD(value term.Term) {
	if rd := x.w.RD(); rd != 0 {
		x.state.slots[rd] = x.withheld(x.SignExtend(value, 64))
	}
}

// riscvImmediate is where a format has its immediate, and how many low bits it leaves out.
type riscvImmediate struct {
	mask, compressedMask uint64
	shift                int
}

var (
	riscvTypeI = riscvImmediate{mask: 0xfff0_0000}
	riscvTypeS = riscvImmediate{mask: 0xfe00_0f80}
	riscvTypeU = riscvImmediate{mask: 0xffff_f000, shift: 12}
	riscvTypeB = riscvImmediate{mask: 0xfe00_0f80, compressedMask: 0x1c7c, shift: 1}
	riscvTypeJ = riscvImmediate{mask: 0xffff_f000, compressedMask: 0x1ffc, shift: 1}
)

// linkedImmediate returns what a relocation makes of the immediate, or None if there is none.
func (x riscvStep) linkedImmediate(format riscvImmediate) term.Term {
	mask := format.mask
	if x.length == 2 {
		mask = format.compressedMask
	}
	return x.relocated(func(f *Field) bool { return f.Offset == 0 && f.Mask == mask && f.Shift == format.shift })
}

// plusImmediate returns base plus the instruction's immediate.
func (x riscvStep) plusImmediate(base term.Term, format riscvImmediate) term.Term {
	if linked := x.linkedImmediate(format); linked != term.None {
		return x.Add(base, linked)
	}
	return x.AddConst(base, uint64(x.w.Immediate()))
}
