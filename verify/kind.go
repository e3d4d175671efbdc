package verify

import (
	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/stub"
)

// kind is what sets one kind of stub apart. A value serves one stub.
type kind interface {
	// plan says where arguments arrive and where they are handed over.
	plan() callconv.Plan
	// handoverName is what messages call the point at which they are.
	handoverName() string
	// fixedMemory returns the pages, besides the code's, that must lie at given addresses.
	fixedMemory() []emu.Region
	// routineID returns the routine that stands in for a symbol.
	routineID(symbol stub.Symbol) RoutineID
	// recipes appends the kind's own frames to the required ones. The code is loaded.
	recipes(required []recipe) []recipe
	// needsSearch reports whether passing those leaves room for faults that random frames could find.
	needsSearch() bool
	// encore returns frames to run after those, in view of what they showed.
	encore() []recipe
	// doubt says why passing them all would still prove too little, or returns "".
	doubt() string

	// setClasses gives the receiver the actual class, and the inline cache the expected one.
	setClasses(f *Frame, expected, actual uint64)
	// prepare finishes a frame that is built.
	prepare(r *Run) error
	// trap reports whether a breakpoint is the kind's own, and if so observes the run there.
	trap(r *Run) bool
	// ran sees each run before the checks do.
	ran(r *Run)

	// wanted returns the bits that a parameter must have at the handover, and how many bytes of them count.
	// It returns size 0 for one that another check judges.
	wanted(r *Run, arg int) (bits uint64, size int)
	// describe names memory of the kind's own, or returns "".
	describe(address uint64) string
	// permits reports whether the stub may make an access outside its stack, code and objects.
	permits(r *Run, access emu.Access) bool
}

func (s *session) newKind() kind {
	if s.stub.Kind == stub.JNI {
		return &jniKind{session: s, JNIData: s.stub.JNI}
	}
	s.probe = probeKind{session: s, repeats: s.probe.repeats[:0]}
	return &s.probe
}
