// Package termtest makes random terms together with their values, which it computes without any rewriting.
package termtest

import (
	"fmt"
	"math/rand/v2"

	"github.com/stubcheck/stubcheck/internal/machine/term"
)

// Sample is a term and its plain value in each world.
type Sample struct {
	Term   term.Term
	Width  int
	Values []uint64
	Text   string // how it was made

	// Build makes the term from the operands, or from others of their widths.
	Build    func(operands [3]term.Term) term.Term
	Operands [3]term.Term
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
		variable := a.Bounded(w, r)
		v := g.add(fmt.Sprintf("var%+v", r), w, func(terms) term.Term { return variable }, func(values) uint64 { return 0 })
		for world := range v.Values {
			value := g.number(w)
			if width <= 3 {
				value = uint64(world>>(i*width)) & mask(w)
			} else if g.random.IntN(2) == 0 && r.Max > r.Min {
				value = r.Min + value%(r.Max-r.Min)
			}
			v.Values[world] = min(max(value, r.Min), r.Max) &^ mask(r.AlignBits)
		}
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

type (
	terms  = [3]term.Term
	values = [3]uint64
)

func (g *Generator) add(name string, width int, build func(terms) term.Term, value func(values) uint64, operands ...Sample) Sample {
	s := Sample{Width: width, Values: make([]uint64, g.Worlds), Text: name, Build: build}
	for i, operand := range operands {
		s.Operands[i] = operand.Term
		s.Text += fmt.Sprint(" t", operand.Term)
	}
	s.Term = build(s.Operands)
	for world := range s.Values {
		var v values
		for i, operand := range operands {
			v[i] = operand.Values[world]
		}
		s.Values[world] = value(v) & mask(width)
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

// Pick is a sample of a width: a constant, an earlier sample, or one cut or extended to fit.
func (g *Generator) Pick(width int) Sample {
	if g.random.IntN(5) == 0 {
		return g.constant(width, g.number(width))
	}
	for range 6 {
		if s := g.recent(); s.Width == width {
			return s
		}
	}
	s := g.recent()
	switch {
	case s.Width >= width:
		return g.extract(s, g.random.IntN(2)*g.random.IntN(s.Width-width+1), width)
	case g.random.IntN(2) == 0:
		return g.add("ZeroExtend", width, func(t terms) term.Term { return g.Arena.ZeroExtend(t[0], width) }, func(v values) uint64 { return v[0] }, s)
	}
	return g.add("SignExtend", width, func(t terms) term.Term { return g.Arena.SignExtend(t[0], width) }, func(v values) uint64 { return uint64(signed(v[0], s.Width)) }, s)
}

func (g *Generator) constant(width int, k uint64) Sample {
	return g.add(fmt.Sprintf("%#x", k), width, func(terms) term.Term { return g.Arena.Const(width, k) }, func(values) uint64 { return k })
}

func (g *Generator) extract(s Sample, low, width int) Sample {
	return g.add(fmt.Sprint("Extract from ", low), width, func(t terms) term.Term { return g.Arena.Extract(t[0], low, width) }, func(v values) uint64 { return v[0] >> low }, s)
}

func (g *Generator) concat(x, y Sample) Sample {
	return g.add("Concat", x.Width+y.Width, func(t terms) term.Term { return g.Arena.Concat(t[0], t[1]) }, func(v values) uint64 { return v[0]<<y.Width | v[1] }, x, y)
}

func (g *Generator) nearby(s Sample) Sample {
	k := g.random.Uint64N(12) - 4
	return g.add(fmt.Sprint("AddConst ", int64(k)), s.Width, func(t terms) term.Term { return g.Arena.AddConst(t[0], k) }, func(v values) uint64 { return v[0] + k }, s)
}

func (g *Generator) operate(x, y Sample) Sample {
	return g.apply(operations[g.random.IntN([...]int{7, 14, len(operations)}[g.random.IntN(3)])], x, y)
}

func (g *Generator) apply(op operation, x, y Sample) Sample {
	width := x.Width
	if op.Compares {
		width = 1
	}
	return g.add(op.Name, width, func(t terms) term.Term { return op.Build(g.Arena, t[0], t[1]) }, func(v values) uint64 { return op.Value(v[0], v[1], x.Width) }, x, y)
}

// Next adds one sample, and the operands that it needs.
func (g *Generator) Next() Sample {
	r := g.random
	width := [...]int{g.width, g.width, g.width, 1, g.recent().Width, 1 + r.IntN(g.width)}[r.IntN(6)]
	x := g.Pick(width)
	switch choice := r.IntN(13); {
	case choice == 0 && width > 1:
		seam := 1 + r.IntN(width-1)
		return g.concat(g.extract(x, seam, width-seam), g.extract(x, 0, seam))
	case choice == 1 && width > 1:
		seam := 1 + r.IntN(width-1)
		return g.concat(g.Pick(width-seam), g.Pick(seam))
	case choice <= 3:
		return g.add("Ite", width, func(t terms) term.Term { return g.Arena.Ite(t[0], t[1], t[2]) }, func(v values) uint64 { return v[2-v[0]] }, g.Pick(1), x, g.Pick(width))
	case choice == 5 && width == 1:
		and := func(x, y Sample) Sample { return g.apply(operations[0], x, y) }
		y := g.Pick(1)
		return g.apply(operations[1], and(x, y), and(x, g.apply(operations[2], y, g.Pick(1)))) // as where paths meet
	case choice == 4:
		return g.operate(g.nearby(x), g.nearby(x))
	}
	return g.operate(x, g.Pick(width))
}
