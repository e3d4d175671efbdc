package sweep

import (
	"iter"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/signature"
)

// state is what the parameters so far have used up. It decides whether each further one gets a register
// on either side, and how the frame must be padded.
type state struct {
	static      bool
	java, probe cpu.RegSet
	// wide holds the registers that 8-byte values took out of turn: on x86-32, those of the first two doubles.
	wide cpu.RegSet
	// parity is the size of the probe's stack arguments, modulo the stack's alignment.
	parity int
}

func stateOf(target callconv.Target, sig signature.Signature) state {
	plan := target.ProbePlan(sig)
	s := state{static: sig.Static, parity: plan.Out.StackSize % callconv.StackAlignment}
	for i, p := range sig.Params {
		from := cpu.SetOf(plan.Java.Args[i].Reg)
		s.java |= from
		s.probe |= cpu.SetOf(plan.Out.Args[i].Reg)
		if target.Java.WideFirst && p.Kind().Size() == 8 {
			s.wide |= from
		}
	}
	return s
}

// automaton has a node for each reachable state. It starts at staticStart or instanceStart, and reads kinds.
type automaton []node

const (
	staticStart = iota
	instanceStart
)

type node struct {
	state state
	path  shape // a shortest way here
	next  [kindCount]int
}

// explore finds the states by asking the target for assignments, breadth first.
func explore(target callconv.Target) automaton {
	var a automaton
	known := map[state]int{}
	reach := func(path shape) int {
		s := stateOf(target, path.signature())
		if _, ok := known[s]; !ok {
			known[s] = len(a)
			a = append(a, node{state: s, path: path})
		}
		return known[s]
	}
	reach(shape{static: true})
	reach(shape{static: false})
	// Trying int first makes the paths plain.
	kinds := append([]signature.Kind{signature.Int}, signature.Kinds()...)
	for i := 0; i < len(a); i++ {
		for _, k := range kinds {
			next := reach(a[i].path.then(k))
			a[i].next[k-firstKind] = next
		}
	}
	return a
}

// cover yields three families around the path to each state. They overlap a little.
//
//   - The path, then x and y: what one argument does to the next, in every state.
//   - x, then the path: what one argument does to those far behind it, as when an index drifts.
//   - The path, then x, y and x: the first x leaves something that the second relies on and y destroys,
//     such as a zeroed scratch register. To keep the sweep short, only where no floating register is in use.
func (a automaton) cover() iter.Seq[shape] {
	return func(yield func(shape) bool) {
		kinds := signature.Kinds()
		for _, n := range a {
			for _, x := range kinds {
				if !yield(n.path.after(x)) {
					return
				}
				for _, y := range kinds {
					if !yield(n.path.then(x, y)) || !n.state.usesFloating() && !yield(n.path.then(x, y, x)) {
						return
					}
				}
			}
		}
	}
}

func (s state) usesFloating() bool { return s.java>>cpu.Vector(0) != 0 }
