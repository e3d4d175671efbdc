package contract

import (
	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/machine/address"
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/machine/lift"
	"github.com/stubcheck/stubcheck/internal/machine/term"
	"github.com/stubcheck/stubcheck/internal/program/image"
)

// World is what all paths from one Enter share. Its buffers serve call after call.
type World struct {
	*term.Arena
	Contract *Contract
	Monitor  Monitor
	Dice     Dice

	Regions       []*Region
	Stack         *Region // its base is the caller's SP, just before the call
	SideStack     *Region // one that the stub may switch to, whose base is its top; nil unless Enter sets it
	Code          *Region // of the module that holds the stub
	ReturnAddress term.Term
	Destination   term.Term      // the address of the gate that is Passed, or None
	Trapped       term.Term      // whether the breakpoint is written over the contract's Trap
	Mapped        []address.Span // what the sample maps around its regions, so that a stray access need not fault

	// CallerMemoryIsNear, if Enter sets it before BeCalled, ends the stack with the arguments, so that other regions may lie just above.
	CallerMemoryIsNear bool

	// Caller, if Enter sets it, holds the caller's FP and its return address, for a runtime that may change them during the call.
	// Only a return to ReturnAddress completes.
	Caller *CallerGhosts

	// Oversee, if Enter sets it, sees each access by the stub to any region, after that region's own rules.
	Oversee func(p *Path, a Access)
	// AtNullFault, if Enter sets it, makes a fault in the first page an exit that the runtime expects. It asserts what must be true there.
	AtNullFault func(p *Path)

	// Only a run on constants has these.
	Signals    []Signal
	Violations []Violation
	Claims     []Claim // as of the first handover
	Callees    []Callee
	Handover   int // the step of the first handover, or -1

	engine   Engine
	entry    *lift.State
	spSlot   lift.Slot
	wordBits uint8
	start    term.Term
	pinned   Ghost // the first of a row of ghosts, with the last value of each Pinned register
	scene    *Scene
	pushed   int64 // the bytes that the call in hand has pushed
	premises []premise
	givens   []term.Term
	choices  []Choice
	claims   []claim
	scratch  []byte
	fixups   []image.Fixup // scratch

	readFleeting Ghost // whether the stub has read one of the contract's Fleeting

	opaque    []opaque
	modules   []*Region
	fragments map[*image.Fragment]*Region // the same regions, for modules that have fragments
	described []address.Span              // the variables of the image whose values are known
	fitting   map[image.Address]struct{}  // the fixups that have their premise
	constants map[image.Span]term.Term    // that have been read

	patches    []patch
	contended  []int // the offsets of the instructions that have an Occasion
	occasional []occasionalInput

	spareLiveness liveness
	stretchHints  *[256]int32 // by some bits of an offset: how far from the end its stretch last was, which deeper frames do not change
	flowWorld
}

// Path is the state of one way through a stub, or of several that have met. Memory's contents are the engine's.
type Path struct {
	*World
	CPU   lift.State
	Steps int // instructions and arrivals so far, the one in hand included
	Calls int
	// PC, Offset and Length are those of the instruction in hand or, at a gate, of the one that led there.
	// Offset is image.NoOffset in code that the stub's listing does not show.
	PC             image.Address
	Offset, Length int
	LeftFor        *Gate // where a path that is Left went

	ghosts    []term.Term
	stack     stackState
	flow      flow
	occasions occasions
}

// Enter starts p afresh, and returns the address of the first instruction.
func (p *Path) Enter(c *Contract, m Monitor, a *term.Arena, engine Engine) term.Term {
	w := p.World
	*w = World{
		Arena: a, Contract: c, Monitor: m, engine: engine, spSlot: lift.General(c.ISA.SP()), wordBits: uint8(8 * c.ISA.WordSize()),
		Trapped: term.False, Handover: -1, Callees: w.Callees[:0],
		flowWorld: w.flowWorld, Regions: w.Regions[:0], Violations: w.Violations[:0], Claims: w.Claims[:0],
		premises: w.premises[:0], givens: w.givens[:0], choices: w.choices[:0], claims: w.claims[:0], scratch: w.scratch, fixups: w.fixups,
		Signals: w.Signals[:0], opaque: w.opaque[:0], spareLiveness: w.spareLiveness, stretchHints: w.stretchHints, entry: w.entry,
		modules: w.modules[:0], fragments: w.fragments, described: w.described[:0], fitting: w.fitting, constants: w.constants,
		patches: w.patches[:0], contended: w.contended[:0], occasional: w.occasional[:0],
	}
	clear(w.constants)
	clear(w.fragments)
	if clear(w.fitting); w.fitting == nil {
		w.fitting, w.constants, w.stretchHints = map[image.Address]struct{}{}, map[image.Span]term.Term{}, new([256]int32)
		w.entry, w.fragments = new(lift.State), map[*image.Fragment]*Region{}
	}
	p.PC = c.Image.Pieces[0].Start
	p.Steps, p.Calls, p.Offset, p.LeftFor, p.ghosts, p.occasions = 0, 0, 0, nil, p.ghosts[:0], occasions{}
	p.CPU.Start(a, c.ISA)
	p.enterFlow()
	w.Stack = p.Declare(Region{}) // the first, since most addresses lie there
	w.Code = p.PlaceOfRef(c.Image.Ref(p.PC)).Region
	if trap := c.Trap; trap != nil {
		w.Trapped = p.Flag(TrapInput, true)
		p.Write(w.Code.At(int64(trap.Offset)), p.Ite(w.Trapped, p.Bytes(trap.Bytes), p.Bytes(trap.Nop)))
	}
	w.start = m.Enter(p)
	*w.entry, w.pinned = p.CPU, Ghost(len(p.ghosts))
	for reg := range c.Pinned.All() {
		p.NewGhost(p.Reg(reg))
	}
	if c.Fleeting != 0 {
		w.readFleeting = p.NewGhost(term.False)
	}
	return w.start
}

