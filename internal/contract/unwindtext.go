package contract

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/machine/term"
	"github.com/stubcheck/stubcheck/internal/program/image"
	"github.com/stubcheck/stubcheck/internal/program/unwind"
	"github.com/stubcheck/stubcheck/internal/program/unwinder"
	"github.com/stubcheck/stubcheck/internal/text"
)

// A finding of the check unwind has four parts: where the walk starts, what a table says, what is true, and what would go wrong.

// FunctionAt names the function that holds an address.
func (c *Contract) FunctionAt(at image.Address) string {
	name := c.Image.NameOf(at)
	if end := strings.LastIndex(name, "+0x"); end > 0 {
		name = name[:end]
	}
	return cmp.Or(name, "this code")
}

func (u *unwinding) when() string {
	if u.Frames[0].InCall {
		return "at this call"
	}
	return "before this instruction"
}

func (u *unwinding) say(v *Violation, frame int, claim, truth, harm string) {
	table := "the table"
	if frame > 0 {
		table += " of " + u.Contract.FunctionAt(u.Frames[frame].PC)
	}
	if u.Frames[frame].Entry.Implied {
		table = u.Contract.FunctionAt(u.Frames[frame].PC) + " is not in the function table, so Windows takes it for a leaf and"
	}
	v.Say("%s, %s %s, but %s; %s", u.when(), table, claim, truth, harm)
}

func (u *unwinding) harmToStack() string {
	if u.Frames[0].InCall {
		return "an exception would not reach its handler, and a backtrace would go astray"
	}
	return "a profiler, a debugger or a fault that stops here would lose the stack"
}

func (u *unwinding) values(v *Violation, want, got term.Term) {
	if size := u.Width(want) / 8; want != got {
		v.Values(text.Hex(u.Number(want), size), text.Hex(u.Number(got), size))
	}
}

// claim spells a rule for something, with the rules that it builds on.
func (u *unwinding) claim(name string, value *unwinder.Value) string {
	isa, rule, row := u.Contract.ISA, value.Rule, u.Frames[value.Frame].Row
	claim, read := "gives "+name+" as "+rule.Format(isa), rule.Registers()
	switch {
	case rule.Op == unwind.Undefined:
		return "says that " + name + " is lost"
	case rule.Op == unwind.Load, rule.Op == unwind.Register && rule.Offset == 0 && rule.Reg != isa.SP():
		claim = "has " + name + " in " + rule.Format(isa)
	}
	if rule.Uses(unwind.CFA) {
		claim, read = claim+" with cfa = "+row.CFA.Format(isa), read|row.CFA.Registers()
	}
	for reg := range (read &^ cpu.SetOf(isa.SP())).All() {
		for i := value.Frame - 1; i >= 0; i-- {
			if inner := u.Frames[i].Row.RuleFor(reg); inner != nil {
				claim += fmt.Sprintf(", and that of %s gives %s as %s", u.Contract.FunctionAt(u.Frames[i].PC), isa.RegName(reg), inner.Format(isa))
				break
			}
		}
	}
	return claim
}

// truth says where a value really is, or why the right one does not count. Places count from a base.
func (u *unwinding) truth(value *unwinder.Value, got, want term.Term, baseName string, base term.Term) string {
	if got == want && value.Exposed == term.True {
		return "that is or has been below SP, where a signal can destroy it"
	}
	if at, found := u.findOnStack(func(word term.Term) bool { return u.isCopyOf(word, want) }); found {
		return fmt.Sprintf("it is in [%s%+d]", baseName, u.Signed(at-u.Number(base)))
	}
	for reg := range (u.Contract.ISA.General() | u.Contract.ISA.Vectors()).All() {
		if u.Contract.Watched.Has(reg) && u.isCopyOf(u.Reg(reg), want) {
			return "it is in " + u.Contract.ISA.RegName(reg)
		}
	}
	return "it is in no register and no slot of the stack"
}

// isCopyOf reports whether a word is the wanted one, perhaps as a signed return address.
func (u *unwinding) isCopyOf(word, want term.Term) bool {
	return word == want || u.withoutSignature(word) == want
}

