package explain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/engine/replay"
	"github.com/stubcheck/stubcheck/internal/kind/hotspot"
	"github.com/stubcheck/stubcheck/internal/machine/address"
	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/stub"
)

// The roles of words that no contract claims.
const (
	roleHomeArea     contract.Role = "home area"
	roleReceiver     contract.Role = "incoming receiver"
	roleSpill        contract.Role = "spill"
	rolePadding      contract.Role = "padding"
	roleNeverWritten contract.Role = "never written"
	roleDestroyed    contract.Role = "destroyed by a callee"
	roleCaller       contract.Role = "caller's frame"
)

// word is one word of the stack, and what it means.
type word struct {
	Address, Value uint64
	Role           contract.Role
	Arg            int // the parameter that it belongs to, or contract.NoArg
	Meaning        string
}

// stack describes the stack just before a step, from the caller's frame down to SP, or to what is live in the red zone.
func (t *run) stack(step int) []word {
	sp := t.SP(step)
	own := t.Scene.Own(sp)
	if own.Size == 0 {
		return t.wholeStack(step)
	}
	for at := own.Start; at < sp; at++ {
		if a := t.LastWrite(step, at); a != nil && t.InCode(int(a.Step)) && at < t.Steps[a.Step+1].SP {
			return t.words(step, at)
		}
	}
	return t.words(step, min(sp, t.Scene.CallerSP))
}

// wholeStack is stack, down to the deepest that the frame ever reaches.
func (t *run) wholeStack(step int) []word {
	low := t.DeepestSP()
	for _, a := range t.Accesses {
		if a.Address < low && t.InCode(int(a.Step)) && t.Scene.Own(t.Steps[a.Step].SP).Holds(replay.SpanOf(&a)) {
			low = a.Address
		}
	}
	return t.words(step, low)
}

func (t *run) words(step int, low uint64) (words []word) {
	parts, size := t.partsAt(step), t.ISA.WordSize()
	add := func(high, low uint64) {
		for at := high; at+uint64(size) > low; at -= uint64(size) {
			w := word{Address: at, Value: t.Load(step, at, size), Arg: contract.NoArg}
			if !t.describeByParts(&w, parts) {
				t.describeByWriter(&w, step)
			}
			words = append(words, w)
		}
	}
	add(t.Scene.CallerSP+uint64(t.Contract.Stack.Incoming), low)
	if side := t.Scene.SideStack; side.Size > 0 {
		add(side.End()-uint64(size), t.deepestWriteIn(side))
	}
	// A gap that nothing ever uses, and that is shorter than the stack's alignment, is there for it.
	for i := 0; i < len(words); i++ {
		first := i
		for i < len(words) && words[i].Role == roleNeverWritten && t.LastWrite(len(t.Steps), words[i].Address) == nil {
			i++
		}
		for j := first; j < i && (i-first)*size < callconv.StackAlignment && t.Handover != nil; j++ {
			words[j].Role, words[j].Meaning = rolePadding, string(rolePadding)
		}
	}
	return words
}

// deepestWriteIn returns the lowest address of a span that the stub writes, or else the span's end.
func (t *run) deepestWriteIn(span address.Span) uint64 {
	low := span.End()
	for _, a := range t.Accesses {
		if a.Write && t.InCode(int(a.Step)) && span.Holds(replay.SpanOf(&a)) {
			low = min(low, a.Address)
		}
	}
	return low
}

// part is a range of the stack with a meaning. A label shows only where no other part lies.
type part struct {
	contract.Claim
	isLabel bool
}

