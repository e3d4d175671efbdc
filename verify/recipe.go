package verify

import (
	"math/bits"
	"slices"

	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

// recipe is all that sets one frame apart. With a seed it determines the frame.
type recipe struct {
	id signature.FrameID

	theme    theme
	constant uint64            // for the theme of that name
	pinned   []signature.Value // replace the theme's values
	null     nulls

	entry     Entry
	classFlip uint64 // for a ClassMiss: the bit in which the two classes differ
	classUp   bool   // whether the receiver's class is the one that has it set

	unpatched bool // the probe stays a nop
}

// nulls says which references are null: none, all, or only that of argument nulls-1.
type nulls int

const allNull nulls = -1

func (n nulls) has(arg int) bool { return n == allNull || int(n) == arg+1 }

// Entry is the way into a stub.
type Entry uint8

// The ways in.
const (
	Verified  Entry = iota
	ClassHit        // the unverified entry, with a receiver of the expected class
	ClassMiss       // the unverified entry, with a receiver of another class
)

// requiredRecipes appends the frames that every kind of stub must meet.
func requiredRecipes(list []recipe, s *stub.Stub) []recipe {
	for theme := range random + 1 {
		list = append(list, recipe{theme: theme})
	}
	references, booleans := 0, 0
	for i, p := range s.Signature.Params {
		if p.Kind().Unboxed() == signature.Boolean {
			booleans++
		}
		if p.Kind().IsReference() {
			references++
			list = append(list, recipe{theme: random, null: nulls(i + 1)})
		}
	}
	if references > 1 {
		list = append(list, recipe{theme: typical, null: allNull})
	}
	// Any two booleans must differ in some frame, and each frame shows one bit of their ordinals.
	for range bits.Len(uint(booleans)) - freeBooleanThemes {
		list = slices.Insert(list, int(random)+1, recipe{theme: random})
	}
	if s.Signature.Static {
		return list
	}
	list[small].entry, list[random].entry = ClassHit, ClassHit
	flips := []uint64{1 << 3, 1 << 3, classLimit(&s.Target) >> 1}
	if s.Target.WordSize() == 8 {
		flips = append(flips, 1<<32)
	}
	for i, flip := range flips {
		list = append(list, recipe{theme: [...]theme{typical, negative}[i%2], entry: ClassMiss, classFlip: flip, classUp: i%2 == 0})
	}
	return list
}

// constantRecipes appends frames whose values are, or lie beside, those that the code compares with.
// They open branches that no general value would.
func constantRecipes(list []recipe, constants []int64) []recipe {
	const most = 64
	slices.Sort(constants)
	constants = slices.DeleteFunc(slices.Compact(constants), func(c int64) bool { return c == 0 })
	for _, c := range constants[:min(len(constants), most)] {
		for _, value := range [...]int64{c, c - 1, c + 1} {
			list = append(list, recipe{theme: constant, constant: uint64(value)})
		}
	}
	return list
}

// randomRecipe is each frame past the listed ones.
var randomRecipe = recipe{theme: mixed}

// sameFrame reports whether two recipes give one frame, with the trap or without.
func (r *recipe) sameFrame(other *recipe) bool {
	return r.id == other.id && slices.EqualFunc(r.pinned, other.pinned, sameValue)
}

func sameValue(a, b signature.Value) bool {
	return a.Null == b.Null && a.Bits == b.Bits && slices.Equal(a.Text, b.Text)
}
