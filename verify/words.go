package verify

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/listing"
	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/signature"
)

// formatBits spells size bytes as a reader who expects the kind would take them.
func formatBits(kind signature.Kind, bits uint64, size int) string {
	switch spare := 64 - 8*size; {
	case kind.IsFloating() && kind.Truncate(bits) == bits:
		return kind.Literal(signature.Value{Bits: bits}) + " (" + text.Hex(bits, size) + ")"
	case kind.IsPrimitive() && !kind.IsFloating():
		return strconv.FormatInt(int64(bits<<spare)>>spare, 10) + " (" + text.Hex(bits, size) + ")"
	}
	return text.Hex(bits, size)
}

// quoteUTF spells a C string, leaving out the middle of a long one.
func quoteUTF(utf []byte) string {
	const head, tail = 24, 8
	content, _, closed := bytes.Cut(utf, []byte{0})
	quoted := strconv.Quote(string(content))
	if len(content) > 2*head {
		quoted = fmt.Sprintf("%q...%q (%d bytes)", content[:head], content[len(content)-tail:], len(content))
	}
	if !closed {
		quoted += " with no closing zero"
	}
	return quoted
}

// describeAddress spells an address by what lies there before a step.
func (r *Run) describeAddress(step int, address uint64) string {
	f := r.Frame
	near := func(span emu.Span) bool { return address-span.Start < span.Size }
	if name := r.kind.describe(address); name != "" {
		return name
	}
	switch name := listing.Name(r.Stub, address); {
	case r.Stub.Contains(address):
		return "its own code, " + name
	case name != "":
		return name
	case address == f.ReturnAddress:
		return "the return address"
	case address == f.Registers[r.Plan.ISA.FP()].Low:
		return "the caller's FP"
	case address < pageSize:
		return fmt.Sprintf("%#x (null)", address)
	case near(r.space.stack) && address >= f.CallerSP+uint64(r.Plan.Java.StackSize):
		return fmt.Sprintf("[caller's sp+%d], in the caller's frame", address-f.CallerSP)
	case near(r.space.stack):
		return fmt.Sprintf("[sp%+d]", int64(address-r.SP(step)))
	case near(r.space.thread):
		return fmt.Sprintf("[thread%+d]", int64(address-r.space.threadAddress()))
	}
	const slack = 16
	for _, o := range f.Objects {
		if near(emu.Span{Start: o.Start - slack, Size: o.Size + 2*slack}) {
			return fmt.Sprintf("offset %d of the %d-byte object of %s", int64(address-o.Start), o.Size, argName(&r.Stub.Signature, o.Arg))
		}
	}
	return fmt.Sprintf("%#x", address)
}

// cutBits returns the bits that a pointer lacks, if only its low half is that of an object or of the stack.
func (r *Run) cutBits(pointer uint64) uint64 {
	spans := []emu.Span{r.space.stack}
	for _, o := range r.Frame.Objects {
		spans = append(spans, o.Span)
	}
	for _, span := range spans {
		if offset := lowBytes(pointer-span.Start, 4); offset < span.Size {
			return pointer ^ (span.Start + offset)
		}
	}
	return 0
}

// describeSpan is describeAddress for memory that the stub may not touch.
func (r *Run) describeSpan(step int, span emu.Span) string {
	where := r.describeAddress(step, span.Start)
	switch own := r.ownStack(r.SP(step)); {
	case r.Stub.Contains(span.Start) && !r.codeSpan().Holds(span):
		return where + ", reaching past its end"
	case !r.space.stack.Holds(span):
	case span.Start < own.Start:
		return where + ", below the usable stack"
	case span.Start < own.End() && span.End() > own.End():
		return where + ", reaching into the caller's frame"
	}
	return where
}
