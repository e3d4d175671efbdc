package runner

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/internal/atomicfile"
	"github.com/stubcheck/stubcheck/internal/input"
	"github.com/stubcheck/stubcheck/internal/jvm"
	"github.com/stubcheck/stubcheck/internal/report"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

// JVMOptions choose a JVM, and what becomes of its wrappers.
type JVMOptions struct {
	jvm.Options
	Save string // the stub file to write, if any
}

// JVM has a JVM generate the wrappers for some signatures, and judges those.
func (r Runner) JVM(ctx context.Context, in input.Options, o JVMOptions) error {
	if only := callconv.X64().Name; cmp.Or(in.Target, only) != only {
		return fmt.Errorf("a JVM's wrappers can be captured only for %s, not for %.200q", only, in.Target)
	}
	items, err := input.Read(in)
	if err != nil {
		return err
	}
	rep, err := r.start()
	if err != nil {
		return err
	}
	if err := r.judgeJVM(ctx, rep, items, o); err != nil {
		if err := r.Console.Flush(); err != nil {
			return err
		}
		rep.AddError(err)
	}
	return rep.Finish()
}

func (r Runner) judgeJVM(ctx context.Context, rep *report.Report, items input.Items, o JVMOptions) error {
	var saved *atomicfile.File
	vm, err := jvm.Open(ctx, o.Options)
	if err == nil && o.Save != "" {
		saved, err = atomicfile.Create(ctx, o.Save)
	}
	if err != nil {
		return err
	}
	if saved != nil {
		defer saved.Discard()
	}
	var ran verify.Coverage
	var saveErr error
	captured, stop := capture(ctx, vm, items, o.rerun)
	err = r.judge(ctx, rep, captured, 0, func(record *report.Record) {
		ran.Ran += record.Coverage.Ran
		ran.Reachable += record.Coverage.Reachable
		if rep.Add(record); saved != nil && saveErr == nil {
			saveErr = stub.Write(saved, record.Stub)
		}
	})
	stop()
	if ran.Reachable > 0 {
		noteJVM(rep, vm.Description(), ran)
	}
	switch {
	case err != nil || saved == nil:
		return err
	case saveErr != nil:
		return fmt.Errorf("cannot write %s: %w", o.Save, saveErr)
	case rep.HasErrors():
		r.Console.Warn(o.Save + " was not written, since it would lack some wrappers")
		return nil
	}
	return saved.Commit()
}

func noteJVM(rep *report.Report, d jvm.Description, ran verify.Coverage) {
	rep.Note("jvm", d.String())
	rep.Note("java", d.Java)
	if warning := d.Warning(); warning != "" {
		rep.Note("symbols", warning)
	}
	rep.Note("ran", fmt.Sprintf("%d of the wrappers' %d reachable instructions (%d%%)", ran.Ran, ran.Reachable, 100*ran.Ran/ran.Reachable))
}

func (o JVMOptions) rerun(reproducer string) []string {
	words := []string{"jvm"}
	if o.Home != "" {
		words = append(words, "--java-home", o.Home)
	}
	for _, arg := range o.Args {
		words = append(words, "--jvm-arg="+arg)
	}
	return append(words, "-e", reproducer)
}

// capture gives each item the JVM's wrapper for its signature. Errors in the input pass through at once.
// When stop returns, no JVM is running and its files are gone.
func capture(ctx context.Context, vm *jvm.JVM, items input.Items, rerun func(string) []string) (captured input.Items, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.Mutex
	stop = func() {
		cancel()
		running.Lock() // for good, in case the capture has yet to start
	}
	return func(yield func(input.Item, error) bool) {
		if !running.TryLock() {
			return
		}
		defer running.Unlock()
		var waiting []input.Item
		signatures := func(ask func(signature.Signature) bool) {
			for item, err := range input.Until(ctx, items) {
				if err == nil {
					if waiting = append(waiting, item); !ask(item.Signature) {
						return
					}
				} else if !yield(item, err) {
					cancel()
					return
				}
			}
		}
		for s, err := range vm.Capture(ctx, signatures) {
			if ctx.Err() != nil {
				return
			}
			item := waiting[0]
			waiting = waiting[1:]
			item.Stub, item.Generator, item.Rerun = s, nil, rerun
			if !yield(item, err) {
				return
			}
		}
	}, stop
}
