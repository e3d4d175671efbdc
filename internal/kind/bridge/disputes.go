package bridge

import (
	"slices"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/machtype"
	"github.com/stubcheck/stubcheck/prototype"
)

// dispute ends a message if compilers are known to differ over the call, since the fault may then be the compiler's.
func (b *Bridge) dispute() string {
	for _, s := range [...]*side{&b.from, &b.to} {
		if subject := s.disputed(&b.Prototype); subject != "" {
			return " (compilers differ over " + subject + "; this follows the ABI's document)"
		}
	}
	return ""
}

func (s *side) disputed(p *prototype.Prototype) string {
	isFastcall := s.Aggregates == callconv.RuleWin32 && len(s.Ints) > 0
	for _, result := range p.Results {
		switch t := result.Type; {
		case s.Aggregates == callconv.RuleWin64 && (t.Kind == machtype.X87 || t.Size == 0):
			return "a result that is a long double or an empty struct under ms_abi"
		case s.Aggregates == callconv.RuleSysV && hasArrayOfPacked(t):
			return "arrays of packed structs"
		case isFastcall && s.ReturnsPointer:
			return "the hidden result pointer under fastcall"
		}
	}
	for i, param := range p.Params {
		switch t, pieces := param.Type, s.Args[i].Pieces; {
		case s.Aggregates == callconv.RuleSysV && t.IsInteger() && t.Size == 16 && pieces[0].OnStack():
			return "an __int128 that does not fit the registers"
		case s.Aggregates == callconv.RuleSysV && hasArrayOfPacked(t):
			return "arrays of packed structs"
		case s.Aggregates == callconv.RuleSysV386 && !t.IsScalar() && t.Has(machtype.Vector):
			return "the alignment of a struct that holds a vector"
		case isFastcall && (t.IsInteger() && t.Size == 8 || !t.IsScalar()) && slices.ContainsFunc(s.Args[i:], isInRegister):
			return "the registers left after a 64-bit integer or a struct under fastcall"
		case s.Aggregates == callconv.RuleWinARM64 && p.Variadic && (t.Kind == machtype.Vector || len(pieces) == 2 && pieces[1].OnStack()):
			return "a vector, or a struct that reaches past x7, in a variadic call"
		case s.Aggregates == callconv.RuleAppleARM64 && p.Variadic && i < p.Fixed && t.IsInteger() && t.Size < 4 && pieces[0].OnStack():
			return "a narrow integer on the stack before the ..."
		case s.Aggregates == callconv.RuleAppleARM64 && p.Variadic && i >= p.Fixed && !t.IsScalar() && t.Has(machtype.Vector) && !s.Args[i].Indirect:
			return "the alignment of a struct of vectors after the ..."
		case s.Aggregates == callconv.RuleWin64 && p.Variadic && i >= p.Fixed && s.Args[i].Indirect:
			return "va_arg of what ms_abi passes by pointer"
		case s.Args[i].Indirect && t.Align > 16:
			return "the alignment of a copy that asks for more than 16 bytes"
		}
	}
	return ""
}

func isInRegister(p callconv.Place) bool { return len(p.Pieces) > 0 && !p.Pieces[0].InMemory() }

func hasArrayOfPacked(t *machtype.Type) bool {
	if t.Elem != nil {
		return t.Elem.MaxAlign != 0 || hasArrayOfPacked(t.Elem)
	}
	return t.Size <= 16 && slices.ContainsFunc(t.Fields, func(f machtype.Field) bool { return hasArrayOfPacked(f.Type) })
}
