package stub

import (
	"fmt"
	"maps"
	"slices"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/signature"
)

// form is the part of a stub file that belongs to one kind of wrapper for a Java method.
type form struct {
	plan   func(*Stub) callconv.Plan
	fields func(*Stub) []field
	write  func(*Stub, *record)
}

var forms = map[Kind]form{
	DTrace: {
		plan:   planOf(callconv.Target.ProbePlan),
		fields: func(s *Stub) []field { return []field{{"patch_offset", required, integer(&s.PatchOffset)}} },
		write:  func(s *Stub, r *record) { r.PatchOffset = &s.PatchOffset },
	},
	JNI: captured(planOf(callconv.Target.NativePlan)),
	I2C: captured(planOf(callconv.Target.I2CPlan), (*Stub).adapterField),
	C2I: captured(planOf(callconv.Target.C2IPlan), (*Stub).adapterField),

	Downcall: captured((*Stub).foreignPlan, (*Stub).foreignField),
	Upcall:   captured((*Stub).foreignPlan, (*Stub).foreignField),
}

func planOf(plan func(callconv.Target, signature.Signature) callconv.Plan) func(*Stub) callconv.Plan {
	return func(s *Stub) callconv.Plan { return plan(s.Target, s.Signature) }
}

// captured is the form of a kind that a JVM generates, with any fields of its own.
func captured(plan func(*Stub) callconv.Plan, own ...func(*Stub) field) form {
	return form{
		plan: plan,
		fields: func(s *Stub) []field {
			all := []field{{"jni", required, s.decodeJNI}}
			for _, f := range own {
				all = append(all, f(s))
			}
			return all
		},
		write: func(s *Stub, r *record) {
			r.JNI, r.Adapter, r.Foreign = new(*s.JNI), s.Adapter, s.Foreign
			r.JNI.Synchronized = s.Signature.Synchronized
		},
	}
}

func parseKind(name string) (Kind, error) {
	if _, ok := forms[Kind(name)]; !ok && Kind(name) != Bridge {
		return "", fmt.Errorf("unknown kind %.200q; the kinds are %q", name, append(slices.Sorted(maps.Keys(forms)), Bridge))
	}
	return Kind(name), nil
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
	switch found {
	case JNIVersion:
		s.JNI, err = decodeWhole[JNIData](m)
	case 1:
		s.JNI, err = s.decodeJNIVersion1(m)
	default:
		err = m.errorf("has version %d, but this release reads only versions 1 to %d", found, JNIVersion)
	}
	if err == nil {
		s.Signature.Native, s.Signature.Synchronized = s.Kind == JNI, s.JNI.Synchronized
	}
	return err
}

// Plan says where each of the Java method's parameters arrives, and where it must go. A bridge has none.
func (s *Stub) Plan() callconv.Plan { return forms[s.Kind].plan(s) }
