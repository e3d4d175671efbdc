package hotspot

import (
	"fmt"
	"slices"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/machine/address"
	"github.com/stubcheck/stubcheck/internal/machine/term"
	"github.com/stubcheck/stubcheck/signature"
)

// Arg is a declared parameter's value.
type Arg struct {
	Kind   signature.Kind
	Passed term.Term        // what the caller passes: a reference, or a primitive extended to 32 bits or more
	Null   term.Term        // False for a primitive
	Bits   term.Term        // of a primitive or a box, at its own size
	Object *contract.Region // for a reference
	Text   term.Term        // of a String, if the kind has called DeclareTexts
}

// inputNames holds, for each parameter, the names of its inputs.
var inputNames = func() (names [signature.MaxSlots]struct{ bits, null, object, text string }) {
	for i := range names {
		n := &names[i]
		n.bits, n.null, n.object, n.text = fmt.Sprint("arg", i), fmt.Sprint("null", i), fmt.Sprint("object", i), fmt.Sprint("text", i)
	}
	return names
}()

// Extend widens a primitive's bits: with its sign if it has one, else with zeros.
func Extend(p *contract.Path, kind signature.Kind, bits term.Term, size int) term.Term {
	if kind.IsSigned() {
		return p.SignExtend(bits, 8*size)
	}
	return p.ZeroExtend(bits, 8*size)
}

func (m *Method) passArguments(p *contract.Path) {
	params, objects := m.Stub.Signature.Params, 0
	// The samples alternate between two heaps.
	nextAddress := func(arg int) uint64 {
		heap := [...]address.Span{m.Space.highHeap, m.Space.lowHeap}[(m.Recipe.ID.Index+objects)%2]
		at := heap.Start + pageSize + 64*uint64(objects) + callconv.ObjectAlignment*p.Dice.Below(4)
		switch objects++; {
		case !m.Recipe.round.has(arg):
			return at
		case m.Recipe.acrossCarry:
			return m.Space.Round - callconv.ObjectAlignment
		}
		return m.Space.Round
	}
	base := p.Stack.Base
	if m.ArgumentBase != nil {
		base = m.ArgumentBase(p)
	}
	m.Receiver, m.Unverified, m.Miss = nil, term.False, term.False
	if !m.Stub.Signature.Static {
		m.Receiver = m.declareObject(p, "receiver", Receiver, signature.Object, term.True, nextAddress(Receiver))
		m.declareClasses(p)
		p.Put(m.Plan.Receiver, base, m.Receiver.Base)
	}
	m.Args = slices.Grow(m.Args[:0], len(params))
	var samples [signature.MaxSlots]uint64
	for i, param := range params {
		value := m.values[i]
		switch twin := m.Recipe.twinOf(params, i); {
		case !param.Kind().IsReference():
		case twin >= 0 && m.values[twin].Equal(value):
			samples[i] = samples[twin]
		case value.Null:
			samples[i] = m.Space.lowHeap.Start + 16*uint64(i)
		default:
			samples[i] = nextAddress(i)
		}
		m.Args = append(m.Args, m.declareArg(p, i, value, samples[i]))
		p.Put(m.Plan.Java.Args[i], base, m.Args[i].Passed)
	}
}

func (m *Method) declareArg(p *contract.Path, index int, sample signature.Value, at uint64) Arg {
	names := &inputNames[index]
	arg := Arg{Kind: m.Stub.Signature.Params[index].Kind(), Null: term.False}
	switch primitive := arg.Kind.Unboxed(); {
	case primitive == signature.Boolean:
		arg.Bits = p.ZeroExtend(p.Input(names.bits, 1, sample.Bits), 8)
	case primitive.IsPrimitive():
		arg.Bits = p.Input(names.bits, 8*primitive.Size(), sample.Bits)
	}
	if !arg.Kind.IsReference() {
		arg.Passed = Extend(p, arg.Kind, arg.Bits, max(arg.Kind.Size(), 4))
		return arg
	}
	arg.Null = p.Flag(names.null, sample.Null)
	arg.Object = m.declareObject(p, names.object, index, arg.Kind, p.Not(arg.Null), at)
	arg.Passed = p.Ite(arg.Null, p.Word(0), arg.Object.Base)
	// Junk serves as every header, and as the fields of all but boxes. Those are padded with zeros.
	if arg.Kind.IsBox() && arg.Null != term.True {
		header, offset := m.Objects.HeaderSize(), m.Objects.ValueOffset(arg.Kind)
		if offset > header {
			p.Write(arg.Object.At(int64(header)), p.Const(8*(offset-header), 0))
		}
		p.Write(arg.Object.At(int64(offset)), p.ZeroExtend(arg.Bits, 8*(m.Objects.Size(arg.Kind)-offset)))
	}
	return arg
}

