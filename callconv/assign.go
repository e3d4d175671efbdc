package callconv

import (
	"fmt"
	"strings"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/signature"
)

// Location is a register or a place on the stack.
type Location struct {
	Reg    cpu.Reg // NoReg on the stack
	Offset int     // bytes above the caller's SP, as it is before the call pushes anything
	Size   int     // a word, or 8 for a long or double, which on x86-32 is a pair of slots, low first
}

// OnStack reports whether the location is in memory.
func (l Location) OnStack() bool { return l.Reg == cpu.NoReg }

// Format spells the location as "ecx" or "[sp+8]".
func (l Location) Format(isa cpu.ISA) string {
	if l.OnStack() {
		return fmt.Sprintf("[sp+%d]", l.Offset)
	}
	return isa.RegName(l.Reg)
}

// Assignment places one call's arguments.
type Assignment struct {
	Args      []Location
	StackSize int // from the caller's SP to the end of the last stack argument, home area included
}

// Assign places arguments of the given kinds.
func (c Convention) Assign(isa cpu.ISA, args []signature.Kind) Assignment {
	a := Assignment{Args: make([]Location, len(args)), StackSize: c.HomeArea}
	word := isa.WordSize()
	ints, floats := c.Ints, c.Floats
	place := func(k signature.Kind) Location {
		size := max(k.Size(), word)
		var free *[]cpu.Reg
		switch {
		case k == signature.Float, k == signature.Double && !c.DoublesOnStack:
			free = &floats
		case !k.IsFloating() && size == word:
			free = &ints
		}
		if free != nil && len(*free) > 0 {
			reg := (*free)[0]
			*free = (*free)[1:]
			return Location{Reg: reg, Size: size}
		}
		a.StackSize += size
		return Location{Reg: cpu.NoReg, Offset: a.StackSize - size, Size: size}
	}
	for _, firstPass := range [...]bool{true, false} {
		for i, k := range args {
			if (c.WideFirst && k.Size() == 8) == firstPass {
				a.Args[i] = place(k)
			}
		}
	}
	return a
}

// Plan says where each declared parameter of a method arrives and where it must go.
type Plan struct {
	ISA       cpu.ISA
	Signature signature.Signature
	Receiver  Location   // meaningless for a static method
	Java      Assignment // one location a declared parameter
	Out       Assignment // likewise
	Leading   []Location // the outgoing arguments before the declared ones
}

// ProbePlan maps a method's arguments to those of its probe.
func (t Target) ProbePlan(sig signature.Signature) Plan {
	words := make([]signature.Kind, len(sig.Params))
	for i, p := range sig.Params {
		// DTrace reads integer words, so only the size matters.
		words[i] = signature.Int
		if p.Kind().Unboxed().Size() == 8 {
			words[i] = signature.Long
		}
	}
	plan := t.incoming(sig)
	plan.Out = t.C.Assign(t.ISA, words)
	return plan
}

// NativePlan maps a method's arguments to those of its JNI function,
// which first takes the JNIEnv and a handle to the class or receiver.
func (t Target) NativePlan(sig signature.Signature) Plan {
	plan := t.incoming(sig)
	plan.Out = t.C.Assign(t.ISA, kindsAfterPointers(2, sig))
	plan.Leading, plan.Out.Args = plan.Out.Args[:2], plan.Out.Args[2:]
	return plan
}

func (t Target) incoming(sig signature.Signature) Plan {
	plan := Plan{ISA: t.ISA, Signature: sig}
	if sig.Static {
		plan.Java = t.JavaConvention().Assign(t.ISA, kindsAfterPointers(0, sig))
		return plan
	}
	plan.Java = t.JavaConvention().Assign(t.ISA, kindsAfterPointers(1, sig))
	plan.Receiver, plan.Java.Args = plan.Java.Args[0], plan.Java.Args[1:]
	return plan
}

func kindsAfterPointers(pointers int, sig signature.Signature) []signature.Kind {
	kinds := make([]signature.Kind, 0, pointers+len(sig.Params))
	for range pointers {
		kinds = append(kinds, signature.Object)
	}
	for _, p := range sig.Params {
		kinds = append(kinds, p.Kind())
	}
	return kinds
}

// String gives a line to each argument: its number, its type, and where it moves from and to.
func (p Plan) String() string {
	var b strings.Builder
	if !p.Signature.Static {
		fmt.Fprintf(&b, "receiver: %s\n", p.Receiver.Format(p.ISA))
	}
	for i, param := range p.Signature.Params {
		fmt.Fprintf(&b, "%d %s: %s -> %s\n", i, param.Type, p.Java.Args[i].Format(p.ISA), p.Out.Args[i].Format(p.ISA))
	}
	return b.String()
}
