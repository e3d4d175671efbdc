package emitter

import (
	"slices"
	"testing"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/signature"
)

func FuzzWrappers(f *testing.F) {
	addSeeds(f, 200)
	v := newVerifier(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		c := choices{data}
		target, sig := c.target(), c.signature()
		mustPass(t, v, mustEmit(t, Fixed, target, sig), c.pin(sig))
	})
}

func FuzzConventions(f *testing.F) {
	addSeeds(f, 400)
	v := newVerifier(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		c := choices{data}
		target, possible := c.madeUpTarget()
		sig := c.signature()
		if possible {
			mustPass(t, v, mustEmit(t, Fixed, target, sig))
		} else if _, err := Emit(target, sig); err == nil {
			t.Errorf("%+v leaves too few registers, but was not refused", target)
		}
	})
}

// target returns a known target with any settings.
func (c *choices) target() callconv.Target {
	targets := callconv.Targets()
	t := targets[c.Choose(len(targets))]
	t.ShadowPages = []int{t.ShadowPages, 0, 1, c.Choose(callconv.MaxShadowPages + 1)}[c.Choose(4)]
	t.CompressedOops = t.CanCompressOops() && c.flip()
	if t.HasSSELevels() {
		t.SSE = callconv.SSE(c.Choose(3))
	}
	return t
}

// madeUpTarget also reports whether the target leaves a wrapper the registers that it needs.
func (c *choices) madeUpTarget() (t callconv.Target, possible bool) {
	t = c.target()
	t.Name = "made-up"
	reserved := cpu.SetOf(t.ISA.FP(), t.Thread, t.HeapBase)
	usable := t.ISA.General() &^ t.Preserved() &^ cpu.SetOf(t.ISA.Link())
	// Few registers make for stack arguments, and many for long cycles and a lack of scratch.
	limit := []int{2, 8, 32}[c.Choose(3)]

	t.ExpectedClass = slices.Collect(usable.All())[c.Choose(size(usable))]
	t.Java = callconv.Convention{
		Ints:           c.some(usable&^cpu.SetOf(t.ExpectedClass), limit),
		Floats:         c.some(t.ISA.Vectors(), limit),
		WideFirst:      c.flip(),
		DoublesOnStack: c.Choose(4) == 3,
	}
	t.C = callconv.Convention{Ints: c.some(usable, limit), WideFirst: c.flip(), HomeArea: 2 * t.WordSize() * c.Choose(4)}
	if c.flip() {
		t.CalleeSaved = reserved | cpu.SetOf(c.some(usable|t.ISA.Vectors(), 32)...)
		t.HalfSaved &^= t.CalleeSaved
	}
	free := usable &^ cpu.SetOf(t.Java.Ints...)
	return t, size(free) >= 2 && free&^cpu.SetOf(t.C.Ints...) != 0
}

func size(set cpu.RegSet) int { return len(slices.Collect(set.All())) }

// signature is mostly of a length at which registers run out, and now and then of any.
func (c *choices) signature() signature.Signature {
	count := c.Choose(24)
	if c.Choose(16) == 15 {
		count = c.Choose(signature.MaxSlots + 1)
	}
	static, strings := c.flip(), c.Choose(4)
	kinds := c.kinds(count)
	for range min(strings*count/8, count) {
		kinds[c.Choose(count)] = signature.String
	}
	sig := signature.Of(kinds...)
	sig.Static = static
	for sig.Slots() > signature.MaxSlots {
		sig.Params = sig.Params[:len(sig.Params)-1]
	}
	return sig
}

func (c *choices) pin(sig signature.Signature) signature.Pin {
	values := make([]signature.Value, len(sig.Params))
	for i, p := range sig.Params {
		switch k := p.Kind().Unboxed(); {
		case p.Kind().IsReference() && c.Choose(4) == 3:
			values[i].Null = true
		case k.IsPrimitive():
			values[i].Bits = k.Truncate(c.bits(k.Size()))
			if k == signature.Boolean {
				values[i].Bits &= 1
			}
		case k == signature.String:
			// Repeating a few units reaches the buffer's limit on little input.
			values[i].Text = slices.Repeat([]uint16{uint16(c.bits(1)), uint16(c.bits(2))}, c.Choose(140))
		}
	}
	return signature.Pin{Values: values}
}
