package lift

import "github.com/stubcheck/stubcheck/internal/machine/term"

// flagOp is the kind of operation that last set the status flags.
type flagOp uint8

const (
	flagsGiven           flagOp = iota // result holds them, in 32 bits laid out as Flags
	flagsOfAdd                         // result = left + right + carry
	flagsOfSub                         // result = left - right - carry
	flagsOfLogic                       // result alone counts
	flagsOfInc                         // x86: as an addition, but carry is the carry flag, which is kept
	flagsOfDec                         // likewise a subtraction
	flagsOfShl                         // x86: result is left, shifted by right, which is not 0
	flagsOfShr                         // likewise
	flagsOfSar                         // likewise
	flagsOfSignedProduct               // x86: result is the low half of left * right
)

// flagSource is an operation whose flags can be worked out if they are read, which most never are.
type flagSource struct {
	op                  flagOp
	left, right, result term.Term
	carry               term.Term // of width 1, or None
}

// lazyFlags is the status flags: those of the first source whose guard holds. There are several sources only after a merge.
type lazyFlags struct {
	count   uint8
	sources [4]flagSource
	guards  [3]term.Term // the last source needs none
}

func (f *lazyFlags) set(source flagSource) { f.count, f.sources[0] = 1, source }

// derive returns what of gives for the source that applies.
func (f *lazyFlags) derive(a *term.Arena, of func(flagSource) term.Term) term.Term {
	result := of(f.sources[f.count-1])
	for i := int(f.count) - 2; i >= 0; i-- {
		result = a.Ite(f.guards[i], of(f.sources[i]), result)
	}
	return result
}

func (f *lazyFlags) equal(other *lazyFlags) bool {
	same := f.count == other.count && f.sources[0] == other.sources[0]
	for i := uint8(1); same && i < f.count; i++ {
		same = f.sources[i] == other.sources[i] && f.guards[i-1] == other.guards[i-1]
	}
	return same
}

// merge makes f other where cond does not hold. If there is no room, it changes nothing and returns false.
func (f *lazyFlags) merge(a *term.Arena, cond term.Term, other *lazyFlags) bool {
	if f.equal(other) {
		return true
	}
	if int(f.count+other.count) > len(f.sources) {
		return false
	}
	for i := range f.count - 1 {
		f.guards[i] = a.And(cond, f.guards[i])
	}
	f.guards[f.count-1] = cond
	copy(f.guards[f.count:], other.guards[:other.count-1])
	copy(f.sources[f.count:], other.sources[:other.count])
	f.count += other.count
	return true
}
