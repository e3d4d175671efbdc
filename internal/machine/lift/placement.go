package lift

import "github.com/stubcheck/stubcheck/internal/machine/term"

// Placement is what a linker or a loader decides of one instruction, where that is not constant.
type Placement struct {
	Bias   term.Term // is added to the instruction's address; None for 0
	Fields []Field
}

// Field is a part of an instruction that a relocation fills.
type Field struct {
	Offset, Size int       // of the bytes that hold it
	Mask         uint64    // its bits within those
	Shift        int       // it holds Value shifted right by so many bits
	Value        term.Term // as wide as an address
	Sample       int64     // the bytes as they were decoded, read as a signed number
	Bridged      bool      // it leads to a function, which a linker makes it reach
	Relaxable    Relaxable

	used bool
}

func (x *Stepper) hasFields() bool { return x.placement != nil && len(x.placement.Fields) > 0 }

func (x *Stepper) refuseUnusedFields() {
	for _, f := range x.placement.Fields {
		if !f.used {
			x.bus.Unmodelled(term.True, "a relocation changes a part of it that is not an address")
		}
	}
}

// fromPC returns the address at a distance from the instruction's own.
func (x step) fromPC(distance uint64) term.Term {
	if x.placement != nil && x.placement.Bias != term.None {
		return x.AddConst(x.placement.Bias, x.pc+distance)
	}
	return x.word(x.pc + distance)
}

// relocated returns the value of the first field that fits a description, or None.
func (x step) relocated(fits func(*Field) bool) term.Term {
	if x.placement != nil {
		for i := range x.placement.Fields {
			if f := &x.placement.Fields[i]; fits(f) {
				f.used = true
				return f.Value
			}
		}
	}
	return term.None
}
