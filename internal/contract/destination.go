package contract

import "github.com/stubcheck/stubcheck/internal/machine/term"

// DeclareDestination declares, during Enter, where the gate lies whose address is passed, and returns that.
func (p *Path) DeclareDestination() term.Term {
	sample := p.Contract.PassedGate().Address
	p.Destination = p.Address("destination", 1, p.Contract.ISA.InstructionAlignment(), p.AddressLimit(), sample)
	p.Declare(Region{Name: "destination", Base: p.Destination, End: 1, Executable: true})
	return p.Destination
}

// PassedGate returns the gate whose address is passed, or nil.
func (c *Contract) PassedGate() *Gate {
	for i := range c.Gates {
		if c.Gates[i].Passed {
			return &c.Gates[i]
		}
	}
	return nil
}

// AddressOfGate returns where a gate lies in the call in hand.
func (w *World) AddressOfGate(g *Gate) term.Term {
	if g.Passed {
		return w.Destination
	}
	return w.Word(g.Address)
}

// GateReached returns the gate whose address a term plainly is, or nil.
func (w *World) GateReached(target term.Term) *Gate {
	if target == w.Destination {
		return w.Contract.PassedGate()
	}
	if at, constant := w.Value(target); constant {
		if g := w.Contract.GateAt(at); g != nil && !g.Passed {
			return g
		}
	}
	return nil
}
