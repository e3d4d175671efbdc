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
	null     pick              // the references that are null
	spared   pick              // the one among those that is not
	round    pick              // the one whose object has the round address
	astride  bool              // that object starts just below the address instead, so that each offset into it carries
	shares   bool              // parameters of one kind get the same object
	lowStack bool

	entry     Entry
	classFlip uint64 // for a ClassMiss: the bit in which the two classes differ
	classUp   bool   // whether the receiver's class is the one that has it set

	unpatched bool     // the probe stays a nop
	wasIntact bool     // for such a frame: whether it returned in good order with the trap
	scenario  scenario // what the JVM does to a native call
}

// pick selects none of the references, all of them, or one.
type pick int

const everyReference pick = -1

func only(arg int) pick { return pick(arg - Receiver + 1) }

func (p pick) has(arg int) bool { return p == everyReference || p == only(arg) }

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
	// Each reference is round in the frame where the one before it is null. No value there is zero, which would pass for null.
	previous, booleans := int(greatest), 0
	for i, p := range s.Signature.Params {
		if p.Kind().Unboxed() == signature.Boolean {
			booleans++
		}
		if p.Kind().IsReference() {
			list[previous].round, previous = only(i), len(list)
			list = append(list, recipe{theme: typical, null: only(i)})
		}
	}
	if previous > int(random)+1 {
		list = append(list, recipe{theme: negative, null: everyReference})
	}
	// With these, any three references whose null is a special case meet every pattern of nulls.
	if nullTests(&s.Signature) >= 3 {
		for i, p := range s.Signature.Params {
			if needsNullTest(p) {
				list = append(list, recipe{theme: typical, null: everyReference, spared: only(i)})
			}
		}
	}
	// Any two booleans must differ in some frame, and each frame shows one bit of their ordinals.
	for range bits.Len(uint(booleans)) - freeBooleanThemes {
		list = slices.Insert(list, int(random)+1, recipe{theme: random})
	}
	if s.Signature.Static {
		return list
	}
	list[small].entry, list[small].round, list[random].entry = ClassHit, only(Receiver), ClassHit
	flips := []uint64{1 << 3, 1 << 3, classLimit(&s.Target) >> 1}
	if s.Target.WordSize() == 8 {
		flips = append(flips, 1<<32)
	}
	for i, flip := range flips {
		list = append(list, recipe{theme: [...]theme{typical, negative}[i%2], entry: ClassMiss, classFlip: flip, classUp: i%2 == 0})
	}
	return list
}

func needsNullTest(p signature.Param) bool { return p.Kind().IsBox() || p.Kind() == signature.String }

func nullTests(sig *signature.Signature) (count int) {
	for _, p := range sig.Params {
		if needsNullTest(p) {
			count++
		}
	}
	return count
}

// Some random frames count instead, often enough that a search puts every value in every byte.
const byteFrameEvery = searchFrames / 256

// randomRecipe returns the recipe of a frame past the listed ones.
func (s *session) randomRecipe(id signature.FrameID) recipe {
	d, sig := dice(id.Seed^uint64(id.Index)<<32^2), &s.stub.Signature
	r := recipe{theme: mixed, lowStack: d.below(2) == 0, shares: d.below(4) == 0, astride: d.below(2) == 0}
	if id.Index%byteFrameEvery == 0 {
		r.theme, r.constant = constant, 0x0101_0101_0101_0101*uint64(byte(id.Index/byteFrameEvery))
	}
	r.round = only(int(d.below(uint64(len(sig.Params)-Receiver))) + Receiver)
	if !sig.Static {
		r.entry = [...]Entry{Verified, Verified, ClassHit, ClassMiss}[d.below(4)]
	}
	if r.entry == ClassMiss {
		r.classFlip, r.classUp = 8<<d.below(uint64(bits.Len64(classLimit(s.target))-4)), d.below(2) == 0
	}
	return r
}

// sameFrame reports whether two recipes give one frame, with the trap or without.
func (r *recipe) sameFrame(other *recipe) bool {
	return r.id == other.id && slices.EqualFunc(r.pinned, other.pinned, sameValue)
}

func sameValue(a, b signature.Value) bool {
	return a.Null == b.Null && a.Bits == b.Bits && slices.Equal(a.Text, b.Text)
}
