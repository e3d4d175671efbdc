package term_test

import (
	"bytes"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stubcheck/stubcheck/internal/machine/term"
)

type wideSample struct {
	term  term.Term
	width int
	value *big.Int
}

func cut(value *big.Int, low, width int) *big.Int {
	shifted := new(big.Int).Rsh(value, uint(low))
	return shifted.Mod(shifted, new(big.Int).Lsh(big.NewInt(1), uint(width)))
}

func checkWidePool(t *testing.T, a *term.Arena, seed uint64) {
	a.Reset()
	r := rand.New(rand.NewPCG(seed, 2))
	values := map[term.Term]*big.Int{}
	var pool []wideSample
	for i := range 6 {
		data := make([]byte, 1+r.IntN(300))
		for j := range data {
			data[j] = byte(r.Uint32())
		}
		s := wideSample{a.Var(8 * len(data)), 8 * len(data), new(big.Int).SetBytes(data)}
		values[s.term] = s.value
		if i%3 == 0 {
			slices.Reverse(data)
			s.term = a.Bytes(data)
		}
		pool = append(pool, s)
	}
	extract := func(s wideSample, low, width int) wideSample {
		return wideSample{a.Extract(s.term, low, width), width, cut(s.value, low, width)}
	}
	concat := func(x, y wideSample) wideSample {
		value := new(big.Int).Lsh(x.value, uint(y.width))
		return wideSample{a.Concat(x.term, y.term), x.width + y.width, value.Or(value, y.value)}
	}
	e := a.NewEvaluator()
	e.Reset(func(v term.Term, word int) uint64 { return cut(values[v], 64*word, 64).Uint64() })
	for range 40 {
		x, y := pool[r.IntN(len(pool))], pool[r.IntN(len(pool))]
		seam, shared := r.IntN(x.width)&^(7*r.IntN(2)), min(x.width, y.width)
		result := extract(x, seam, 1+r.IntN(x.width-seam))
		switch choice := r.IntN(4); {
		case choice == 0:
			result = concat(x, y)
		case choice == 1 && seam > 0:
			result = concat(concat(y, extract(x, seam, x.width-seam)), extract(x, 0, seam))
		case choice == 2:
			cond := a.Var(1)
			values[cond] = big.NewInt(r.Int64N(2))
			x, y = extract(x, 0, shared), extract(y, 0, shared)
			result = wideSample{a.Ite(cond, x.term, y.term), shared, []*big.Int{y.value, x.value}[values[cond].Int64()]}
			if got, _ := e.Eval(a.Eq(result.term, x.term)); (got == 1) != (result.value.Cmp(x.value) == 0) {
				t.Fatalf("seed %d: Eq of %s is %d", seed, a.Format(result.term), got)
			}
		}
		for low := r.IntN(8); low < result.width; low += 1 + r.IntN(200) {
			word := extract(result, low, min(64, result.width-low))
			if got, known := e.Eval(word.term); got != word.value.Uint64() || !known || a.Width(result.term) != result.width {
				t.Fatalf("seed %d: %s is %#x, want %#x", seed, a.Format(word.term), got, word.value)
			}
		}
		if result.width < 4000 {
			pool = append(pool, result)
		}
	}
}

func TestBytesRoundTrip(t *testing.T) {
	a := term.New()
	for size := 1; size < 40; size++ {
		text := []byte("the quick brown fox jumps over a lazy dog")[:size]
		constant, out := a.Bytes(text), make([]byte, size)
		if !a.ReadBytes(constant, out) || !bytes.Equal(out, text) || constant != a.Bytes(out) {
			t.Errorf("%q became %q", text, out)
		}
		if a.ReadBytes(a.Concat(a.Var(8), constant), append(out, 0)) {
			t.Error("a variable reads as a constant")
		}
	}
}

func TestBytesWithOneChecksumDiffer(t *testing.T) {
	a := term.New()
	if a.Bytes([]byte("\x41\x06\x71\xdb\x01\x00\x00\x00\x00")) == a.Bytes(make([]byte, 9)) { // CRC-32's polynomial
		t.Error("they are one term")
	}
}

func TestALargeCopyCostsLittle(t *testing.T) {
	const size = 1 << 16
	a := term.New()
	original := a.Var(8 * size)
	whole, reversed := a.Extract(original, 0, 8), a.Extract(original, 0, 8)
	for i := 1; i < size; i++ {
		next := a.Extract(original, 8*i, 8)
		whole, reversed = a.Concat(next, whole), a.Concat(reversed, next)
	}
	a.Eq(reversed, original)
	if whole != original || a.Extract(reversed, 0, 8) != a.Extract(original, 8*(size-1), 8) || a.Steps() > 40*size {
		t.Errorf("got %s in %d steps", a.Format(whole), a.Steps())
	}
}
