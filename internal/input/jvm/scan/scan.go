// Package scan finds what the instructions of HotSpot's generated code refer to, without running it.
//
// It follows direct jumps from the entries, so it never mistakes padding or data for code. Each straight run of
// instructions is lifted from unknown registers, which is enough to see a constant that is built just before its use.
// It is for capture and for comments. No verdict rests on it.
package scan

import (
	"cmp"
	"slices"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/machine/lift"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// Kind says what an instruction does with the thing that it refers to.
type Kind uint8

// The kinds of reference.
const (
	Exit   Kind = iota // calls or jumps to an address outside the code
	Load               // reads memory
	Store              // writes memory
	Branch             // decides between two instructions
)

// Reference is one thing that an instruction does.
type Reference struct {
	Kind     Kind
	Offset   int    // of the instruction
	Address  uint64 // of an exit or an access
	InThread bool   // Address is an offset from the thread
	Size     int

	value term.Term // what is loaded or stored; a branch's next PC
}

// Scanner keeps what scans share. It is not safe for concurrent use.
type Scanner struct {
	// ThreadGetter is the address of the routine that returns the thread, on a target with no register for it.
	ThreadGetter uint64

	target  callconv.Target
	arena   *term.Arena
	decoder *lift.Decoder

	unknown, state lift.State
	thread         term.Term
	offset         int
	base           uint64
	size           int
	seen           []cpu.RegSet // SP if the instruction was scanned, and any other registers that held the thread there
	found          []Reference
}

// run is where a straight run starts, and the registers that hold the thread there.
type run struct {
	offset int
	thread cpu.RegSet
}

// New returns a scanner for a target's code.
func New(target callconv.Target) *Scanner {
	return &Scanner{target: target, arena: term.New(), decoder: lift.NewDecoder(target.ISA)}
}

// Scan returns, in the code's order, its exits, its branches, and its accesses to the thread and to fixed addresses
// outside itself. They are valid until the next scan.
func (s *Scanner) Scan(code []byte, base uint64, entries ...int) []Reference {
	s.arena.Reset()
	s.unknown.Start(s.arena, s.target.ISA)
	for reg := range s.target.ISA.General().All() {
		s.unknown.Set(s.arena, lift.General(reg), s.arena.Var(8*s.target.WordSize()))
	}
	s.unknown.SetStatusFlags(s.arena, s.arena.Var(32))
	s.thread = s.arena.Var(8 * s.target.WordSize())
	s.base, s.size, s.found = base, len(code), s.found[:0]
	s.seen = append(s.seen[:0], make([]cpu.RegSet, len(code))...)
	var pending []run
	for _, offset := range entries {
		pending = append(pending, run{offset: offset})
	}
	for len(pending) > 0 {
		last := len(pending) - 1
		pending = s.follow(code, pending[last], pending[:last])
	}
	slices.SortStableFunc(s.found, func(a, b Reference) int { return cmp.Compare(a.Offset, b.Offset) })
	return s.found
}

// follow scans one straight run, and appends where else it leads.
func (s *Scanner) follow(code []byte, start run, pending []run) []run {
	s.forget(start.thread)
	for s.offset = start.offset; s.offset < len(code) && s.isNews(); {
		inst, pc := s.decoder.Decode(code[s.offset:]), s.base+uint64(s.offset)
		if !inst.Modelled() && inst.Class != disasm.Untrusted {
			break
		}
		next := term.None
		if inst.Modelled() {
			next = inst.Execute(s.arena, &s.state, (*bus)(s), pc)
		}
		target, known := s.targetOf(inst, pc, next)
		if known && s.contains(target) {
			pending = append(pending, run{int(target - s.base), s.holdingThread()})
		} else if known {
			s.found = append(s.found, Reference{Kind: Exit, Offset: s.offset, Address: target})
		}
		switch {
		case !inst.FallsThrough():
			return pending
		case inst.Flow == disasm.Call && known && target == s.ThreadGetter:
			s.forget(s.holdingThread()&s.target.CalleeSaved | cpu.SetOf(s.target.RoutineResult().Reg))
		case inst.Flow == disasm.Call || next == term.None:
			s.forget(s.holdingThread() & s.target.CalleeSaved)
		case inst.Flow == disasm.Branch:
			s.found = append(s.found, Reference{Kind: Branch, Offset: s.offset, value: next})
		}
		s.offset += inst.Len
	}
	return pending
}

// isNews reports whether to scan the instruction in hand: for the first time, or again with more known of the thread.
func (s *Scanner) isNews() bool {
	seen, now := &s.seen[s.offset], cpu.SetOf(s.target.ISA.SP())
	if s.ThreadGetter != 0 {
		now |= s.holdingThread()
	}
	if now&^*seen == 0 {
		return false
	}
	if *seen != 0 {
		s.found = slices.DeleteFunc(s.found, func(r Reference) bool { return r.Offset == s.offset })
	}
	*seen |= now
	return true
}

// forget makes all registers unknown, but for some that hold the thread and the one that always does.
func (s *Scanner) forget(thread cpu.RegSet) {
	s.state = s.unknown
	for reg := range (thread | cpu.SetOf(s.target.Thread)).All() {
		s.state.Set(s.arena, lift.General(reg), s.thread)
	}
}

func (s *Scanner) holdingThread() (set cpu.RegSet) {
	for reg := range s.target.ISA.General().All() {
		if s.state.Get(s.arena, lift.General(reg)) == s.thread {
			set |= cpu.SetOf(reg)
		}
	}
	return set
}

func (s *Scanner) targetOf(inst *lift.Inst, pc uint64, next term.Term) (uint64, bool) {
	switch {
	case inst.HasDirectTarget():
		return s.target.ISA.Wrap(pc + uint64(inst.Rel)), true
	case inst.Flow == disasm.Next || next == term.None:
		return 0, false
	}
	return s.arena.Value(next)
}

func (s *Scanner) contains(address uint64) bool { return address-s.base < uint64(s.size) }

// Stored returns what a store writes, if that is a constant.
func (s *Scanner) Stored(store Reference) (uint64, bool) { return s.arena.Value(store.value) }

// Destination returns where a branch goes if an earlier load of its run gives a value, and all else is 0.
func (s *Scanner) Destination(branch, load Reference, value uint64) uint64 {
	e := s.arena.NewEvaluator()
	e.Reset(func(v term.Term, _ int) uint64 {
		if v == load.value {
			return value
		}
		return 0
	})
	destination, _ := e.Eval(branch.value)
	return destination
}

// bus notes a scanner's accesses. Every load gives an unknown value.
type bus Scanner

func (b *bus) Load(address term.Term, size int, _ lift.Order) term.Term {
	value := b.arena.Var(8 * size)
	b.note(Load, address, value)
	return value
}

func (b *bus) Store(address, value term.Term, _ lift.Order) { b.note(Store, address, value) }

func (b *bus) note(kind Kind, address, value term.Term) {
	root, offset := b.arena.Split(address)
	inThread := root == b.thread
	if inThread || root == term.None && !(*Scanner)(b).contains(offset) {
		b.found = append(b.found, Reference{kind, b.offset, offset, inThread, b.arena.Width(value) / 8, value})
	}
}

func (*bus) Fence(lift.Order)             {}
func (*bus) Fault(term.Term, lift.Fault)  {}
func (*bus) Unmodelled(term.Term, string) {}
func (*bus) Decide(term.Term) bool        { return true }
