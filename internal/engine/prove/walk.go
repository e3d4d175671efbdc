package prove

import (
	"cmp"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/machine/lift"
	"github.com/stubcheck/stubcheck/internal/machine/term"
	"github.com/stubcheck/stubcheck/internal/program/image"
)

// explore follows every path of one case, and reports whether the budget lasted. It stops early if the attempt is short-sighted.
func (pv *Prover) explore() (finished bool) {
	defer func() {
		if finished {
			return
		}
		if cause := recover(); cause != (exhausted{}) {
			panic(cause)
		}
		// The path in hand may be in a loop that never ends, which values that lead here would show.
		pv.proof.Doubts = append(pv.proof.Doubts, pv.doubtHere())
	}()
	pv.schedule.reset()
	if pv.graph.covered > 0 {
		pv.graph.forgetCase()
	}
	p := pv.schedule.newPath()
	p.World, p.position, p.facts, p.memory, p.redo, p.ended = &pv.world, position{}, p.facts[:0], p.memory[:0], false, false
	pv.path, p.call, pv.calls, pv.distrust, pv.placed = p, -1, pv.calls[:0], Doubt{}, nil
	pv.record.beginCase()
	pv.jump(pv.watch(&pv.record.entry, func() term.Term { return p.Enter(pv.contract, pv.monitor, pv.Arena, pv) }))
	for pv.park(p); ; pv.park(p) {
		if p = pv.next(); p == nil || pv.isShortSighted() {
			return true
		}
		pv.path = p
		for pv.step(); !p.ended && pv.schedule.isNext(p) && !pv.isShortSighted(); {
			pv.step()
		}
	}
}

// step runs one instruction of the path in hand.
func (pv *Prover) step() {
	p := pv.path
	n := p.node
	if pv.spendOnStep(); !p.redo {
		pv.announce(n)
	}
	if p.redo = false; p.ended {
		return
	}
	sp := p.SP()
	if pv.options.Unmerged {
		pv.before = p.CPU
	}
	next := pv.apply(n)
	if pv.contract.Fleeting|pv.contract.OfThread != 0 && !p.ended {
		p.NoteReads(p.CPU.TakeReads())
	}
	switch n.inst.Flow {
	case disasm.Call:
		pv.enterCall()
	case disasm.Return:
		pv.leaveCall()
	}
	switch {
	case p.ended:
	case p.SP() != sp:
		pv.moveSP(sp, next)
	case next == term.None && n.next != nil:
		p.moveTo(n.next)
	default:
		pv.jump(next)
	}
}

// apply carries out the instruction in hand. It returns where that leads, or None for the next one.
func (pv *Prover) apply(n *node) term.Term {
	p := pv.path
	var placement *lift.Placement
	switch {
	case n.module == nil:
		if p.HasPatches() && p.PlacePatches(&pv.patched) {
			placement = &pv.patched
		}
	case n.module == pv.placed && n.linked == nil, pv.link(n):
		placement = &pv.placement
	default:
		return term.None
	}
	next := pv.stepper.Apply(n.inst, &p.CPU, uint64(n.pc), placement)
	if n.linked == nil {
		return next
	}
	if detour := n.linked.detour; detour != nil && n.inst.Flow == disasm.Branch {
		following := pv.following()
		p.TakeDetour(detour, pv.Not(pv.Eq(cmp.Or(next, following), following)))
	} else if detour != nil {
		p.TakeDetour(detour, term.True)
	}
	return next
}

// link fills the placement of the instruction in hand. It reports false if that is not known.
func (pv *Prover) link(n *node) bool {
	if l := n.linked; l != nil && l.fixups != nil {
		pv.placed = nil
		return pv.path.Link(&pv.placement, l.code, l.fixups)
	}
	if pv.placed != n.module {
		pv.placed = n.module
		if n.module.Fragments != nil { // each fragment has a placement of its own
			pv.placed = nil
		}
		return pv.path.Link(&pv.placement, nil, nil)
	}
	return true
}

// following returns the address after the instruction in hand.
func (pv *Prover) following() term.Term {
	p := pv.path
	return p.CountFromInstruction(p.pc, image.Ref{Module: pv.contract.Image.ModuleAt(p.pc), Address: p.pc + image.Address(p.Length)})
}

