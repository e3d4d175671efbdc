package emitter

import (
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/emitter/asm"
	"github.com/stubcheck/stubcheck/signature"
)

// passedWidth returns how much of a register or slot a Java argument fills.
func (g *generator) passedWidth(k signature.Kind) asm.Width {
	if k.IsReference() {
		return g.word
	}
	return asm.Width{Size: max(asm.Size(k.Size()), asm.Bits32), Signed: k.IsSigned()}
}

// boxedWidth returns how to load the value in a box, or its low word if it has two.
func (g *generator) boxedWidth(box signature.Kind) asm.Width {
	if g.variant == Original {
		return g.word // a defect: the padding, not the sign, extends a Byte or Short
	}
	k := box.Unboxed()
	return asm.Width{Size: min(asm.Size(k.Size()), g.word.Size), Signed: k.IsSigned()}
}

// takesTwoWords reports whether the probe sees an argument as a pair of words.
func (g *generator) takesTwoWords(k signature.Kind) bool {
	return asm.Size(k.Unboxed().Size()) > g.word.Size
}

func (g *generator) highWord(a address) address { return a.plus(int(g.word.Size)) }

// storeStackArguments goes first: it writes no register that another argument needs, and frees those it reads.
func (g *generator) storeStackArguments() {
	for i := range g.args {
		switch a := &g.args[i]; {
		case !a.to.inMemory():
		case a.isOpaque():
			g.note(a.index, "pass null")
			g.zero(a.to)
		case a.kind == signature.String:
			g.park(a)
		case a.kind.IsBox():
			g.storeUnboxed(a)
		default:
			g.storePrimitive(a)
		}
	}
}

func (g *generator) storePrimitive(a *argument) {
	g.note(a.index, "store")
	switch w := g.passedWidth(a.kind); {
	case !a.from.inMemory() && w.Size >= g.word.Size:
		g.transfer(a.to, a.from, w)
	case g.takesTwoWords(a.kind):
		g.masm.load(g.scratch, a.from.address, g.word)
		g.masm.load(g.spare, g.highWord(a.from.address), g.word)
		g.masm.store(g.word.Size, a.to.address, g.scratch)
		g.masm.store(g.word.Size, g.highWord(a.to.address), g.spare)
	default:
		g.transfer(inRegister(g.scratch), a.from, w)
		g.masm.store(g.word.Size, a.to.address, g.scratch)
	}
}

func (g *generator) storeUnboxed(a *argument) {
	g.note(a.index, "unbox")
	twoWords := g.takesTwoWords(a.kind)
	g.masm.storeZero(a.to.address)
	if twoWords {
		g.masm.storeZero(g.highWord(a.to.address))
	}
	box, done := g.fetch(a.from, g.scratch), g.masm.NewLabel()
	g.masm.branchIfNull(box, done)
	value := g.valueIn(box, a.kind)
	if twoWords {
		g.masm.load(g.spare, g.highWord(value), g.word)
		g.masm.store(g.word.Size, g.highWord(a.to.address), g.spare)
	}
	g.masm.load(box, value, g.boxedWidth(a.kind))
	g.masm.store(g.word.Size, a.to.address, box)
	g.masm.Bind(done)
}

func (g *generator) valueIn(box cpu.Reg, k signature.Kind) address {
	return address{box, g.target.Objects().ValueOffset(k)}
}

// loadRegisterArguments goes last, after every call. Moves between registers
// come first in it, since anything else might overwrite one of their sources.
func (g *generator) loadRegisterArguments() {
	const typicalMoves = 8
	moves := make([]move, 0, typicalMoves)
	for i := range g.args {
		if a := &g.args[i]; !a.to.inMemory() && !a.via.inMemory() && !a.isOpaque() {
			moves = append(moves, move{a.to.reg, a.via.reg, g.passedWidth(a.kind), a.index})
		}
	}
	resolveMoves(moves, g.scratch, func(m move) {
		g.note(m.arg, "move")
		g.transfer(inRegister(m.dst), inRegister(m.src), m.width)
	})
	for i := range g.args {
		switch a := &g.args[i]; {
		case a.to.inMemory():
		case a.isOpaque():
			g.note(a.index, "pass null")
			g.zero(a.to)
		case a.via.inMemory():
			g.note(a.index, "load")
			g.transfer(a.to, a.via, g.passedWidth(a.kind))
		}
	}
	for i := range g.args {
		if a := &g.args[i]; !a.to.inMemory() && a.kind.IsBox() {
			g.unboxInPlace(a)
		}
	}
}

// unboxInPlace leaves a null box as the zero that it is.
func (g *generator) unboxInPlace(a *argument) {
	g.note(a.index, "unbox")
	done := g.masm.NewLabel()
	g.masm.branchIfNull(a.to.reg, done)
	g.masm.load(a.to.reg, g.valueIn(a.to.reg, a.kind), g.boxedWidth(a.kind))
	g.masm.Bind(done)
}
