package verify

import (
	"slices"

	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

// Generator makes the stub for a signature. It must give the same stub each time.
type Generator func(signature.Signature) (*stub.Stub, error)

// Shrinker judges a generator's stubs, and shrinks each failure to the smallest signature that shows it.
// It shares its Verifier's engines, so the two are not safe for concurrent use.
type Shrinker struct{ search *search[method] }

// Shrinker returns a Shrinker for a generator.
func (v *Verifier) Shrinker(generate Generator) *Shrinker {
	return &Shrinker{newSearch(v, func(m method) (*stub.Stub, error) { return generate(m.Signature) })}
}

// Verify generates a signature's stub and judges it. The findings speak of that stub;
// their reproducers are of the smallest signature that fails in the same way.
func (k *Shrinker) Verify(sig signature.Signature, pin signature.Pin) (*stub.Stub, Result, error) {
	s, err := k.search.generate(method{Signature: sig})
	if err != nil {
		return nil, Result{}, err
	}
	result, err := k.VerifyGenerated(s, sig, pin)
	return s, result, err
}

// VerifyGenerated is Verify for a signature whose stub the generator has already made.
func (k *Shrinker) VerifyGenerated(s *stub.Stub, sig signature.Signature, pin signature.Pin) (Result, error) {
	return k.search.verify(s, pin, func() method {
		plain := method{signature.Signature{Static: sig.Static, Synchronized: sig.Synchronized, Return: sig.Return.Kind().Type()}, pin.Values}
		for _, p := range sig.Params {
			plain.Params = append(plain.Params, signature.Param{Type: p.Kind().Type()})
		}
		return plain
	})
}

// method is a Java signature on its way to the smallest, with any values that the user pinned.
type method struct {
	signature.Signature
	values []signature.Value
}

func (m method) pin() signature.Pin { return signature.Pin{Values: m.values} }
func (m method) line() string       { return m.Line(m.pin()) }
func (m method) count() int         { return len(m.Params) }

func (method) essence(s symptom) symptom { return s }

func (m method) alone(arg int) method {
	m = m.without(arg+1, len(m.Params)).without(0, arg)
	m.Static = true
	return m
}

func (m method) without(from, to int) method {
	m.Params = slices.Delete(slices.Clone(m.Params), from, to)
	if m.values != nil {
		m.values = slices.Delete(slices.Clone(m.values), from, to)
	}
	return m
}

func (m method) with(arg int, kind signature.Kind) method {
	if m.values != nil && m.Params[arg].Kind() != kind {
		m.values = slices.Clone(m.values)
		m.values[arg] = signature.Value{}
	}
	m.Params = slices.Clone(m.Params)
	m.Params[arg] = signature.Param{Type: kind.Type()}
	return m
}

func (method) simplify(best *method, try func(method) bool) {
	for arg := range best.Params {
		kind := best.Params[arg].Kind()
		if kind != signature.Int && !try(best.with(arg, signature.Int)) && kind != signature.Long && kind.Unboxed().Size() == 8 {
			try(best.with(arg, signature.Long))
		}
	}
	if plain := *best; !plain.Static || plain.Synchronized || plain.Return != signature.Void.Type() {
		plain.Synchronized, plain.Return = false, signature.Void.Type()
		static := plain
		if static.Static = true; !try(static) && plain.String() != best.String() {
			try(plain)
		}
	}
}

func (m method) reproducer(j *judgement, f *failure) (string, error) {
	pin, _, err := j.simplify(f)
	return m.Line(pin), err
}
