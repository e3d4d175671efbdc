//go:build conformance

package conformance

import (
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stubcheck/stubcheck/conformance/internal/instgen"
	"github.com/stubcheck/stubcheck/conformance/internal/native"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/disasm"
	"github.com/stubcheck/stubcheck/internal/lift"
)

const arm64Flags = 0xf000_0000

// arm64Pairs matches each slot that qemu can show with its register.
func arm64Pairs(slots *slotValues, regs *native.Registers, sync func(slot, register *uint64)) {
	for i := range 32 {
		sync(&slots[lift.General(cpu.X(i))], &regs.General[i])
		sync(&slots[lift.Lane(cpu.Vector(i), 0)], &regs.Vector[i][0])
		sync(&slots[lift.Lane(cpu.Vector(i), 1)], &regs.Vector[i][1])
	}
	sync(&slots[lift.Flags], &regs.Flags)
	sync(&slots[lift.FPControl], &regs.FPControl)
	sync(&slots[lift.FPStatus], &regs.FPStatus)
	sync(&slots[lift.ThreadPointer], &regs.ThreadPointer)
}

// arm64Bench draws trials for each family of instructions that the lifter models.
type arm64Bench struct{ *lifterBench }

func openARM64Bench(t *testing.T) arm64Bench {
	return arm64Bench{openLifterBench(t, cpu.ARM64, lifterTraits{
		toNative: func(slots *slotValues) (regs native.Registers) {
			arm64Pairs(slots, &regs, func(slot, register *uint64) { *register = *slot })
			return regs
		},
		fromNative: func(regs native.Registers, slots *slotValues) {
			regs.Flags &= arm64Flags
			arm64Pairs(slots, &regs, func(slot, register *uint64) { *slot = *register })
		},
		signals: map[lift.Fault]syscall.Signal{lift.MisalignedOperand: syscall.SIGBUS},
	})}
}

func arm64Code(words ...uint32) (code []byte) {
	for _, w := range words {
		code = binary.LittleEndian.AppendUint32(code, w)
	}
	return code
}

func (b arm64Bench) decode(w uint32) *lift.Inst { return b.lifter.decoder.Decode(arm64Code(w)) }

func (b arm64Bench) text(w uint32) string { return b.set.Format(arm64Code(w), 0, nil) }

func (b arm64Bench) mnemonic(w uint32) string {
	name, _, _ := strings.Cut(b.text(w), " ")
	return name
}

func arm64FamilyOf(w uint32) string {
	families := lift.ARM64Families()
	return families[slices.IndexFunc(families, func(f lift.ARM64Family) bool { return w&f.Mask == f.Pattern })].Name
}

// drawWord returns a modelled word of a family.
func (b arm64Bench) drawWord(family lift.ARM64Family) uint32 {
	for range 10_000 {
		w := binary.LittleEndian.Uint32(b.Instruction())&^family.Mask | family.Pattern
		if arm64FamilyOf(w) == family.Name && b.decode(w).Modelled() {
			return w
		}
	}
	b.t.Fatalf("%s has no modelled instruction", family.Name)
	return 0
}

// sample draws many words of every family, and sorts them by family and mnemonic, so that rare instructions get their share.
func (b arm64Bench) sample() map[string][]uint32 {
	kinds := map[string][]uint32{}
	for _, family := range lift.ARM64Families() {
		for range 500 {
			w := b.drawWord(family)
			kind := family.Name + ": " + b.mnemonic(w)
			kinds[kind] = append(kinds[kind], w)
		}
	}
	return kinds
}

func (b arm64Bench) drawSlots() (slots slotValues) {
	for i := range 32 {
		slots[lift.General(cpu.X(i))] = b.Value()
		slots[lift.Lane(cpu.Vector(i), 0)], slots[lift.Lane(cpu.Vector(i), 1)] = b.Lane(), b.Lane()
	}
	slots[lift.General(cpu.ARM64.SP())] = b.Pointer()
	slots[lift.Flags], slots[lift.ThreadPointer] = b.Uint64()&arm64Flags, b.Uint64()
	slots[lift.FPControl] = instgen.Pick(b.Generator, 0, b.Uint64(), b.Uint64()) & lift.ARM64FPControlMask
	slots[lift.FPStatus] = instgen.Pick(b.Generator, 0, b.Uint64()) & lift.ARM64FPStatusMask
	return slots
}

// drawLead returns what runs before w: the load for an exclusive store, or else often something that leaves flags yet to be worked out.
func (b arm64Bench) drawLead(w uint32) []uint32 {
	const clrex, loadBit, statusField, dataFields = 0xd503_3f5f, 1 << 22, 31 << 16, 31<<10 | 31
	if w&0x3fc0_0000 == 0x0800_0000 && (w>>21&1 == 0 || w>>31 == 1) {
		load := w | loadBit | statusField | dataFields
		if w>>21&1 == 1 {
			load &^= 1
		}
		return instgen.Pick(b.Generator, []uint32{load}, []uint32{load}, []uint32{load, clrex}, []uint32{load, w}, nil)
	}
	if b.OneIn(3) {
		return nil
	}
	// cmp, cmn, tst, adcs, sbcs or ccmp, of either width, on two of the first registers
	lead := instgen.Pick[uint32](b.Generator, 0x6b00_001f, 0x6b00_001f, 0x2b00_001f, 0x6a00_001f, 0x3a00_001f, 0x7a00_001f, 0x7a40_0000|b.Uint32()&0xf00f)
	return []uint32{lead | b.Uint32()&0x8003_0060}
}

