package emu

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/stubcheck/stubcheck/emu/internal/unicorn"
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/machine/lift"
)

// program is the loaded code, decoded wherever control can go.
//
// Each decoded instruction is either permitted or masked. The engine translates a copy of the code
// that has a trap in place of each masked one, and so stops there, whatever the true bytes are.
type program struct {
	decoder  *lift.Decoder
	base     uint64
	segments []segment
	last     int // the segment that was found last

	insts   []*lift.Inst // like the engine's permits, one for each byte of the segments; nil where no known path leads
	offsets []int        // of the decoded instructions, from base
	masked  []uint64     // addresses
	exits   []exit
	pending []uint64

	stale []stretch // where the engine's copy may be out of date

	pauses     []uint64
	paused     bool // whether the last stop was for one of those
	stopsAfter func(pc uint64, inst *lift.Inst) bool

	computed int // how many entries were found by running
}

// stretch is the addresses from a first to a last.
type stretch struct{ first, last uint64 }

// exit is a direct way from an instruction out of its segment.
type exit struct{ from, to uint64 }

type segment struct {
	base  uint64
	code  []byte // guest memory
	first int    // of its insts

	clearsUpper bool          // whether any instruction zeroes lanes that the engine lacks
	needs       unicorn.Watch // the least under which even proved code runs right
}

func (s *segment) holds(address uint64) bool { return address-s.base < uint64(len(s.code)) }

// keepSegments drops the code, but for the segments that an image has too, if that asks for it.
func (m *Machine) keepSegments(image *Image) {
	p, permits := &m.program, m.engine.Permits.Items()
	kept, end := p.segments[:0], 0
	keeps := image.KeepsCode && image.Pauses == nil && image.StopsAfter == nil && p.pauses == nil && p.stopsAfter == nil // those leave masks
	for _, s := range p.segments {
		isSame := func(other Segment) bool { return other.Base == s.base && bytes.Equal(other.Code, s.code) }
		if keeps && slices.ContainsFunc(image.More, isSame) {
			if s.first != end {
				copy(p.insts[end:], p.insts[s.first:][:len(s.code)])
				copy(permits[end:], permits[s.first:][:len(s.code)])
			}
			s.first, end = end, end+len(s.code)
			kept = append(kept, s)
		} else {
			code, _ := m.engine.Bytes(s.base, len(s.code)) // after a failed Load it may be gone
			m.engine.FillWithTraps(s.base, code)
			p.touch(s.base, len(s.code))
		}
	}
	p.segments, p.insts, p.last = kept, p.insts[:end], 0
	m.engine.Permits.Resize(end)
	isDropped := func(address uint64) bool { return !m.canDecode(address) }
	p.masked = slices.DeleteFunc(p.masked, isDropped)
	p.exits = slices.DeleteFunc(p.exits, func(e exit) bool { return isDropped(e.from) })
}

// addSegment maps some code, which is not decoded yet unless it was kept.
func (m *Machine) addSegment(s Segment) {
	p := &m.program
	code, _ := m.engine.Bytes(s.Base, len(s.Code))
	if !bytes.Equal(code, s.Code) { // even kept code is gone if its pages were mapped anew
		copy(code, s.Code)
		p.touch(s.Base, len(code))
	}
	i := slices.IndexFunc(p.segments, func(kept segment) bool { return kept.base == s.Base && len(kept.code) == len(code) })
	if first := len(p.insts); i < 0 {
		i, p.segments = len(p.segments), append(p.segments, segment{base: s.Base, first: first})
		p.insts = append(p.insts, make([]*lift.Inst, len(code))...)
		clear(m.engine.Permits.Resize(len(p.insts))[first:])
	}
	p.segments[i].code = code
	m.engine.Segments.Resize(len(p.segments))[i] = unicorn.Segment{Base: s.Base, Size: uint64(len(code)), First: uint64(p.segments[i].first)}
}

