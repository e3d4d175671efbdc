package contract

import (
	"cmp"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/machine/abi"
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/machine/landing"
	"github.com/stubcheck/stubcheck/internal/machine/lift"
	"github.com/stubcheck/stubcheck/internal/machine/term"
	"github.com/stubcheck/stubcheck/internal/program/image"
	"github.com/stubcheck/stubcheck/internal/program/unwinder"
)

// FlowRules say what a stub owes to those who follow its calls: unwinders (unwind.go), and hardware that guards branches (landing.go).
// The zero value asks nothing.
type FlowRules struct {
	Unwinds    bool       // at each call
	Everywhere bool       // and before each instruction
	Recovers   cpu.RegSet // those of the contract's Keeps that the caller expects of an unwinder
	RedZone    int        // the bytes below SP that the system's signals spare

	Chains bool // some gate wants a chain of frame pointers (framechain.go)

	Guards *landing.Guards // nil unless some file claims protection
	// Protection is what the stub's own file claims, and Global says that other files can call the stub through a pointer.
	Protection landing.Protection
	Global     bool
}

func (r *FlowRules) apply() bool { return r.Unwinds || r.Chains || r.Guards != nil }

// onlyAsksPC reports whether a call is of the next instruction, and leaves no trace on a shadow stack.
func (r *FlowRules) onlyAsksPC(call *disasm.Inst) bool {
	return call.Via == disasm.Direct && call.Rel == int64(call.Len) && (!r.Protection.ShadowStack || r.Guards.SparesCallOfNext)
}

// flow is how a path came to its instruction. Paths must agree in it to be merged.
type flow struct {
	call  int          // the index in World.calls of the innermost call under way, or noCall
	needs landing.Pads // the next instruction must be one of these pads, if there are any
}

const (
	callersCall = 0  // the call of the stub itself
	noCall      = -1 // even that call has returned
)

// call is a call instruction, reached through some outer calls. All paths with that stack of calls share its index.
type call struct {
	at             image.Address // the last address in the instruction at which another could start
	outer          int
	inner, sibling int // the first call that was made within it, and the next within its outer one, or 0
	step           int // at which a run on constants last made it

	// These are of the last walk from its return that was plainly right. Without one, sp is None.
	sp      term.Term
	unwound []reading
}

// flowWorld is the part of a World that the FlowRules need.
type flowWorld struct {
	calls          []call
	walk           *unwinder.Walk
	calleeDestroys cpu.RegSet // at the gate in hand

	// These are of the walk in hand.
	slotsRead   interval  // of the thread's stack
	readsAstray bool      // it has read other memory
	readings    []reading // of the stack and the registers
	isPlain     bool      // it was plainly right, and rests on nothing else
	mayFault    term.Term // some of that is no memory
	owed        term.Term // all that has been required of it
}

func (p *Path) enterFlow() {
	p.flow, p.calls = flow{}, append(p.calls[:0], call{outer: noCall})
	if rules := &p.Contract.Flow; rules.Global && rules.Protection.Pads {
		p.flow.needs = landing.ForCalls
	}
}

// stepFlow sees an instruction before it runs.
func (p *Path) stepFlow(inst *disasm.Inst) {
	rules := &p.Contract.Flow
	if rules.Guards != nil {
		p.requirePad(inst)
	}
	if rules.Everywhere && !p.isStillUnwound() {
		p.requireUnwinds(p.PC, false, p.SP(), 0, p.Steps-1)
	}
	if inst.Flow != disasm.Next { // other code may run before the next
		p.stack.unwound.row = nil
	}
	switch {
	case inst.Flow == disasm.Call && !rules.onlyAsksPC(inst):
		p.pushCall(p.PC + image.Address(inst.Len-p.Contract.ISA.InstructionAlignment()))
	case inst.Flow == disasm.Return:
		p.stepReturn(inst)
	}
}

func (p *Path) pushCall(at image.Address) {
	outer := max(p.flow.call, callersCall)
	i := p.calls[outer].inner
	for i != 0 && p.calls[i].at != at {
		i = p.calls[i].sibling
	}
	if i == 0 {
		i, p.calls = len(p.calls), append(p.calls, call{at: at, outer: outer, sibling: p.calls[outer].inner})
		p.calls[outer].inner = i
	}
	p.flow.call, p.calls[i].step = i, p.Steps-1
}

// findCall returns the innermost call at an address, searching outwards from one call, or else callersCall. It looks only as far
// as an unwinder is followed.
func (w *World) findCall(from int, at image.Address) int {
	for depth := 0; from > callersCall && depth < unwinder.MostFrames; depth, from = depth+1, w.calls[from].outer {
		if w.calls[from].at == at {
			return from
		}
	}
	return callersCall
}

