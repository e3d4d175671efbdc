package verify

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/disasm"
	"github.com/stubcheck/stubcheck/internal/framemap"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

// session is a stub loaded into a machine. Its buffers serve stub after stub, so that a passing frame allocates nothing.
type session struct {
	config
	stub    *stub.Stub
	target  *callconv.Target
	objects callconv.ObjectLayout
	word    int
	set     *disasm.Set
	rules   *isaRules
	kind    kind
	plan    callconv.Plan
	machine *emu.Machine
	space   space

	bindings []binding
	recipes  []recipe
	ran      []bool // by offset

	run     Run
	frame   Frame
	probe   probeKind
	history stackHistory
	parts   framemap.Map[part]
	number  [8]byte
	scratch []byte
}

// binding ties an address to a symbol, and to its stand-in if there is one.
type binding struct {
	address uint64
	symbol  stub.Symbol
	routine *Routine
}

func (v *Verifier) open(st *stub.Stub) (*session, error) {
	if err := st.Validate(); err != nil {
		return nil, err
	}
	machine, err := v.machine(st.Target.ISA)
	if err != nil {
		return nil, err
	}
	s, t := &v.session, &st.Target
	s.stub, s.target, s.machine = st, t, machine
	s.objects, s.word, s.set, s.rules = t.Objects(), t.WordSize(), disasm.For(t.ISA), rulesFor(t.ISA)
	s.kind = s.newKind()
	s.plan = s.kind.plan()
	s.ran = slices.Grow(s.ran[:0], len(st.Code))[:len(st.Code)]
	clear(s.ran)
	s.bind()
	if err := s.load(); err != nil {
		return nil, err
	}
	s.recipes = s.kind.recipes(requiredRecipes(s.recipes[:0], st))
	return s, nil
}

func (s *session) bind() {
	s.bindings = s.bindings[:0]
	for symbol, address := range s.stub.Symbols {
		b, id := binding{address: address, symbol: symbol}, s.kind.routineID(symbol)
		if i := slices.IndexFunc(s.routines, func(r Routine) bool { return r.ID == id && s.applies(r.Kind) }); i >= 0 {
			b.routine = &s.routines[i]
		}
		s.bindings = append(s.bindings, b)
	}
	slices.SortFunc(s.bindings, func(a, b binding) int { return cmp.Compare(a.address, b.address) })
}

func (s *session) load() (err error) {
	gates := make([]uint64, 0, len(s.bindings)+1)
	for _, b := range s.bindings {
		gates = append(gates, b.address)
	}
	fixed := s.kind.fixedMemory()
	code := emu.Footprint(s.stub.Base, len(s.stub.Code), gates)
	for _, data := range fixed {
		if slices.ContainsFunc(code, data.Overlaps) {
			return fmt.Errorf("the JVM's data at %#x shares a page with code", data.Start)
		}
	}
	if s.space, err = layOut(s.target, append(code, fixed...)); err != nil {
		return err
	}
	entries := []int{s.stub.VerifiedEntry, 0}
	if s.stub.Signature.Static || s.skips(ClassCheck) {
		entries = entries[:1]
	}
	return s.machine.Load(emu.Image{
		Base: s.stub.Base, Code: s.stub.Code, Entries: entries,
		Gates: append(gates, s.space.caller), Data: append(s.space.regions(), fixed...),
	})
}

// recipe returns the recipe of a frame.
func (s *session) recipe(id signature.FrameID) recipe {
	var r recipe
	if id.Index < len(s.recipes) {
		r = s.recipes[id.Index]
	} else {
		r = s.randomRecipe(id)
	}
	if r.entry != Verified && s.skips(ClassCheck) {
		r.entry, r.classFlip = Verified, 0
	}
	r.id = id
	return r
}

// pinned returns the recipe that a line's suffixes ask for. Values alone take the first frame's addresses and junk.
func (s *session) pinned(pin signature.Pin) (recipe, error) {
	id := *cmp.Or(pin.Frame, &signature.FrameID{Seed: s.options.Seed})
	if params := s.stub.Signature.Params; pin.Values != nil && len(pin.Values) != len(params) {
		return recipe{}, fmt.Errorf("%d values are pinned for %d parameters", len(pin.Values), len(params))
	}
	if id.Index < 0 {
		return recipe{}, fmt.Errorf("frame %d is pinned, but frames count from 0", id.Index)
	}
	r := s.recipe(id)
	r.pinned = pin.Values
	return r, nil
}