// drawTrial makes w likely to complete, and to meet its rarer cases.
func (b arm64Bench) drawTrial(name string, w uint32) (*lifterTrial, lifted) {
	lead := b.drawLead(w)
	if literal := w&0x3b00_0000 == 0x1800_0000; literal && !b.OneIn(8) {
		w = w&^(0x7ffff<<5) | uint32(b.Pointer()-trialStart)/4<<5
	}
	trial := &lifterTrial{name: name, code: arm64Code(append(lead, w)...), slots: b.drawSlots(), data: b.drawData()}
	d, n, m := cpu.X(int(w&31)), cpu.X(int(w>>5&31)), cpu.X(int(w>>16&31))
	base, other := &trial.slots[lift.General(n)], &trial.slots[lift.General(m)]
	if b.OneIn(4) {
		*other = *base
		trial.slots[lift.Lane(cpu.Vector(m.Number()), 0)] = trial.slots[lift.Lane(cpu.Vector(n.Number()), 0)]
	}
	switch inst, text := b.decode(w), b.text(w); {
	case inst.Flow != disasm.Next && inst.Via == disasm.ViaRegister:
		*base = instgen.Pick(b.Generator, trialLanding, *base&0xffff_ffff)
	case *base == 1<<64-1 && strings.HasPrefix(arm64FamilyOf(w), "stx"): // qemu takes that address for a clear monitor's
		*base = b.Pointer()
	case strings.HasPrefix(text, "msr fpcr"):
		trial.slots[lift.General(d)] &= instgen.Pick[uint64](b.Generator, 0xffff_ffff_0000_0000|lift.ARM64FPControlMask, 1<<64-1)
	case strings.HasPrefix(text, "cas") && b.OneIn(2):
		*base = b.Pointer()
		held := trial.data[min(*base-trialData, trialDataLen-16):]
		*other = binary.LittleEndian.Uint64(held)
		trial.slots[lift.General(m|1)] = binary.LittleEndian.Uint64(held[(4<<(w>>30&1))*uint32(^m&1):])
	}
	end := b.liftConstants(trial)
	if end.strayed && !b.OneIn(8) {
		*base += b.Pointer() - end.stray
		end = b.liftConstants(trial)
	}
	return trial, end
}

// beyondQEMU reports the trials in which a CPU has a choice, or qemu does not follow the architecture.
func (b arm64Bench) beyondQEMU(w uint32, end lifted) bool {
	// Linux ignores an address's top byte, but the lifter leaves addresses to its bus.
	tagged := end.strayed && end.stray>>56 != 0
	// An exclusive store that fails need not check its alignment. ldapr must, but qemu 7.2 does not.
	family := arm64FamilyOf(w)
	return tagged || (strings.HasPrefix(family, "stx") || family == "ldapr") && slices.Contains(end.faults, lift.MisalignedOperand)
}

// checkStackFault goes by the listing, since qemu-user does not check SP.
func (b arm64Bench) checkStackFault(trial *lifterTrial, w uint32, end lifted) {
	text := b.text(w)
	want := strings.Contains(text, "[sp") && !strings.HasPrefix(text, "prf") && trial.slots[lift.General(cpu.ARM64.SP())]%16 != 0
	if slices.Contains(end.faults, lift.MisalignedSP) != want {
		b.differ(trial, "stack alignment", "a fault is due: %v", want)
	} else if want {
		b.counts["with a misaligned SP"]++
	}
}

func TestLifterAgreesWithQEMUOnARM64(t *testing.T) {
	b := openARM64Bench(t)
	kinds := b.sample()
	names := slices.Sorted(maps.Keys(kinds))
	signers, checkers := b.sortSignatureKinds(kinds)
	for _, name := range names {
		for range *lifterTrials/len(names) + 1 {
			w := instgen.Pick(b.Generator, kinds[name]...)
			if arm64UsesSignature(b.mnemonic(w)) {
				b.trySignature(name, w, signers, checkers)
				continue
			}
			trial, end := b.drawTrial(name, w)
			inst := b.decode(w)
			if loops := inst.HasDirectTarget() && -int64(len(trial.code)) < inst.Rel && inst.Rel <= 0; loops || b.beyondQEMU(w, end) {
				continue
			}
			b.checkStackFault(trial, w, end)
			b.try(trial, end)
			b.tryOtherInputs(trial, b.drawSlots())
		}
	}
	b.checkSignatureLuck()
	t.Logf("%d families", len(lift.ARM64Families()))
	b.report(names)
}
