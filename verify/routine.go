package verify

import (
	"encoding/binary"
	"fmt"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

// RoutineID names a routine. A probe wrapper reaches it through the symbol of the same name.
type RoutineID = stub.Symbol

// Routine stands in for a C function of the runtime. After Run, the verifier destroys all that the
// C ABI lets a callee destroy: registers, flags, its stack arguments, the home area and the stack below SP.
type Routine struct {
	ID     RoutineID
	Doc    string
	Params []Param // each takes a word
	Run    func(c *Call)

	Kind     stub.Kind // the one kind of stub that may reach it; empty for all
	NoReturn bool      // reaching it ends the frame; it needs no Run

	keeps   cpu.RegSet // beyond what a C function does
	unwinds bool       // it is jumped to in place of a return
}

// Info describes the routine.
func (r Routine) Info() Info[RoutineID] { return Info[RoutineID]{r.ID, r.Doc, r.Params} }

func (r Routine) complete() bool { return r.Run != nil || r.NoReturn }

// Routines returns the built-in routines.
func Routines() []Routine {
	return append([]Routine{
		{ID: stub.GetUTF, Kind: stub.DTrace, Run: getUTF, Params: []Param{{"string", Reference}, {"buffer", Pointer}},
			Doc: "Writes a String's modified UTF-8, cut to 255 bytes and closed by a zero, into a 256-byte buffer."},
		{ID: stub.ICMiss, NoReturn: true,
			Doc: "Takes over a call whose receiver is not of the class that the inline cache expects."},
	}, jniRoutines()...)
}

// Call is one call of a routine. Its methods are for the routine's Run.
type Call struct {
	Symbol stub.Symbol
	Step   int    // of the arrival
	SP     uint64 // just before the call instruction

	run         *Run
	routine     *Routine
	flags       uint64
	owned       int // bytes from SP up that are the callee's
	rejected    *rejection
	takesRecord bool

	result    uint64
	hasResult bool
	resultReg cpu.Reg
	destroyed emu.Span // the stack that it left full of junk
}

// rejection is a call's invalid argument.
type rejection struct {
	format  string
	text    string
	place   *Place
	cutBits uint64
}

// argPlace returns where a routine's argument lies.
func (c *Call) argPlace(index int) Place {
	convention := &c.run.target.C
	if index < len(convention.Ints) {
		return Place{Reg: convention.Ints[index]}
	}
	return InMemory(c.SP + uint64(convention.HomeArea+(index-len(convention.Ints))*c.run.word))
}

// Arg returns an argument, counting from 0.
func (c *Call) Arg(index int) uint64 {
	place := c.argPlace(index)
	if place.Reg != cpu.NoReg {
		return c.run.machine.Registers()[place.Reg].Low
	}
	return c.run.now(place.Address, c.run.word)
}

// Object returns the kind and value of the parameter whose object lies at an address.
func (c *Call) Object(address uint64) (kind signature.Kind, value signature.Value, ok bool) {
	f := c.run.Frame
	if o := f.objectAt(emu.Span{Start: address, Size: 1}); o != nil && o.Start == address && o.Arg >= 0 {
		return o.Kind, f.Values[o.Arg], true
	}
	return kind, value, false
}

// InFrame reports whether size bytes at an address lie in the calling stub's frame or stack arguments,
// clear of what the call itself uses.
func (c *Call) InFrame(address uint64, size int) bool {
	own, span := c.run.ownStack(c.SP), emu.Span{Start: address, Size: uint64(size)}
	return own.Holds(span) && address >= c.SP+uint64(c.owned)
}

// Read copies memory into out, and reports whether it is mapped.
func (c *Call) Read(address uint64, out []byte) bool { return c.run.machine.Read(address, out) }

// Write copies data into memory. An address that is not mapped is an invalid argument.
func (c *Call) Write(address uint64, data []byte) {
	if !c.run.machine.Write(address, data) {
		c.Reject("it would write to %#x, which is not mapped", address)
	}
}

// Return sets the integer result. Without it, the result register holds junk.
func (c *Call) Return(value uint64) { c.result, c.hasResult = value, true }

// Reject fails the call check, saying what is wrong with the arguments.
func (c *Call) Reject(format string, args ...any) {
	if c.rejected == nil {
		c.rejected = &rejection{format: format, text: fmt.Sprintf(format, args...)}
	}
}

func (c *Call) rejectArg(index int, format string, args ...any) {
	if c.rejected == nil {
		c.Reject(format, args...)
		c.rejected.place, c.rejected.cutBits = new(c.argPlace(index)), c.run.cutBits(c.Arg(index))
	}
}

// call runs a routine, and returns the address at which the stub goes on.
func (r *Run) call(b *binding) (pc uint64) {
	isa, convention, regs := r.Plan.ISA, &r.target.C, r.machine.Registers()
	step := len(r.Steps) - 1
	r.Calls = append(r.Calls, Call{
		Symbol: b.symbol, Step: step, SP: r.SP(step),
		run: r, routine: b.routine, flags: regs[emu.Flags].Low,
		owned: convention.HomeArea + max(len(b.routine.Params)-len(convention.Ints), 0)*r.word,
	})
	c := &r.Calls[len(r.Calls)-1]
	if link := isa.Link(); link != cpu.NoReg {
		pc = regs[link].Low
	} else {
		pc = r.Load(step, r.Steps[step].SP, r.word)
	}
	b.routine.Run(c)
	r.Accesses = r.machine.Accesses()
	c.takesRecord = c.takesFrameRecord()
	c.destroy()
	if c.hasResult {
		regs[c.resultReg].Low = lowBytes(c.result, r.word)
	}
	regs[isa.SP()].Low = c.SP
	return pc
}

// destroy is as hostile as the C ABI allows.
func (c *Call) destroy() {
	r := c.run
	t, d, regs := r.target, &r.Frame.dice, r.machine.Registers()
	r.scramble(regs, (t.ISA.General()|t.ISA.Vectors())&^t.CalleeSaved&^t.HalfSaved&^c.routine.keeps, r.Frame)
	for reg := range t.HalfSaved.All() {
		regs[reg].High = d.roll()
	}
	// Data that lies deeper still is below the usable stack, which the memory check finds.
	below := t.RedZone + 2*callconv.StackAlignment
	owned := c.owned
	if c.takesRecord {
		owned = 0 // the call check reports it, and the wreck would only add findings
	}
	junk := r.scratch[:0]
	for len(junk) < below+owned {
		junk = binary.LittleEndian.AppendUint64(junk, d.roll())
	}
	c.destroyed = emu.Span{Start: c.SP - uint64(below), Size: uint64(below + owned)}
	r.machine.Write(c.destroyed.Start, junk[:c.destroyed.Size])
	r.scratch = junk
}

// ownedName names the bytes above SP that are the callee's.
func (c *Call) ownedName() string {
	if c.owned == c.run.target.C.HomeArea {
		return fmt.Sprintf("the %d-byte home area", c.owned)
	}
	return fmt.Sprintf("the %d bytes of stack arguments", c.owned)
}

// takesFrameRecord reports whether the callee's part of the stack reaches the saved FP, the return address or beyond.
func (c *Call) takesFrameRecord() bool {
	r := c.run
	top := r.Frame.EntrySP
	if fp := r.Steps[c.Step].FP; c.SP <= fp && fp < top && r.Load(c.Step, fp, r.word) == r.Frame.Registers[r.Plan.ISA.FP()].Low {
		top = fp
	}
	// A tail call has no frame left, and may use what the Java caller passed.
	isTailCall := c.SP == r.Frame.CallerSP && c.owned <= r.Plan.Java.StackSize
	return c.owned > 0 && c.SP+uint64(c.owned) > top && !isTailCall
}
