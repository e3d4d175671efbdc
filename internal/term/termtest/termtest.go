// Package termtest makes random terms together with their values, which it computes without any rewriting.
package termtest

import (
	"fmt"
	"math/big"
	"math/rand/v2"

	"github.com/stubcheck/stubcheck/internal/term"
)

// Sample is a term and its plain value in each world.
type Sample struct {
	Term   term.Term
	Width  int
	Values []uint64
	Text   string // how it was made
}

// Generator grows a pool of samples, each from earlier ones. A world is one assignment of its variables.
type Generator struct {
	Arena     *term.Arena
	Variables []Sample
	Pool      []Sample
	Worlds    int
	random    *rand.Rand
	width     int
}

// New starts with three variables of a width, some of them bounded, and a condition.
// Up to width 3, the worlds are all the assignments.
func New(a *term.Arena, seed uint64, width int) *Generator {
	g := &Generator{Arena: a, random: rand.New(rand.NewPCG(seed, 1)), width: width, Worlds: 24}
	if width <= 3 {
		g.Worlds = 2 << (3 * width)
	}
	for i, w := range []int{width, width, width, 1} {
		r := term.Range{Max: mask(w)}
		if w > 1 && g.random.IntN(3) == 0 {
			r.AlignBits = g.random.IntN(min(w, 5))
			x, y := g.number(w)&^mask(r.AlignBits), g.number(w)&^mask(r.AlignBits)
			r.Min, r.Max = min(x, y), max(x, y)
		}
		v := g.add(a.Bounded(w, r), w, fmt.Sprintf("var%+v", r), func(world int) uint64 {
			value := g.number(w)
			if width <= 3 {
				value = uint64(world>>(i*width)) & mask(w)
			} else if g.random.IntN(2) == 0 && r.Max > r.Min {
				value = r.Min + value%(r.Max-r.Min)
			}
			return min(max(value, r.Min), r.Max) &^ mask(r.AlignBits)
		})
		g.Variables = append(g.Variables, v)
	}
	return g
}

// Assignment is one world.
func (g *Generator) Assignment(world int) term.Assignment {
	return func(v term.Term, _ int) uint64 { return g.Variables[v-g.Variables[0].Term].Values[world] }
}

// String lists how each sample was made.
func (g *Generator) String() (text string) {
	for _, s := range g.Pool {
		text += fmt.Sprintf("t%d:%d = %s\n", s.Term, s.Width, s.Text)
	}
	return text
}

func mask(width int) uint64 { return 1<<width - 1 }

// number favours the edges.
func (g *Generator) number(width int) uint64 {
	r := g.random
	bit := uint64(1) << r.IntN(width)
	return [...]uint64{0, 1, ^uint64(0), bit, bit - 1, -bit, 1 << (width - 1), r.Uint64N(uint64(width) + 2), r.Uint64(), r.Uint64() & (bit - 1)}[r.IntN(10)] & mask(width)
}

func (g *Generator) add(t term.Term, width int, text string, value func(world int) uint64) Sample {
	s := Sample{t, width, make([]uint64, g.Worlds), text}
	for i := range s.Values {
		s.Values[i] = value(i) & mask(width)
	}
	g.Pool = append(g.Pool, s)
	return s
}

func (g *Generator) recent() Sample {
	if g.random.IntN(2) == 0 {
		return g.Pool[len(g.Pool)-1-g.random.IntN(3)]
	}
	return g.Pool[g.random.IntN(len(g.Pool))]
}

// Pick is a sample of a width: an earlier one if it can be, or a constant.
func (g *Generator) Pick(width int) Sample {
	if g.random.IntN(5) == 0 {
		k := g.number(width)
		return g.add(g.Arena.Const(width, k), width, fmt.Sprintf("%#x", k), func(int) uint64 { return k })
	}
	for range 6 {
		if s := g.recent(); s.Width == width {
			return s
		}
	}
	s := g.recent()
	if s.Width >= width {
		return g.extract(s, g.random.IntN(2)*g.random.IntN(s.Width-width+1), width)
	}
	if g.random.IntN(2) == 0 {
		return g.add(g.Arena.ZeroExtend(s.Term, width), width, fmt.Sprint("ZeroExtend t", s.Term), func(i int) uint64 { return s.Values[i] })
	}
	return g.add(g.Arena.SignExtend(s.Term, width), width, fmt.Sprint("SignExtend t", s.Term), func(i int) uint64 { return uint64(signed(s.Values[i], s.Width)) })
}

func (g *Generator) extract(s Sample, low, width int) Sample {
	return g.add(g.Arena.Extract(s.Term, low, width), width, fmt.Sprint("Extract t", s.Term, low), func(i int) uint64 { return s.Values[i] >> low })
}

func (g *Generator) concat(x, y Sample) Sample {
	return g.add(g.Arena.Concat(x.Term, y.Term), x.Width+y.Width, fmt.Sprintf("Concat t%d t%d", x.Term, y.Term), func(i int) uint64 { return x.Values[i]<<y.Width | y.Values[i] })
}

