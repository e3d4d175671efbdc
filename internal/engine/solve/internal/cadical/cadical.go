// Package cadical binds the SAT solver CaDiCaL, and meters its search by counting, never by the clock.
// Its callbacks are C: nothing calls back into Go.
package cadical

/*
#cgo CFLAGS: -O2
#cgo LDFLAGS: -lcadical -lstdc++ -lm
#include <ccadical.h>
#include <limits.h>
#include <stdlib.h>

typedef struct {
	CCaDiCaL *solver;
	int64_t spent, limit, per_poll, per_conflict, per_literal;
} metered;

static int on_poll(void *state) {
	metered *m = state;
	m->spent += m->per_poll;
	return m->spent > m->limit;
}

static void on_learn(void *state, int *clause) {
	metered *m = state;
	m->spent += m->per_conflict;
	while (*clause++) m->spent += m->per_literal;
	// A run of conflicts does not poll.
	if (m->spent > m->limit) ccadical_terminate(m->solver);
}

static metered *start(void) {
	metered *m = calloc(1, sizeof *m);
	if (!m) abort();
	m->solver = ccadical_init();
	ccadical_set_option(m->solver, "quiet", 1);
	ccadical_set_option(m->solver, "profile", 0);      // it would read the clock, for statistics
	ccadical_set_option(m->solver, "lucky", 0);        // unmetered passes, which simulation has made needless
	ccadical_set_option(m->solver, "phase", 0);        // counterexamples with few bits set
	ccadical_set_option(m->solver, "shrink", 0);       // unmetered, and slow on deep circuits
	ccadical_set_option(m->solver, "terminateint", 0); // poll at every decision
	ccadical_set_terminate(m->solver, m, on_poll);
	ccadical_set_learn(m->solver, m, INT_MAX, on_learn);
	return m;
}

static void stop(metered *m) {
	ccadical_release(m->solver);
	free(m);
}

static void add(metered *m, const int *literals, size_t count) {
	for (size_t i = 0; i < count; i++) ccadical_add(m->solver, literals[i]);
}

static int solve(metered *m, const int *assumptions, size_t count) {
	for (size_t i = 0; i < count; i++) ccadical_assume(m->solver, assumptions[i]);
	return ccadical_solve(m->solver);
}

static void values(metered *m, int *variables, size_t count) {
	for (size_t i = 0; i < count; i++) variables[i] = ccadical_val(m->solver, variables[i]);
}
*/
import "C"

import "unsafe"

// Status is the outcome of a search.
type Status int

// The values are IPASIR's.
const (
	OverLimit     Status = 0
	Satisfiable   Status = 10
	Unsatisfiable Status = 20
)

// Prices say what a search pays, in the units of its limit.
type Prices struct {
	Poll     int64 // a decision, or a step of simplification
	Conflict int64
	Literal  int64 // of a learned clause
}

// Solver is one instance of CaDiCaL. A literal is a variable's number, from 1, negated for "not".
type Solver struct{ m *C.metered }

// New starts an instance, which must be closed.
func New() *Solver { return &Solver{C.start()} }

// Close frees the instance.
func (s *Solver) Close() { C.stop(s.m) }

func array(literals []int32) (*C.int, C.size_t) {
	return (*C.int)(unsafe.SliceData(literals)), C.size_t(len(literals))
}

// Add adds clauses, each ended by 0.
func (s *Solver) Add(clauses []int32) {
	first, count := array(clauses)
	C.add(s.m, first, count)
}

// Solve searches for a model in which the assumptions hold. The status is OverLimit exactly if the whole search
// costs more than the limit; the instance is then good only for closing.
func (s *Solver) Solve(assumptions []int32, prices Prices, limit int64) (status Status, spent int64) {
	m := s.m
	m.spent, m.limit = 0, C.int64_t(limit)
	m.per_poll, m.per_conflict, m.per_literal = C.int64_t(prices.Poll), C.int64_t(prices.Conflict), C.int64_t(prices.Literal)
	first, count := array(assumptions)
	status = Status(C.solve(m, first, count))
	if m.spent > m.limit {
		status = OverLimit
	}
	return status, int64(m.spent)
}

// Values replaces each variable by its literal that holds in the model just found.
func (s *Solver) Values(variables []int32) {
	first, count := array(variables)
	C.values(s.m, first, count)
}
