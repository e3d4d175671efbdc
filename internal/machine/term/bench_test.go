package term_test

import (
	"testing"

	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// BenchmarkBuild times new terms, in an arena that is reset as often as for a small stub.
func BenchmarkBuild(b *testing.B) {
	for _, c := range []struct {
		name  string
		build func(a *term.Arena, v, sp term.Term, i uint64)
	}{
		{"Var", func(a *term.Arena, _, _ term.Term, _ uint64) { a.Var(64) }},
		{"Const", func(a *term.Arena, _, _ term.Term, i uint64) { a.Const(64, i) }},
		{"KnownConst", func(a *term.Arena, _, _ term.Term, _ uint64) { a.Const(64, 8) }},
		{"AddConst", func(a *term.Arena, _, sp term.Term, i uint64) { a.AddConst(sp, 8*i) }},
		{"Extract", func(a *term.Arena, v, _ term.Term, i uint64) { a.Extract(v, int(i%32), 1+int(i/32)) }},
		{"VarZeroExtend", func(a *term.Arena, _, _ term.Term, _ uint64) { a.ZeroExtend(a.Var(32), 64) }},
		{"VarSignExtend", func(a *term.Arena, _, _ term.Term, _ uint64) { a.SignExtend(a.Var(32), 64) }},
		{"VarAdd", func(a *term.Arena, v, _ term.Term, _ uint64) { a.Add(a.Var(64), v) }},
		{"VarIsZero", func(a *term.Arena, _, _ term.Term, _ uint64) { a.IsZero(a.Var(64)) }},
		{"VarIte", func(a *term.Arena, v, sp term.Term, _ uint64) { a.Ite(a.Var(1), v, sp) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			a := term.New()
			var v, sp term.Term
			for i := uint64(0); b.Loop(); i++ {
				if i%128 == 0 {
					a.Reset()
					v, sp = a.Var(64), a.Bounded(64, term.Range{Min: 1 << 24, Max: 1 << 46, AlignBits: 4})
				}
				c.build(a, v, sp, i%128)
			}
		})
	}
}

func BenchmarkReference(b *testing.B) {
	a := newBench()
	facts := []term.Term{a.c, a.Not(a.null)}
	b.Run("IsZero", func(b *testing.B) {
		for b.Loop() {
			a.IsZero(a.reference)
		}
	})
	b.Run("Under", func(b *testing.B) {
		for b.Loop() {
			a.Under(a.reference, facts)
		}
	})
	b.Run("Eval", func(b *testing.B) {
		e := a.NewEvaluator()
		for b.Loop() {
			e.Reset(func(term.Term, int) uint64 { return 1 << 20 })
			e.Eval(a.reference)
		}
	})
}