// Next adds one sample, and the operands that it needs.
func (g *Generator) Next() Sample {
	r := g.random
	width := [...]int{g.width, g.width, g.width, 1, g.recent().Width, 1 + r.IntN(g.width)}[r.IntN(6)]
	x := g.Pick(width)
	switch choice := r.IntN(12); {
	case choice == 0 && width > 1:
		seam := 1 + r.IntN(width-1)
		return g.concat(g.extract(x, seam, width-seam), g.extract(x, 0, seam))
	case choice == 1 && width > 1:
		seam := 1 + r.IntN(width-1)
		return g.concat(g.Pick(width-seam), g.Pick(seam))
	case choice <= 3:
		cond, y := g.Pick(1), g.Pick(width)
		return g.add(g.Arena.Ite(cond.Term, x.Term, y.Term), width, fmt.Sprintf("Ite t%d t%d t%d", cond.Term, x.Term, y.Term), func(i int) uint64 {
			return [2]uint64{y.Values[i], x.Values[i]}[cond.Values[i]]
		})
	}
	op := Operations[r.IntN([...]int{7, 14, len(Operations)}[r.IntN(3)])]
	y, resultWidth := g.Pick(width), width
	if op.Compares {
		resultWidth = 1
	}
	return g.add(op.Build(g.Arena, x.Term, y.Term), resultWidth, fmt.Sprintf("%s t%d t%d", op.Name, x.Term, y.Term), func(i int) uint64 {
		return op.Value(x.Values[i], y.Values[i], width)
	})
}

// Operation is a constructor of two operands, and its meaning in SMT-LIB. The caller truncates the value.
type Operation struct {
	Name     string
	Build    func(a *term.Arena, x, y term.Term) term.Term
	Compares bool
	Value    func(x, y uint64, width int) uint64
}

// Operations has the commonest first.
var Operations = []Operation{
	{"And", (*term.Arena).And, false, func(x, y uint64, _ int) uint64 { return x & y }},
	{"Or", (*term.Arena).Or, false, func(x, y uint64, _ int) uint64 { return x | y }},
	{"Xor", (*term.Arena).Xor, false, func(x, y uint64, _ int) uint64 { return x ^ y }},
	{"Add", (*term.Arena).Add, false, func(x, y uint64, _ int) uint64 { return x + y }},
	{"Sub", (*term.Arena).Sub, false, func(x, y uint64, _ int) uint64 { return x - y }},
	{"Not", func(a *term.Arena, x, _ term.Term) term.Term { return a.Not(x) }, false, func(x, _ uint64, _ int) uint64 { return ^x }},
	{"Eq", (*term.Arena).Eq, true, func(x, y uint64, _ int) uint64 { return truth(x == y) }},
	{"IsZero", func(a *term.Arena, x, _ term.Term) term.Term { return a.IsZero(x) }, true, func(x, _ uint64, _ int) uint64 { return truth(x == 0) }},
	{"Ult", (*term.Arena).Ult, true, func(x, y uint64, _ int) uint64 { return truth(x < y) }},
	{"Slt", (*term.Arena).Slt, true, func(x, y uint64, w int) uint64 { return truth(signed(x, w) < signed(y, w)) }},
	{"Shl", (*term.Arena).Shl, false, func(x, y uint64, _ int) uint64 { return x << y }},
	{"LShr", (*term.Arena).LShr, false, func(x, y uint64, _ int) uint64 { return x >> y }},
	{"AShr", (*term.Arena).AShr, false, func(x, y uint64, w int) uint64 { return uint64(signed(x, w) >> y) }},
	{"Neg", func(a *term.Arena, x, _ term.Term) term.Term { return a.Neg(x) }, false, func(x, _ uint64, _ int) uint64 { return -x }},
	{"Ule", (*term.Arena).Ule, true, func(x, y uint64, _ int) uint64 { return truth(x <= y) }},
	{"Sle", (*term.Arena).Sle, true, func(x, y uint64, w int) uint64 { return truth(signed(x, w) <= signed(y, w)) }},
	{"Mul", (*term.Arena).Mul, false, func(x, y uint64, _ int) uint64 { return x * y }},
	{"UMulHigh", (*term.Arena).UMulHigh, false, func(x, y uint64, w int) uint64 {
		return highHalf(new(big.Int).SetUint64(x), new(big.Int).SetUint64(y), w)
	}},
	{"SMulHigh", (*term.Arena).SMulHigh, false, func(x, y uint64, w int) uint64 {
		return highHalf(big.NewInt(signed(x, w)), big.NewInt(signed(y, w)), w)
	}},
	{"UDiv", (*term.Arena).UDiv, false, func(x, y uint64, _ int) uint64 {
		if y == 0 {
			return ^uint64(0)
		}
		return x / y
	}},
	{"URem", (*term.Arena).URem, false, func(x, y uint64, _ int) uint64 {
		if y == 0 {
			return x
		}
		return x % y
	}},
	{"SDiv", (*term.Arena).SDiv, false, func(x, y uint64, w int) uint64 {
		if y == 0 {
			return 2*truth(signed(x, w) < 0) - 1
		}
		return uint64(signed(x, w) / signed(y, w))
	}},
	{"SRem", (*term.Arena).SRem, false, func(x, y uint64, w int) uint64 {
		if y == 0 {
			return x
		}
		return uint64(signed(x, w) % signed(y, w))
	}},
}

func highHalf(x, y *big.Int, width int) uint64 {
	return x.And(x.Rsh(x.Mul(x, y), uint(width)), y.SetUint64(mask(width))).Uint64()
}

func signed(x uint64, width int) int64 { return int64(x<<(64-width)) >> (64 - width) }

func truth(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}
