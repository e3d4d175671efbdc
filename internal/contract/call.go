package contract

import (
	"fmt"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/address"
	"github.com/stubcheck/stubcheck/internal/term"
	"github.com/stubcheck/stubcheck/internal/text"
)

var (
	basesOnAlignedSP = CallCheck.Rule("uses an aligned SP")
	callsAligned     = CallCheck.Rule("calls with an aligned SP")
	callsInModes     = CallCheck.Rule("calls in the caller's modes")
	leavesRoom       = CallCheck.Rule("leaves the callee its room")
	passesValid      = CallCheck.Rule("passes valid arguments")
)

// Call is a C function's view of a call by the stub. A gate's Arrive begins it, and ends it with Return.
type Call struct {
	*Path
	Gate *Gate
	SP   term.Term // just before the call instruction
	Args []callconv.Location

	Owned  int       // how many bytes from SP up are the callee's
	Keeps  Registers // at first, what any routine does
	back   term.Term
	result term.Term
	at     callconv.Location // of the result
	noRoom bool
	// Rejected says that some argument is invalid for all values, so that the routine has nothing to do.
	Rejected bool
}

// Callee is what one call did, in a run on constants.
type Callee struct {
	Symbol    string
	Step      int
	SP        uint64
	Destroyed address.Span // the stack that it left full of junk
	Result    cpu.Reg      // NoReg if it gave none
	Rejected  bool
}

// UseAlignedSP holds that SP is 16-aligned where arm64 needs that of the base of an access.
func (p *Path) UseAlignedSP(aligned term.Term) {
	p.Require(aligned, basesOnAlignedSP.Key(), func(v *Violation) {
		v.About(p.spSpot()).Say("SP is used as a base while %d bytes off 16-byte alignment", p.Number(p.SP())%callconv.StackAlignment)
	})
}

// CallRoutine begins a call of a routine that takes some words.
func (p *Path) CallRoutine(g *Gate, words int) Call {
	return p.Call(g, p.Contract.Routines.Place(words))
}

// Call begins a call with the given arguments, and holds that the stub keeps the rules of any C call.
func (p *Path) Call(g *Gate, args callconv.Assignment) Call {
	abi, link := &p.Contract.Routines, p.ReturnLocation()
	c := Call{Path: p, Gate: g, SP: p.AddConst(p.SP(), uint64(-link.Offset)), Args: args.Args, Owned: args.StackSize, Keeps: abi.Keeps}
	p.Calls++
	p.checkSP()
	p.pushed = -int64(link.Offset)
	if c.back = p.Get(link, c.SP, link.Size); link.OnStack() && !p.stack.astray {
		p.RequireLive(p.Stack.At(p.stack.sp), Part{Role: RoleReturnAddress, Arg: NoArg, Size: link.Size})
	}
	off := p.Extract(c.SP, 0, log2(callconv.StackAlignment))
	if !p.Broke(basesOnAlignedSP.Key()) {
		p.Require(p.IsZero(off), callsAligned.Key(), func(v *Violation) {
			v.About(p.spSpot()).Say("%s is called with SP %d bytes off 16-byte alignment", c.name(), p.Number(off))
		})
	}
	p.RequireModes(callsInModes, "at a call")
	takesRecord := c.takesFrameRecord()
	p.Require(p.Not(takesRecord), leavesRoom.Key(), func(v *Violation) {
		v.About(p.spSpot()).Say("the frame has no room for %s of %s", c.OwnedName(), c.name())
	})
	c.noRoom = takesRecord == term.True
	return c
}

func (c *Call) name() string { return text.Printable(c.Gate.Symbol) }

// takesFrameRecord returns whether the callee's part of the stack reaches the saved FP, the return address or beyond.
func (c *Call) takesFrameRecord() term.Term {
	sp, _ := c.OffsetIn(c.Stack, c.SP)
	end, entry := sp+int64(c.Owned), c.EntryOffset()
	// A tail call has no frame left, and may use what the stub's caller passed.
	if isTailCall := sp == 0 && c.Owned <= c.Contract.Stack.Incoming; c.Owned == 0 || isTailCall || c.stack.astray {
		return term.False
	}
	if fp, known := c.OffsetIn(c.Stack, c.FP()); known && sp <= fp && fp < end && end <= entry {
		return c.holdsCallersFP(fp)
	}
	return term.Bool(end > entry)
}

// OwnedName names the bytes above SP that are the callee's.
func (c *Call) OwnedName() string {
	if c.Owned == c.Contract.Routines.HomeArea {
		return fmt.Sprintf("the %d-byte home area", c.Owned)
	}
	return fmt.Sprintf("the %d bytes of stack arguments", c.Owned)
}

// Arg returns the word that is passed for an argument, counting from 0.
func (c *Call) Arg(index int) term.Term { return c.Get(c.Args[index], c.SP, c.Contract.ISA.WordSize()) }

// InFrame reports whether size bytes at a place lie in the stub's frame or stack arguments, clear of what the call itself uses.
func (c *Call) InFrame(at Place, size int) bool {
	sp, _ := c.OffsetIn(c.Stack, c.SP)
	return c.Owns(at, size) && at.Offset >= sp+int64(c.Owned)
}

// NoArgument is for RequireValid, where no one argument is at fault.
const NoArgument = -1

// RequireValid holds a condition on an argument. The complaint names what is wrong with it, and why says so in full.
func (c *Call) RequireValid(ok term.Term, index int, complaint string, why func() string) {
	if c.Rejected || ok == term.True {
		return
	}
	c.Require(ok, passesValid.On(complaint), func(v *Violation) {
		if v.Say("%s gets an invalid argument: %s", c.name(), why()); index != NoArgument {
			v.FoundAt(c.SpotOf(c.Args[index], c.SP), c.Scene().CutBits(c.Number(c.Arg(index)))).Aside = true
		}
	})
	c.Rejected = ok == term.False && len(c.givens) == 0
}

// SetResult gives the routine a result, of a word, where any routine leaves it.
func (c *Call) SetResult(value term.Term) { c.SetResultAt(c.Contract.Routines.Result, value) }

// SetResultAt gives it one of up to 8 bytes in some register. Junk lies above it.
func (c *Call) SetResultAt(at callconv.Location, value term.Term) { c.at, c.result = at, value }

// Return ends the call, as hostile as the C ABI allows, and returns where the stub goes on.
func (c *Call) Return() term.Term {
	c.Scramble(Registers{c.Keeps.Whole | cpu.SetOf(c.Contract.ISA.SP()), c.Keeps.Low})
	c.SetReg(c.Contract.ISA.SP(), c.SP)
	c.SettleSP()
	// Data that lies deeper still is below the usable stack, which the memory check finds.
	below, owned := c.Contract.Stack.RedZone+2*callconv.StackAlignment, c.Owned
	if c.noRoom {
		owned = 0 // the call check reports it, and the wreck would only add findings
	}
	c.destroy(c.SP, -int64(below), c.Junk("stack", below+owned, &c.Dice))
	resultReg := cpu.NoReg
	if c.result != term.None {
		resultReg = c.at.Reg
		c.SetReg(resultReg, c.result)
	}
	if c.IsConcrete() {
		sp := c.Number(c.SP)
		c.Callees = append(c.Callees, Callee{c.Gate.Symbol, c.Steps - 1, sp, address.Span{Start: sp - uint64(below), Size: uint64(below + owned)}, resultReg, c.Rejected})
	}
	return c.back
}
