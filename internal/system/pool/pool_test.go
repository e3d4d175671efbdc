package pool

import (
	"context"
	"iter"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// funcWorker runs a function, and counts the workers that are open.
type funcWorker struct {
	do   func(int) int
	open *atomic.Int32
}

func (w funcWorker) Do(items []int, finish func(int)) {
	for _, n := range items {
		finish(w.do(n))
	}
}

func (w funcWorker) Close() { w.open.Add(-1) }

func starter(open *atomic.Int32, do func(int) int) func() Worker[int, int] {
	return func() Worker[int, int] {
		open.Add(1)
		return funcWorker{do, open}
	}
}

func upTo(n int, read *atomic.Int32) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; i < n && yield(i); i++ {
			read.Add(1)
		}
	}
}

func TestKeepsOrderAndClosesWorkers(t *testing.T) {
	uneven := func(n int) int {
		for range n * 7919 % 13 {
			runtime.Gosched()
		}
		return -n
	}
	for _, jobs := range []int{1, 2, 17} {
		for _, count := range []int{0, 1, maxBatch + 1, 5000} {
			var open, read atomic.Int32
			next := 0
			for batch := range Map(t.Context(), jobs, upTo(count, &read), starter(&open, uneven)) {
				for _, got := range batch {
					if got != -next {
						t.Fatalf("%d jobs: result %d is %d", jobs, next, got)
					}
					next++
				}
			}
			if next != count || open.Load() != 0 {
				t.Errorf("%d jobs gave %d of %d results, and left %d workers open", jobs, next, count, open.Load())
			}
		}
	}
}

func TestOneItemNeedsOneWorkerAndNoMoreInput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var open atomic.Int32
		answered := make(chan struct{})
		slow := func(yield func(int) bool) {
			yield(1)
			<-answered
		}
		for range Map(t.Context(), 1, slow, starter(&open, func(n int) int { return n })) {
			close(answered)
		}
	})
	var open, read atomic.Int32
	for batch := range Map(t.Context(), 8, upTo(1, &read), starter(&open, func(int) int { return int(open.Load()) })) {
		if batch[0] != 1 {
			t.Errorf("%d workers started", batch[0])
		}
	}
}

func TestReadsABoundedWayAheadAndStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var open, read atomic.Int32
		for range Map(t.Context(), 1, upTo(1e6, &read), starter(&open, func(n int) int { return n })) {
			synctest.Wait()
			break
		}
		if synctest.Wait(); read.Load() > 16*maxBatch || open.Load() != 0 {
			t.Errorf("read %d items, and left %d workers open", read.Load(), open.Load())
		}
	})
}

func TestCancellingDoesNotWaitForAWorker(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var open, read atomic.Int32
	var busy sync.WaitGroup
	busy.Add(1)
	defer busy.Done()
	stuck := func(n int) int {
		cancel()
		busy.Wait()
		return n
	}
	for batch := range Map(ctx, 2, upTo(1000, &read), starter(&open, stuck)) {
		t.Errorf("got the unfinished batch %v", batch)
	}
}

func TestASlowItemDoesNotHoldBackThoseBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var open, read atomic.Int32
		start := time.Now()
		slow := func(n int) int {
			time.Sleep(time.Minute)
			return n
		}
		for batch := range Map(t.Context(), 1, upTo(20, &read), starter(&open, slow)) {
			if late := time.Since(start) - time.Duration(batch[0]+1)*time.Minute; late > longestSilence {
				t.Errorf("result %d came %v late", batch[0], late)
			}
		}
	})
}
