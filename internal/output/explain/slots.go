package explain

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

// Slot is a word of the interpreter's expression stack, and where compiled code has what it holds.
// A value is empty on the side that the run never reaches.
type Slot struct {
	Slot    int    `json:"slot"` // as the callee numbers its locals
	Offset  int    `json:"offset"`
	Value   string `json:"value,omitempty"`
	Meaning string `json:"meaning"`

	Compiled      string `json:"compiled,omitempty"` // empty for a slot that holds nothing
	CompiledValue string `json:"compiled_value,omitempty"`
}

// side is one end of an adapter's run: a step, and the address from which offsets on its stack count.
type side struct {
	step int // negative if the run does not get there
	base uint64
}

func (t *run) valueOn(s side, at callconv.Location, size int) string {
	switch {
	case s.step < 0:
		return ""
	case at.OnStack():
		return text.Hex(t.Load(s.step, s.base+uint64(at.Offset), size), size)
	}
	return text.Hex(t.Register(s.step, at.Reg).Low<<(64-8*size)>>(64-8*size), size)
}

// slots pairs an adapter's two sides, from the top of the expression stack's arguments down.
func slots(t *run) (all []Slot) {
	if t.Stub.Adapter == nil {
		return nil
	}
	target, sig, word := &t.Stub.Target, t.Stub.Signature, t.ISA.WordSize()
	interpreted, compiled := side{0, t.Scene.CallerSP}, side{step: -1}
	if h := t.Handover; h != nil {
		compiled = side{h.Step, t.SP(h.Step)}
	}
	if t.Stub.Kind == stub.C2I {
		interpreted, compiled = compiled, interpreted
	}
	if reg := target.Interpreter().Slots; reg != t.ISA.SP() && interpreted.step >= 0 {
		interpreted.base = t.Register(interpreted.step, reg).Low
	}
	// A slot has size bytes that count, and none if it is only the room that a long or a double takes.
	add := func(meaning string, slot, home callconv.Location, size int) {
		s := Slot{Slot: len(all), Offset: slot.Offset, Meaning: meaning}
		if size > 0 {
			s.Value, s.Compiled, s.CompiledValue = t.valueOn(interpreted, slot, size), home.Format(t.ISA), t.valueOn(compiled, home, size)
		}
		all = append(all, s)
	}
	plan := target.I2CPlan(sig)
	for _, home := range plan.Leading {
		add("the receiver", plan.Receiver, home, word)
	}
	for i, param := range sig.Params {
		kind, slot, size := param.Kind(), plan.Java.Args[i], word
		if kind.IsPrimitive() {
			size = max(kind.Size(), 4)
		}
		if kind == signature.Long || kind == signature.Double {
			upper := slot
			upper.Offset += word
			add(map[bool]string{true: "unused", false: "the high half of the next"}[size == word], upper, upper, 0)
		}
		add(fmt.Sprint(i, " ", declaration(param)), slot, plan.Out.Args[i], size)
	}
	return all
}

func writeSlots(b *strings.Builder, slots []Slot, kind stub.Kind) {
	if len(slots) == 0 {
		return
	}
	arrow := map[stub.Kind]string{stub.I2C: "->", stub.C2I: "<-"}[kind]
	table(b, "expression stack\t\t\t\t\tcompiled frame", func(row rowFunc) {
		for _, s := range slots {
			if s.Compiled == "" {
				row("  slot %d\t%+d\t%s\t\t\t", s.Slot, s.Offset, s.Meaning)
			} else {
				row("  slot %d\t%+d\t%s\t%s\t%s\t%-9s %s", s.Slot, s.Offset, s.Meaning, cmp.Or(s.Value, "-"), arrow, s.Compiled, cmp.Or(s.CompiledValue, "-"))
			}
		}
	})
}