// find returns the segment in which an instruction may start at an address, or nil, and that instruction's index.
func (m *Machine) find(address uint64) (s *segment, index int) {
	p := &m.program
	for range p.segments {
		if s := &p.segments[p.last]; s.holds(address) && address&uint64(m.set.Alignment-1) == 0 {
			return s, s.first + int(address-s.base)
		}
		p.last = (p.last + 1) % len(p.segments)
	}
	return nil, 0
}

// survey decodes from the entries, and from wherever kept code leads.
func (m *Machine) survey(entries []int) {
	p := &m.program
	p.offsets, p.computed = p.offsets[:0], 0
	for _, gate := range m.engine.Gates.Items() {
		if s, index := m.find(gate); s != nil {
			p.insts[index] = nil
			m.mask(s, index)
		}
	}
	for _, e := range p.exits {
		if m.explore(e.to); !m.canFetch(e.to) {
			m.mask(m.find(e.from))
		}
	}
	for _, entry := range entries {
		m.explore(p.base + uint64(entry))
	}
}

// touch notes that some executable bytes have changed, or their masks.
func (p *program) touch(address uint64, size int) {
	if size == 0 {
		return
	}
	// A library that lies between two changes is not compared again, unless they are many.
	const mostApart = 8
	first, last := address, address+uint64(size-1)
	for i := range p.stale {
		if s := &p.stale[i]; i == mostApart || first/unicorn.PageSize <= s.last/unicorn.PageSize && s.first/unicorn.PageSize <= last/unicorn.PageSize {
			s.first, s.last = min(s.first, first), max(s.last, last)
			return
		}
	}
	p.stale = append(p.stale, stretch{first, last})
}

func (p *program) touchAll() { p.stale = append(p.stale[:0], stretch{0, math.MaxUint64}) }

// publish brings the engine's copy of the code up to date.
func (m *Machine) publish() (err error) {
	p := &m.program
	for _, s := range p.stale {
		err = cmp.Or(err, m.engine.Publish(s.first, s.last, p.masked))
	}
	p.stale = p.stale[:0]
	return err
}

// explore decodes all that direct control flow reaches from start. It is closed: each successor
// of a permitted instruction is permitted or masked too, or is one of the traps around the code.
func (m *Machine) explore(start uint64) {
	p, permits := &m.program, m.engine.Permits.Items()
	for p.pending = append(p.pending[:0], start); len(p.pending) > 0; {
		address := m.set.Wrap(p.pending[len(p.pending)-1])
		p.pending = p.pending[:len(p.pending)-1]
		s, index := m.find(address)
		if s == nil || p.insts[index] != nil || isMasked(permits[index]) && m.isGate(address) {
			continue
		}
		inst := p.decoder.Decode(s.code[index-s.first:])
		p.insts[index], p.offsets = inst, append(p.offsets, int(address-p.base))
		if inst.Class.Runs() && !p.pausesAt(address) && !p.stopsAt(address, inst) && m.canPermit(address, index, inst) {
			permits[index] = permitFor(inst)
		} else {
			m.mask(s, index)
		}
		if !runs(inst) {
			continue
		}
		s.clearsUpper = s.clearsUpper || inst.ClearsUpper != 0
		s.needs = max(s.needs, m.needsOf(address, inst))
		if inst.HasDirectTarget() {
			p.follow(s, address, address+uint64(inst.Rel))
		}
		if inst.FallsThrough() {
			p.follow(s, address, address+uint64(inst.Len))
		}
	}
}

func (p *program) follow(s *segment, from, to uint64) {
	if p.pending = append(p.pending, to); !s.holds(to) {
		p.exits = append(p.exits, exit{from, to})
	}
}

func (p *program) pausesAt(pc uint64) bool { return slices.Contains(p.pauses, pc) }

func (p *program) stopsAt(pc uint64, inst *lift.Inst) bool {
	return p.stopsAfter != nil && p.stopsAfter(pc, inst)
}

// runs reports whether the engine or the lifter can run an instruction.
func runs(inst *lift.Inst) bool { return inst.Class.Runs() || inst.Modelled() }

