package runner

import (
	"errors"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/input"
	"github.com/stubcheck/stubcheck/internal/output/report"
	"github.com/stubcheck/stubcheck/internal/system/pool"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/verify"
)

// judge is a verifier, which opens an engine when a stub first needs it. Its methods need the lock.
type judge struct {
	sync.Mutex
	verifier  *verify.Verifier
	shrinkers map[*input.Generator]*verify.Shrinker
}

func (j *judge) do(t task, options verify.Options) task {
	if j.verifier == nil {
		j.verifier, _ = verify.New(options) // start has tried these options
		j.shrinkers = map[*input.Generator]*verify.Shrinker{}
	}
	if t.Stub != nil {
		t.Result, t.err = j.verifier.Verify(t.Stub, t.Pin)
	} else {
		if j.shrinkers[t.Generator] == nil {
			j.shrinkers[t.Generator] = j.verifier.Shrinker(t.Generator.Emit)
		}
		t.Stub, t.Result, t.err = j.shrinkers[t.Generator].Verify(t.Signature, t.Pin)
	}
	if t.err != nil {
		t.err = &signature.Error{Pos: t.Pos, Err: t.err}
	}
	return t
}

func (j *judge) close() {
	if j.verifier != nil {
		j.verifier.Close()
		j.verifier = nil
	}
}

// InTurn judges the items one by one on the caller's goroutine, where a test's generator expects to run.
func InTurn(items input.Items, options verify.Options) iter.Seq2[*report.Record, error] {
	return func(yield func(*report.Record, error) bool) {
		v, err := verify.New(options)
		if err != nil {
			yield(nil, err)
			return
		}
		j := judge{verifier: v, shrinkers: map[*input.Generator]*verify.Shrinker{}}
		defer j.close()
		for t := range tasks(items) {
			if t.err == nil {
				t = j.do(t, options)
			}
			if !yield(&t.Record, t.err) {
				return
			}
		}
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

// doAlone frees every engine before it gives the task to the first judge.
func (p *panel) doAlone(t task) task {
	for i := range p.judges {
		p.judges[i].Lock()
		defer p.judges[i].Unlock()
		p.judges[i].close()
	}
	return p.judges[0].do(t, p.options)
}

// worker uses one judge of a panel, and moves to the one before it when that one finds no room.
type worker struct {
	*panel
	index int
}

func (w *worker) Do(t task) task {
	if t.err != nil {
		return t
	}
	for {
		done, hadRoom := w.try(t)
		switch {
		case hadRoom:
			return done
		case w.index == 0:
			return w.doAlone(t)
		}
		w.index--
	}
}

func (w *worker) try(t task) (done task, hadRoom bool) {
	j := &w.judges[w.index]
	j.Lock()
	defer j.Unlock()
	done = j.do(t, w.options)
	if errors.Is(done.err, emu.ErrNoRoom) {
		j.close()
		return done, false
	}
	return done, true
}

func (w *worker) Close() {
	j := &w.judges[w.index]
	j.Lock()
	defer j.Unlock()
	j.close()
}
