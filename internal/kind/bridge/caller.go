package bridge

import (
	"slices"
	"strconv"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/machine/abi"
	"github.com/stubcheck/stubcheck/internal/machine/lift"
	"github.com/stubcheck/stubcheck/internal/machine/term"
	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/machtype"
)

var (
	resultArrives  = contract.ResultCheck.Rule("arrives")
	returnsPointer = contract.ResultCheck.Rule("returns the hidden pointer")
)

// The roles of regions.
const (
	copyRegion = iota + 1 // of an argument
	resultRegion
	bufferRegion
	areaRegion
	contextRegion
	threadRegion
)

// Enter makes the call. The results are chosen here too, though only the target shows them.
func (b *Monitor) Enter(p *contract.Path) term.Term {
	p.Dice, p.Mapped, b.heapUsed = b.dice(), b.space.mapped, 0
	p.Scramble(contract.Registers{})
	p.ScrambleSystem(b.space.thread)
	p.VaryFPControl(contract.CallerControl{Fixed: b.From.FPControl, Callee: b.To.FPControl, CopiesFloats: b.usesX87(), Noise: b.frameNoise(p)})
	// A proof lets the given memory lie just above the arguments. A sample has a caller's frame there, so that a stray access is easy
	// to describe.
	p.CallerMemoryIsNear = b.isGivenMemory() && p.Stricter("near")
	alignment := uint64(b.from.Alignment)
	p.BeCalled(int(alignment), b.space.callerSP+alignment*(p.Dice.Below(pageSize/alignment)|uint64(1-b.frame.Index%2)), b.space.returnAddress)
	if b.target.Passed {
		p.DeclareDestination()
	}
	if b.pointer != nil {
		p.DescribeVariable(b.pointer.Address, p.Destination)
	}

	b.buffer, b.area, b.resultRoom = term.None, term.None, term.None
	b.readUndescribed, b.seenWords = p.NewGhost(term.False), nil
	b.declareStatus(p)
	if buffer := b.From.Buffer; buffer.SlotSize != 0 {
		b.buffer = b.declareMemory(p, contract.Region{Name: "buffer", Role: bufferRegion}, b.from.BufferSize, b.from.BufferAlignment)
		if buffer.Reg != cpu.NoReg {
			p.SetReg(buffer.Reg, b.buffer)
		}
	}
	if b.From.ContextHolding(callconv.HoldsReturnArea) != nil {
		b.area = b.declareMemory(p, contract.Region{Name: "area", Role: areaRegion}, b.from.AreaSize, max(b.from.AreaAlignment, 1))
	}
	caller := b.callerSite(p)
	b.declareThread(p)
	b.declareContexts(p)
	for i := range b.args {
		arg, place, name := &b.args[i], b.from.Args[i], "arg"+strconv.Itoa(i)
		b.declare(p, arg, name)
		if arg = arg.plus(p, place.Addend); !place.Indirect {
			arg.put(p, caller, place.Pieces, b.From.ArgExtension.Given)
			continue
		}
		address := b.declareMemory(p, contract.Region{Name: name + ".copy", Role: copyRegion, Arg: i}, arg.Size, max(arg.Align, b.From.CopyAlignment.Given))
		caller.write(p, place.Pieces[0].Location, 0, address)
		behind, pieces := arg.behind(address)
		arg.put(p, behind, pieces, 0)
	}
	for i := range b.results {
		result := &b.results[i]
		if b.declare(p, result, "result"+strconv.Itoa(i)); b.from.Results[i].Indirect {
			b.resultRoom = b.declareMemory(p, contract.Region{Name: "result.room", Role: resultRegion}, result.Size, result.Align)
			caller.write(p, b.from.Results[i].Pieces[0].Location, 0, b.resultRoom)
		}
	}
	if b.Prototype.Variadic && b.From.Variadic == callconv.VariadicCounted {
		least, most := uint64(b.from.Vectors), uint64(len(b.From.Floats))
		count := p.Const(8, least)
		if least < most {
			count = p.Bounded("al", 8, term.Range{Min: least, Max: most}, least)
		}
		p.SetReg(callconv.VectorCount, count)
	}
	return p.AddressOfOffset(b.Entry)
}

// isGivenMemory reports whether the caller passes the address of anything that may lie in its own frame.
func (b *Monitor) isGivenMemory() bool {
	isIndirect := func(at callconv.Place) bool { return at.Indirect }
	isMemory := func(x callconv.Context) bool { return x.Holds == callconv.HoldsBlock || x.Holds == callconv.HoldsStack }
	return b.From.Buffer.SlotSize != 0 || b.from.AreaSize > 0 || slices.ContainsFunc(b.From.Context, isMemory) ||
		slices.ContainsFunc(b.from.Args, isIndirect) || slices.ContainsFunc(b.from.Results, isIndirect)
}

// frameNoise returns the bits of floating-point control to flip in a sample. The witness gets none, since Unicorn is quickest
// with the default.
func (b *Monitor) frameNoise(p *contract.Path) uint64 {
	if b.frame.Index == 0 {
		return 0
	}
	return p.Dice.Roll()
}

// usesX87 reports whether a value may pass through the x87, where an exception that is not masked would stop any code.
func (b *Monitor) usesX87() bool {
	passes := func(v value) bool {
		return v.Has(machtype.X87) || abi.For(b.From.ISA).FloatsInX87 && v.Has(machtype.Float)
	}
	return slices.ContainsFunc(b.args, passes) || slices.ContainsFunc(b.results, passes)
}

