// Package asm holds what the assemblers share: a code buffer with labels, and operand sizes.
package asm

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// Buffer collects code. It keeps mistakes until Finish, so that code which fills it reads like assembly.
// It must not be copied once started.
type Buffer struct {
	base       uint64
	code       []byte
	labels     []int // each label's offset, or unbound
	references []reference
	errs       []error

	// These spare most wrappers two allocations.
	firstLabels     [typicalLabels]int
	firstReferences [typicalLabels]reference
}

// Label is a place in the code, which branches may name before it is bound. NewLabel makes one.
type Label struct{ number int } // from 1, so that the zero Label is caught

// Patch writes distance, the label's offset less that of code[0], into code. It reports whether it fits.
type Patch func(code []byte, distance int) bool

type reference struct {
	offset int
	label  Label
	patch  Patch
}

const unbound = -1

// Enough for a wrapper of eight parameters; longer ones grow.
const (
	typicalCodeSize = 320
	typicalLabels   = 6
)

// Start empties the buffer for code that will run at base.
func (b *Buffer) Start(base uint64) {
	*b = Buffer{base: base, code: make([]byte, 0, typicalCodeSize)}
	b.labels, b.references = b.firstLabels[:0], b.firstReferences[:0]
}

// Offset returns the size of the code so far.
func (b *Buffer) Offset() int { return len(b.code) }

// PC returns the address of the next byte.
func (b *Buffer) PC() uint64 { return b.base + uint64(len(b.code)) }

// Emit8 appends a byte.
func (b *Buffer) Emit8(v byte) { b.code = append(b.code, v) }

// Emit32 appends four bytes, low first.
func (b *Buffer) Emit32(v uint32) { b.code = binary.LittleEndian.AppendUint32(b.code, v) }

// Errorf records a mistake at the current offset.
func (b *Buffer) Errorf(format string, args ...any) {
	b.errs = append(b.errs, fmt.Errorf("offset %d: %s", b.Offset(), fmt.Sprintf(format, args...)))
}

// NewLabel returns a label that is not yet bound.
func (b *Buffer) NewLabel() Label {
	b.labels = append(b.labels, unbound)
	return Label{len(b.labels)}
}

// Bind puts l at the current offset.
func (b *Buffer) Bind(l Label) {
	switch _, bound := b.Bound(l); {
	case !b.owns(l):
		b.Errorf("the label did not come from NewLabel")
	case bound:
		b.Errorf("label %d is bound twice", l.number)
	default:
		b.labels[l.number-1] = b.Offset()
	}
}

// Bound returns l's offset, if it has one yet.
func (b *Buffer) Bound(l Label) (offset int, ok bool) {
	if !b.owns(l) {
		return unbound, false
	}
	offset = b.labels[l.number-1]
	return offset, offset != unbound
}

func (b *Buffer) owns(l Label) bool { return 0 < l.number && l.number <= len(b.labels) }

// Refer has Finish apply patch to the bytes that are emitted next.
func (b *Buffer) Refer(l Label, patch Patch) {
	b.references = append(b.references, reference{b.Offset(), l, patch})
}

// Finish resolves the labels and returns the code, or every mistake made in it.
func (b *Buffer) Finish() ([]byte, error) {
	errs := b.errs
	for _, r := range b.references {
		switch target, bound := b.Bound(r.label); {
		case !bound:
			errs = append(errs, fmt.Errorf("offset %d: label %d is never bound", r.offset, r.label.number))
		case !r.patch(b.code[r.offset:], target-r.offset):
			errs = append(errs, fmt.Errorf("offset %d: label %d is out of reach", r.offset, r.label.number))
		}
	}
	if errs != nil {
		return nil, errors.Join(errs...)
	}
	return b.code, nil
}
