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
type Shrinker struct {
	verifier *Verifier
	generate Generator
	// One fault fails many signatures, and they shrink through the same few.
	trials map[string][]symptom
}

const mostTrials = 1 << 14

// Shrinker returns a Shrinker for a generator.
func (v *Verifier) Shrinker(generate Generator) *Shrinker {
	return &Shrinker{verifier: v, generate: generate, trials: map[string][]symptom{}}
}

// Verify generates a signature's stub and judges it. The findings speak of that stub;
// their reproducers are of the smallest signature that fails in the same way.
func (k *Shrinker) Verify(sig signature.Signature, pin signature.Pin) (*stub.Stub, Result, error) {
	j, err := k.judge(sig, pin, k.verifier.options.Observers)
	if err != nil {
		return nil, Result{}, err
	}
	st := j.stub
	result, err := j.conclude()
	smallest := map[symptom]string{}
	for i := 0; i < len(result.Findings) && err == nil; i++ {
		f := &j.failures[i]
		want := j.symptom(f.Key)
		if _, known := smallest[want]; !known {
			smallest[want], err = k.shrink(sig, pin, want, f.Arg)
		}
		if line := smallest[want]; line != "" {
			result.Findings[i].Reproducer = line
			result.Findings[i].Cause = st.Target.Name + "|" + symptom{Rule: want.Rule, part: want.part}.String() + line
		}
	}
	return st, result, err
}

func (k *Shrinker) judge(sig signature.Signature, pin signature.Pin, observers []Observer) (*judgement, error) {
	st, err := k.generate(sig)
	if err != nil {
		return nil, err
	}
	s, err := k.verifier.open(st)
	if err != nil {
		return nil, err
	}
	return s.judge([]signature.Pin{pin}, observers)
}

// candidate is a signature on its way to the smallest, with any values that the user pinned.
type candidate struct {
	signature.Signature
	values []signature.Value
}

func (c candidate) without(from, to int) candidate {
	c.Params = slices.Delete(slices.Clone(c.Params), from, to)
	if c.values != nil {
		c.values = slices.Delete(slices.Clone(c.values), from, to)
	}
	return c
}

func (c candidate) with(arg int, kind signature.Kind) candidate {
	if c.values != nil && c.Params[arg].Kind() != kind {
		c.values = slices.Clone(c.values)
		c.values[arg] = signature.Value{}
	}
	c.Params = slices.Clone(c.Params)
	c.Params[arg] = signature.Param{Type: kind.Type()}
	return c
}

// shows reports whether a candidate has a symptom. One that the generator refuses does not.
func (k *Shrinker) shows(c candidate, want symptom) bool {
	pin := signature.Pin{Values: c.values}
	line := c.Line(pin)
	symptoms, known := k.trials[line]
	if !known {
		if j, err := k.judge(c.Signature, pin, nil); err == nil {
			for _, f := range j.failures {
				symptoms = append(symptoms, j.symptom(f.Key))
			}
		}
		if len(k.trials) >= mostTrials {
			clear(k.trials)
		}
		k.trials[line] = symptoms
	}
	return slices.Contains(symptoms, want)
}

// shrink returns the line that reproduces a symptom, or "" if it needs the signature as it was written.
func (k *Shrinker) shrink(sig signature.Signature, pin signature.Pin, want symptom, arg int) (string, error) {
	best := candidate{signature.Signature{Static: sig.Static, Synchronized: sig.Synchronized, Return: sig.Return.Kind().Type()}, pin.Values}
	for _, p := range sig.Params {
		best.Params = append(best.Params, signature.Param{Type: p.Kind().Type()})
	}
	improved := false
	try := func(c candidate) bool {
		if !k.shows(c, want) {
			return false
		}
		best, improved = c, true
		return true
	}
	// The likeliest answers come first: a static method of the failing parameter alone, or of any one.
	for i := range best.Params {
		alone := best.without(i+1, len(best.Params)).without(0, i)
		if alone.Static = true; (i == arg || arg < 0) && try(alone) {
			break
		}
	}
	if !improved && !try(best) {
		return "", nil
	}
	for improved {
		improved = false
		k.simplifyOnce(&best, try)
	}
	return k.reproducer(best, want)
}

// simplifyOnce tries each smaller or plainer form of *best, which try replaces when one still fails.
func (k *Shrinker) simplifyOnce(best *candidate, try func(candidate) bool) {
	for size := len(best.Params); size > 0; size /= 2 {
		for from := 0; from+size <= len(best.Params); {
			if !try(best.without(from, from+size)) {
				from += size
			}
		}
	}
	// A fault that hangs on the stack's parity goes with one parameter, and is back after two.
	for from := 0; from+2 <= len(best.Params); from++ {
		try(best.without(from, from+2))
	}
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

func (k *Shrinker) reproducer(c candidate, want symptom) (string, error) {
	j, err := k.judge(c.Signature, signature.Pin{Values: c.values}, nil)
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(j.failures, func(f failure) bool { return j.symptom(f.Key) == want })
	if i < 0 { // the generator is not deterministic
		return "", nil
	}
	pin, err := j.simplify(&j.failures[i])
	return c.Line(pin), err
}
