package verify

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/signature"
)

func checkArguments(r *Run) {
	for arg, param := range r.Stub.Signature.Params {
		want, size := r.kind.wanted(r, arg)
		if size == 0 {
			continue
		}
		place := r.outgoing(arg)
		if got := r.valueAt(r.Handover, place, size); got != want {
			kind, wantText := param.Kind().Unboxed(), formatBits(param.Kind().Unboxed(), want, size)
			if r.Frame.Values[arg].Null {
				wantText = text.Hex(0, size) + " for null"
			}
			r.failArg(arg, "%s is wrong in %s").values(wantText, formatBits(kind, got, size)).foundAt(r.Handover.Step, place, got^want)
		}
	}
}

// failArg reports a parameter at the handover. The format takes its name and its location.
func (r *Run) failArg(arg int, format string) *problem {
	sig := &r.Stub.Signature
	name := fmt.Sprintf("%s (%s)", argName(sig, arg), text.Printable(sig.Params[arg].Type.String()))
	p := r.fail(r.Offset(r.Handover.Step), format, name, r.Plan.Out.Args[arg].Format(r.Plan.ISA)).about(arg)
	p.topic = "value" // an argument that is wrong in several ways makes one finding
	return p
}

func checkStrings(r *Run) {
	for arg, param := range r.Stub.Signature.Params {
		if param.Kind() != signature.String {
			continue
		}
		if p := r.judgeString(arg); p != nil && slices.ContainsFunc(r.Calls, func(c Call) bool { return c.rejected != nil }) {
			p.unless(CallCheck)
		}
	}
}

func (r *Run) judgeString(arg int) *problem {
	value, pointer, step := r.Frame.Values[arg], r.Argument(arg), r.Handover.Step
	if value.Null {
		if pointer == 0 {
			return nil
		}
		return r.failArg(arg, "%s is null, but %s is not 0").values(text.Hex(0, r.word), text.Hex(pointer, r.word)).foundAt(step, r.outgoing(arg), pointer)
	}
	want, got := r.texts(arg)
	switch {
	case got == nil:
		return r.failArg(arg, "%s has no pointer into the live frame in %s").
			values("a pointer to "+quoteUTF(want), r.describeSpan(step, emu.Span{Start: pointer, Size: uint64(len(want))})).
			foundAt(step, r.outgoing(arg), r.cutBits(pointer))
	case !bytes.Equal(want, got):
		p := r.failArg(arg, "%s has the wrong text behind %s")
		same := 0
		for want[same] == got[same] {
			same++
		}
		p.values(quoteUTF(want), quoteUTF(got)).foundAt(step, InMemory(pointer), 0).evidence.byte = same
		return p
	}
	return nil
}

// texts returns the bytes that a String must lead to, closing zero included, and as many of those that it does
// lead to. The second is nil if they do not all lie in the live frame. Both last until the next use of scratch.
func (r *Run) texts(arg int) (want, got []byte) {
	r.scratch = slices.Grow(r.scratch[:0], 2*callconv.StringBufferSize+2)
	want = AppendUTF(r.scratch, r.Frame.Values[arg].Text)
	span := emu.Span{Start: r.Argument(arg), Size: uint64(len(want))}
	got = want[len(want):][:len(want)]
	if !r.ownStack(r.handoverSP()).Holds(span) || span.End() > r.Frame.CallerSP || !r.Read(r.Handover.Step, span.Start, got) {
		return want, nil
	}
	return want, got
}

// hasText reports whether a parameter is handed over as a pointer to text.
func (r *Run) hasText(arg int) bool {
	return r.Stub.Signature.Params[arg].Kind() == signature.String && !r.Frame.Values[arg].Null && r.Stub.HasProbe()
}

// textOf returns where a parameter's text lies at the probe, if it is a String that arrived right.
func (r *Run) textOf(arg int) (span emu.Span, ok bool) {
	if !r.hasText(arg) {
		return span, false
	}
	want, got := r.texts(arg)
	return emu.Span{Start: r.Argument(arg), Size: uint64(len(want))}, bytes.Equal(want, got)
}
