package sweep

import (
	"math/rand/v2"
	"slices"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/signature"
)

// Random returns a void method, static or not, with that many parameters of uniformly random kinds.
// The count may be up to 255; longs and doubles give way where they would pass the limit on slots.
func Random(rng *rand.Rand, params int) signature.Signature {
	sig := signature.Of()
	sig.Static = rng.IntN(2) == 0 || params == signature.MaxSlots
	spare := signature.MaxSlots - sig.Slots() - params
	for all := signature.Kinds(); len(sig.Params) < params; {
		if k := pick(rng, all); k.Slots() == 1 || spare > 0 {
			spare -= k.Slots() - 1
			sig.Params = append(sig.Params, signature.Param{Type: k.Type()})
		}
	}
	return sig
}

// weightedRandom also varies what only a JNI wrapper cares about: the return type and synchronized.
func weightedRandom(rng *rand.Rand, target callconv.Target) signature.Signature {
	sig := signature.Of()
	sig.Static, sig.Synchronized = rng.IntN(2) == 0, rng.IntN(4) == 0
	sig.Return = pick(rng, append(signature.Kinds(), signature.Void)).Type()

	var kinds []signature.Kind
	switch percent := rng.IntN(100); { // long signatures cost far more to check
	case percent < 80:
		kinds = nearBoundary(rng, target)
	case percent < 96:
		kinds = fromPalette(rng, between(rng, 12, 40))
	case percent < 99:
		kinds = fromPalette(rng, between(rng, 41, signature.MaxSlots))
	default:
		kinds = fromPalette(rng, signature.MaxSlots)
	}
	free := signature.MaxSlots - sig.Slots()
	for _, k := range kinds {
		if k.Slots() <= free {
			free -= k.Slots()
			sig.Params = append(sig.Params, signature.Param{Type: k.Type()})
		}
	}
	return sig
}

// nearBoundary has about as many arguments as there are registers, in one register class or in both.
func nearBoundary(rng *rand.Rand, target callconv.Target) []signature.Kind {
	near := func(regs []cpu.Reg) int { return between(rng, max(len(regs)-2, 0), len(regs)+3) }
	ints := near(pick(rng, []callconv.Convention{target.Java, target.C}).Ints)
	floats := near(target.JavaConvention().Floats)
	switch rng.IntN(4) {
	case 0:
		ints = between(rng, 0, 2)
	case 1, 2:
		floats = between(rng, 0, 2)
	}
	ints = max(ints, DefaultDepth+1-floats) // shorter ones have all been tried

	kinds := append(
		draw(rng, slices.DeleteFunc(signature.Kinds(), signature.Kind.IsFloating), ints),
		draw(rng, []signature.Kind{signature.Float, signature.Double}, floats)...)
	rng.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
	return kinds
}

// fromPalette draws from all kinds or from a few, since only a run of Strings, say, makes a very large frame.
func fromPalette(rng *rand.Rand, n int) []signature.Kind {
	palette := signature.Kinds()
	if rng.IntN(2) == 0 {
		palette = draw(rng, palette, between(rng, 2, 4))
	}
	return draw(rng, palette, n)
}

func draw(rng *rand.Rand, palette []signature.Kind, n int) []signature.Kind {
	kinds := make([]signature.Kind, n)
	for i := range kinds {
		kinds[i] = pick(rng, palette)
	}
	return kinds
}

func pick[T any](rng *rand.Rand, choices []T) T { return choices[rng.IntN(len(choices))] }

func between(rng *rand.Rand, low, high int) int { return low + rng.IntN(high-low+1) }
