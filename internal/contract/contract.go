// Package contract says what a right stub does, in bit-vector terms, and knows no engine. Start with [Contract], [Monitor] and
// [Path.Require]; package i2c is the smallest kind that uses them.
//
// A kind of stub builds a [Contract]: what the stub is given, the memory that it may touch, and its gates. An [Engine] walks the
// code and tells a [Path] of each step, access and arrival; the rules here and in the kind then require what must be true. The
// prover supplies variables, so a requirement becomes something to prove. A run in Unicorn supplies constants, so the same
// requirement is true or false, and can be put into words.
//
// Code that builds a contract may branch on a [Path.Case], but never on a value. It uses [Path.Given] instead.
//
// The comments here and in the kinds use these words:
//   - A function "asserts" what it requires of the stub. One that "returns whether" gives a term, and one that "reports whether"
//     gives a bool. A condition is "plainly" true if its term is [term.True], with no solver.
//   - A gate is an address at which the stub's code is not followed, such as that of a routine. A stand-in plays the callee
//     there.
//   - The handover is the point that the stub exists for: the probe, or the call of its target.
//   - A sample is the value that an input takes in a run on constants. Junk is a value that the stub may not count on.
//   - A premise is what a proof takes for granted. A ghost is what a contract remembers along a path.
//   - The usable stack ends at SP, or at the red zone below it. Bytes have lapsed once they have lain below that, where a signal
//     can destroy them.
//   - The shadow is the stack below SP that HotSpot must be sure of. A bang touches it early, so that an overflow faults there.
//   - The frame record is the saved FP and the return address. A lane is 8 bytes of a vector register.
package contract

import (
	"slices"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/machine/address"
	"github.com/stubcheck/stubcheck/internal/machine/lift"
	"github.com/stubcheck/stubcheck/internal/machine/term"
	"github.com/stubcheck/stubcheck/internal/program/image"
)

// The limits of one call of a stub. A routine counts as one step here but may take a thousand in life, hence the ratio.
const (
	MostSteps = 1_000_000
	MostCalls = 1_000
)

// Contract is one stub and all that is asked of it. It does not change once it is built: a [Monitor] holds the state of each call.
type Contract struct {
	ISA     cpu.ISA
	Image   *image.Image
	Entries []int // the offsets at which Enter may start. Like all offsets, they are those of the stub's listing

	Gates []Gate
	Trap  *Trap

	Stack    StackRules
	Flow     FlowRules
	Keeps    Registers  // what the stub's caller counts on, besides SP
	Pinned   cpu.RegSet // the system's general registers, in which the stub may put only what they held at the entry
	Fleeting cpu.RegSet // those of Pinned that the system may reset at any moment
	OfThread cpu.RegSet // those of Pinned that change if the call comes back on another thread
	Watched  cpu.RegSet // the registers at which the Monitor may look before each instruction, which slows a run
	Routines RoutineABI

	Skip      []CheckID
	Unchecked []Unchecked // checks that lack some of their data
	Assumed   []Assumption
	// Lacks, if not empty, says what data is missing without which even a right stub would seem to fail.
	Lacks  string
	Legend Legend
}

// Assumption is what a user has declared of a Helper, and no proof checks. The Statement follows its name.
type Assumption = struct{ Helper, Statement string }

// Outcome is how a path ended.
type Outcome uint8

// The outcomes.
const (
	Returned Outcome = iota + 1 // to the caller
	Left                        // at a gate that does not come back
	Faulted
	Unjudged // at an instruction or a gate whose effect is not known
)

// Gate is an address at which the stub's code is not followed. If the image has code there, that does not run.
type Gate struct {
	Symbol  string
	Address uint64        // in the sample layout
	Module  *image.Module // the one that holds Address, or nil
	Passed  bool          // the stub learns the address only when it runs, so Address is just its sample. One gate at most
	Routine string        // the ID of the routine that the symbol stands for
	// StandIn is the kind's own number for what its Monitor does there. It is 0 if nothing stands in for the symbol.
	StandIn int
	// Guess says that on variables the stand-in only resembles what happens, so no path through here is proved.
	Guess bool
	// NeverThrows says that no unwinding starts there, so that a prologue may call it before its table is right.
	NeverThrows bool
	// WantsFrameChain says that the routine's system follows frame pointers up the stack.
	WantsFrameChain bool
}

// Ref returns where the gate lies.
func (g *Gate) Ref() image.Ref { return image.Ref{Module: g.Module, Address: image.Address(g.Address)} }

// NotModelled returns the reason to give up at an instruction whose meaning is not known, given what is lacking.
func NotModelled(why string) string { return "is not modelled: " + why }

// Routine describes a stand-in for something that the runtime provides.
type Routine struct {
	ID       string
	Doc      string
	Params   []Field
	NoReturn bool
}

// Trap is a nop over which a tracer may or may not have written a breakpoint.
type Trap struct {
	Offset     int
	Nop, Bytes []byte
	Straddled  *Rule // what an instruction that holds only some of those bytes breaks
}

