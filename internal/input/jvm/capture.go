package jvm

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

// Function is what a stub is wanted for: a method or, for a downcall or an upcall, a C prototype in its place.
type Function struct {
	Signature signature.Signature
	Prototype string
}

// batchSize is how many signatures one run of the JVM gets. It bounds memory, and keeps
// the class within the limits of a constant pool and the wrappers within the code cache.
const batchSize = 2000

// outcome is one function, and what became of it.
type outcome struct {
	Function
	stub *stub.Stub
	err  error

	// What the linker was asked for, where it put the stub, and the descriptor that it gave a downcall.
	call    *callconv.ForeignCall
	address uint64
	linked  string
}

// Capture is CaptureFunctions for methods.
func (j *JVM) Capture(ctx context.Context, signatures iter.Seq[signature.Signature]) iter.Seq2[*stub.Stub, error] {
	return j.CaptureFunctions(ctx, func(yield func(Function) bool) {
		signatures(func(s signature.Signature) bool { return yield(Function{Signature: s}) })
	})
}

// CaptureFunctions yields one stub a function, in order. It runs the JVM once for each batch, and never while it yields.
// Any error but a [NoStub] ends the sequence.
func (j *JVM) CaptureFunctions(ctx context.Context, functions iter.Seq[Function]) iter.Seq2[*stub.Stub, error] {
	size, capture := batchSize, j.wrap
	if IsForeign(j.kind) {
		size, capture = linkBatchSize, j.link
	}
	return func(yield func(*stub.Stub, error) bool) {
		for batch := range batches(functions, size) {
			all, err := capture(ctx, batch)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, o := range all {
				if !yield(o.stub, o.err) {
					return
				}
			}
		}
	}
}

// wrap captures the stubs of a native method for each function.
func (j *JVM) wrap(ctx context.Context, batch []Function) (all []outcome, err error) {
	var signatures []signature.Signature
	for _, f := range batch {
		signatures = append(signatures, f.Signature)
	}
	stubs, err := j.captureUndisturbed(ctx, signatures)
	for i, s := range stubs {
		all = append(all, outcome{Function: batch[i], stub: s})
	}
	return all, err
}

func batches[T any](all iter.Seq[T], size int) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		var batch []T
		for item := range all {
			if batch = append(batch, item); len(batch) == size {
				if !yield(batch) {
					return
				}
				batch = nil
			}
		}
		if len(batch) > 0 {
			yield(batch)
		}
	}
}

// errCollected means that the code, the thread and the objects may have been read in different states.
var errCollected = errors.New("it kept collecting garbage while its wrappers were read")

// captureUndisturbed halves a batch that met a collection, since the batch's size may be what caused it.
func (j *JVM) captureUndisturbed(ctx context.Context, batch []signature.Signature) ([]*stub.Stub, error) {
	for _, s := range batch {
		if s.Slots() > signature.MaxSlots {
			return nil, fmt.Errorf("%.200q has %d parameter slots; the limit is %d", s, s.Slots(), signature.MaxSlots)
		}
	}
	stubs, err := j.capture(ctx, batch)
	if !errors.Is(err, errCollected) || len(batch) == 1 {
		return stubs, err
	}
	half := len(batch) / 2
	if stubs, err = j.captureUndisturbed(ctx, batch[:half]); err != nil {
		return nil, err
	}
	rest, err := j.captureUndisturbed(ctx, batch[half:])
	return append(stubs, rest...), err
}
