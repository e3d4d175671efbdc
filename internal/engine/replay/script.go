package replay

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/contract"
)

// Follow has Unicorn run a stub that is proved, with no check but that it does as the script predicts.
// It returns how the two differ, or "". The last Run is no longer valid.
func (r *Runner) Follow(c *contract.Contract, script *contract.Script) (difference string, err error) {
	if difference, err = r.follow(c, script); difference != "" { // with no hooks, it may have written anywhere
		r.machine.Close()
		delete(r.machines, c.ISA)
		r.contract = nil
	}
	return difference, err
}

func (r *Runner) follow(c *contract.Contract, script *contract.Script) (difference string, err error) {
	m, err := r.Machine(c.ISA)
	if err != nil {
		return "", err
	}
	r.machine = m
	m.SetTracing(false)
	m.SetUnlogged(true)
	entries := script.Entries
	if len(entries) > emu.MostComputedTargets { // the limit is the same as for any other run
		entries = nil
	}
	if err := r.load(c, &memoryMap{
		blocks: script.Touched, returnAddress: script.ReturnAddress, destination: script.Destination,
		regions: script.Regions, around: script.Mapped, writes: script.Legs[0].Writes, entries: entries, witness: script,
	}); err != nil {
		return "", err
	}
	m.ResetRegisters()
	for _, span := range script.Written {
		m.Reserve(span)
	}
	var stop emu.Stop
	for i := range script.Legs {
		leg, pc := &script.Legs[i], stop.Address
		if leg.Sets != nil {
			pc = leg.Start
		}
		for _, set := range leg.Sets {
			m.SetSlot(set.Slot, set.Value)
		}
		for _, write := range leg.Writes {
			m.Write(write.Address, write.Bytes)
		}
		if stop, err = m.Run(pc); err != nil {
			r.contract = nil
			return "", err
		}
		if !arrives(c, script, stop, leg.Address) {
			return "the run does not come to " + c.StopName(leg.Address), nil
		}
		if difference := r.compare(leg); difference != "" {
			return difference, nil
		}
	}
	return "", nil
}

func arrives(c *contract.Contract, script *contract.Script, stop emu.Stop, at uint64) bool {
	switch {
	case at == 0:
		return stop == emu.Stop{Cause: emu.Gate, Address: script.ReturnAddress}
	case c.GateAt(at) == nil:
		return stop == emu.Stop{Cause: emu.Trap, Address: at + uint64(len(c.Trap.Bytes))}
	}
	return stop == emu.Stop{Cause: emu.Gate, Address: at}
}

func (r *Runner) compare(leg *contract.Leg) (difference string) {
	for _, want := range leg.Slots {
		if got := r.machine.Slot(want.Slot); got != want.Value {
			return r.contract.Differs(leg.Address, want, got)
		}
	}
	for _, want := range leg.Memory {
		r.bytes = slices.Grow(r.bytes[:0], len(want.Bytes))[:len(want.Bytes)]
		if r.machine.Read(want.Address, r.bytes) && bytes.Equal(r.bytes, want.Bytes) {
			continue
		}
		same := 0
		for same < len(r.bytes)-1 && r.bytes[same] == want.Bytes[same] {
			same++
		}
		return fmt.Sprintf("at %s, %#x holds %.32x by the terms and %.32x in the run",
			r.contract.StopName(leg.Address), want.Address+uint64(same), want.Bytes[same:], r.bytes[same:])
	}
	return ""
}
