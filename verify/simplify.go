package verify

import (
	"slices"

	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/signature"
)

// simplify returns the simplest values that still show a failure in this stub,
// and names the frame as well if its addresses or junk matter.
func (s *session) simplify(f *failure) (signature.Pin, error) {
	var err error
	// Runs are counted by their logs, so that a long or endless stub gets only a few.
	allowance := emu.Budget / 10
	fails := func(recipe recipe, values []signature.Value) bool {
		if err != nil || allowance < 0 {
			return false
		}
		recipe.pinned = values
		if err = s.execute(&s.run, &s.frame, recipe, false); err != nil {
			return false
		}
		allowance -= len(s.run.Steps) + len(s.run.Accesses)
		return slices.ContainsFunc(s.applyChecks(&s.run), func(p problem) bool { return p.problemKey == f.problemKey })
	}
	if err := s.machine.Reset(); err != nil {
		return signature.Pin{}, err
	}
	s.build(&s.frame, f.recipe)
	pin := signature.Pin{Values: cloneValues(s.frame.Values)}

	recipe := s.recipe(signature.FrameID{})
	if recipe.unpatched = f.recipe.unpatched; !recipe.sameFrame(&f.recipe) && !fails(recipe, pin.Values) {
		recipe, pin.Frame = f.recipe, new(f.recipe.id)
	}
	// Most failures need one argument at most, which one run shows.
	plain := make([]signature.Value, len(pin.Values))
	if f.arg >= 0 {
		plain[f.arg] = pin.Values[f.arg]
	}
	if fails(recipe, plain) {
		pin.Values = plain
	}
	for i, param := range s.stub.Signature.Params {
		original := pin.Values[i]
		for _, simple := range simpleValues(param.Kind().Unboxed()) {
			if pin.Values[i] = simple; sameValue(simple, original) || fails(recipe, pin.Values) {
				break
			}
			pin.Values[i] = original
		}
	}
	if len(pin.Values) == 0 {
		pin.Values = nil
	}
	return pin, err
}

// simpleValues returns the plainest values of a kind, simplest first.
func simpleValues(kind signature.Kind) []signature.Value {
	switch kind {
	case signature.String:
		return []signature.Value{{}, {Text: []uint16{'a'}}}
	case signature.Float:
		return []signature.Value{{}, {Bits: 0x3f80_0000}}
	case signature.Double:
		return []signature.Value{{}, {Bits: 0x3ff0_0000_0000_0000}}
	case signature.Object, signature.Array, signature.Boolean:
		return []signature.Value{{}}
	}
	return []signature.Value{{}, {Bits: 1}, {Bits: kind.Truncate(^uint64(0))}}
}
