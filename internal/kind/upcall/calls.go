package upcall

import (
	"fmt"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/kind/vm"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

var (
	enterJVM = contract.Routine{
		ID: "upcall_entry", Params: []contract.Field{vm.Pointer("record")},
		Doc: "Takes a thread from C into Java, fills a record in the frame, and returns the thread.",
	}
	loadTarget = contract.Routine{ID: "upcall_target", Doc: "Turns an upcall's global handle into the method handle and its method. It keeps the other arguments."}
	javaMethod = contract.Routine{ID: "upcall_method", Doc: "The compiled code of an upcall's method handle. It keeps only the JVM's own registers."}
	leaveJVM   = contract.Routine{ID: "upcall_exit", Params: []contract.Field{vm.Pointer("record")}, Doc: "Takes the thread back to C, by that record."}
)

// Routines lists what an upcall stub must reach, in order.
var Routines = []contract.Routine{enterJVM, loadTarget, javaMethod, leaveJVM}

// turn is how many of those it has called.
type turn uint64

const (
	entering turn = iota
	loading
	calling
	leaving
	finished
)

var callees = []vm.Callee[*Stub]{
	{Name: "UpcallLinker::on_entry", Routine: &enterJVM, Arrive: (*Stub).callEnter},
	{Name: "upcall_stub_load_target", Routine: &loadTarget, Arrive: (*Stub).callLoadTarget},
	{Name: "UpcallLinker::on_exit", Routine: &leaveJVM, Arrive: (*Stub).callLeave},
}

var (
	callsInTurn   = contract.CallCheck.Rule("calls the JVM in order")
	setsRegisters = contract.CallCheck.Rule("sets the JVM's registers")
	passesHidden  = contract.ArgumentCheck.Rule("passes the handle and the buffer")
	placesRecord  = contract.FrameCheck.Rule("keeps the JVM's record where it says")
	staysOutside  = vm.StateCheck.Rule("leaves the thread alone outside Java")
)

const (
	roleRecord contract.Role = "JVM's record"
	roleBuffer contract.Role = "buffer for the result"
)

func aboveName(arg int) string { return fmt.Sprint("above", arg) }

// requireTurn holds that the stub has made just the calls before what it does now, and reports whether it may have.
func (s *Stub) requireTurn(p *contract.Path, want turn, does string) bool {
	ok := p.Eq(p.Recall(s.calls), p.Const(8, uint64(want)))
	p.Require(ok, callsInTurn.Key(), func(v *contract.Violation) {
		v.Say("the stub %s after %d of its four calls, and not after %d", does, p.Number(p.Recall(s.calls)), want)
	})
	p.Record(s.calls, p.Const(8, uint64(want)+1))
	return ok != term.False
}

// watchThread keeps the stub from a thread that may have been detached.
func (s *Stub) watchThread(p *contract.Path, _ contract.Access) (judged bool) {
	p.Require(p.Ult(p.AddConst(p.Recall(s.calls), ^uint64(0)), p.Const(8, uint64(leaving))), staysOutside.Key(), func(v *contract.Violation) {
		v.Say("the stub touches the thread while that is not in Java")
	})
	return false
}

func (s *Stub) callEnter(p *contract.Path, g *contract.Gate) term.Term {
	c := p.CallRoutine(g, len(enterJVM.Params))
	if !s.requireTurn(p, entering, "calls "+g.Routine) {
		return term.None
	}
	p.Record(s.record, c.Arg(0))
	s.fill(&c, c.Arg(0), s.recorded, "record")
	c.SetResult(s.Thread.Base)
	return c.Return()
}

// fill writes into the stub's frame, as a callee that was given the address.
func (s *Stub) fill(c *contract.Call, address, value term.Term, what string) {
	size := c.Width(value) / 8
	c.Each(address, size, func(at contract.Place, _ term.Term) {
		fits := c.InFrame(at, size) && at.Offset%int64(s.Word) == 0
		c.RequireValid(term.Bool(fits), contract.NoArgument, what, func() string {
			return fmt.Sprintf("its %s, %s, is not %d aligned bytes of the frame", what, c.Describe(c.Number(address)), size)
		})
		if fits {
			c.Write(at, value)
		}
	})
}

func (s *Stub) requireRegister(p *contract.Path, reg cpu.Reg, want term.Term, what string) {
	s.RequireHidden(p, setsRegisters, what, callconv.Location{Reg: reg}, want, p.SP())
}

// requireJavaRegisters holds that the registers are as all of the JVM's generated code expects.
func (s *Stub) requireJavaRegisters(p *contract.Path) {
	s.requireRegister(p, s.Target.Thread, s.Thread.Base, "the thread")
	if s.Target.CompressedOops {
		s.requireRegister(p, s.Target.HeapBase, p.Word(uint64(s.JVM.HeapBase)), "the heap's base")
	}
}

func (s *Stub) callLoadTarget(p *contract.Path, g *contract.Gate) term.Term {
	c, java := p.BeginCall(g), &s.Target.Java
	if !s.requireTurn(p, loading, "calls "+g.Routine) {
		return term.None
	}
	s.requireJavaRegisters(p)
	s.RequireHidden(p, passesHidden, "the global handle", s.Hidden.Target, p.Word(uint64(s.facts.Handle)), c.SP)
	c.Keeps = contract.Registers{Whole: s.Target.Preserved() | cpu.SetOf(java.Ints...), Low: cpu.SetOf(java.Floats...)}
	c.SetResultAt(s.Hidden.Target, s.handle)
	next := c.Return()
	method := callconv.Location{Reg: s.Target.Interpreter().Method}
	p.SetReg(method.Reg, s.method.Base)
	c.NoteResult(method)
	return next
}

func (s *Stub) callJava(p *contract.Path, g *contract.Gate) term.Term {
	c := p.Call(g, s.Plan.Out)
	if !s.requireTurn(p, calling, "calls Java") || !p.HandOver(c.SP) {
		return term.None
	}
	s.requireJavaRegisters(p)
	s.requireRegister(p, s.Target.Interpreter().Method, s.method.Base, "the method")
	s.RequireHidden(p, passesHidden, "the method handle", s.Hidden.Target, s.handle, c.SP)
	s.ClaimArguments(p, c.SP)
	for i, value := range s.Values {
		s.RequireArgument(p, i, value, c.SP)
	}
	record := p.Recall(s.record)
	p.Require(p.Eq(record, p.AddConst(c.SP, uint64(s.facts.RecordOffset))), placesRecord.Key(), func(v *contract.Violation) {
		v.Say("the JVM's record lies at %s, but a walk of the stack would look at [sp+%d]", p.Describe(p.Number(record)), s.facts.RecordOffset)
	})
	s.requireRecord(p, "at the Java call")
	p.ClaimAt(record, contract.Part{Role: roleRecord, Arg: contract.NoArg, Size: s.facts.RecordSize})
	s.RequireFrameMarked(p, s.frameMark, c.SP, "at the Java call")
	p.Record(s.javaSP, c.SP)
	s.giveResult(&c)
	p.CheckClaims()
	c.Keeps = contract.Registers{Whole: s.Target.Preserved()}
	return c.Return()
}

func (s *Stub) giveResult(c *contract.Call) {
	switch size := s.Function.BufferSize; {
	case size > 0:
		buffer := c.Get(s.Hidden.Buffer, c.SP, s.Word)
		s.fill(c, buffer, c.Junk("buffer", size, &c.Dice), "buffer")
		c.ClaimAt(buffer, contract.Part{Role: roleBuffer, Arg: contract.NoArg, Size: size})
		for i, offset := range s.Function.BufferOffsets {
			s.fill(c, c.AddConst(buffer, uint64(offset)), s.Results[i], "buffer")
		}
	case len(s.Results) == 1:
		c.SetResultAt(s.Plan.JavaResult, s.Results[0])
	case s.Function.C.ReturnsPointer && s.facts.ReturnsPointer:
		c.SetResult(s.Values[0])
	}
}

func (s *Stub) requireRecord(p *contract.Path, when string) {
	record, part := p.Recall(s.record), contract.Part{Role: roleRecord, Arg: contract.NoArg, Size: s.facts.RecordSize}
	p.Each(record, part.Size, func(at contract.Place, _ term.Term) {
		if !p.Owns(at, part.Size) {
			p.Forbid(placesRecord.On("frame"), func(v *contract.Violation) {
				v.Say("the JVM's record is not in the frame %s", when).Unless(contract.CallCheck.ID)
			})
			return
		}
		p.RequireLive(at, part)
		for offset := 0; offset+s.Word <= part.Size; offset += s.Word {
			want, got := p.Extract(s.recorded, 8*offset, p.WordBits()), p.Read(p.Stack.At(at.Offset+int64(offset)), s.Word)
			p.RequireSame(want, got, contract.InMemory(p.Number(record)+uint64(offset)), placesRecord.On("contents"), func(v *contract.Violation) {
				v.Say("the JVM's record is not intact %s", when)
			})
		}
	})
}

func (s *Stub) callLeave(p *contract.Path, g *contract.Gate) term.Term {
	c, when := p.CallRoutine(g, len(leaveJVM.Params)), "at "+g.Routine
	if !s.requireTurn(p, leaving, "calls "+g.Routine) {
		return term.None
	}
	vm.RequireArgument(&c, 0, p.Recall(s.record), "record", "the one that the JVM filled")
	s.requireRecord(p, when)
	s.RequireFrameUnmarked(p, s.frameMark, p.Recall(s.javaSP), when)
	return c.Return()
}
