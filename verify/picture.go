package verify

import (
	"strings"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/framemap"
	"github.com/stubcheck/stubcheck/stub"
)

// Word is one word of the stack, and what it means.
type Word struct {
	Address, Value uint64
	Role           Role
	Arg            int // the parameter that it belongs to, or stub.NoArg
	Meaning        string
}

// Stack describes the stack just before a step, from the caller's frame down to SP, or to what is live in the red zone.
func (t *Trace) Stack(step int) []Word {
	sp := t.SP(step)
	own := t.ownStack(sp)
	if own.Size == 0 {
		return t.WholeStack(step)
	}
	for at := own.Start; at < sp; at++ {
		if a := t.lastWrite(step, at); a != nil && t.Stub.Contains(t.Steps[a.Step].PC) && at < t.Steps[a.Step+1].SP {
			return t.words(step, at)
		}
	}
	return t.words(step, min(sp, t.Frame.CallerSP))
}

// WholeStack is Stack, down to the deepest that the frame ever reaches.
func (t *Trace) WholeStack(step int) []Word {
	low := t.deepestSP()
	for _, a := range t.Accesses {
		if a.Address < low && t.Stub.Contains(t.Steps[a.Step].PC) && t.ownStack(t.Steps[a.Step].SP).Holds(spanOf(&a)) {
			low = a.Address
		}
	}
	return t.words(step, low)
}

func (t *Trace) words(step int, low uint64) []Word {
	parts, size := t.partsAt(step), uint64(t.word)
	var words []Word
	for at := t.Frame.CallerSP + uint64(t.Plan.Java.StackSize); at+size > low; at -= size {
		w := Word{Address: at, Value: t.Load(step, at, t.word), Arg: stub.NoArg}
		if found := parts.At(at, size); len(found) > 0 {
			t.describeByParts(&w, found)
		} else {
			t.describeByWriter(&w, step)
		}
		words = append(words, w)
	}
	// A gap that nothing ever uses, and that is shorter than the stack's alignment, is there for it.
	for i := 0; i < len(words); i++ {
		first := i
		for i < len(words) && words[i].Role == RoleNeverWritten && t.lastWrite(len(t.Steps), words[i].Address) == nil {
			i++
		}
		for j := first; j < i && (i-first)*t.word < callconv.StackAlignment && t.Handover != nil; j++ {
			words[j].Role, words[j].Meaning = RolePadding, string(RolePadding)
		}
	}
	return words
}

// partsAt describes the parts that are in place before a step.
func (t *Trace) partsAt(step int) *framemap.Map[part] {
	parts, f := &framemap.Map[part]{}, t.Frame
	label := func(span emu.Span, role Role, arg int) {
		parts.Describe(framemap.Part[part]{Start: span.Start, Size: span.Size, Meaning: part{role, arg}})
	}
	label(emu.Span{Start: f.CallerSP + uint64(t.Plan.Java.StackSize), Size: pageSize}, RoleCaller, stub.NoArg)
	for arg, at := range t.Plan.Java.Args {
		if start := placeOf(at, f.CallerSP).Address; at.OnStack() && t.lastWrite(step, start) == nil {
			label(emu.Span{Start: start, Size: uint64(at.Size)}, RoleIncoming, arg)
		}
	}
	t.describeRecord(parts, step)
	if t.Handover == nil {
		return parts
	}
	var handedOver framemap.Map[part]
	t.describeArguments(&handedOver)
	for _, p := range handedOver.Sorted() {
		if t.lastWrite(step, p.Start) != t.lastWrite(t.Handover.Step, p.Start) {
			continue
		}
		own(parts, emu.Span{Start: p.Start, Size: p.Size}, p.Meaning.role, p.Meaning.arg)
		if p.Meaning.role == RoleText {
			label(emu.Span{Start: p.Start, Size: callconv.StringBufferSize}, RoleText, p.Meaning.arg)
		}
	}
	t.describeHandles(parts, step)
	if step == t.Handover.Step {
		label(emu.Span{Start: t.handoverSP(), Size: uint64(t.target.C.HomeArea)}, RoleHomeArea, stub.NoArg)
	}
	return parts
}