// Step is told of each instruction before it runs, with its offset in the listing. It returns false if the rest of the path means nothing.
func (p *Path) Step(pc image.Address, offset int, inst *disasm.Inst) bool {
	c := p.Contract
	if p.Steps++; p.stack.walking || c.Pinned != 0 {
		p.checkLastStep()
	}
	p.PC, p.Offset, p.Length = pc, offset, inst.Len
	if c.Trap != nil && p.straddles(c.Trap) {
		p.Forbid(c.Trap.Straddled.Key(), func(v *Violation) { v.Say("patch_offset %d lies inside an instruction", c.Trap.Offset) })
		return false
	}
	p.checkSP()
	if from := c.Stack.FrameComplete; from != nil && offset == *from {
		p.startWalk()
	}
	// An instruction that only leads to the next concerns the flow rules in two cases.
	if c.Flow.Everywhere || p.flow.needs != 0 || inst.Flow != disasm.Next && c.Flow.apply() {
		p.stepFlow(inst)
	}
	p.Monitor.Step(p)
	return true
}

func (p *Path) straddles(t *Trap) bool {
	return p.Offset >= 0 && p.Offset != t.Offset && p.Offset < t.Offset+len(t.Nop) && t.Offset < p.Offset+p.Length
}

// checkLastStep looks at what the step before the one in hand has left.
func (p *Path) checkLastStep() {
	p.checkWalk()
	if p.Contract.Pinned != 0 {
		p.checkPinned()
	}
}

// Arrive serves a gate. It returns where the stub goes on, or None after ending the path.
func (p *Path) Arrive(g *Gate) (next term.Term) {
	p.Steps++
	if p.checkLastStep(); p.Contract.Flow.apply() {
		next = p.arriveInFlow(g)
	} else {
		next = p.Monitor.Arrive(p, g)
	}
	p.pushed = 0
	p.notePinned()
	if next == term.None {
		p.LeftFor = g
		p.Finish(Left)
	}
	return next
}

// Return ends the path at the caller.
func (p *Path) Return() {
	p.Steps++
	p.requireTrueReturn()
	p.Finish(Returned)
}

// Finish asserts what must be true at the end of a path.
func (p *Path) Finish(outcome Outcome) {
	if p.stack.handovers > 0 {
		p.checkGrowth()
	}
	if p.stack.handovers > 0 || outcome == Left {
		p.checkBangDepth()
		p.checkAhead()
	}
	if outcome != Unjudged {
		p.Monitor.End(p, outcome)
	}
}

// CopyFrom makes p a second path with the state of from.
func (p *Path) CopyFrom(from *Path) {
	ghosts, live := p.ghosts, p.stack.liveness
	*p = *from
	p.ghosts, p.stack.liveness = append(ghosts[:0], from.ghosts...), append(live[:0], from.stack.liveness...)
}

// CanMerge reports whether two paths at one instruction are alike enough to go on as one.
func (p *Path) CanMerge(other *Path) bool {
	return p.stack.phase == other.stack.phase && p.flow == other.flow
}

// Merge makes p stand for itself where a condition holds, and for other elsewhere. Of each plain number, such as the depth of the
// stack, it keeps the worse, so the merged path may be asked more than the two were, but never less.
func (p *Path) Merge(cond term.Term, other *Path) {
	p.CPU.Merge(p.Arena, cond, &other.CPU)
	p.Steps, p.Calls = max(p.Steps, other.Steps), max(p.Calls, other.Calls)
	for i, value := range other.ghosts {
		if p.ghosts[i] != value {
			if p.Width(value) == 1 { // a flag is often constant under its own path's condition
				p.ghosts[i], value = p.Under(p.ghosts[i], []term.Term{cond}), p.Under(value, []term.Term{p.Not(cond)})
			}
			p.ghosts[i] = p.Ite(cond, p.ghosts[i], value)
		}
	}
	p.occasions.met |= other.occasions.met
	p.stack.merge(&other.stack)
	p.stack.wasWalkable = p.Ite(cond, p.stack.wasWalkable, other.stack.wasWalkable)
	p.stack.liveness = p.mergeLiveness(cond, p.stack.liveness, other.stack.liveness)
}

