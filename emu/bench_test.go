package emu_test

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/emitter"
	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/input/sweep"
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/stub"
)

// BenchmarkWitness loads a new wrapper of 8 parameters with the trap over its probe, and runs it from gate to gate.
func BenchmarkWitness(b *testing.B) {
	for _, target := range []callconv.Target{callconv.X86(), callconv.X64(), callconv.AArch64()} {
		stubs, dice := make([]*stub.Stub, 1000), rand.New(rand.NewPCG(1, 2))
		for i := range stubs {
			var err error
			if stubs[i], err = emitter.Emit(target, sweep.Random(dice, 8)); err != nil {
				b.Fatal(err)
			}
			copy(stubs[i].Code[stubs[i].PatchOffset:], disasm.For(target.ISA).Trap)
		}
		for _, mode := range []string{"logged", "unlogged"} {
			b.Run(target.Name+"/"+mode, func(b *testing.B) {
				r := newRig(b, target.ISA)
				r.SetUnlogged(mode == "unlogged")
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					r.witness(stubs[i%len(stubs)])
				}
			})
		}
	}
}

func (r rig) witness(s *stub.Stub) {
	const stack, stackSize, sp, caller = 0x7000_0000, 4 << 20, 0x7030_0000, stub.DefaultGetUTF + 0x800
	r.must(r.Load(emu.Image{
		Base: s.Base, Code: s.Code, Entries: []int{0, s.VerifiedEntry},
		Gates: []uint64{stub.DefaultGetUTF, stub.DefaultICMiss, caller}, Data: []emu.Region{{Start: stack, Size: stackSize}},
	}))
	regs, link := r.Registers(), r.isa.Link()
	// Every argument is the address of the stack's end, which will do for an object.
	for reg := range r.isa.General().All() {
		regs[reg].Low = stack
	}
	if link == cpu.NoReg {
		regs[emu.FPControl].Low = 0x1f80
	}
	var word [8]byte
	var arguments [160]byte
	for at := 0; at < len(arguments); at += r.isa.WordSize() {
		binary.LittleEndian.PutUint32(arguments[at:], stack)
	}
	r.Write(sp, arguments[:])
	r.Reserve(emu.Span{Start: sp - page, Size: page})
	if regs[r.isa.SP()].Low = sp; link != cpu.NoReg {
		regs[link].Low = caller
	} else {
		r.Write(sp, binary.LittleEndian.AppendUint64(word[:0], caller))
	}
	for pc := s.Base + uint64(s.VerifiedEntry); ; {
		stop, err := r.Run(pc)
		switch {
		case err == nil && stop == emu.Stop{Cause: emu.Gate, Address: caller}:
			return
		case stop.Cause == emu.Trap:
			pc = stop.Address
		case stop.Cause != emu.Gate:
			r.t.Fatal(stop, err)
		case link != cpu.NoReg:
			pc = regs[link].Low
		default:
			r.Read(regs[cpu.RSP].Low, word[:])
			pc = r.isa.Wrap(binary.LittleEndian.Uint64(word[:]))
			regs[cpu.RSP].Low += uint64(r.isa.WordSize())
		}
	}
}

// BenchmarkOtherMemory runs the same code with its stack, 8 objects and its gate at new addresses.
func BenchmarkOtherMemory(b *testing.B) {
	r := newRig(b, cpu.AMD64)
	image := emu.Image{Base: base, Code: r.code(swapCode[cpu.AMD64]), Entries: []int{0}}
	for i := uint64(1); b.Loop(); i++ {
		stack := emu.Region{Start: i << 32, Size: 4 << 20}
		image.Gates, image.Data = append(image.Gates[:0], stack.Start-2*page), append(image.Data[:0], stack)
		for object := range uint64(8) {
			image.Data = append(image.Data, emu.Region{Start: stack.End() + (2*object+1)*page, Size: page})
		}
		r.must(r.Load(image))
		r.callAt(base, regs{1: stack.End() - page, 3: image.Gates[0]})
	}
}

// BenchmarkLiftersStep is the way from the engine to the lifter and back.
func BenchmarkLiftersStep(b *testing.B) {
	r := newRig(b, cpu.AMD64)
	r.run("90 c5fe6f03 c3", regs{cpu.RBX: data})
	for b.Loop() {
		r.call(regs{cpu.RBX: data})
	}
}

func BenchmarkRunAgain(b *testing.B) {
	r := newRig(b, cpu.I386)
	r.run("55 89e5 83ec08 890c24 89ec 5d c3", nil)
	for b.Loop() {
		r.call(nil)
	}
}