func (b *Monitor) callerSite(p *contract.Path) site { return site{p.Stack.Base, b.buffer, b.area} }

// declareMemory gives the bridge some bytes to read and write, anywhere, and returns their address.
func (b *Monitor) declareMemory(p *contract.Path, r contract.Region, size, alignment int) term.Term {
	r.Base = p.Address(r.Name+".at", max(size, 1), alignment, p.AddressLimit(), b.allocate(size, alignment))
	if r.End, r.Rights = int64(size), contract.Readable|contract.Writable; size > 0 {
		p.Declare(r)
	}
	return r.Base
}

// End checks what the caller gets back.
func (b *Monitor) End(p *contract.Path, outcome contract.Outcome) {
	// A path that leaves to grow the stack counts too, since it may have used the room before it looked for it.
	if b.From.Aggregates == callconv.RuleGo && !p.Contract.Skips(contract.MemoryCheck.ID) {
		b.giveUpIfGoroutineLacksRoom(p)
	}
	if outcome != contract.Returned {
		return
	}
	if p.Handovers() == 0 {
		giveUpIfSkipped(p, reachesTarget.Check, term.True, "ends a path that misses the target")
		p.Forbid(reachesTarget.Key(), func(v *contract.Violation) {
			v.Say("the bridge returns without having reached its target").Blame = contract.LastJump
		})
	}
	for i := range b.results {
		b.requireResult(p, i)
	}
	if p.Handovers() > 0 {
		b.requireStatus(p)
	}
	b.requireContextsIntact(p)
	p.RequireCallerState(contract.Preserves, int64(b.from.Pops), "on return")
}

func resultKey(i int) contract.Key { return resultArrives.On(strconv.Itoa(i)) }

func (b *Monitor) requireResult(p *contract.Path, i int) {
	place := b.from.Results[i]
	d := delivery{&b.results[i], resultKey(i), b.callerSite(p), place, place.Pieces, b.From.ResultExtension.Assumed}
	inST0 := isInST0(place)
	if inST0 {
		defer p.FreeST0()
	}
	switch {
	case p.Handovers() == 0, b.targetFails && !inST0:
	case place.Indirect:
		d.site, d.pieces = d.behind(b.resultRoom)
		b.require(p, d)
		b.requireReturnedPointer(p)
	case inST0:
		p.Require(p.HasST0(), d.key, func(v *contract.Violation) {
			v.About(contract.Spot{Reg: callconv.ST0}).Say("%s is not in st0, which is empty%s", b.nameOf(d.key), b.dispute())
		})
		switch {
		case b.targetFails:
		case d.Kind == machtype.Float:
			b.requireOnX87(p, d)
		default:
			b.require(p, d)
		}
	default:
		if d.Kind == machtype.Float && b.to.Results[i].Pieces[0].Reg == callconv.ST0 {
			d.value = quieted(p, *d.value)
		}
		b.requireLive(p, d, contract.Part{Role: roleResult, Arg: contract.NoArg})
		b.require(p, d)
	}
}

// isInST0 reports whether a result is on the x87 stack. Even a call that fails leaves something there, for its caller to pop.
func isInST0(result callconv.Place) bool {
	return len(result.Pieces) == 1 && result.Pieces[0].Reg == callconv.ST0
}

func (b *Monitor) requireReturnedPointer(p *contract.Path) {
	if b.from.ReturnsPointer {
		reg := b.From.IntResults[0]
		p.RequireSame(b.resultRoom, p.Reg(reg), contract.Spot{Reg: reg}, returnsPointer.Key(), func(v *contract.Violation) {
			v.Say("the address of the result is not returned in %s%s", b.From.ISA.RegName(reg), b.dispute())
			v.Unless(contract.ArgumentCheck.ID)
		})
	}
}

func (b *Monitor) requireOnX87(p *contract.Path, d delivery) {
	want := p.ThroughX87(d.input)
	p.Require(p.SameST0(want), d.key, func(v *contract.Violation) {
		spell := func(s *lift.State) string {
			exponent, significand := p.Number(s.Get(p.Arena, lift.X87Exponent(0))), p.Number(s.Get(p.Arena, lift.X87Significand(0)))
			return formatBits(d.Type, p.Number(s.TopX87(p.Arena, 8*d.Size)), d.Size) + ", in 80 bits " + text.Hex(exponent, 2) + text.Hex(significand, 8)[2:]
		}
		v.About(contract.Spot{Reg: callconv.ST0}).Say("%s is wrong in st0", b.nameOf(d.key)).Values(spell(want), spell(&p.CPU))
	})
}

// quieted returns what is left of a float that the target returns in st0.
func quieted(p *contract.Path, v value) *value {
	loaded := p.ThroughX87(v.input)
	v.input = loaded.TopX87(p.Arena, 8*v.Size)
	return &v
}

// requireLive asserts that no piece on the stack has lain where a signal could destroy it.
func (b *Monitor) requireLive(p *contract.Path, d delivery, part contract.Part) {
	for _, piece := range d.pieces {
		if part.Size = piece.ExtendedSize(d.Type, d.extension); part.Size > piece.Len {
			d.site.requireLive(p, piece.Location, 0, part)
			continue
		}
		for _, field := range d.fields {
			start, end := max(field.start, piece.Start), min(field.end, piece.Start+piece.Len)
			if part.Size = end - start; start < end {
				d.site.requireLive(p, piece.Location, start-piece.Start, part)
			}
		}
	}
}