// Given runs body for those values, if any, for which a condition holds.
// What it requires, stores and records counts only for them. It must not set registers.
func (p *Path) Given(cond term.Term, body func()) {
	if cond != term.True && cond != term.False {
		cond = p.Simplify(cond)
	}
	switch cond {
	case term.False:
	case term.True:
		body()
	default:
		p.givens = append(p.givens, cond)
		body()
		p.givens = p.givens[:len(p.givens)-1]
	}
}

// Givens returns the conditions of the calls of Given that are under way.
func (w *World) Givens() []term.Term { return w.givens }

// Simplify returns a term that equals t on this path.
func (p *Path) Simplify(t term.Term) term.Term { return p.engine.Simplify(t) }

// All returns the condition that all the others hold.
func (w *World) All(conds ...term.Term) term.Term {
	all := term.True
	for _, cond := range conds {
		all = w.And(all, cond)
	}
	return all
}

// Stricter declares, during Enter, a Case in which the stub may count on less. Samples have it false.
// Whatever is proved where it is true must hold where it is false, with the same inputs and the same terms.
func (p *Path) Stricter(name string) bool { return p.engine.Stricter(name) }

// Ghost is something that a contract remembers along a path, such as whether a routine was called.
type Ghost int

// NewGhost adds a ghost, during Enter.
func (p *Path) NewGhost(initial term.Term) Ghost {
	p.ghosts = append(p.ghosts, initial)
	return Ghost(len(p.ghosts) - 1)
}

// Recall returns a ghost's value.
func (p *Path) Recall(g Ghost) term.Term { return p.ghosts[g] }

// Record sets a ghost's value, under the conditions of Given.
func (p *Path) Record(g Ghost, value term.Term) {
	p.ghosts[g] = p.Ite(p.All(p.givens...), value, p.ghosts[g])
}

// WordBits returns the width of an address.
func (w *World) WordBits() int { return int(w.wordBits) }

// Word returns a constant that is as wide as an address.
func (w *World) Word(value uint64) term.Term { return w.Const(w.WordBits(), value) }

// Number returns the value of a term in a run on constants.
func (w *World) Number(t term.Term) uint64 {
	value, _ := w.Value(t)
	return value
}

func slotOf(reg cpu.Reg) lift.Slot {
	if reg.IsVector() {
		return lift.Lane(reg, 0)
	}
	return lift.General(reg)
}

// Reg returns a general register, or the low 8 bytes of a vector one.
func (p *Path) Reg(reg cpu.Reg) term.Term { return p.CPU.Held(slotOf(reg)) }

// SetReg replaces the low bytes of a register, as many as the value has, up to 8.
func (p *Path) SetReg(reg cpu.Reg, value term.Term) {
	old, width := p.Reg(reg), p.Width(value)
	if rest := p.Width(old) - width; rest > 0 {
		value = p.Concat(p.Extract(old, width, rest), value)
	}
	p.CPU.Set(p.Arena, slotOf(reg), value)
}

// SP returns the stack pointer.
func (p *Path) SP() term.Term { return p.CPU.Held(p.spSlot) }

// EntryReg is Reg as it was at the entry.
func (w *World) EntryReg(reg cpu.Reg) term.Term { return w.entry.Held(slotOf(reg)) }

// Get returns the first bytes, up to 8, at a location whose offset counts from sp.
func (p *Path) Get(at callconv.Location, sp term.Term, size int) term.Term {
	if at.OnStack() {
		return p.Load(p.AddConst(sp, uint64(at.Offset)), size)
	}
	return p.Extract(p.Reg(at.Reg), 0, 8*size)
}

// Put is the reverse of Get. It leaves the bytes above the value as they are.
func (p *Path) Put(at callconv.Location, sp, value term.Term) {
	if at.OnStack() {
		p.Store(p.AddConst(sp, uint64(at.Offset)), value)
	} else {
		p.SetReg(at.Reg, value)
	}
}

// SpotOf returns where a location, whose offset counts from sp, lies in a run on constants.
func (w *World) SpotOf(at callconv.Location, sp term.Term) Spot { return SpotOf(at, w.Number(sp)) }

// SpotOf resolves a location against the SP from which its offset counts.
func SpotOf(at callconv.Location, sp uint64) Spot {
	if at.OnStack() {
		return InMemory(sp + uint64(at.Offset))
	}
	return Spot{Reg: at.Reg}
}

// GiveUp says that the path cannot be judged from here on, if a condition holds. The reason follows "the instruction at offset N".
func (p *Path) GiveUp(when term.Term, reason string) {
	if when != term.False {
		p.engine.GiveUp(when, reason)
	}
}

// IsConcrete reports whether this is a run on constants.
func (w *World) IsConcrete() bool {
	_, known := w.engine.Layout()
	return known
}