// announce tells the contract of the next instruction, and ends the path if it cannot run.
func (pv *Prover) announce(n *node) {
	p, trap := pv.path, pv.contract.Trap
	if !n.covered {
		pv.cover(n)
	}
	switch runs := p.Step(p.pc, int(n.offset), &n.inst.Inst); {
	case !runs || p.Steps > contract.MostSteps:
		pv.fault(term.True)
	case pv.graph.coveredBytes > image.MaxCodeSize && n.module != nil:
		pv.GiveUp(term.True, "lies past the 1 MiB of code that a proof may reach")
	case !n.inst.Modelled():
		pv.refuse(n)
	case trap != nil && p.Offset == trap.Offset:
		p.Given(p.Trapped, func() {
			pv.noteArrival(uint64(p.pc), false)
			pv.monitor.Trap(&p.Path)
		})
	}
}

// cover notes that a path runs an instruction, which none has yet.
func (pv *Prover) cover(n *node) {
	g := &pv.graph
	if n.covered, g.covered, g.coveredBytes = true, g.covered+1, g.coveredBytes+n.inst.Len; n.module != nil {
		pv.touch(image.Ref{Module: n.module, Address: n.pc}, n.inst.Len)
	}
}

// refuse ends the path at an instruction that is not modelled.
func (pv *Prover) refuse(n *node) {
	switch {
	case n.module != nil && !pv.link(n): // its bytes may not be the true ones
	case n.inst.Class == disasm.Untrusted:
		pv.GiveUp(term.True, contract.NotModelled(n.inst.Lacks))
	default:
		pv.fault(term.True)
	}
}

// touch notes that some path has run, read or written bytes of the image.
func (pv *Prover) touch(at image.Ref, size int) {
	if last := &pv.lastTouched[at.Address/image.BlockSize%image.Address(len(pv.lastTouched))]; !last.Holds(at, size) {
		pv.touched.Add(at, size)
		*last = image.BlockOf(at)
	}
}

// branch is one of the ways in which a path goes on.
type branch struct {
	when  term.Term
	value term.Term
}

// follow calls visit on a path for each branch. The last goes to the path in hand, which ends if there is none.
func (pv *Prover) follow(branches []branch, visit func(value term.Term)) {
	p := pv.path
	if len(branches) > 1 {
		branches = pv.dropInfeasible(branches)
	}
	if len(branches) == 0 {
		p.ended = true
		return
	}
	last := len(branches) - 1
	for _, b := range branches[:last] {
		other := pv.fork(b.when)
		pv.path = other
		visit(b.value)
		pv.park(other)
		pv.path = p
	}
	p.assume(branches[last].when)
	visit(branches[last].value)
}

// An infeasible path does no harm, as it owes nothing. So the solver is asked only where paths keep forking, as in a loop.
const forksUnchecked = 3

func (pv *Prover) dropInfeasible(branches []branch) []branch {
	n := pv.path.node
	if n == nil { // the choice is of an entry
		return branches
	}
	if n.forks < forksUnchecked {
		n.forks++
		return branches
	}
	kept := branches[:0]
	for _, b := range branches {
		if pv.isFeasible(b.when) {
			kept = append(kept, b)
		}
	}
	return kept
}

// moveSP gives SP a known distance from the caller's, forking if it could have several, and then jumps.
func (pv *Prover) moveSP(before, next term.Term) {
	p := pv.path
	if p.KnowsSP() {
		pv.settleSP(next)
		return
	}
	settle := func(sp term.Term) {
		pv.path.SetReg(pv.contract.ISA.SP(), sp)
		pv.settleSP(next)
	}
	if rounded := pv.realignments(before); rounded != nil {
		pv.follow(rounded, settle)
	} else {
		pv.follow(pv.stackPointers(p.SP()), settle)
	}
}

func (pv *Prover) settleSP(next term.Term) {
	if pv.path.SettleSP() {
		pv.jump(next)
	} else {
		pv.fault(term.True)
	}
}

// jump takes the path in hand to an address, forking if it could be several, or with None to the next instruction.
func (pv *Prover) jump(target term.Term) {
	if p := pv.path; target == term.None {
		if next := p.node.next; next != nil {
			p.moveTo(next)
			return
		}
		target = pv.following()
	} else if n := p.node; n != nil && n.lastTarget == target {
		p.moveTo(n.lastNode)
		return
	}
	if !pv.tryToArrive(target) {
		pv.follow(pv.targets(make([]branch, 0, 2), target), func(plain term.Term) { pv.tryToArrive(plain) })
	}
}

