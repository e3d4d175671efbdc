package verify

import (
	"fmt"
	"slices"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/listing"
	"github.com/stubcheck/stubcheck/stub"
)

// A loop can pass a value on for ever; no one needs to see that far back.
const longestHistory = 256

// Origin is where a byte came from.
type Origin struct {
	Text  string // such as "argument 3's low half" or "a slot never written"
	Arg   int    // the parameter, or Receiver, of which it is part; stub.NoArg for none
	Steps []int  // that made and carried it, earliest first

	Junk bool // whether it is what a callee left, or what nothing ever wrote
}

// Origin follows the byte that lies at a place before a step back through each copy.
func (t *Trace) Origin(step int, place Place) Origin {
	var steps []int
	done := func(o Origin) Origin {
		slices.Reverse(steps)
		o.Steps = steps
		return o
	}
	for range longestHistory {
		writer, lane, index, written := t.writerOf(step, place)
		if !written {
			return done(t.initial(place))
		}
		steps = append(steps, writer)
		if !t.Stub.Contains(t.Steps[writer].PC) {
			return done(t.fromRoutine(writer, place))
		}
		source, copied := t.sourceOf(writer, place, lane, index)
		if !copied {
			return done(Origin{Text: "the result of `" + listing.At(t.Stub, t.Offset(writer)).Text + "`", Arg: stub.NoArg})
		}
		step, place = writer, source
	}
	return done(Origin{Text: "a long chain of copies", Arg: stub.NoArg})
}

// writerOf finds the step that last wrote a byte. lane is the 8 or fewer bytes written with it, and index its place in them.
func (t *Trace) writerOf(step int, place Place) (writer int, lane uint64, index int, written bool) {
	if place.Reg == cpu.NoReg {
		a := t.lastWrite(step, place.Address)
		if a == nil {
			return 0, 0, 0, false
		}
		return int(a.Step), a.Value, int(place.Address - a.Address), true
	}
	for range longestHistory {
		write, ok := t.lastRegWrite(step, place.Reg)
		if !ok {
			break
		}
		step, lane, index = int(write.Step), laneOf(write.Value, place.Address), int(place.Address%8)
		spared := (lane^laneOf(t.Register(step, place.Reg), place.Address))>>(8*index)&0xff == 0
		if narrow := t.inst(step).Narrow; narrow == 0 || int(place.Address) < narrow || !spared {
			return step, lane, index, true
		}
	}
	return 0, 0, 0, false
}

func laneOf(v emu.Value, index uint64) uint64 {
	if index >= 8 {
		return v.High
	}
	return v.Low
}

// sourceOf finds the input of a step that agrees with what it wrote, up to and including the byte at index.
func (t *Trace) sourceOf(step int, dest Place, lane uint64, index int) (Place, bool) {
	size := index + 1
	if inst := t.inst(step); inst.Mixes && inst.Narrow == 0 && inst.Dest != 0 {
		size = max(size, 4) // in a computed value, one byte can agree by chance
	}
	agrees := func(input uint64) bool { return lowBytes(input^lane, size) == 0 }
	for _, a := range t.AccessesOf(step) {
		if !a.Write && index < int(a.Size) && agrees(a.Value) {
			return InMemory(a.Address).plus(index), true
		}
	}
	for reg := range t.inst(step).Operands.All() {
		switch value := t.Register(step, reg); {
		case reg == t.Plan.ISA.SP(): // the copy says more than whatever last moved SP
		case reg == dest.Reg && lane == 0: // as in xor eax, eax
		case agrees(value.Low) && (index < t.word || reg.IsVector()):
			return Place{reg, uint64(index)}, true
		case agrees(value.High) && reg.IsVector():
			return Place{reg, uint64(8 + index)}, true
		}
	}
	return Place{}, false
}

