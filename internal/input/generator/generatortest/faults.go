// Package generatortest plants faults in the example's generator of bridges.
package generatortest

import (
	"slices"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/examples/bridge"
	"github.com/stubcheck/stubcheck/machtype"
	"github.com/stubcheck/stubcheck/stub"
)

// Misreading returns a generator that has the target's convention wrong in one way.
func Misreading(spoil func(to *callconv.Convention, f machtype.Func)) func(*stub.BridgeData) (*stub.Stub, error) {
	return func(b *stub.BridgeData) (*stub.Stub, error) {
		believed := *b
		believed.To = new(*b.To)
		spoil(believed.To, b.Prototype.Func)
		s, err := bridge.Generate(&believed)
		if err == nil {
			s.Bridge = b
		}
		return s, err
	}
}

// NoExtension leaves junk above narrow arguments.
func NoExtension(to *callconv.Convention, _ machtype.Func) { to.ArgExtension = callconv.Extension{} }

// OneRegisterShort puts on the stack what belongs in the last register for integers.
func OneRegisterShort(to *callconv.Convention, _ machtype.Func) { to.Ints = to.Ints[:len(to.Ints)-1] }

// SwappedResults has the two registers for an integer result in the wrong order.
func SwappedResults(to *callconv.Convention, f machtype.Func) {
	if len(f.Results) > 0 && f.Results[0].Type.Size > 8 {
		to.IntResults = slices.Clone(to.IntResults)
		slices.Reverse(to.IntResults)
	}
}
