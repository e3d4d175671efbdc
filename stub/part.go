package stub

import (
	"fmt"
	"slices"
	"sync"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
)

// part is a field of a stub file that only some kinds of wrapper have.
type part struct {
	key      string
	decode   func(*Stub) decoder
	write    func(*Stub, *record)
	validate func(*Stub) error

	isSet func(*Stub) bool // nil unless it is a JSON object
}

var (
	probePart = &part{
		key:    "patch_offset",
		decode: func(s *Stub) decoder { return integer(&s.PatchOffset) },
		write:  func(s *Stub, r *record) { r.PatchOffset = &s.PatchOffset },
		validate: func(s *Stub) error {
			if !hasProbeWrappers(s.Target.ISA) {
				return fmt.Errorf("there are no probe wrappers for %v", s.Target.ISA)
			}
			return nil
		},
	}
	jniPart = &part{
		key:    "jni",
		decode: func(s *Stub) decoder { return s.decodeJNI },
		write: func(s *Stub, r *record) {
			r.JNI = new(*s.JNI)
			r.JNI.Synchronized = s.Signature.Synchronized
		},
		isSet:    func(s *Stub) bool { return s.JNI != nil },
		validate: (*Stub).validateJNI,
	}
	adapterPart = &part{
		key:      "adapter",
		decode:   func(s *Stub) decoder { return whole(&s.Adapter) },
		write:    func(s *Stub, r *record) { r.Adapter = s.Adapter },
		isSet:    func(s *Stub) bool { return s.Adapter != nil },
		validate: func(s *Stub) error { return s.validateFacts((*jniValidator).adapter) },
	}
	foreignPart = &part{
		key:      "foreign",
		decode:   func(s *Stub) decoder { return whole(&s.Foreign) },
		write:    func(s *Stub, r *record) { r.Foreign = s.Foreign },
		isSet:    func(s *Stub) bool { return s.Foreign != nil },
		validate: func(s *Stub) error { return s.validateFacts((*jniValidator).foreign) },
	}

	objectParts = []*part{jniPart, adapterPart, foreignPart}
)

// validateParts checks that s has the objects of its own parts, and no other.
func (s *Stub) validateParts(own []*part) error {
	for _, p := range objectParts {
		if p.isSet(s) && !slices.Contains(own, p) {
			return fmt.Errorf("kind %s takes no %q object", s.Kind, p.key)
		}
	}
	for _, p := range own {
		if p.isSet != nil && !p.isSet(s) {
			return fmt.Errorf(`kind %s needs the %q object that "stubcheck jvm --save" writes`, s.Kind, p.key)
		}
		if err := p.validate(s); err != nil {
			return err
		}
	}
	return nil
}

func (s *Stub) decodeJNI(m member) error {
	members, err := m.members()
	if err != nil {
		return err
	}
	var found int
	if err := decodeFields([]field{{"version", required, integer(&found)}}, members); err != nil {
		return fmt.Errorf("in %q: %w", m.key, err)
	}
	switch {
	case found == 2 && slices.ContainsFunc(members, func(m member) bool { return m.key == "snapshot" }):
		s.JNI, err = decodeJNIWithSnapshot(m)
	case found == 2, found == JNIVersion:
		s.JNI, err = decodeWhole[JNIData](m)
	case found == 1:
		s.JNI, err = s.decodeJNIVersion1(m)
	default:
		err = m.errorf("has version %d, but this release reads only versions 1 to %d", found, JNIVersion)
	}
	if err != nil {
		return err
	}
	if found < JNIVersion && s.Kind == JNI {
		s.JNI.Missing = append(s.JNI.Missing, RelocationsFact)
	}
	s.JNI.Version, s.Signature.Native, s.Signature.Synchronized = JNIVersion, s.Kind == JNI, s.JNI.Synchronized
	return nil
}

func hasProbeWrappers(isa cpu.ISA) bool { return slices.Contains(probedISAs(), isa) }

// probedISAs is worked out once, since building the targets for each stub would add to every proof.
var probedISAs = sync.OnceValue(func() (all []cpu.ISA) {
	for _, t := range callconv.Targets() {
		all = append(all, t.ISA)
	}
	return all
})
