package stub

import "github.com/stubcheck/stubcheck/callconv"

// Plan says where each of the Java method's parameters arrives, and where it must go. A bridge has none.
func (s *Stub) Plan() callconv.Plan { return forms[s.Kind].plan(s) }

// ThreadFieldName names the thread's field at an offset. It is empty for one that the stub's facts do not know.
func (s *Stub) ThreadFieldName(offset int) string {
	switch {
	case s.JNI == nil:
		return ""
	case s.Adapter != nil && offset == s.Adapter.CalleeTarget:
		return "callee"
	}
	return s.JNI.FieldName(offset)
}
