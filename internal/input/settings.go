package input

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/emitter"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

// AllTargets stands for every known target.
const AllTargets = "all"

// Settings choose targets, their VM settings and an emitter. A zero field is a flag that was not given.
type Settings struct {
	Target           string // names between commas, or AllTargets
	Emitter          emitter.Variant
	SSE, ShadowPages *int
	NoStackBang      bool
	NoCompressedOops bool
}

// Generator makes the wrappers for one target.
type Generator struct {
	Target  callconv.Target
	Variant emitter.Variant
	Emit    func(signature.Signature) (*stub.Stub, error)

	flags flags // that choose it alone
}

// Generators returns a generator for each chosen target. With several, each setting applies where it fits.
func (s Settings) Generators() ([]*Generator, error) {
	targets, err := s.targets()
	if err != nil {
		return nil, err
	}
	if err := s.checkEachFits(targets); err != nil {
		return nil, err
	}
	var generators []*Generator
	for _, target := range targets {
		own := s
		if s.Several() {
			own = s.fitting(target)
		}
		if target, err = own.apply(target); err != nil {
			return nil, err
		}
		variant := cmp.Or(own.Emitter, emitter.Fixed)
		emit := func(sig signature.Signature) (*stub.Stub, error) { return variant.Emit(target, sig) }
		generators = append(generators, &Generator{target, variant, emit, own.flags()})
	}
	return generators, nil
}

func (s Settings) targets() ([]callconv.Target, error) {
	if s.Emitter != "" {
		if _, err := emitter.ParseVariant(string(s.Emitter)); err != nil {
			return nil, err
		}
	}
	if s.NoStackBang && s.ShadowPages != nil {
		return nil, errors.New("--no-stack-bang means --shadow-pages 0; give only one of them")
	}
	switch s.Target {
	case "":
		return callconv.Targets()[:1], nil
	case AllTargets:
		return callconv.Targets(), nil
	}
	var targets []callconv.Target
	for name := range strings.SplitSeq(s.Target, ",") {
		target, err := callconv.Lookup(name)
		if err != nil {
			return nil, fmt.Errorf("%w, or %s", err, AllTargets)
		}
		targets = append(targets, target)
	}
	return targets, nil
}

// TargetList spells a list of targets as Settings has it: each once, by its own name. It keeps a name that it does not know.
func TargetList(list string) string {
	var names []string
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if target, err := callconv.Lookup(name); err == nil {
			name = target.Name
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ",")
}

// Several reports whether more than one target is chosen.
func (s Settings) Several() bool { return s.Target == AllTargets || strings.Contains(s.Target, ",") }

// Includes reports whether a stub that has its own target may have this one.
func (s Settings) Includes(target string) bool {
	return s.Target == "" || s.Target == AllTargets || slices.Contains(strings.Split(s.Target, ","), target)
}

// checkEachFits refuses a setting that none of several targets has.
func (s Settings) checkEachFits(targets []callconv.Target) error {
	for _, f := range s.flags() {
		fits := func(t callconv.Target) bool {
			return slices.ContainsFunc(s.fitting(t).flags(), func(kept flag) bool { return kept.name == f.name })
		}
		if s.Several() && !slices.ContainsFunc(targets, fits) {
			return fmt.Errorf("%s does not apply to any of %s", f.name, s.Target)
		}
	}
	return nil
}

// fitting returns the settings that make sense for t.
func (s Settings) fitting(t callconv.Target) Settings {
	s.Target = t.Name
	if !s.Emitter.AppliesTo(t) {
		s.Emitter = ""
	}
	if !t.HasSSELevels() {
		s.SSE = nil
	}
	s.NoCompressedOops = s.NoCompressedOops && t.CanCompressOops()
	return s
}

// apply gives t the settings, all of which must fit it.
func (s Settings) apply(t callconv.Target) (callconv.Target, error) {
	switch fit := s.fitting(t); {
	case fit.Emitter != s.Emitter:
		return t, fmt.Errorf("--emitter %s does not apply to %s; it is HotSpot's x86-32 sequence", s.Emitter, t.Name)
	case fit.SSE != s.SSE:
		return t, fmt.Errorf("--sse does not apply to %s, whose floating arguments always use registers", t.Name)
	case fit.NoCompressedOops != s.NoCompressedOops:
		return t, fmt.Errorf("--no-compressed-oops does not apply to %s, which never compresses them", t.Name)
	}
	if s.SSE != nil {
		t.SSE = callconv.SSE(*s.SSE)
	}
	if s.ShadowPages != nil {
		t.ShadowPages = *s.ShadowPages
	}
	if s.NoStackBang {
		t.ShadowPages = 0
	}
	t.CompressedOops = t.CompressedOops && !s.NoCompressedOops
	return t, t.Validate()
}

func (s Settings) flags() flags {
	const settable = Anything &^ StubFile
	var fs flags
	fs.add(s.Target != "", "--target", s.Target, Anything)
	fs.add(s.Emitter != "", "--emitter", string(s.Emitter), Signatures)
	fs.addInt("--sse", s.SSE, settable)
	fs.addInt("--shadow-pages", s.ShadowPages, settable)
	fs.add(s.NoStackBang, "--no-stack-bang", "", settable)
	fs.add(s.NoCompressedOops, "--no-compressed-oops", "", settable)
	return fs
}
