//go:build conformance

package native

import (
	"math/rand/v2"
	"slices"

	"github.com/stubcheck/stubcheck/signature"
)

const randomFrames = 32

// frame is one call of a wrapper. Its arguments count the receiver, if there is one.
type frame struct {
	values     []signature.Value
	objects    []uint64 // where each reference points, unless it is null
	junk       junk
	stackIndex int
	callerSP   uint64

	unverified bool   // enter through the class check
	class      uint64 // the receiver's
	expected   uint64 // the inline cache's class

	guarded bool // the stack faults at the first touch of each page
}

func (f frame) misses() bool { return f.expected != f.class }

// frames returns the calls that a wrapper is judged by.
func (j *judge) frames() []frame {
	return slices.Concat(j.guardedFrames(), j.valueFrames(), j.referenceFrames(), j.missFrames())
}

func (j *judge) valueFrames() (frames []frame) {
	// Every argument meets every hard value, beside the same one and beside others.
	for n := range 2 * edgeCount {
		f := j.randomFrame()
		for i, k := range j.kinds {
			f.values[i] = edgeValue(k, n+n/edgeCount*i)
		}
		frames = append(frames, f)
	}
	for range randomFrames {
		f := j.randomFrame()
		for i, k := range j.kinds {
			if j.rng.IntN(3) == 0 {
				f.values[i] = edgeValue(k, j.rng.IntN(edgeCount))
			}
			f.values[i].Null = j.nullable(i) && j.rng.IntN(4) == 0
		}
		frames = append(frames, f)
	}
	return frames
}

func (j *judge) referenceFrames() (frames []frame) {
	withNulls := func(isNull func(i int) bool) frame {
		f := j.randomFrame()
		for i := range f.values {
			f.values[i].Null = j.nullable(i) && isNull(i)
		}
		return f
	}
	for i, k := range j.kinds {
		if k.IsReference() {
			alone := withNulls(func(other int) bool { return other != i })
			alone.objects[i], alone.unverified = pick(j.rng, j.addresses.round), !j.stub.Signature.Static
			frames = append(frames, alone, withNulls(func(other int) bool { return other == i }), j.sparseFrame(i))
		}
	}
	for style := range junkStyles {
		f := withNulls(func(int) bool { return true })
		f.junk = style
		frames = append(frames, f)
	}
	return frames
}

// sparseFrame gives reference i an address that shares no bit with any other register,
// so that a null test which involves a second register goes wrong.
func (j *judge) sparseFrame(i int) frame {
	f := j.randomFrame()
	f.junk, f.unverified, f.stackIndex, f.callerSP = zeros, false, 0, j.addresses.stacks[0]
	for other := range f.values {
		if other != i {
			f.values[other], f.objects[other] = signature.Value{Null: j.nullable(other)}, j.addresses.heaps[0]
		}
	}
	f.objects[i] = j.addresses.round[0]
	return f
}

// missFrames expect a class that differs from the receiver's in one bit, for each bit, and then in many.
func (j *judge) missFrames() (frames []frame) {
	if j.stub.Signature.Static {
		return nil
	}
	for bit := 3; bit < j.classBits()+8; bit++ {
		f := j.randomFrame()
		f.unverified, f.expected = true, f.class^1<<bit
		if bit >= j.classBits() || f.expected == 0 {
			f.expected = j.randomClass()
		}
		frames = append(frames, f)
	}
	return frames
}

// guardedFrames start at either end of a page, where a bang is most likely to skip one.
func (j *judge) guardedFrames() (frames []frame) {
	for _, offset := range []uint64{pageSize - 16, 16} {
		f := j.randomFrame()
		f.guarded, f.callerSP = true, pageOf(f.callerSP)+offset
		frames = append(frames, f)
	}
	return frames
}

func (j *judge) nullable(i int) bool { return i >= j.receivers && j.kinds[i].IsReference() }

// randomFrame has no nulls, and passes the class check.
func (j *judge) randomFrame() frame {
	f := frame{junk: junk(j.rng.IntN(int(junkStyles))), stackIndex: j.rng.IntN(len(j.stacks)), class: j.randomClass()}
	f.expected, f.unverified = f.class, !j.stub.Signature.Static && j.rng.IntN(2) == 0
	// Often the frame straddles the stack's round address.
	f.callerSP = j.addresses.stacks[f.stackIndex] + 16*j.rng.Uint64N(pick(j.rng, []uint64{4, 64, spSpread / 16}))
	heaps := j.addresses.heaps
	if !j.compressed {
		heaps = slices.Concat(heaps, j.addresses.farHeaps)
	}
	for i, k := range j.kinds {
		f.values = append(f.values, randomValue(j.rng, k))
		// An object lies against an unmapped page, so that a read past that end faults.
		page := pick(j.rng, heaps) + uint64(i)<<16
		f.objects = append(f.objects, page+pick(j.rng, []uint64{0, pageSize - uint64(j.objectSize(k))}))
	}
	return f
}

func (j *judge) classBits() int {
	if j.compressed {
		return compressedClassBits
	}
	return j.addresses.classBits
}

func (j *judge) randomClass() uint64 {
	all := uint64(1)<<j.classBits() - 8
	for {
		if class := j.rng.Uint64() & all & pick(j.rng, []uint64{all, all, 0x7fff_ffff, all &^ 0xffff_ffff}); class != 0 {
			return class
		}
	}
}

func pick[T any](rng *rand.Rand, from []T) T { return from[rng.IntN(len(from))] }
