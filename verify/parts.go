package verify

import (
	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/framemap"
	"github.com/stubcheck/stubcheck/stub"
)

// part is the meaning of a range of the stack.
type part struct {
	role Role
	arg  int
}

// Role is what a stack word is for.
type Role string

// The roles.
const (
	RoleReturnAddress Role = "return address"
	RoleSavedFP       Role = "saved FP"
	RoleIncoming      Role = "incoming argument"
	RoleOutgoing      Role = "outgoing argument"
	RoleText          Role = "string buffer"
	RoleHandle        Role = "handle"
	RoleHomeArea      Role = "home area"
	RoleSpill         Role = "spill"
	RolePadding       Role = "padding"
	RoleNeverWritten  Role = "never written"
	RoleDestroyed     Role = "destroyed by a callee"
	RoleCaller        Role = "caller's frame"
)

func (r *Run) describePart(p part) string {
	switch p.role {
	case RoleText:
		return "the text of " + argName(&r.Stub.Signature, p.arg)
	case RoleHandle:
		if p.arg == stub.NoArg {
			return "the handle of the class or receiver"
		}
		return "the handle of " + argName(&r.Stub.Signature, p.arg)
	case RoleIncoming:
		return "incoming " + argName(&r.Stub.Signature, p.arg)
	case RoleOutgoing:
		return "outgoing " + argName(&r.Stub.Signature, p.arg)
	}
	return "the " + string(p.role)
}

// own describes a range that nothing else may overlap.
func own(parts *framemap.Map[part], span emu.Span, role Role, arg int) {
	parts.Describe(framemap.Part[part]{
		Start: span.Start, Size: span.Size, Owner: framemap.Owner(parts.Len() + 1), Priority: 1, Meaning: part{role, arg},
	})
}

// describeArguments describes the stack arguments and the texts, as they are handed over.
func (r *Run) describeArguments(parts *framemap.Map[part]) {
	for arg, at := range r.Plan.Out.Args {
		if at.OnStack() {
			own(parts, emu.Span{Start: r.outgoing(arg).Address, Size: uint64(at.Size)}, RoleOutgoing, arg)
		}
	}
	for arg := range r.Plan.Out.Args {
		if span, ok := r.textOf(arg); ok {
			own(parts, span, RoleText, arg)
		}
	}
}

// describeRecord describes the saved FP and the return address, as far as they are on the stack before a step.
func (r *Run) describeRecord(parts *framemap.Map[part], step int) {
	word := func(address uint64) emu.Span { return emu.Span{Start: address, Size: uint64(r.word)} }
	fp, entry, pushed := r.Steps[step].FP, r.Frame.EntrySP, r.Frame.EntrySP != r.Frame.CallerSP
	switch {
	case r.Walkable(step), pushed && fp+uint64(r.word) == entry && r.SP(step) <= fp:
		own(parts, word(fp), RoleSavedFP, stub.NoArg)
		own(parts, word(fp+uint64(r.word)), RoleReturnAddress, stub.NoArg)
	case pushed:
		own(parts, word(entry), RoleReturnAddress, stub.NoArg)
	}
}