func (t *Trace) fromRoutine(step int, place Place) Origin {
	name, verb := listing.Name(t.Stub, t.Steps[step].PC), "destroyed by "
	if i := slices.IndexFunc(t.Calls, func(c Call) bool { return c.Step == step }); i >= 0 {
		switch c := &t.Calls[i]; {
		case place.Reg == cpu.NoReg && !c.destroyed.Holds(emu.Span{Start: place.Address, Size: 1}):
			verb = "written by "
		case place.Reg == t.Plan.ISA.SP():
			verb = "SP after the call of "
		case c.hasResult && place.Reg == c.resultReg:
			verb = "returned by "
		}
	}
	return Origin{Text: verb + name, Arg: stub.NoArg, Junk: verb == "destroyed by "}
}

// initial says what a place held when the stub was entered.
func (t *Trace) initial(place Place) Origin {
	f, isa := t.Frame, t.Plan.ISA
	if o, ok := t.initialArgument(place); ok {
		return o
	}
	named := func(text string) Origin { return Origin{Text: text, Arg: stub.NoArg} }
	junk := func(text string) Origin { return Origin{Text: text, Arg: stub.NoArg, Junk: true} }
	at := emu.Span{Start: place.Address, Size: 1}
	switch reg := place.Reg; {
	case reg == cpu.NoReg:
	case reg == isa.Link():
		return named("the return address")
	case reg == t.target.ExpectedClass && f.Entry != Verified:
		return named("the expected class")
	case t.target.Preserved().Has(reg), reg >= emu.Flags:
		return named("the caller's " + RegName(isa, reg))
	default:
		return junk(RegName(isa, reg) + ", which was never written")
	}
	switch o := f.objectAt(at); {
	case o != nil:
		return t.inObject(o, int(place.Address-o.Start))
	case f.EntrySP <= place.Address && place.Address < f.CallerSP:
		return named("the return address")
	case t.space.stack.Holds(at) && place.Address < f.CallerSP:
		return junk("a slot never written")
	}
	return named(t.describeAddress(0, place.Address))
}

func (t *Trace) initialArgument(place Place) (Origin, bool) {
	sig := &t.Stub.Signature
	within := func(at callconv.Location) (index int, ok bool) {
		start := placeOf(at, t.Frame.CallerSP)
		return int(place.Address - start.Address), start.Reg == place.Reg && (!at.OnStack() || place.Address-start.Address < uint64(at.Size))
	}
	if _, ok := within(t.Plan.Receiver); ok && !sig.Static {
		return Origin{Text: "the receiver", Arg: Receiver}, true
	}
	for arg, at := range t.Plan.Java.Args {
		index, ok := within(at)
		if !ok {
			continue
		}
		kind := sig.Params[arg].Kind()
		if _, size := t.Frame.incoming(t.target, kind, arg); index >= size {
			home := "its stack slot"
			if !at.OnStack() {
				home = at.Format(t.Plan.ISA)
			}
			return Origin{Text: fmt.Sprintf("the junk above %s in %s", argName(sig, arg), home), Arg: stub.NoArg, Junk: true}, true
		}
		if kind.IsReference() {
			return Origin{Text: "the reference in " + argName(sig, arg), Arg: arg}, true
		}
		return Origin{Text: argName(sig, arg) + t.half(kind.Size(), index), Arg: arg}, true
	}
	return Origin{}, false
}

// half tells the two words of a long or double apart, where they travel separately.
func (t *Trace) half(size, index int) string {
	if size <= t.word && index < 4 || size < 8 {
		return ""
	}
	return [...]string{"'s low half", "'s high half"}[index/4]
}

func (t *Trace) inObject(o *Object, offset int) Origin {
	name := argName(&t.Stub.Signature, o.Arg)
	if offset < t.objects.HeaderSize() || !o.Kind.IsBox() {
		return Origin{Text: fmt.Sprintf("offset %d of the object of %s", offset, name), Arg: stub.NoArg}
	}
	size := o.Kind.Unboxed().Size()
	if index := offset - t.objects.ValueOffset(o.Kind); 0 <= index && index < size {
		return Origin{Text: "the value in the box of " + name + t.half(size, index), Arg: o.Arg}
	}
	return Origin{Text: "the padding in the box of " + name, Arg: stub.NoArg}
}
