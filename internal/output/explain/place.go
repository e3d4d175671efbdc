package explain

import (
	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/engine/history"
	"github.com/stubcheck/stubcheck/internal/text"
)

// place labels a convention's location, whose offsets count from sp, as a trace does just before a step.
func (t *run) place(step int, at callconv.Location, sp uint64) string {
	if !at.OnStack() {
		return at.Format(t.ISA)
	}
	return t.Describe(step, sp+uint64(at.Offset))
}

// shown returns what a picture has at a spot just before a step: a word of memory, or up to 8 bytes of a register.
// At a routine, a picture counts the stack from SP before the call, as findings do, so that is the SP that it shows.
func (t *run) shown(step int, at contract.Spot) (value string, origin history.Origin) {
	if at.Reg == cpu.NoReg {
		return text.Hex(t.Load(step, at.Address, t.ISA.WordSize()), t.ISA.WordSize()), t.Origin(step, at)
	}
	bits, origin := t.Register(step, at.Reg), t.Origin(step, at)
	switch {
	case at.Address >= 8:
		bits.Low = bits.High
	case at.Reg == t.ISA.SP() && step < len(t.Steps) && bits.Low != t.SP(step):
		bits.Low, origin.Text = t.SP(step), "SP before the return address was pushed"
	}
	return text.Hex(bits.Low, t.regSize(at.Reg)), origin
}

// onSide reports whether an address lies in the second stack, or at its top.
func (t *run) onSide(at uint64) bool {
	side := t.Scene.SideStack
	return side.Size > 0 && at-side.Start <= side.Size
}
