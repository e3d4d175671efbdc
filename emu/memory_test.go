package emu_test

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/emu"
)

const page = 4096

// releasedJunk is what the first release put in a region. Stored reproducers depend on it.
func releasedJunk(region emu.Region) []byte {
	pattern, seed := make([]byte, 4093), region.Start
	for i := range pattern {
		seed = seed*6364136223846793005 + 1442695040888963407
		pattern[i] = byte(1 + seed>>33%254)
	}
	return bytes.Repeat(pattern, int(region.Size)/len(pattern)+1)[:region.Size]
}

// swapCode loads register 0 from where register 1 points, stores register 2 there, and jumps to register 3.
var swapCode = map[cpu.ISA]string{cpu.I386: "8b01 8911 ffe3", cpu.AMD64: "488b01 488911 ffe3", cpu.ARM64: "f9400020 f9000022 d61f0060"}

// checkSwap runs swapCode on a word of a fresh region.
func (r rig) checkSwap(start, exit uint64, region emu.Region, offset uint64) {
	r.t.Helper()
	junk, word := releasedJunk(region), make([]byte, 8)
	copy(word[:r.isa.WordSize()], junk[offset:])
	for range 2 {
		stop := r.callAt(start, regs{1: region.Start + offset, 2: 0x1234, 3: exit})
		if got := r.Registers()[0].Low; stop != (emu.Stop{Cause: emu.Gate, Address: exit}) || got != binary.LittleEndian.Uint64(word) {
			r.t.Fatalf("%v at %#x: stopped with %+x and read %#x, want % x", r.isa, region.Start+offset, stop, got, word)
		}
	}
	want, held := slices.Clone(junk), make([]byte, region.Size)
	copy(want[offset:], binary.LittleEndian.AppendUint64(nil, 0x1234)[:r.isa.WordSize()])
	if !r.Read(region.Start, held) || !bytes.Equal(held, want) {
		r.t.Fatalf("%v: after a store at %#x, the region holds something else", r.isa, region.Start+offset)
	}
}

func TestMemoryMayLieAnywhere(t *testing.T) {
	for isa, text := range swapCode {
		r, dice := newRig(t, isa), rand.New(rand.NewPCG(1, uint64(isa)))
		for round := range 200 {
			// Eight slots of four pages each, of which the first and last are at the ends of the address space.
			slots := []uint64{0, isa.Wrap(1<<64 - 4*page)}
			for len(slots) < 8 {
				if start := isa.Wrap(dice.Uint64()>>(dice.IntN(5)*8)) &^ (4*page - 1); !slices.Contains(slots, start) {
					slots = append(slots, start)
				}
			}
			dice.Shuffle(len(slots), func(i, j int) { slots[i], slots[j] = slots[j], slots[i] })
			start, exit := uint64(base), slots[0]+4*page-4
			if round%2 == 0 {
				start = slots[1] + 4*page - 16
			}
			image := emu.Image{Base: start, Code: r.code(text), Entries: []int{0}, Gates: []uint64{exit}}
			for _, start := range slots[2:] {
				image.Data = append(image.Data, emu.Region{Start: start, Size: 4 * page})
			}
			r.must(r.Load(image))
			offsets := []uint64{0, page - 3, 2*page + 8, 4*page - uint64(isa.WordSize())}
			for i, region := range image.Data {
				r.checkSwap(start, exit, region, offsets[(round+i)%len(offsets)])
			}
		}
	}
}

func TestOtherDataAndGatesKeepTheTranslations(t *testing.T) {
	r := newRig(t, cpu.AMD64)
	code := r.code(strings.Repeat("90 ", 100) + swapCode[cpu.AMD64])
	r.run("c3", nil)
	before := r.Translated()
	for i := range uint64(20) {
		stack, exit := emu.Region{Start: 0x7000_0000 + i*page, Size: 4 << 20}, gate+i*2*page
		r.must(r.Load(emu.Image{Base: base, Code: code, Entries: []int{0}, Gates: []uint64{exit}, Data: []emu.Region{stack}}))
		r.checkSwap(base, exit, stack, stack.Size-i*page-8)
	}
	if translated := r.Translated() - before; translated >= 200 {
		t.Errorf("translated %d instructions", translated)
	}
}

func TestTheMostRegions(t *testing.T) {
	r := newRig(t, cpu.ARM64) // whose limit in Unicorn is the lowest
	// Load from each page that x1 steps through, x2 times.
	image := emu.Image{Base: base, Code: r.code("f9400020 91400821 f1000442 54ffffa1 d65f03c0"), Entries: []int{0}, Gates: []uint64{gate}}
	for i := range uint64(emu.MostRegions - 2) {
		image.Data = append(image.Data, emu.Region{Start: data + 2*page*i, Size: page})
	}
	r.must(r.Load(image))
	last := releasedJunk(image.Data[len(image.Data)-1])
	r.wantReturn(r.call(regs{1: data, 2: uint64(len(image.Data))}), 0, binary.LittleEndian.Uint64(last))

	image.Data = append(image.Data, emu.Region{Start: 0, Size: page})
	if err := r.Load(image); err == nil || !strings.Contains(err.Error(), "separate regions") {
		t.Errorf("one more gave %v", err)
	}
}

func TestBadRegionsAreRefused(t *testing.T) {
	r := newRig(t, cpu.I386)
	for _, test := range []struct {
		region emu.Region
		want   string
	}{
		{emu.Region{Start: data, Size: 0}, "not whole pages"},
		{emu.Region{Start: data + 8, Size: page}, "not whole pages"},
		{emu.Region{Start: 0xffff_f000, Size: 2 * page}, "past the top"},
		{emu.Region{Start: base - page, Size: 2 * page}, "overlap"},
	} {
		err := r.Load(emu.Image{Base: base, Code: r.code("c3"), Data: []emu.Region{test.region}})
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%+x gave %v", test.region, err)
		}
		r.wantReturn(r.run("b007 c3", nil), cpu.RAX, 7)
	}
}

func TestPagesAtTheTop(t *testing.T) {
	got := emu.Pages([]emu.Span{{Start: 1<<64 - 1, Size: 1}, {Start: 1<<64 - 2*page, Size: 2 * page}, {Start: 1<<64 - page, Size: 8}, {Start: 8, Size: 8}})
	if want := []emu.Span{{Start: 0, Size: page}, {Start: 1<<64 - 2*page, Size: 2 * page}}; !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}