// returnAddressOf returns a call's return address or, for nil, the stub's own.
func (p *Path) returnAddressOf(c *call) term.Term {
	if c == nil || c.outer == noCall {
		return p.ReturnAddress
	}
	return p.AddConst(p.AddressOfRef(p.Contract.Image.Ref(c.at)), uint64(p.Contract.ISA.InstructionAlignment()))
}

// callBefore returns an address in the instruction before a return address, if that plainly lies in the image's code.
// The return address itself may lie past the end, after a call that never comes back.
func (p *Path) callBefore(returnAddress term.Term) (at image.Address, inCode bool) {
	if returnAddress == p.ReturnAddress {
		return 0, false
	}
	step := int64(p.Contract.ISA.InstructionAlignment())
	ref, plain := p.resolve(p.AddConst(p.Simplify(returnAddress), uint64(-step)), step) // a call that may shrink lies before the fragment of its return address
	return ref.Address, plain && p.Contract.Image.IsCodeRef(ref)
}

// withoutSignature returns the address in a return address.
func (w *World) withoutSignature(back term.Term) term.Term {
	if abi.For(w.Contract.ISA).SignsPointers {
		return lift.WithoutSignature(w.Arena, back)
	}
	return back
}

// mayReturnFromCall returns whether an address is that to which some call under way is to return.
func (p *Path) mayReturnFromCall(to term.Term) term.Term {
	may := term.False
	for c, depth := p.flow.call, 0; c > callersCall && depth < unwinder.MostFrames; c, depth = p.calls[c].outer, depth+1 {
		may = p.Or(may, p.Eq(to, p.returnAddressOf(&p.calls[c])))
	}
	return may
}

func (p *Path) stepReturn(inst *disasm.Inst) {
	sp, link := p.SP(), p.ReturnLocation()
	var to term.Term
	if inst.Via == disasm.ViaRegister {
		to = p.withoutSignature(p.Reg(inst.TargetReg)) // one that is not checked here faults
	} else {
		to, sp = p.Load(sp, link.Size), p.AddConst(sp, uint64(link.Size))
	}
	// A callee that is about to return has destroyed all that it will, so the stack is unwound now. Outlined code counts as its caller's own.
	if at, inCode := p.callBefore(to); inCode && p.Contract.Flow.Unwinds {
		if c := p.findCall(p.flow.call, at); c != callersCall && !p.isUnwoundAsBefore(c, sp) && !p.Contract.Image.Tables.IsOutlined(p.PC) {
			p.requireUnwinds(at, true, sp, 0, p.calls[c].step)
			p.noteUnwoundFrom(c, sp)
		}
	} else if p.Contract.Flow.Unwinds && to != p.ReturnAddress && to != p.Destination {
		p.GiveUp(p.mayReturnFromCall(to), "returns to an address that varies, from which the stack cannot be unwound here")
	}
	p.popCall(to, nil)
}

// popCall notes a return to an address, by an instruction or from a gate.
func (p *Path) popCall(to term.Term, from *Gate) {
	if p.Contract.Flow.Protection.ShadowStack {
		p.requireShadow(to, from)
	}
	if p.flow.call == noCall {
		return
	}
	done := p.flow.call
	if at, inCode := p.callBefore(to); inCode {
		done = cmp.Or(p.findCall(done, at), done) // some may never have returned
	}
	p.flow.call = p.calls[done].outer
}

// arriveInFlow serves a gate, and then unwinds from it with the state that its stand-in leaves.
func (p *Path) arriveInFlow(g *Gate) (next term.Term) {
	rules, link := &p.Contract.Flow, p.ReturnLocation()
	sp := p.AddConst(p.SP(), uint64(-link.Offset))
	back := p.Get(link, sp, link.Size)
	if rules.Guards != nil {
		p.requirePadOfGate(g)
	}
	fp := p.FP()
	p.calleeDestroys = 0
	next = p.Monitor.Arrive(p, g)
	if g.WantsFrameChain {
		p.requireFrameChain(fp)
	}
	if rules.Unwinds && !g.NeverThrows {
		if at, inCode := p.callBefore(back); inCode {
			p.requireUnwinds(at, true, sp, p.calleeDestroys, p.Steps-1)
		} else if _, plain := p.Resolve(p.Simplify(back)); !plain { // a wrong address that is plain faults anyway
			p.GiveUp(p.Not(p.Eq(back, p.ReturnAddress)), "leaves its callee a return address that varies, from which the stack cannot be unwound here")
		}
	}
	if next != term.None {
		p.popCall(back, g)
	}
	return next
}
