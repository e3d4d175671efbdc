package sweep

import "github.com/stubcheck/stubcheck/signature"

// The kinds of a parameter are numbered from firstKind.
const (
	firstKind = signature.Boolean
	kindCount = int(signature.Array-firstKind) + 1
)

// shape is a void method in a form that is small and can key a map.
type shape struct {
	static bool
	kinds  string // a byte a parameter
}

// nthShape numbers all shapes, shortest first.
func nthShape(n int) shape {
	s := shape{static: n%2 == 0}
	for n /= 2; n > 0; n = (n - 1) / kindCount {
		s = s.after(firstKind + signature.Kind((n-1)%kindCount))
	}
	return s
}

// then appends parameters.
func (s shape) then(kinds ...signature.Kind) shape {
	return shape{s.static, s.kinds + string(kinds)}
}

// after puts a parameter in front.
func (s shape) after(k signature.Kind) shape {
	return shape{s.static, string([]signature.Kind{k}) + s.kinds}
}

func (s shape) signature() signature.Signature {
	sig := signature.Of([]signature.Kind(s.kinds)...)
	sig.Static = s.static
	return sig
}
