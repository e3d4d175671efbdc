// Package foreign is what the downcall and upcall stubs of Java's foreign-function API share: scalars that cross
// between the two conventions, and results that come back in a register or a buffer.
package foreign

import (
	"fmt"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/kind/vm"
	"github.com/stubcheck/stubcheck/internal/machine/term"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

var resultArrives = contract.ResultCheck.Rule("arrives")

// Crossing is a downcall or an upcall stub under its contract. A kind embeds it.
type Crossing struct {
	vm.Code
	Facts    *stub.ForeignData
	Function *callconv.ForeignCall
	Hidden   *callconv.ForeignPlan // for the arguments that only the Java side has

	// The rest is of the call in hand.
	Values  []term.Term // by parameter
	Offsets []term.Term // of a pointer from its object, or from null
	Results []term.Term // by piece
}

// Init starts the contract.
func (s *Crossing) Init(st *stub.Stub, handover string, skip []contract.CheckID) (err error) {
	if s.Function, s.Hidden, err = st.ForeignCall(); err != nil {
		return err
	}
	s.Facts, s.Bare, s.Reaches = st.Foreign, true, contract.CallCheck.ID
	if err := s.Code.Init(st, s.Hidden.Plan, handover, skip); err != nil {
		return err
	}
	s.compareLinked()
	return nil
}

// DeclareValues follows Begin. A reference stands for a pointer, which lies at any offset from its object.
func (s *Crossing) DeclareValues(p *contract.Path) {
	s.Values, s.Offsets, s.Results = s.Values[:0], s.Offsets[:0], s.Results[:0]
	for i, arg := range s.Args {
		value, offset := arg.Passed, term.None
		if arg.Object != nil {
			arg.Object.Present = term.False // the stub has no business inside it
			offset = p.Input(fmt.Sprint("offset", i), p.WordBits(), uint64(2*i+1))
			value = p.Add(value, offset)
		}
		s.Values, s.Offsets = append(s.Values, value), append(s.Offsets, offset)
	}
	for i, piece := range s.Function.Results {
		sample := s.Recipe.Theme.Number(signature.Long, signature.MaxSlots-i, &p.Dice) >> (64 - 8*piece.Len)
		s.Results = append(s.Results, p.Input(fmt.Sprint("result", i), 8*piece.Len, sample))
	}
}

// RequireResult holds that a piece of the result lies at a location, whose offset counts from a base.
func (s *Crossing) RequireResult(p *contract.Path, piece int, at callconv.Location, base term.Term) {
	want, name, where := s.Results[piece], "the result", at.Format(s.Plan.ISA)
	if len(s.Results) > 1 {
		name = fmt.Sprintf("the result's piece at byte %d", s.Function.Results[piece].Start)
	}
	if at.OnStack() {
		where = "the buffer"
	}
	p.RequireSame(want, p.Get(at, base, p.Width(want)/8), p.SpotOf(at, base), resultArrives.On(name), func(v *contract.Violation) {
		v.Say("%s is wrong in %s", name, where)
	})
}

// RequireHidden holds that something which is no parameter has its value, where sp is as at a call or on return.
func (s *Crossing) RequireHidden(p *contract.Path, rule *contract.Rule, what string, at callconv.Location, want, sp term.Term) {
	p.RequireSame(want, p.Get(at, sp, p.Width(want)/8), p.SpotOf(at, sp), rule.On(what), func(v *contract.Violation) {
		v.Say("%s is wrong in %s", what, at.Format(s.Plan.ISA))
	})
}
