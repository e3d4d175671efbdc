package prove

import (
	"slices"

	"github.com/stubcheck/stubcheck/internal/machine/lift"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// whyInexact says what keeps some conditions from having a value once every input has one.
func (pv *Prover) whyInexact(conds []term.Term) string {
	const (
		undefined = "a value that the CPU leaves undefined, such as a flag or a reserved byte, or that comes from xmm16 to xmm31"
		opaque    = "arithmetic that the prover does not follow: that on floats and on some of arm64's vectors, or a pointer's signature"
	)
	found := map[term.Op]bool{}
	for t := range pv.subterms(conds) {
		if found[pv.Node(t).Op] = true; lift.IsWithheld(pv.Arena, t) {
			return "depends on the upper half of an address, which a linker may never put in its register; use `.option norelax`"
		}
	}
	switch {
	case !found[term.OpOpaque]:
		return "depends on " + undefined
	case !found[term.OpUndefined]:
		return "depends on " + opaque
	}
	return "depends on " + undefined + ", or on " + opaque
}

// dependsOnLinker reports whether some conditions speak of how many bytes a linker removes.
func (pv *Prover) dependsOnLinker(conds []term.Term) bool {
	for t := range pv.subterms(conds) {
		if pv.Node(t).Op == term.OpVar && pv.variable(t).sighting == inLinker {
			return true
		}
	}
	return false
}

// subterms returns the set of all that some terms are made of, themselves included.
func (pv *Prover) subterms(terms []term.Term) map[term.Term]bool {
	seen := map[term.Term]bool{}
	for rest := slices.Clone(terms); len(rest) > 0; {
		t := rest[len(rest)-1]
		if rest = rest[:len(rest)-1]; t != term.None && !seen[t] {
			node := pv.Node(t)
			seen[t], rest = true, append(rest, node.A, node.B, node.C)
		}
	}
	return seen
}
