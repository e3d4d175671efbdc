package verify

import (
	"cmp"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/engine/prove"
)

// The prover and Unicorn together overflow a CPU's caches, so each is faster when it takes several stubs in a row.
const (
	mostWaiting   = 128
	largestScript = 32 << 10 // that may wait, or be kept for its buffers
)

// witnesses holds those that a batch has put off.
type witnesses struct {
	waiting [mostWaiting + 1]witness // the last place is for one that runs at once
	count   int
	mayWait bool
	call    int // of the batch's function, that is under way
}

type witness struct {
	call     int
	contract *contract.Contract
	script   prove.Script
}

func (w *witnesses) nextScript() *prove.Script { return &w.waiting[w.count].script }

// Batch calls judge for each index from 0 to count-1. It is for judging many stubs, with v or its shrinkers, and is faster
// than a plain loop because it puts off their witnesses and runs several in a row.
//
// So judge must only store its results. Should a witness disagree with its proof, judge is called again
// for that index, and what it stores then is the verdict. The stubs must not change until Batch returns.
func (v *Verifier) Batch(count int, judge func(index int)) {
	w := &v.witnesses
	defer func() { w.count, w.mayWait = 0, false }()
	for next := 0; next < count; {
		for w.mayWait = true; next < count && w.count < mostWaiting; next++ {
			w.call = next
			judge(next)
		}
		var doubted []int
		for i := range w.waiting[:w.count] {
			due := &w.waiting[i]
			if difference, err := v.runner.Follow(due.contract, &due.script.Script); difference != "" || err != nil {
				doubted = append(doubted, due.call)
			}
			due.contract = nil
		}
		w.count, w.mayWait = 0, false
		for _, call := range doubted {
			judge(call)
		}
	}
}

// witness runs the first frame of a stub that is proved, or leaves that to the batch.
func (j *judgement) witness() error {
	switch {
	case !j.witnessed:
		return nil
	case !j.proof.Scripted:
		return j.run(j.frame(0))
	}
	j.frames++
	w := &j.witnesses
	script := w.nextScript()
	if script.Size() > largestScript {
		defer func() { *script = prove.Script{} }()
	} else if w.mayWait && w.count < mostWaiting {
		w.waiting[w.count].call, w.waiting[w.count].contract = w.call, j.contract
		w.count++
		return nil
	}
	difference, err := j.runner.Follow(j.contract, &script.Script)
	if difference != "" {
		// A run with its log can tell a limit of the engine from a fault of ours.
		err = j.run(j.frame(0))
		j.reason = cmp.Or(j.reason, disagreement+difference)
	}
	return err
}
