package pool

import (
	"context"
	"iter"
	"runtime"
	"slices"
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

// pacedWorker takes the time that each item is said to cost.
type pacedWorker struct {
	cost  func(item int) time.Duration
	sizes *[]int // of its batches, if it is the only worker
}

func (w pacedWorker) Do(items []int, finish func(int)) {
	if w.sizes != nil {
		*w.sizes = append(*w.sizes, len(items))
	}
	for _, n := range items {
		time.Sleep(w.cost(n))
		finish(n)
	}
}

func (pacedWorker) Close() {}

func TestBatchesFollowThePaceOfTheLatestItems(t *testing.T) {
	const count, change = 4000, 1000
	for _, c := range []struct {
		before, after time.Duration
		most, want    int
	}{
		{time.Second, time.Microsecond, maxBatch, maxBatch},
		{time.Microsecond, batchTime / 8, maxBatch, 8},
		{0, 3 * batchTime, maxBatch, 1},
		{0, time.Microsecond, 1, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			var read atomic.Int32
			var sizes []int
			cost := func(n int) time.Duration {
				if ahead := int(read.Load()) - n; n > count/2 && ahead > 2*c.want {
					t.Errorf("%+v: %d items wait behind item %d", c, ahead, n)
				}
				if n < change {
					return c.before
				}
				return c.after
			}
			for range mapBatches(t.Context(), 1, c.most, upTo(count, &read), func() Worker[int, int] { return pacedWorker{cost, &sizes} }) {
			}
			if late := sizes[len(sizes)-5 : len(sizes)-1]; sizes[0] != 1 || slices.Min(late) != c.want || slices.Max(late) != c.want {
				t.Errorf("%+v: the first batch has %d items, and late ones have %v", c, sizes[0], late)
			}
		})
	}
}

func TestOrderDoesNotDependOnThePace(t *testing.T) {
	const count = 4000
	check := func(t *testing.T, jobs int, cost func(int) time.Duration) {
		var read atomic.Int32
		start := func() Worker[int, int] { return pacedWorker{cost: cost} }
		got := slices.Concat(slices.Collect(Map(t.Context(), jobs, upTo(count, &read), start))...)
		if !slices.Equal(got, slices.Collect(upTo(count, &read))) {
			t.Errorf("%d jobs give %d of %d results, or in another order", jobs, len(got), count)
		}
	}
	synctest.Test(t, func(t *testing.T) {
		costs := []time.Duration{0, longestSilence / 3, time.Microsecond, time.Millisecond}
		check(t, 1, func(n int) time.Duration { return costs[n/300%len(costs)] })
	})
	// A false clock stands still while a worker waits for a mutex.
	for _, jobs := range []int{2, 17} {
		check(t, jobs, func(n int) time.Duration { return batchTime * time.Duration(n%1000/999) })
	}
}
