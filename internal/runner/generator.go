package runner

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/stubcheck/stubcheck/internal/input"
	"github.com/stubcheck/stubcheck/internal/input/generator"
	"github.com/stubcheck/stubcheck/internal/output/report"
	"github.com/stubcheck/stubcheck/internal/system/pool"
	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

// batchSize is how many prototypes a program gets at once: enough to hide the time that it takes to start.
const batchSize = 512

// batch is prototypes in a row, and then their results.
type batch struct {
	firstLine  int
	prototypes []string
	expires    time.Time // after which it need not be done; zero for never

	records []report.Record
	err     error // that ends the sweep, after the records
}

func (s *PrototypeSweep) batches(yield func(batch) bool) {
	b, end := batch{firstLine: 1}, time.Now().Add(s.Duration)
	for line, isRandom := range s.All {
		if len(b.prototypes) == batchSize {
			if !yield(b) {
				return
			}
			b = batch{firstLine: b.firstLine + batchSize}
			if isRandom && s.Duration > 0 {
				b.expires = end
			}
		}
		b.prototypes = append(b.prototypes, line)
	}
	if len(b.prototypes) > 0 {
		yield(b)
	}
}

// SweepGenerator judges a program's bridge for each prototype, and shrinks each failure through the program.
// rerun starts the arguments of a stubcheck command to which a prototype can be added.
func (r Runner) SweepGenerator(ctx context.Context, s *PrototypeSweep, program *generator.Program, rerun []string) error {
	r.Report.Brief, r.Report.QuietSkips = true, true
	rep, err := r.start()
	if err != nil {
		return err
	}
	working, stop := context.WithCancel(ctx)
	defer program.Wait()
	defer stop()
	start := func() pool.Worker[batch, batch] { return newBatchWorker(working, s, program, r.Verify) }
	declined := map[string]int{}
	err = r.tally(ctx, rep, tasksOf(pool.MapSingly(working, r.Jobs, s.batches, start)), 0, func(record *report.Record) {
		record.Rerun = func(reproducer string) []string { return append(slices.Clip(rerun), reproducer) }
		if record.Status == report.Skipped {
			declined[record.Reason]++
		}
		rep.Add(record)
	})
	if err != nil {
		return err
	}
	noteShard(rep, s.Shard)
	const mostReasons = 10
	reasons := slices.SortedStableFunc(slices.Values(slices.Sorted(maps.Keys(declined))), func(a, b string) int { return declined[b] - declined[a] })
	for _, reason := range reasons[:min(len(reasons), mostReasons)] {
		rep.Note("skipped by the generator", fmt.Sprintf("%s (%.200s)", text.Count(declined[reason], "prototype"), reason))
	}
	return rep.Finish()
}

// tasksOf spells out the batches' results, up to the first error.
func tasksOf(results iter.Seq[[]batch]) iter.Seq[[]task] {
	return func(yield func([]task) bool) {
		for some := range results {
			for _, b := range some {
				var tasks []task
				for _, record := range b.records {
					tasks = append(tasks, task{Record: record})
				}
				if b.err != nil {
					tasks = append(tasks, task{err: b.err})
				}
				if !yield(tasks) || b.err != nil {
					return
				}
			}
		}
	}
}

type batchWorker struct {
	ctx      context.Context
	sweep    *PrototypeSweep
	lockstep *generator.Lockstep
	verifier *verify.Verifier
	shrinker *verify.BridgeShrinker
}

func newBatchWorker(ctx context.Context, s *PrototypeSweep, program *generator.Program, options verify.Options) *batchWorker {
	w := &batchWorker{ctx: ctx, sweep: s, lockstep: &generator.Lockstep{Program: program}}
	w.verifier, _ = verify.New(options) // start has tried these options
	w.shrinker = w.verifier.BridgeShrinker(w.lockstep.Generate)
	return w
}

func (w *batchWorker) Close() { w.verifier.Close() }

func (w *batchWorker) Do(batches []batch, finish func(batch)) {
	for _, b := range batches {
		finish(w.do(b))
	}
}

func (w *batchWorker) do(b batch) batch {
	if !b.expires.IsZero() && time.Now().After(b.expires) {
		return b
	}
	records, errs := make([]report.Record, len(b.prototypes)), make([]error, len(b.prototypes))
	b.err = w.lockstep.Run(w.ctx, len(records), func(i int) {
		records[i], errs[i] = w.judge(b.prototypes[i])
		records[i].Pos = signature.Position{File: "sweep", Line: b.firstLine + i}
	})
	for i, err := range errs {
		if err == nil {
			b.records = append(b.records, records[i])
		} else if b.err == nil {
			b.err = &signature.Error{Pos: records[i].Pos, Err: fmt.Errorf("`%s`: %w", b.prototypes[i], err)}
		}
	}
	if w.ctx.Err() != nil { // which is reported once, elsewhere
		b.err = nil
	}
	return b
}

func (w *batchWorker) judge(prototype string) (report.Record, error) {
	asked, err := stub.NewBridge(w.sweep.From, w.sweep.To, prototype)
	if err != nil {
		return report.Record{}, err
	}
	s, result, err := w.shrinker.Verify(asked)
	if declined, ok := errors.AsType[generator.Declined](err); ok {
		s, result, err = &stub.Stub{Kind: stub.Bridge, Bridge: asked}, verify.Result{Status: report.Skipped, Reason: string(declined)}, nil
	}
	return report.Record{Item: input.Item{Stub: s}, Result: result}, err
}
