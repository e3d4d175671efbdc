package runner

import (
	"errors"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/input"
	"github.com/stubcheck/stubcheck/internal/output/report"
	"github.com/stubcheck/stubcheck/internal/system/pool"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

// judge is a verifier, which opens an engine when a stub first needs it. Its methods need the lock.
type judge struct {
	sync.Mutex
	verifier  *verify.Verifier
	shrinkers map[*input.Generator]*verify.Shrinker
}

func (j *judge) do(tasks, results []task, options verify.Options) {
	if j.verifier == nil {
		j.verifier, _ = verify.New(options) // start has tried these options
		j.shrinkers = map[*input.Generator]*verify.Shrinker{}
	}
	// Each stage takes all the tasks in turn, which keeps its code in the CPU's caches.
	var made []int
	for i := range tasks {
		t := &results[i]
		if *t = tasks[i]; t.err != nil {
			continue
		}
		s, err := t.Make()
		if t.Stub, t.err = s, t.placed(err); err == nil {
			made = append(made, i)
		}
	}
	j.verifier.Batch(len(made), func(n int) {
		t := &results[made[n]]
		result, err := j.verify(&tasks[made[n]].Item, t.Stub)
		t.Result, t.err = result, t.placed(err)
	})
}

// verify shrinks the signature of a failure, if the item's stub had to be generated.
func (j *judge) verify(item *input.Item, s *stub.Stub) (verify.Result, error) {
	if item.Stub != nil {
		return j.verifier.Verify(s, item.Pin)
	}
	if j.shrinkers[item.Generator] == nil {
		j.shrinkers[item.Generator] = j.verifier.Shrinker(item.Generator.Emit)
	}
	return j.shrinkers[item.Generator].VerifyGenerated(s, item.Signature, item.Pin)
}

func (j *judge) close() {
	if j.verifier != nil {
		j.verifier.Close()
		j.verifier = nil
	}
}

const inTurnBatch = 128

// InTurn judges the items on the caller's goroutine, where a test's generator expects to run.
func InTurn(items input.Items, options verify.Options) iter.Seq2[*report.Record, error] {
	return func(yield func(*report.Record, error) bool) {
		v, err := verify.New(options)
		if err != nil {
			yield(nil, err)
			return
		}
		j := judge{verifier: v, shrinkers: map[*input.Generator]*verify.Shrinker{}}
		defer j.close()
		batch := make([]task, 0, inTurnBatch)
		finish := func() bool {
			results := make([]task, len(batch))
			j.do(batch, results, options)
			batch = batch[:0]
			for i := range results {
				if !yield(&results[i].Record, results[i].err) {
					return false
				}
			}
			return true
		}
		for t := range tasks(items) {
			if batch = append(batch, t); len(batch) == inTurnBatch && !finish() {
				return
			}
		}
		finish()
	}
}

// panel has a judge for each worker. Where the process has no room for so many engines, workers share.
type panel struct {
	options verify.Options
	judges  []judge
	started atomic.Int32
}

func newPanel(jobs int, options verify.Options) *panel {
	return &panel{options: options, judges: make([]judge, jobs)}
}

func (p *panel) newWorker() pool.Worker[task, task] {
	return &worker{p, int(p.started.Add(1)) - 1}
}

// doAlone frees every engine before it gives the tasks to the first judge.
func (p *panel) doAlone(tasks, results []task) {
	for i := range p.judges {
		p.judges[i].Lock()
		defer p.judges[i].Unlock()
		p.judges[i].close()
	}
	p.judges[0].do(tasks, results, p.options)
}

// worker uses one judge of a panel, and moves to the one before it when that one finds no room.
type worker struct {
	*panel
	index int
}

func (w *worker) Do(tasks, results []task) {
	for ; !w.findsRoom(tasks, results); w.index-- {
		if w.index == 0 {
			// Each on its own, as there may be room for the engine of only one instruction set.
			for i := range tasks {
				if lacksRoom(results[i]) && !w.findsRoom(tasks[i:i+1], results[i:i+1]) {
					w.doAlone(tasks[i:i+1], results[i:i+1])
				}
			}
			return
		}
	}
}

func (w *worker) findsRoom(tasks, results []task) bool {
	j := &w.judges[w.index]
	j.Lock()
	defer j.Unlock()
	if j.do(tasks, results, w.options); slices.ContainsFunc(results, lacksRoom) {
		j.close()
		return false
	}
	return true
}

func lacksRoom(t task) bool { return errors.Is(t.err, emu.ErrNoRoom) }

func (w *worker) Close() {
	j := &w.judges[w.index]
	j.Lock()
	defer j.Unlock()
	j.close()
}
