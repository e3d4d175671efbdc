package emitter

import (
	"testing"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/emitter/asm"
)

func extend(v uint64, w asm.Width) uint64 {
	switch w {
	case asm.Width{Size: asm.Bits32}:
		return uint64(uint32(v))
	case asm.Width{Size: asm.Bits32, Signed: true}:
		return uint64(int32(v))
	}
	return v
}

func FuzzMoves(f *testing.F) {
	addSeeds(f, 300)
	f.Fuzz(func(t *testing.T, data []byte) {
		const scratch = cpu.Reg(31)
		c := choices{data}
		// Few registers make cycles likely, and a vector source now and then breaks one.
		general := 1 + c.Choose(12)
		var moves []move
		for i, dst := range c.some(1<<general-1, general) {
			src := cpu.Reg(c.Choose(general))
			if c.Choose(8) == 7 {
				src = cpu.Vector(c.Choose(32))
			}
			moves = append(moves, move{dst, src, asm.Width{Size: asm.Bits32 << c.Choose(2), Signed: c.flip()}, i})
		}
		runMoves(t, moves, scratch)
	})
}

// runMoves checks the resolver's effect on a model of the registers, and returns how many moves it made.
func runMoves(t *testing.T, moves []move, scratch cpu.Reg) (count int) {
	t.Helper()
	var regs [64]uint64
	for r := range regs {
		regs[r] = 0x8080808080808080 + 0x0101010101010101*uint64(r)
	}
	want := regs
	for _, m := range moves {
		want[m.dst] = extend(regs[m.src], m.width)
	}
	resolveMoves(append([]move(nil), moves...), scratch, func(m move) {
		regs[m.dst] = extend(regs[m.src], m.width)
		count++
	})
	for r := range regs {
		if cpu.Reg(r) != scratch && regs[r] != want[r] {
			t.Errorf("after %v, register %d is %#x, want %#x", moves, r, regs[r], want[r])
		}
	}
	return count
}

func TestOnlyACycleCostsAnExtraMove(t *testing.T) {
	for name, test := range map[string]struct {
		sources []cpu.Reg // of registers 0, 1, ...
		extra   int
	}{
		"in place":              {[]cpu.Reg{0, 1}, 0},
		"chain":                 {[]cpu.Reg{9, 0, 1, 2}, 0},
		"swap":                  {[]cpu.Reg{1, 0}, 1},
		"rotation":              {[]cpu.Reg{1, 2, 3, 4, 5, 0}, 1},
		"two cycles and a tail": {[]cpu.Reg{1, 0, 3, 4, 2, 2, 5}, 2},
	} {
		var moves []move
		for dst, src := range test.sources {
			moves = append(moves, move{dst: cpu.Reg(dst), src: src, width: asm.Width{Size: asm.Bits64}})
		}
		if got, want := runMoves(t, moves, 31), len(moves)+test.extra; got != want {
			t.Errorf("%s took %d moves, want %d", name, got, want)
		}
	}
}