// partsAt returns the parts that are in place before a step, with the labels last.
func (t *run) partsAt(step int) []part {
	var parts, labels []part
	add := func(list *[]part, start uint64, size int, role contract.Role, arg int) {
		*list = append(*list, part{contract.Claim{Span: address.Span{Start: start, Size: uint64(size)}, Role: role, Arg: arg}, list == &labels})
	}
	scene, size := t.Scene, t.ISA.WordSize()
	add(&labels, scene.CallerSP+uint64(t.Contract.Stack.Incoming), address.PageSize, roleCaller, contract.NoArg)
	for arg, param := range t.Params {
		for _, at := range param.From {
			if start := contract.SpotOf(at, scene.CallerSP).Address; at.OnStack() && t.LastWrite(step, start) == nil {
				add(&labels, start, at.Size, contract.RoleIncoming, arg)
			}
		}
	}
	if s := t.Stub; s.Kind == stub.I2C && !s.Signature.Static && s.Target.Interpreter().Slots == t.ISA.SP() {
		add(&labels, scene.CallerSP+uint64(s.Plan().Receiver.Offset), size, roleReceiver, contract.NoArg)
	}
	switch fp, pushed := t.Steps[step].FP, scene.EntrySP != scene.CallerSP; {
	case t.walkable(step), pushed && fp+uint64(size) == scene.EntrySP && t.SP(step) <= fp:
		add(&parts, fp, size, contract.RoleSavedFP, contract.NoArg)
		add(&parts, fp+uint64(size), size, contract.RoleReturnAddress, contract.NoArg)
	case pushed && (t.Stub.Adapter == nil || t.SP(step) <= scene.EntrySP && t.LastWrite(step, scene.EntrySP) == nil): // an adapter moves it
		add(&parts, scene.EntrySP, size, contract.RoleReturnAddress, contract.NoArg)
	}
	if t.Handover == nil {
		return append(parts, labels...)
	}
	for _, c := range t.Claims {
		if c.Role != contract.RoleSavedFP && c.Role != contract.RoleReturnAddress && t.LastWrite(step, c.Start) == t.LastWrite(t.Handover.Step, c.Start) {
			parts = append(parts, part{Claim: c})
			add(&labels, c.Start, int(c.Room), c.Role, c.Arg)
		}
	}
	if step == t.Handover.Step {
		add(&labels, t.SP(step), t.Contract.Routines.HomeArea, roleHomeArea, contract.NoArg)
	}
	slices.SortStableFunc(parts, func(a, b part) int { return cmp.Compare(a.Start, b.Start) })
	return append(parts, labels...)
}

// walkable reports whether, just before a step, FP points at the caller's FP with the return address above it.
func (t *run) walkable(step int) bool {
	at, size := t.Steps[step], t.ISA.WordSize()
	return t.Scene.Own(at.SP).Holds(address.Span{Start: at.FP, Size: 2 * uint64(size)}) &&
		t.Load(step, at.FP, size) == t.Scene.CallerFP && t.Load(step, at.FP+uint64(size), size) == t.Scene.ReturnAddress
}

func (t *run) describeByParts(w *word, parts []part) (found bool) {
	var meanings []string
	for _, p := range parts {
		if !p.Overlaps(address.Span{Start: w.Address, Size: uint64(t.ISA.WordSize())}) || p.isLabel && len(meanings) > 0 {
			continue
		}
		meaning := strings.TrimPrefix(t.Contract.Legend.Part(p.Role, p.Arg), "the ")
		switch {
		case p.Role == hotspot.RoleText:
			meaning = "string buffer of " + t.Params[p.Arg].Name + ": " + text.QuoteC(hotspot.AppendUTF(nil, t.Frame.Values[p.Arg].Text))
		case p.Size == 8 && t.ISA.WordSize() == 4:
			meaning += [...]string{", low half", ", high half"}[min((w.Address+3-p.Start)/4, 1)]
		}
		if len(meanings) == 0 {
			w.Role, w.Arg = p.Role, p.Arg
		}
		meanings = append(meanings, meaning)
	}
	w.Meaning = strings.Join(meanings, " OVERLAPS ")
	return len(meanings) > 0
}

func (t *run) describeByWriter(w *word, step int) {
	w.Role, w.Meaning = roleNeverWritten, string(roleNeverWritten)
	for at := w.Address; at < w.Address+uint64(t.ISA.WordSize()); at++ {
		a := t.LastWrite(step, at)
		if a == nil {
			continue
		}
		origin := t.Origin(step, contract.InMemory(at))
		switch w.Arg = origin.Arg; {
		case t.InCode(int(a.Step)):
			w.Role, w.Meaning = roleSpill, "spill: "+origin.Text
		case origin.Junk:
			w.Role, w.Meaning = roleDestroyed, origin.Text
		default:
			w.Role, w.Meaning = hotspot.RoleText, origin.Text
		}
		return
	}
}
