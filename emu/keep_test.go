package emu_test

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/emu"
)

// A machine that keeps code must stop as a machine that keeps none, whatever has become of the places that the kept code leads to.
func TestKeptCodeRunsAsFreshCodeDoes(t *testing.T) {
	const library, helper = base + 4*page, base + 8*page
	keeping, fresh := newRig(t, cpu.AMD64), newRig(t, cpu.AMD64)
	mains := []string{"b001 e9f93f0000", "b002 e9fb3f0000"}                               // to the library's first or second instruction
	libraries := []string{"0410 0420 e9f73f0000", "0430 0440 e9f73f0000", "0450 0460 c3"} // the first two go on to the helper
	helpers := []string{"0404 c3", "f30fb8c0 c3", "0f0b", "ffff", ""}                     // popcnt is the lifter's
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(all []string) []byte { return keeping.code(all[random.IntN(len(all))]) }
	seen := map[emu.Cause]bool{}
	for round := range 400 {
		image := emu.Image{
			Base: base, Code: pick(mains), Entries: []int{0}, Data: []emu.Region{{Start: data, Size: dataSize}},
			Gates: [][]uint64{{gate}, {gate}, {gate, library + 2}, {gate, helper}}[random.IntN(4)],
			More:  []emu.Segment{{Base: helper, Code: pick(helpers)}, {Base: library, Code: pick(libraries)}},
		}
		image.More = slices.DeleteFunc(image.More, func(s emu.Segment) bool { return len(s.Code) == 0 })
		fresh.must(fresh.Load(image))
		image.KeepsCode = true
		keeping.must(keeping.Load(image))
		want, got := fresh.call(nil), keeping.call(nil)
		if seen[want.Cause] = true; got != want || keeping.Registers()[cpu.RAX] != fresh.Registers()[cpu.RAX] {
			t.Fatalf("round %d stops with %+x and rax %+x, not with %+x and %+x", round, got, keeping.Registers()[cpu.RAX], want, fresh.Registers()[cpu.RAX])
		}
	}
	if !seen[emu.Gate] || !seen[emu.Forbidden] || !seen[emu.WildJump] {
		t.Errorf("the runs stopped only for %v", seen)
	}
}

func TestKeptCodeIsNotDecodedAgain(t *testing.T) {
	r := newRig(t, cpu.AMD64)
	for i, want := range []int{5, 2} {
		library := []emu.Segment{{Base: base + 4*page, Code: r.code("0410 0420 c3")}}
		main := append([]byte{0xb0, byte(i)}, r.code("e9f93f0000")...)
		r.must(r.Load(emu.Image{Base: base, Code: main, More: library, Entries: []int{0}, Gates: []uint64{gate}, Data: []emu.Region{{Start: data, Size: dataSize}}, KeepsCode: true}))
		if r.wantReturn(r.call(nil), cpu.RAX, uint64(0x30+i)); len(r.Reachable()) != want {
			t.Errorf("load %d decoded %d instructions, not %d", i, len(r.Reachable()), want)
		}
	}
}

// Each place adds its own number and goes on to the next. Some rounds load twice before they run.
func TestEveryChangeOfCodeReachesTheEngine(t *testing.T) {
	const apart = 3 * page
	r, random := newRig(t, cpu.AMD64), rand.New(rand.NewPCG(3, 4))
	for _, count := range []int{2, 9, 10, 24} {
		numbers := make([]byte, count)
		for round := range 30 {
			var places []emu.Segment
			var sum byte
			for i := range numbers {
				if round%3 == 0 || random.IntN(2) == 0 {
					numbers[i] = byte(random.Uint32())
				}
				code := binary.LittleEndian.AppendUint32([]byte{0x04, numbers[i], 0xe9}, apart-7) // add al; jmp
				if sum += numbers[i]; i == count-1 {
					code[2] = 0xc3
				}
				places = append(places, emu.Segment{Base: base + page - 1 + uint64(i)*apart, Code: code}) // the number starts a page
			}
			first, more := places[0], places[1:]
			random.Shuffle(len(more), func(i, j int) { more[i], more[j] = more[j], more[i] })
			r.must(r.Load(emu.Image{
				Base: first.Base, Code: first.Code, More: more, Entries: []int{0}, Gates: []uint64{gate}, Data: []emu.Region{{Start: data, Size: dataSize}}, KeepsCode: true,
			}))
			if random.IntN(4) > 0 {
				r.wantReturn(r.callAt(first.Base, nil), cpu.RAX, uint64(sum))
			}
		}
	}
}
