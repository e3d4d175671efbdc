package solve

import "math"

// Prices of work, in nanoseconds of an ordinary machine. A unit of the budget is 1000 of them.
const (
	priceQuery     = 200
	priceTermStep  = 50
	priceNewTerm   = 3000 // mostly for its memory, which stays in the caller's arena
	priceBit       = 10
	priceGate      = 130
	priceVisit     = 50 // of a gate, by all the passes over a query's cone
	priceSimulate  = 4
	priceGuess     = 100     // of an input
	priceStart     = 100_000 // of an instance of CaDiCaL
	priceLoad      = 2000    // of a gate into it
	priceSolve     = 5000
	priceSolveGate = 200 // for each gate that the instance holds
	pricePoll      = 200
	priceLiteral   = 300
)

// conflictPrice assumes that a conflict goes through most of the gates, as it does in a deep circuit, because CaDiCaL
// does not tell how much it propagates. A gate costs more once they outgrow the CPU's caches.
func conflictPrice(gates int64) int64 { return 25_000 + gates*min(19+gates/800, 100) }

// These bound memory, whatever the budget. A query that needs more is Unknown.
const (
	maxGates       = 1 << 20
	maxBits        = 1 << 23
	maxSearchGates = 300_000
	maxWords       = 1 << 17
)

const (
	unit          = 1000
	defaultBudget = 5_000_000
)

// meter is what is left of the budget, in nanoseconds.
type meter int64

// pay reports whether the budget covered the cost.
func (m *meter) pay(cost int64) bool {
	covered := cost <= int64(*m)
	*m = max(*m-meter(cost), 0)
	return covered
}

// SetBudget sets the work that later queries may do together. A unit takes about a microsecond, but is counted, not timed.
func (s *Solver) SetBudget(work int64) {
	s.left = meter(min(max(work, 0), math.MaxInt64/unit/2) * unit)
}

// Budget is the work that is left.
func (s *Solver) Budget() int64 { return int64(s.left / unit) }
