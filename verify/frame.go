package verify

import (
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

// Receiver stands for an argument's number where the receiver is meant.
const Receiver = -2

// Frame is one call of a stub: its arguments, the objects behind them, and junk everywhere else.
type Frame struct {
	ID      signature.FrameID
	Entry   Entry
	Values  []signature.Value // one a declared parameter
	Objects []Object

	CallerSP      uint64 // just before the call
	EntrySP       uint64
	ReturnAddress uint64
	Registers     emu.Registers // at the entry

	recipe   recipe
	refs     []uint64 // by parameter: the address of its object, or 0
	receiver uint64
	text     []uint16 // holds the Strings' units
	dice     dice     // goes on to supply the junk that callees leave
}

// Object is a Java object that a stub was given.
type Object struct {
	emu.Span
	Arg  int // a declared parameter, or Receiver
	Kind signature.Kind
}

// objectAt returns the object that holds all of span, or nil.
func (f *Frame) objectAt(span emu.Span) *Object {
	for i := range f.Objects {
		if f.Objects[i].Holds(span) {
			return &f.Objects[i]
		}
	}
	return nil
}

// incoming returns the bits that the caller passes for a parameter, and how many bytes of them count.
func (f *Frame) incoming(t *callconv.Target, kind signature.Kind, arg int) (bits uint64, size int) {
	if kind.IsReference() {
		return f.refs[arg], t.WordSize()
	}
	size = max(kind.Size(), 4)
	return lowBytes(kind.Extend(f.Values[arg].Bits), size), size
}

func lowBytes(value uint64, size int) uint64 { return value & (1<<(8*size) - 1) }

// classLimit returns the end of the addresses that classes can have.
func classLimit(t *callconv.Target) uint64 {
	layout := t.Objects()
	return 1 << min(8*layout.ClassSize+layout.ClassShift, 47)
}

// build makes the frame of a recipe, in f and in the machine's freshly reset memory.
func (s *session) build(f *Frame, recipe recipe) {
	params := s.stub.Signature.Params
	*f = Frame{
		ID: recipe.id, Entry: recipe.entry, ReturnAddress: s.space.caller, recipe: recipe,
		Values: f.Values[:0], Objects: f.Objects[:0], refs: f.refs[:0], text: f.text[:0],
		dice: dice(recipe.id.Seed ^ uint64(recipe.id.Index)<<32),
	}
	if recipe.pinned != nil {
		f.Values = append(f.Values, recipe.pinned...)
	} else {
		f.fillValues(params)
	}
	if s.space.stack = s.space.stacks[0]; recipe.lowStack {
		s.space.stack = s.space.stacks[1]
	}
	s.buildCaller(f)
	s.buildObjects(f)
	if !s.stub.Signature.Static {
		s.pass(f, s.plan.Receiver, f.receiver, s.word)
	}
	for i, p := range params {
		bits, size := f.incoming(s.target, p.Kind(), i)
		s.pass(f, s.plan.Java.Args[i], bits, size)
	}
}

func (s *session) buildCaller(f *Frame) {
	t, regs := s.target, &f.Registers
	s.scramble(regs, t.ISA.General()|t.ISA.Vectors(), f)
	regs[emu.Flags].Low |= s.rules.fixedFlags
	regs[emu.FPControl].Low = s.rules.control

	// SP takes many offsets in its page, and on 64-bit targets the frame often straddles a multiple of 4 GiB.
	f.CallerSP = s.space.stack.End() - stackSpare + callconv.StackAlignment*(f.dice.below(pageSize/callconv.StackAlignment)>>f.dice.below(6))
	f.EntrySP = f.CallerSP - uint64(t.ISA.PushedByCall())
	regs[t.ISA.SP()].Low = f.EntrySP
	regs[t.ISA.FP()].Low = f.CallerSP + pageSize + 16*f.dice.below(64)
	if link := t.ISA.Link(); link != cpu.NoReg {
		regs[link].Low = f.ReturnAddress
	} else {
		s.store(f.EntrySP, f.ReturnAddress, s.word)
	}
	if t.Thread != cpu.NoReg {
		regs[t.Thread].Low = s.space.threadAddress()
	}
	if t.CompressedOops {
		regs[t.HeapBase].Low = 0
	}
}

// junk returns noise. In random frames it is often all zeros or all ones, which noise never is.
func (f *Frame) junk() uint64 {
	noise := f.dice.roll()
	if f.recipe.theme == mixed && noise>>20&1 == 0 {
		return -(noise >> 21 & 1)
	}
	return noise
}

// scramble fills a set of registers, and the status flags, with junk.
func (s *session) scramble(regs *emu.Registers, set cpu.RegSet, f *Frame) {
	for reg := range set.All() {
		if reg.IsVector() {
			regs[reg] = emu.Value{Low: f.junk(), High: f.junk()}
		} else {
			regs[reg].Low = lowBytes(f.junk(), s.word)
		}
	}
	regs[emu.Flags].Low ^= f.dice.roll() & s.rules.statusFlags
}

func (s *session) buildObjects(f *Frame) {
	place := func(arg int, kind signature.Kind) uint64 {
		heap := [...]emu.Region{s.space.highHeap, s.space.lowHeap}[(f.ID.Index+len(f.Objects))%2]
		address := heap.Start + pageSize + 64*uint64(len(f.Objects)) + callconv.ObjectAlignment*f.dice.below(4)
		if f.recipe.round.has(arg) {
			if address = s.space.round.Start + pageSize; f.recipe.astride {
				address -= callconv.ObjectAlignment
			}
		}
		f.Objects = append(f.Objects, Object{emu.Span{Start: address, Size: uint64(s.objects.Size(kind))}, arg, kind})
		return address
	}
	if !s.stub.Signature.Static {
		f.receiver = place(Receiver, signature.Object)
		s.buildReceiver(f)
	}
	for i, p := range s.stub.Signature.Params {
		kind, address := p.Kind(), uint64(0)
		if twin := f.twinOf(s.stub.Signature.Params, i); twin >= 0 && sameValue(f.Values[twin], f.Values[i]) {
			f.refs = append(f.refs, f.refs[twin])
			continue
		}
		if kind.IsReference() && !f.Values[i].Null {
			address = place(i, kind)
		}
		// The heap's junk serves as every header, and as the fields of all but boxes.
		if kind.IsBox() && address != 0 {
			var body [16]byte
			header := s.objects.HeaderSize()
			binary.LittleEndian.PutUint64(body[s.objects.ValueOffset(kind)-header:], kind.Unboxed().Truncate(f.Values[i].Bits))
			s.machine.Write(address+uint64(header), body[:s.objects.Size(kind)-header])
		}
		f.refs = append(f.refs, address)
	}
}

// twinOf returns the earlier parameter whose object a parameter shares, or -1.
func (f *Frame) twinOf(params []signature.Param, arg int) int {
	if !f.recipe.shares || !params[arg].Kind().IsReference() {
		return -1
	}
	return slices.IndexFunc(params[:arg], func(p signature.Param) bool { return p.Kind() == params[arg].Kind() })
}

func (s *session) buildReceiver(f *Frame) {
	// Classes alternate between the top half of their range and the low 2 GiB.
	limit := classLimit(s.target)
	expected := f.dice.below(limit) | limit>>1
	if f.ID.Index%2 == 1 {
		expected = f.dice.below(1<<31) | 1<<24
	}
	expected &^= 7
	actual, flip := expected, f.recipe.classFlip
	if f.recipe.classUp {
		expected, actual = expected&^flip, actual|flip
	} else {
		expected, actual = expected|flip, actual&^flip
	}
	junk := f.Registers[s.target.ExpectedClass]
	if s.kind.setClasses(f, expected, actual); f.Entry == Verified {
		f.Registers[s.target.ExpectedClass] = junk
	}
}

// pass puts an argument in its place, and leaves the junk above it.
func (s *session) pass(f *Frame, at callconv.Location, bits uint64, size int) {
	if at.OnStack() {
		s.store(f.CallerSP+uint64(at.Offset), bits, size)
		return
	}
	reg := &f.Registers[at.Reg].Low
	*reg ^= lowBytes(*reg^bits, size)
}

func (s *session) store(address, value uint64, size int) {
	var bytes [8]byte
	binary.LittleEndian.PutUint64(bytes[:], value)
	s.machine.Write(address, bytes[:size])
}

// argName spells a parameter for a message.
func argName(sig *signature.Signature, arg int) string {
	switch {
	case arg == Receiver:
		return "the receiver"
	case arg == stub.NoArg:
		return "an object"
	case sig.Params[arg].Name != "":
		return "argument " + strconv.Itoa(arg) + " `" + text.Printable(sig.Params[arg].Name) + "`"
	}
	return "argument " + strconv.Itoa(arg)
}