// needsOf returns what the hooks must see even of an unlogged run. A proof vouches for the demands that only fault.
func (m *Machine) needsOf(address uint64, inst *lift.Inst) unicorn.Watch {
	switch {
	case inst.Class == disasm.Trap && inst.Len != len(m.set.Trap), inst.ClearsUpper != 0, inst.Demand == disasm.PlainFlags, inst.Demand == disasm.KeptFlags:
		return unicorn.Steps
	case inst.ManyAccesses: // which must be counted, lest they fill the engine's buffer
		return unicorn.Accesses
	case inst.HasDirectTarget() && inst.Rel <= 0 && m.canDecode(address+uint64(inst.Rel)) && !m.isGate(address+uint64(inst.Rel)): // it may loop
		return unicorn.Blocks
	}
	return unicorn.Stops
}

// canPermit reports whether the engine sees the true bytes of an instruction, and can fetch whatever follows it.
func (m *Machine) canPermit(address uint64, index int, inst *lift.Inst) bool {
	if inst.HasDirectTarget() && !m.canFetch(address+uint64(inst.Rel)) {
		return false
	}
	if inst.Class != disasm.Trap && (inst.Flow == disasm.Next || inst.Flow == disasm.Branch) && !m.canFetch(address+uint64(inst.Len)) {
		return false
	}
	return len(m.program.masked) == 0 || !slices.ContainsFunc(m.engine.Permits.Items()[index:][:inst.Len], isMasked)
}

func isMasked(p unicorn.Permit) bool { return p.Rule == unicorn.Masked }

// canFetch takes an address that is not wrapped, since the engine does not wrap every branch round the 32-bit address space.
func (m *Machine) canFetch(address uint64) bool {
	if m.canDecode(address) {
		return true
	}
	fetched, executable := m.engine.Bytes(address, len(m.set.Trap))
	return executable && bytes.Equal(fetched, m.set.Trap)
}

// mask keeps an instruction from the engine. The trap would spoil any permitted one that holds its first byte, so those go too.
func (m *Machine) mask(s *segment, index int) {
	p, permits := &m.program, m.engine.Permits.Items()
	if isMasked(permits[index]) {
		return
	}
	s.needs = max(s.needs, unicorn.Accesses) // the code may read what is masked
	for start := index; start >= s.first && start > index-disasm.MaxLen; start-- {
		if address := s.base + uint64(start-s.first); start == index || start+int(permits[start].Length) > index {
			p.touch(address, len(m.set.Trap))
			permits[start], p.masked = unicorn.Permit{Rule: unicorn.Masked}, append(p.masked, address)
			index = start
		}
	}
}

func (m *Machine) canDecode(address uint64) bool {
	s, _ := m.find(address)
	return s != nil
}

func (m *Machine) isGate(address uint64) bool {
	return slices.Contains(m.engine.Gates.Items(), address)
}

func permitFor(inst *lift.Inst) unicorn.Permit {
	permit := unicorn.Permit{Length: uint8(inst.Len), Order: inst.Order &^ lift.AnyFence}
	switch {
	case inst.Via == disasm.ViaRegister:
		permit.Rule, permit.Reg, permit.Offset = unicorn.TargetInReg, inst.TargetReg, inst.TargetOffset
	case inst.Via == disasm.ViaMemory:
		permit.Rule = unicorn.TargetInMemory
	case inst.Demand == disasm.AlignedOperand:
		permit.Rule = unicorn.Aligned
	case inst.Demand == disasm.PlainFlags:
		permit.Rule = unicorn.PlainFlags
	case inst.Demand == disasm.KeptFlags:
		permit.Rule = unicorn.KeptFlags
	}
	return permit
}

// Decoder returns the machine's decoder, for others to share its cache.
func (m *Machine) Decoder() *lift.Decoder { return m.program.decoder }

// InstAt returns the instruction at an address, or nil if no known path leads there. Do not change it.
// Len is its size in bytes. Its other fields are for stubcheck's own engines.
func (m *Machine) InstAt(address uint64) *lift.Inst {
	if s, index := m.find(address); s != nil {
		return m.program.insts[index]
	}
	return nil
}

// Reachable returns, in no order, the distances from Base of the instructions to which a known path leads.
// It leaves out those that KeepsCode has kept.
func (m *Machine) Reachable() []int { return m.program.offsets }
