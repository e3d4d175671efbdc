// Package linkage turns what any stub says of its code and symbols into parts of a contract.
package linkage

import (
	"cmp"
	"slices"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/machine/address"
	"github.com/stubcheck/stubcheck/stub"
)

// Gates returns a gate for each symbol, in order of address, as yet with no stand-in.
func Gates(s *stub.Stub) []contract.Gate {
	gates := make([]contract.Gate, 0, len(s.Symbols))
	for symbol, at := range s.Symbols {
		gates = append(gates, contract.Gate{Symbol: string(symbol), Address: at, Routine: string(symbol)})
	}
	slices.SortFunc(gates, func(a, b contract.Gate) int { return cmp.Compare(a.Address, b.Address) })
	return gates
}

// Data returns the parts of the code that may not be run.
func Data(s *stub.Stub) (spans []address.Span) {
	for _, r := range s.Data {
		spans = append(spans, address.Span{Start: uint64(r.Start), Size: uint64(r.End - r.Start)})
	}
	return spans
}