// describeHandles describes the words whose addresses a native function gets in place of objects.
func (t *Trace) describeHandles(parts *framemap.Map[part], step int) {
	if len(t.Plan.Leading) == 0 {
		return
	}
	describe := func(arg int, handle uint64) {
		if t.isLiveHandle(handle) && t.lastWrite(step, handle) == t.lastWrite(t.Handover.Step, handle) {
			own(parts, emu.Span{Start: handle, Size: uint64(t.word)}, RoleHandle, arg)
		}
	}
	describe(stub.NoArg, t.valueAt(t.Handover, placeOf(t.Plan.Leading[1], t.handoverSP()), t.word))
	for arg, param := range t.Stub.Signature.Params {
		if param.Kind().IsReference() {
			describe(arg, t.Argument(arg))
		}
	}
}

func (t *Trace) describeByParts(w *Word, found []framemap.Part[part]) {
	var meanings []string
	for i, p := range found {
		if i > 0 && p.Owner == framemap.Label {
			break
		}
		meaning := strings.TrimPrefix(t.describePart(p.Meaning), "the ")
		switch {
		case p.Meaning.role == RoleText:
			want, _ := t.texts(p.Meaning.arg)
			meaning = "string buffer of " + argName(&t.Stub.Signature, p.Meaning.arg) + ": " + quoteUTF(want)
		case p.Size == 8 && t.word == 4:
			meaning += [...]string{", low half", ", high half"}[min((w.Address+3-p.Start)/4, 1)]
		}
		meanings = append(meanings, meaning)
	}
	w.Role, w.Arg, w.Meaning = found[0].Meaning.role, found[0].Meaning.arg, strings.Join(meanings, " OVERLAPS ")
}

func (t *Trace) describeByWriter(w *Word, step int) {
	w.Role, w.Meaning = RoleNeverWritten, string(RoleNeverWritten)
	for at := w.Address; at < w.Address+uint64(t.word); at++ {
		a := t.lastWrite(step, at)
		if a == nil {
			continue
		}
		origin := t.Origin(step, InMemory(at))
		switch w.Arg = origin.Arg; {
		case t.Stub.Contains(t.Steps[a.Step].PC):
			w.Role, w.Meaning = RoleSpill, "spill: "+origin.Text
		case origin.Junk:
			w.Role, w.Meaning = RoleDestroyed, origin.Text
		default:
			w.Role, w.Meaning = RoleText, origin.Text
		}
		return
	}
}

// Effect is a register or a piece of memory that a step changed.
type Effect struct {
	Place  Place
	Size   int
	Value  uint64 // of a vector register, the low 8 bytes
	Origin Origin // of its first byte
}

// Effects returns what a step wrote, registers first.
func (t *Trace) Effects(step int) []Effect {
	var effects []Effect
	add := func(place Place, size int, value uint64) {
		effects = append(effects, Effect{place, size, value, t.Origin(step+1, place)})
	}
	for _, c := range t.ChangesOf(step) {
		add(Place{Reg: c.Reg}, t.RegSize(c.Reg), c.Value.Low)
	}
	for _, a := range t.AccessesOf(step) {
		if a.Write {
			add(InMemory(a.Address), int(a.Size), a.Value)
		}
	}
	return effects
}

// RegSize returns how many bytes of a register are worth showing.
func (t *Trace) RegSize(reg cpu.Reg) int {
	switch {
	case reg >= emu.Flags:
		return 4
	case reg.IsVector():
		return 8
	}
	return t.word
}

// Serves reports whether a step uses a parameter's value, or writes where the parameter is handed over.
func (t *Trace) Serves(step, arg int) bool {
	inst := t.inst(step)
	inputs := inst.Operands
	if inst.HasBase {
		inputs |= cpu.SetOf(inst.Base)
	}
	for reg := range inputs.All() {
		if t.Origin(step, Place{Reg: reg}).Arg == arg {
			return true
		}
	}
	var home, text emu.Span
	if t.Handover != nil && step < t.Handover.Step {
		out := t.outgoing(arg)
		if out.Reg == cpu.NoReg {
			home = emu.Span{Start: out.Address, Size: uint64(t.Plan.Out.Args[arg].Size)}
		} else if write, ok := t.lastRegWrite(t.Handover.Step, out.Reg); ok && int(write.Step) == step {
			return true
		}
		text, _ = t.textOf(arg)
	}
	for _, a := range t.AccessesOf(step) {
		if a.Write && (home.Overlaps(spanOf(&a)) || text.Overlaps(spanOf(&a))) || !a.Write && t.Origin(step, InMemory(a.Address)).Arg == arg {
			return true
		}
	}
	return false
}

// Describe spells an address by what lies there just before a step.
func (t *Trace) Describe(step int, address uint64) string { return t.describeAddress(step, address) }

// HandoverName returns "the probe" or "the native call".
func (t *Trace) HandoverName() string { return t.kind.handoverName() }