// findOnStack returns the address of the first word that matches, of those near the two ends of the stub's stack.
func (u *unwinding) findOnStack(matches func(word term.Term) bool) (at uint64, found bool) {
	const reach = 32 << 10
	word := int64(u.Contract.ISA.WordSize())
	for _, stack := range u.Stacks() {
		top, _ := u.depthOf(stack.At(0))
		sp, end := u.stack.spBeside(top-1, u.stack.sp), u.topOf(top-1)
		for depth := (end - word) &^ (word - 1); depth >= sp-int64(u.Contract.Flow.RedZone); depth -= word {
			if depth < end-reach && depth > sp+reach {
				depth = (sp + reach) &^ (word - 1)
			}
			if place := u.placeAt(depth); matches(u.Read(place, int(word))) {
				return u.Number(u.World.AddressOf(place)), true
			}
		}
	}
	return 0, false
}

func (u *unwinding) sayOfGap(v *Violation) {
	v.Say("%s, the table has no row for %s, though it has one for its start; %s", u.when(), u.Contract.FunctionAt(u.Last().PC), u.harmToStack())
}

func (u *unwinding) sayOfSP(v *Violation, sp *unwinder.Value) {
	f, name := &u.Frames[sp.Frame], u.Contract.ISA.RegName(u.Contract.ISA.SP())
	truth := fmt.Sprintf("it is %s%+d", name, u.Signed(u.Number(u.Stack.Base)-u.Number(f.SP)))
	if sp.Lanes[0] == u.Stack.Base && !sp.Lost {
		truth = u.truth(sp, sp.Lanes[0], u.Stack.Base, name, f.SP)
	} else if depth, _ := u.depthAt(f.SP); onSide(depth) {
		truth = "that is on another stack"
	}
	u.say(v, sp.Frame, u.claim("the caller's "+name, sp), truth, u.harmToStack())
	u.values(v, u.Stack.Base, sp.Lanes[0])
}

func (u *unwinding) sayOfReturn(v *Violation, frame int) {
	outer, _ := u.callerOf(frame)
	f, want := &u.Frames[frame], u.returnAddressOf(outer)
	claim, raw := u.claim("the return address", &f.Return), f.Return.Lanes[0]
	truth := u.truth(&f.Return, f.Address, want, u.Contract.ISA.RegName(u.Contract.ISA.SP()), f.SP)
	switch key := f.Row.Signing.Key(); {
	case !u.isCopyOf(raw, want) || f.Return.Exposed == term.True:
	case f.Row.Signing == unwind.Unsigned && raw != want:
		claim, truth = "does not say that the return address is signed", "it is"
	case key != "" && raw == want:
		claim, truth = "says that the return address is signed", "it is not"
	case f.IsAuthentic(u.Arena, &u.CPU) == term.False:
		claim = "says that the return address is signed with key " + key + " and the modifier " + f.Row.CFA.Format(u.Contract.ISA)
		truth = "it has another key or modifier"
	}
	u.say(v, frame, claim, truth, u.harmToStack())
	u.values(v, want, f.Address)
}

func (u *unwinding) sayOfRegister(v *Violation, reg cpu.Reg, lane int, value *unwinder.Value) {
	isa, want := u.Contract.ISA, u.entry.Get(u.Arena, laneOf(reg, lane))
	name, frame := isa.RegName(reg), len(u.Frames)-1
	claim := "has no rule for " + name + ", as if it were unchanged"
	if value.Rule != nil {
		claim, frame = u.claim(name, value), value.Frame
	} else if frame > 0 {
		claim = "has no rule for " + name + ", and nor have the frames within it"
	}
	f := &u.Frames[frame]
	baseName, base := "cfa", f.CFA.Lanes[0]
	if f.Entry.Format == unwind.Windows {
		baseName, base = isa.RegName(isa.SP()), f.SP
	}
	truth := u.truth(value, value.Lanes[lane], want, baseName, base)
	if lane > 0 && value.Lanes[lane] != want {
		truth = "its upper half" + strings.TrimPrefix(truth, "it")
	}
	harm := "a handler that catches an exception would get the wrong " + name
	if value.Rule != nil && value.Rule.Op == unwind.Undefined { // libgcc takes it as unchanged
		harm = "a debugger would not show " + name + ", and an unwinder need not restore it"
	} else if !u.Frames[0].InCall {
		harm = "a debugger, or the handler of a fault here, would get the wrong " + name
	}
	u.say(v, frame, claim, truth, harm)
	u.values(v, want, value.Lanes[lane])
}
