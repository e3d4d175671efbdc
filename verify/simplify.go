package verify

import (
	"errors"
	"slices"

	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/engine/replay"
	"github.com/stubcheck/stubcheck/signature"
)

// simplifier looks for the simplest frame that still shows a failure.
type simplifier struct {
	*session
	key  contract.Key
	best signature.Pin
	path string // the circumstances of the failure in that frame
	// allowance counts runs by their logs, so that a long or endless stub gets only a few.
	allowance int
	err       error
}

// simplify returns the simplest values that still show a failure in this stub.
// It names the frame as well, and sets single addresses or junk, if those matter. The path is the failure's in that frame.
func (s *session) simplify(f *failure) (pin signature.Pin, path string, err error) {
	z := simplifier{session: s, key: f.Key, best: f.pin, path: f.Path, allowance: emu.Budget / 10}
	z.dropSettings()
	values, err := z.values()
	if err != nil {
		return z.best, z.path, err
	}
	if len(values) > 0 && z.best.Where == nil {
		z.best.Values = values
	} else if len(values) > 0 {
		z.try(signature.Pin{Values: values, Frame: z.best.Frame, Where: z.best.Where})
		z.dropSettings()
	}
	if *z.best.Frame != (signature.FrameID{}) {
		z.try(signature.Pin{Values: z.best.Values, Frame: &signature.FrameID{}, Where: z.best.Where})
	}
	if z.best.Values != nil {
		z.simplifyValues()
	}
	if *z.best.Frame == (signature.FrameID{}) {
		z.best.Frame = nil
	}
	return z.best, z.path, z.err
}

// values returns the Java arguments of the best frame, if the stub has any.
func (z *simplifier) values() ([]signature.Value, error) {
	if len(z.stub.Signature.Params) == 0 {
		return nil, nil
	}
	run, err := z.execute(z.best, false)
	if err != nil {
		return nil, err
	}
	return z.newFrame(run).Values, nil
}

// try adopts a frame if it fails in the same way.
func (z *simplifier) try(pin signature.Pin) bool {
	if z.err != nil || z.allowance < 0 {
		return false
	}
	run, err := z.execute(pin, false)
	if err != nil {
		if !errors.As(err, new(replay.BadSetting)) {
			z.err = err
		}
		return false
	}
	z.allowance -= len(run.Steps) + len(run.Accesses)
	for _, v := range z.violations(run) {
		if v.Key == z.key {
			z.best, z.path = pin, v.Path
			return true
		}
	}
	return false
}

func (z *simplifier) dropSettings() {
	for size := len(z.best.Where); size > 0; size /= 2 {
		for from := 0; from < len(z.best.Where); {
			pin := z.best
			pin.Where = slices.Concat(pin.Where[:from], pin.Where[min(from+size, len(pin.Where)):])
			if !z.try(pin) {
				from += size
			}
		}
	}
}

func (z *simplifier) simplifyValues() {
	tryValues := func(values []signature.Value) bool {
		return z.try(signature.Pin{Values: values, Frame: z.best.Frame, Where: z.best.Where})
	}
	// Most failures need one argument at most, which one run shows.
	plain := make([]signature.Value, len(z.best.Values))
	if z.key.Arg >= 0 {
		plain[z.key.Arg] = z.best.Values[z.key.Arg]
	}
	tryValues(plain)
	for i, param := range z.stub.Signature.Params {
		for _, simple := range simpleValues(param.Kind().Unboxed()) {
			if simple.Equal(z.best.Values[i]) || tryValues(slices.Replace(slices.Clone(z.best.Values), i, i+1, simple)) {
				break
			}
		}
	}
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
