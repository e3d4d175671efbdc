// Package jvm has an installed HotSpot JVM generate JNI wrappers, and captures them as stubs that run without it.
package jvm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/stubcheck/stubcheck/internal/input/jvm/symbols"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

// DefaultTimeLimit is how long one run of the JVM may take, unless Options say otherwise.
const DefaultTimeLimit = time.Minute

// batchSize is how many signatures one run of the JVM gets. It bounds memory, and keeps
// the class within the limits of a constant pool and the wrappers within the code cache.
const batchSize = 2000

// Options choose a JVM and its flags.
type Options struct {
	Home      string             // a JDK's directory; by default JAVA_HOME, then that of the java on PATH
	Sysroot   string             // the directory that holds the JVM's system libraries; by default the host's own serve
	Args      []string           // for the JVM; they override the flags that capture needs
	TimeLimit time.Duration      // for each run; 0 means DefaultTimeLimit
	Linker    stub.LinkerOptions // for downcalls

	// Plant, if set, may change the code of a batch's wrapper before anything else reads it, to test that a fault is found.
	Plant func(index int, code []byte)
}

// JVM is an installed JVM. It holds no process between calls, and is not safe for concurrent use.
type JVM struct {
	kind      stub.Kind
	linker    stub.LinkerOptions
	java      string
	platform  platform
	runner    []string // the words before java's
	agent     []byte   // the library
	args      []string
	timeLimit time.Duration
	plant     func(index int, code []byte)

	libraries   map[string]*symbols.Library // by path, so that each is read once
	description Description
}

// Open finds the JVM, and builds the agent for it unless the user's cache has one.
func Open(ctx context.Context, opts Options) (*JVM, error) {
	if err := checkPlatform(); err != nil {
		return nil, err
	}
	if err := refuseCriticalNatives(opts.Args); err != nil {
		return nil, err
	}
	timeLimit := cmp.Or(opts.TimeLimit, DefaultTimeLimit)
	jdk, err := findJDK(ctx, opts.Home, timeLimit)
	if err != nil {
		return nil, err
	}
	on, err := platformOf(jdk.java, opts.Sysroot)
	if err != nil {
		return nil, err
	}
	runner, err := on.runner()
	if err != nil {
		return nil, err
	}
	agent, err := buildAgent(ctx, on, jdk.include)
	if err != nil {
		return nil, err
	}
	return &JVM{
		kind:      stub.JNI,
		linker:    opts.Linker,
		java:      jdk.java,
		platform:  on,
		runner:    runner,
		agent:     agent,
		args:      opts.Args,
		timeLimit: timeLimit,
		plant:     opts.Plant,
		libraries: map[string]*symbols.Library{},
	}, nil
}

// Description describes the JVM as it last ran. It is empty until Capture has yielded a stub.
func (j *JVM) Description() Description { return j.description }

// TargetName names the JVM's target.
func (j *JVM) TargetName() string { return j.platform.target().Name }

// Args returns the flags that the JVM is given, less those that capture needs.
func (j *JVM) Args() []string { return j.args }

// Capture yields one stub a signature, in order. It runs the JVM once for each batch of signatures,
// and never while it yields. An error ends the sequence.
func (j *JVM) Capture(ctx context.Context, signatures iter.Seq[signature.Signature]) iter.Seq2[*stub.Stub, error] {
	if IsForeign(j.kind) {
		return j.CaptureFunctions(ctx, func(yield func(Function) bool) {
			signatures(func(s signature.Signature) bool { return yield(Function{Signature: s}) })
		})
	}
	return func(yield func(*stub.Stub, error) bool) {
		for batch := range batches(signatures, batchSize) {
			stubs, err := j.captureUndisturbed(ctx, batch)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, s := range stubs {
				if !yield(s, nil) {
					return
				}
			}
		}
	}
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