// StackRules say what a stub may do with its stack.
type StackRules struct {
	Incoming int // bytes from the caller's SP up that are the stub's own
	Padding  int // how many of the last Incoming bytes it may read and not write
	RedZone  int // bytes that are usable below SP, between calls
	Shadow   int // how far below SP a bang must land; 0 if none is owed
	Deepest  int // how far below the caller's SP the stub's may go; 0 for any distance

	// Lent is the bytes round the caller's SP that the stub may not touch, though they lie between its frame and its arguments.
	Lent Offsets

	// Probes lets the stub touch the stack below what is usable at any time: by a load, or by a store that is far below.
	// Otherwise only a bang, before SP moves, may.
	Probes bool
	// MayLoadJunk lets the stub load bytes that have lain below the usable stack. They are then unknown.
	MayLoadJunk bool
	// Guarded is Windows' rule that no touch lies more than a page below all earlier ones.
	Guarded bool

	// FrameComplete and FrameWords are nil if the stub does not declare them.
	FrameComplete *int // the offset from which, up to the handover, the frame can be walked
	FrameWords    *int // from the caller's SP to SP at the handover
}

// Offsets is the bytes from Start up to End, counted from SP just before a call.
type Offsets struct{ Start, End int }

// RoutineABI is how the stub calls a C function that takes and returns words.
type RoutineABI struct {
	Place     func(words int) callconv.Assignment
	Result    callconv.Location
	HomeArea  int
	Keeps     Registers
	FPControl callconv.FPControl
	// Alignment is what the runtime's own routines need of SP, if that is less than any C function does.
	Alignment int
}

// Registers is a set of registers. Of a vector register, Whole means 16 bytes and Low means 8.
// Those of Whole that are in Wide too mean 32.
type Registers struct{ Whole, Low, Wide cpu.RegSet }

// NewGate returns the gate of a symbol at an address of the sample layout.
func (c *Contract) NewGate(symbol string, at image.Address) Gate {
	return Gate{Symbol: symbol, Address: uint64(at), Module: c.Image.ModuleAt(at), Routine: symbol}
}

// AddGate keeps a global function of the image from being followed, unless it is the stub itself or has a gate already.
func (c *Contract) AddGate(name string) {
	if at, found := c.Image.Lookup(name); found && c.GateAt(uint64(at)) == nil && !slices.Contains(c.Entries, c.Image.OffsetOf(at)) {
		c.Gates = append(slices.Clip(c.Gates), c.NewGate(name, at))
	}
}

// GateAt returns the gate at an address of the sample layout, or nil.
func (c *Contract) GateAt(address uint64) *Gate {
	for i := range c.Gates {
		if c.Gates[i].Address == address {
			return &c.Gates[i]
		}
	}
	return nil
}

// Skips reports whether a check is left out.
func (c *Contract) Skips(id CheckID) bool { return slices.Contains(c.Skip, id) }

// CodePages returns, in order, the pages of the image and of the gates in the sample layout.
func (c *Contract) CodePages() []address.Span {
	spans := c.Image.AppendExtent(make([]address.Span, 0, 1+len(c.Gates)))
	for i := range c.Gates {
		spans = append(spans, address.Span{Start: c.Gates[i].Address, Size: 1})
	}
	return address.Pages(spans)
}

// Engine is what walks a stub. Its methods speak of the path in hand, under that path's [Path.Givens].
type Engine interface {
	// Input returns a variable, or the constant that this run gives it. It does not keep in.Bytes.
	Input(in Input) term.Term
	// Case returns one of count alternatives. A prover tries each.
	Case(name string, count, sample int) int
	// Stricter is a Case of two, of which the second admits all that the first does. A prover may try just that one.
	Stricter(name string) bool
	// StartOf returns the address of a module that can move: a variable, or the constant that this run gives it.
	StartOf(m *image.Module) term.Term
	// Removed returns how many bytes a linker has removed before a fragment that moves: a variable, or 0 in a run.
	Removed(before *image.Fragment) term.Term
	// Layout returns where the modules lie. It is not known if their addresses are variables.
	Layout() (l image.Layout, known bool)
	// Sight returns how much of the CPU's state the code can read. The rest need not be filled with junk, which saves half of a call's inputs.
	Sight() lift.Sight
	// SameJunk returns whether two regions that start at one address began with the same bytes, as far as both reach.
	SameJunk(one, other *Region) term.Term
	// Locate appends the places at which an address may lie, if it is not plainly in one region.
	// Their conditions exclude one another, and one of them holds.
	Locate(choices []Choice, address term.Term, size int) []Choice
	Read(at Place, size int) term.Term
	Write(at Place, value term.Term)
	// Interfere says what another thread has just written, where the stub is about to read.
	Interfere(at Place, value term.Term)
	// Forget says that the bytes which the stub is about to read could be anything.
	Forget(at Place, size int)
	// Simplify returns a term that equals t on this path, where the facts also hold.
	Simplify(t term.Term, facts ...term.Term) term.Term
	// Owe is told of a requirement that is not plainly true. It reports true only in a run on constants that has broken it, where the
	// violation can be put into words.
	Owe(ok term.Term, key Key) (broken bool)
	// GiveUp says that the path cannot be judged from here on, if a condition holds.
	GiveUp(when term.Term, reason string)
	// Distrust says that the path has read a value that nothing describes. That is no fault, but a rule that the path then breaks is
	// no proof of one.
	Distrust(reason string)
	// Omit says that a check cannot be made at this point.
	Omit(u Unchecked)
}