// tryToArrive takes it to a byte of the image, a constant address, the destination or the caller, if the target plainly is one.
func (pv *Prover) tryToArrive(target term.Term) (plain bool) {
	p := pv.path
	switch at, plain := p.Resolve(target); {
	case plain:
		gate := pv.contract.GateOf(at)
		if gate == nil && at.Module == nil { // The samples may have an exit at just this address, and would then not show the fault.
			pv.fault(pv.Not(pv.Or(pv.Eq(target, p.ReturnAddress), pv.Eq(target, cmp.Or(p.Destination, p.ReturnAddress)))))
		}
		if gate != nil || at.Module == nil || !pv.moveToCode(at.Address, target) {
			pv.arrive(at, gate)
		}
	case target == p.Destination:
		pv.arrive(image.Ref{}, pv.contract.PassedGate())
	case target == p.ReturnAddress:
		pv.noteArrival(0, false)
		p.Return()
		p.ended = true
	default:
		return false
	}
	return true
}

// moveToCode takes it to the instruction at a target, if one can start there.
func (pv *Prover) moveToCode(at image.Address, target term.Term) (moved bool) {
	from, to := pv.path.node, pv.graph.at(at)
	if to == nil {
		return false
	}
	if from != nil {
		from.lastTarget, from.lastNode = target, to
	}
	pv.path.moveTo(to)
	return true
}

// arrive takes it to a gate. With none it faults.
func (pv *Prover) arrive(at image.Ref, gate *contract.Gate) {
	p := pv.path
	if at.Module != nil {
		pv.touch(at, 1)
	}
	switch reason := contract.WhyNotFollowed(at, gate); {
	case reason != "":
		pv.GiveUp(term.True, reason)
	case gate == nil || p.Calls >= contract.MostCalls:
		pv.fault(term.True)
	default:
		pv.spend(100)
		pv.proof.Guessed = pv.proof.Guessed || gate.Guess
		pv.noteArrival(gate.Address, true)
		next := pv.watch(&pv.record.sightings[pv.record.stage].departure, func() term.Term { return p.Arrive(gate) })
		pv.leaveCall()
		if p.ended = p.ended || next == term.None; !p.ended {
			pv.jump(next)
		}
	}
}

// redoWith forks a path that runs the instruction in hand again, under a condition.
func (pv *Prover) redoWith(cond term.Term) *path {
	other := pv.fork(cond)
	other.redo, pv.schedule.ready = true, append(pv.schedule.ready, other)
	return other
}

// bus is the prover, as an instruction sees it.
type bus Prover

func (b *bus) Load(address term.Term, size int, order lift.Order) term.Term {
	if at, known := b.world.Find(address, size); known {
		return b.load(contract.Access{Place: at, Size: size, Order: order}, address)
	}
	b.stubAccess = true
	return b.path.Gather(address, size, func(at contract.Place) term.Term {
		return b.load(contract.Access{Place: at, Size: size, Order: order}, address)
	})
}

func (b *bus) load(a contract.Access, address term.Term) term.Term {
	b.path.BeforeRead(a)
	value := (*Prover)(b).Read(a.Place, a.Size)
	b.judge(a, address)
	return value
}

func (b *bus) Store(address, value term.Term, order lift.Order) {
	size := b.Width(value) / 8
	b.stubAccess = true
	b.path.Each(address, size, func(at contract.Place, _ term.Term) {
		b.stubAccess = false
		b.judge(contract.Access{Place: at, Size: size, Write: true, Value: value, Order: order}, address)
		(*Prover)(b).Write(at, value)
	})
}

func (b *bus) judge(a contract.Access, address term.Term) {
	switch {
	case a.Region == nil:
		(*Prover)(b).stray(address, a.Size)
	case a.Write && a.Region.Executable && !b.world.IsVariable(a):
		(*Prover)(b).fault(term.True)
	default:
		b.path.Touch(a)
	}
}

func (b *bus) Fence(order lift.Order) { b.monitor.Fence(&b.path.Path, order) }

func (b *bus) Fault(when term.Term, cause lift.Fault) {
	if cause == lift.MisalignedSP {
		b.path.UseAlignedSP(b.Not(when))
	} else {
		(*Prover)(b).fault(when)
	}
}

func (b *bus) Unmodelled(when term.Term, why string) {
	if when != term.False {
		(*Prover)(b).GiveUp(when, contract.NotModelled(why))
	}
}

func (b *bus) Decide(cond term.Term) bool {
	pv := (*Prover)(b)
	if cond = pv.Simplify(cond); cond == term.True || cond == term.False {
		return cond == term.True
	}
	branches := pv.dropInfeasible([]branch{{cond, term.True}, {pv.Not(cond), term.False}})
	if len(branches) == 0 {
		pv.path.ended = true
		return true
	}
	if len(branches) == 2 {
		pv.redoWith(branches[1].when)
	}
	pv.path.assume(branches[0].when)
	return branches[0].value == term.True
}
