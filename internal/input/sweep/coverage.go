package sweep

import "github.com/stubcheck/stubcheck/signature"

// Coverage records which parts of a target's automaton some signatures pass through.
// It is not safe for concurrent use.
type Coverage struct {
	States      Tally
	Transitions Tally // a transition is a state and the kind of the next parameter

	automaton automaton
	visited   []bool
	taken     [][kindCount]bool
}

// Tally counts states or transitions.
type Tally struct{ Covered, Reachable int }

// NewCoverage returns an empty record for the sweep's target. Add the signatures that were really used.
func (s *Sweep) NewCoverage() *Coverage {
	states := len(s.automaton)
	return &Coverage{
		States:      Tally{Reachable: states},
		Transitions: Tally{Reachable: states * kindCount},
		automaton:   s.automaton,
		visited:     make([]bool, states),
		taken:       make([][kindCount]bool, states),
	}
}

// Add records the states and transitions on sig's way from its start.
func (c *Coverage) Add(sig signature.Signature) {
	at := instanceStart
	if sig.Static {
		at = staticStart
	}
	c.States.mark(&c.visited[at])
	for _, p := range sig.Params {
		k := p.Kind() - firstKind
		c.Transitions.mark(&c.taken[at][k])
		at = c.automaton[at].next[k]
		c.States.mark(&c.visited[at])
	}
}

func (t *Tally) mark(seen *bool) {
	if !*seen {
		*seen = true
		t.Covered++
	}
}
