//go:build conformance

package conformance

import (
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/machtype"
	"github.com/stubcheck/stubcheck/prototype"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

const v128 = "typedef float v128 __attribute__((vector_size(16))); "

// misplaces makes a fault of a call that the compiler lays out wrongly under some rule. Any finding can follow from that.
func misplaces(rule callconv.Rule, wrong func(prototype.Prototype, callconv.Call) bool) func(*stub.BridgeData, verify.Finding) bool {
	return func(b *stub.BridgeData, _ verify.Finding) bool {
		from, to, _ := b.Assign()
		return b.From.Aggregates == rule && wrong(b.Prototype, from) || b.To.Aggregates == rule && wrong(b.Prototype, to)
	}
}

func someArgument(is func(t *machtype.Type, at callconv.Place) bool) func(prototype.Prototype, callconv.Call) bool {
	return func(p prototype.Prototype, call callconv.Call) bool {
		for i, param := range p.Params {
			if param.Type.Size > 0 && is(param.Type, call.Args[i]) {
				return true
			}
		}
		return false
	}
}

func returning(is func(*machtype.Type) bool) func(prototype.Prototype, callconv.Call) bool {
	return func(p prototype.Prototype, _ callconv.Call) bool { return len(p.Results) > 0 && is(p.Results[0].Type) }
}

// Where gcc 12 and clang 14 depart from the ABIs' documents.
var (
	quietedNaN = knownFault{
		"a signalling NaN is quieted", func(_ *stub.BridgeData, f verify.Finding) bool { return quietsNaN(f) },
		"struct S0 { int32_t a; } __attribute__((aligned(32))); void f(long double, float, struct S0)", "clang",
	}
	misalignedCopy = knownFault{
		"a copy is aligned to 16 bytes at most",
		func(b *stub.BridgeData, f verify.Finding) bool {
			return f.Arg >= 0 && b.Prototype.Params[f.Arg].Type.Align > 16 && strings.Contains(f.Problem, "-byte alignment")
		},
		"struct S0 { int32_t a; } __attribute__((aligned(32))); struct S1 { int64_t a[6]; }; void f(struct S0, struct S1, struct S0)", "clang",
	}
	emptyResult = knownFault{
		"an empty result under ms_abi", misplaces(callconv.RuleWin64, returning(func(t *machtype.Type) bool { return t.Size == 0 })),
		"struct S0 {}; struct S0 f(int32_t)", "clang",
	}
	longDoubleResult = knownFault{
		"a long double result under ms_abi", misplaces(callconv.RuleWin64, returning(func(t *machtype.Type) bool { return t.Kind == machtype.X87 })),
		"long double f(int32_t)", "gcc",
	}
	arrayOfPacked = knownFault{
		"an array of packed structs", misplaces(callconv.RuleSysV, passes(func(t *machtype.Type) bool { return t.Size <= 16 && isArrayOfPacked(t) })),
		"struct S0 { int32_t a; int8_t b; } __attribute__((packed)); struct S1 { struct S0 a[2]; }; void f(struct S1)", "clang",
	}
	wideInteger = knownFault{
		"an __int128 on the stack",
		misplaces(callconv.RuleSysV, someArgument(func(t *machtype.Type, at callconv.Place) bool {
			return t.IsInteger() && t.Size == 16 && at.Pieces[0].OnStack()
		})),
		"void f(int64_t, int64_t, int64_t, int64_t, int64_t, __int128)", "gcc",
	}
	structOfVectors = knownFault{
		"a struct that holds a vector is not aligned",
		misplaces(callconv.RuleSysV386, someArgument(func(t *machtype.Type, _ callconv.Place) bool { return !t.IsScalar() && t.Has(machtype.Vector) })),
		v128 + "struct S0 { v128 a; int32_t b; }; void f(int32_t, struct S0, int8_t)", "gcc",
	}
	fastcallRegisters = knownFault{
		"fastcall's registers",
		func(b *stub.BridgeData, _ verify.Finding) bool {
			from, to, _ := b.Assign()
			return len(b.From.Ints) > 0 && clangMisplacesFastcall(b.Prototype, from) || len(b.To.Ints) > 0 && clangMisplacesFastcall(b.Prototype, to)
		},
		"void f(int64_t, int32_t)", "",
	}
	windowsVariadic = knownFault{
		"a 16-byte value in a variadic call", misplaces(callconv.RuleWinARM64, clangMisplacesWindowsVariadic),
		"struct S0 { int64_t a, b; }; void f(" + strings.Repeat("int64_t, ", 7) + "..., struct S0)", "clang",
	}
	variadicByPointer = knownFault{
		"va_arg under ms_abi takes an address for the value",
		func(b *stub.BridgeData, f verify.Finding) bool {
			from, _, _ := b.Assign()
			return b.Prototype.Variadic && slices.ContainsFunc(from.Args[b.Prototype.Fixed:], func(at callconv.Place) bool { return at.Indirect })
		},
		"struct S0 { int64_t a, b; }; void f(int32_t, ..., struct S0)", "clang",
	}
	variadicVectors = knownFault{
		"a struct of vectors after the ... is not aligned",
		misplaces(callconv.RuleAppleARM64, func(p prototype.Prototype, call callconv.Call) bool {
			return p.Variadic && someArgument(func(t *machtype.Type, at callconv.Place) bool {
				return !t.IsScalar() && t.Has(machtype.Vector) && !at.Indirect
			})(p, call)
		}),
		v128 + "struct S0 { v128 a, b; }; void f(int32_t, ..., int32_t, struct S0)", "clang",
	}
	lostVectors = knownFault{
		"va_arg of a struct of vectors reads what was never written",
		func(b *stub.BridgeData, f verify.Finding) bool {
			p := b.Prototype
			return p.Variadic && f.Arg >= p.Fixed && !p.Params[f.Arg].Type.IsScalar() && p.Params[f.Arg].Type.Has(machtype.Vector)
		},
		v128 + "struct S0 { v128 a, b; }; void f(int32_t, ..., struct S0)", "clang",
	}
	narrowBeforeEllipsis = knownFault{
		"a narrow named argument on the stack of a variadic call",
		misplaces(callconv.RuleAppleARM64, func(p prototype.Prototype, call callconv.Call) bool {
			return p.Variadic && someArgument(func(t *machtype.Type, at callconv.Place) bool { return isNarrow(t) && at.Pieces[0].OnStack() })(p, call)
		}),
		"void f(" + strings.Repeat("int64_t, ", 8) + "int8_t, int8_t, int32_t, ..., int32_t)", "clang",
	}
)
