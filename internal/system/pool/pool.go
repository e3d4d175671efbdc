// Package pool spreads a stream of work over workers, and keeps its order.
package pool

import (
	"context"
	"iter"
	"sync"
	"sync/atomic"
	"time"
)

// A worker takes as many items as fill about batchTime, up to maxBatch. That hides the hand-off of quick items.
// Slow ones are mostly large too, and few of those are kept waiting.
const (
	maxBatch  = 256
	batchTime = 32 * time.Millisecond
)

// batchesAhead is how many batches a worker may finish while an earlier one is still running.
const batchesAhead = 2

// longestSilence is how long a result may wait for the rest of its batch.
const longestSilence = 200 * time.Millisecond

// Worker does one batch at a time.
type Worker[In, Out any] interface {
	Do(items []In, finish func(Out)) // with the result of each item, in order
	Close()
}

type batch[Out any] struct {
	results  []Out
	finished atomic.Int32 // how many of them are there
	done     chan struct{}
}

func (b *batch[Out]) finish(result Out) {
	b.results[b.finished.Load()] = result
	b.finished.Add(1)
}

// deliver yields the results when all are there and, while they are slow to come, some at each tick.
func (b *batch[Out]) deliver(ctx context.Context, ticks <-chan time.Time, yield func([]Out) bool) bool {
	for from := 0; from < len(b.results); {
		select {
		case <-b.done:
		case <-ticks:
		case <-ctx.Done():
		}
		to := int(b.finished.Load())
		if from < to && !yield(b.results[from:to]) || ctx.Err() != nil {
			return false
		}
		from = to
	}
	return true
}

type pool[In, Out any] struct {
	jobs    int
	most    int          // items in a batch
	size    atomic.Int32 // of a batch, at the pace of the last one
	waiting chan In
	taken   chan struct{}    // tells the feeder that there may be room
	taking  sync.Mutex       // makes taking a batch and its place in line one step
	line    chan *batch[Out] // in input order
}

// Map yields the result for each item, in order and a few at a time. It reads only a bounded way ahead,
// and never waits for more input to fill a batch. A worker starts when there is work for it.
//
// When ctx is done, or the caller stops, Map returns at once. It does not wait for a source that
// is blocked or a worker that is busy; each ends after its current batch.
func Map[In, Out any](ctx context.Context, jobs int, items iter.Seq[In], start func() Worker[In, Out]) iter.Seq[[]Out] {
	return mapBatches(ctx, jobs, maxBatch, items, start)
}

// MapSingly is Map for items that are each a great deal of work.
func MapSingly[In, Out any](ctx context.Context, jobs int, items iter.Seq[In], start func() Worker[In, Out]) iter.Seq[[]Out] {
	return mapBatches(ctx, jobs, 1, items, start)
}

func mapBatches[In, Out any](ctx context.Context, jobs, most int, items iter.Seq[In], start func() Worker[In, Out]) iter.Seq[[]Out] {
	return func(yield func([]Out) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		p := &pool[In, Out]{jobs: jobs, most: most, waiting: make(chan In, jobs*most), line: make(chan *batch[Out], jobs*batchesAhead)}
		p.taken = make(chan struct{}, 1)
		p.size.Store(1)
		go p.feed(ctx, items)
		var workers sync.WaitGroup
		for range jobs {
			workers.Go(func() { p.work(ctx, start) })
		}
		go func() {
			workers.Wait()
			close(p.line)
		}()
		ticker := time.NewTicker(longestSilence)
		defer ticker.Stop()
		for {
			if b, ok := receive(ctx, p.line); !ok || !b.deliver(ctx, ticker.C, yield) {
				return
			}
		}
	}
}

func (p *pool[In, Out]) feed(ctx context.Context, items iter.Seq[In]) {
	defer close(p.waiting)
	for item := range items {
		if !send(ctx, p.waiting, item) {
			return
		}
		for len(p.waiting) >= p.jobs*int(p.size.Load()) {
			if _, ok := receive(ctx, p.taken); !ok {
				return
			}
		}
	}
}

func (p *pool[In, Out]) work(ctx context.Context, start func() Worker[In, Out]) {
	items, b := p.take(ctx, nil)
	if b == nil {
		return
	}
	worker := start()
	defer worker.Close()
	for ; b != nil; items, b = p.take(ctx, items[:0]) {
		start := time.Now()
		worker.Do(items, b.finish)
		fitting := int(batchTime * time.Duration(len(items)) / max(time.Since(start), 1))
		p.size.Store(int32(min(max(fitting, 1), p.most)))
		close(b.done)
	}
}

// take waits for one item, and adds the worker's share of those that are there already.
func (p *pool[In, Out]) take(ctx context.Context, items []In) ([]In, *batch[Out]) {
	p.taking.Lock()
	defer p.taking.Unlock()
	first, ok := receive(ctx, p.waiting)
	if !ok {
		return nil, nil
	}
	items = append(items, first)
	for range min(len(p.waiting)/p.jobs, int(p.size.Load())-1) {
		items = append(items, <-p.waiting)
	}
	select {
	case p.taken <- struct{}{}:
	default:
	}
	b := &batch[Out]{results: make([]Out, len(items)), done: make(chan struct{})}
	if !send(ctx, p.line, b) {
		return nil, nil
	}
	return items, b
}

func send[T any](ctx context.Context, to chan<- T, value T) bool {
	select {
	case to <- value:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

func receive[T any](ctx context.Context, from <-chan T) (value T, ok bool) {
	select {
	case value, ok = <-from:
	case <-ctx.Done():
	}
	return value, ok
}