// ObjectLimit returns the end of the addresses that objects can have.
func (m *Method) ObjectLimit(p *contract.Path) uint64 {
	if m.Target.CompressedOops && m.ZeroBasedHeap {
		return 1 << 35 // 32 bits that count 8 bytes each
	}
	return p.AddressLimit()
}

func (m *Method) declareObject(p *contract.Path, name string, arg int, kind signature.Kind, present term.Term, sample uint64) *contract.Region {
	size := m.Objects.Size(kind)
	if m.share == nil {
		m.share = m.maybeSame
	}
	return p.Declare(contract.Region{
		Name: name, Base: p.Address(name, size, callconv.ObjectAlignment, m.ObjectLimit(p), sample), End: int64(size),
		Present: present, Rights: contract.Readable, Share: m.share, Role: ObjectRegion, OfArg: true, Arg: arg,
	})
}

// maybeSame returns the condition under which two parameters can be one object.
func (m *Method) maybeSame(p *contract.Path, one, other *contract.Region) term.Term {
	if one.Arg == Receiver || other.Arg == Receiver {
		return term.True
	}
	switch a, b := &m.Args[one.Arg], &m.Args[other.Arg]; {
	case a.Kind == signature.Object || b.Kind == signature.Object:
	case a.Kind != b.Kind:
		return term.False
	case a.Bits != term.None:
		return p.Eq(a.Bits, b.Bits)
	case a.Text != term.None:
		return p.StartsWithText(a.Text, b.Text)
	}
	return term.True
}

// Object is a Java object that a stub was given.
type Object struct {
	address.Span
	Arg  int // a declared parameter, or Receiver
	Kind signature.Kind
}

// Call returns the values, the objects and the entry of a run on constants.
func (m *Method) Call(p *contract.Path) (values []signature.Value, objects []Object, entry Entry) {
	add := func(r *contract.Region, kind signature.Kind) {
		objects = append(objects, Object{address.Span{Start: p.Number(r.Base), Size: uint64(r.End)}, r.Arg, kind})
	}
	if m.Receiver != nil {
		add(m.Receiver, signature.Object)
	}
	values = make([]signature.Value, len(m.Args))
	for i, arg := range m.Args {
		if values[i].Null = arg.Null == term.True; values[i].Null {
			continue
		}
		if arg.Object != nil {
			add(arg.Object, arg.Kind)
		}
		if arg.Bits != term.None {
			values[i].Bits = p.Number(arg.Bits)
		}
		values[i].Text = m.values[i].Text
		if arg.Text != term.None && !slices.Equal(p.CString(arg.Text), AppendUTF(nil, values[i].Text)) {
			values[i].Text = decodeUTF(p.CString(arg.Text))
		}
	}
	return values, objects, Entry(p.Number(m.Unverified) + p.Number(m.Miss))
}

// RequireArgument holds that a parameter arrives with the wanted bits, where sp is as at the handover.
func (m *Method) RequireArgument(p *contract.Path, arg int, want, sp term.Term) {
	at, size := m.Plan.Out.Args[arg], p.Width(want)/8
	got := p.Get(at, sp, size)
	p.RequireSame(want, got, p.SpotOf(at, sp), arrivesRight.Of(arg), func(v *contract.Violation) {
		kind := m.Args[arg].Kind.Unboxed()
		m.SayOfArgument(v, "%s is wrong in %s").Values(FormatBits(kind, p.Number(want), size), FormatBits(kind, p.Number(got), size))
		if m.Args[arg].Null == term.True && p.Number(want) == 0 {
			v.Want = FormatBits(signature.Object, 0, size) + " for null"
		}
	})
}

var arrivesRight = contract.ArgumentCheck.Rule("arrives")

// ClaimArguments claims the stack arguments, where sp is as at the handover.
func (m *Method) ClaimArguments(p *contract.Path, sp term.Term) {
	for arg, at := range m.Plan.Out.Args {
		if at.OnStack() {
			p.ClaimAt(p.AddConst(sp, uint64(at.Offset)), contract.Part{Role: contract.RoleOutgoing, Arg: arg, Size: at.Size})
		}
	}
}
