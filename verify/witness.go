package verify

import (
	"cmp"
	"iter"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/engine/prove"
)

// The prover and Unicorn together overflow a CPU's caches, so each is faster when it takes several stubs in a row.
const (
	mostWaiting   = 256
	largestScript = 32 << 10 // that may wait, or be kept for its buffers
)

// longestWait keeps a slow stub from holding back the results before it.
const longestWait = 50 * time.Millisecond

// yieldPeriod is how long witnesses may run without a yield. Go's monitor thread takes the processor from a goroutine that it
// finds in C after 10 ms without one, and then polls every 20 µs for a while, which costs a twentieth of a run.
const yieldPeriod = 5 * time.Millisecond

// witnesses holds the witnesses that a batch has put off.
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

// answer is what one call of a batch's function returned.
type answer struct {
	Result
	err error
}

// Batch yields the results of judge for each index from 0 to count-1. It is for judging many stubs, with v or its
// shrinkers, and is faster than a plain loop because it puts off their witnesses and runs several in a row.
//
// So only what Batch yields is a verdict, and a stub must not change until then. Should a witness disagree with its proof,
// judge is called again for that index.
func (v *Verifier) Batch(count int, judge func(index int) (Result, error)) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		defer clear(v.prepared)
		answers := make([]answer, 0, min(count, mostWaiting))
		for next := 0; next < count; next += len(answers) {
			answers = v.judgeSome(answers[:0], min(count-next, mostWaiting), func(i int) (Result, error) { return judge(next + i) })
			for _, a := range answers {
				if !yield(a.Result, a.err) {
					return
				}
			}
		}
	}
}

// judgeSome appends the final answers of the first few calls, or of all.
func (v *Verifier) judgeSome(answers []answer, count int, judge func(int) (Result, error)) []answer {
	call := func(i int) (a answer) {
		a.Result, a.err = judge(i)
		return a
	}
	w := &v.witnesses
	if w.mayWait { // the batch around this one answers for the witness
		return append(answers, call(0))
	}
	defer func() { w.count, w.mayWait = 0, false }()
	w.mayWait = true
	for start := time.Now(); len(answers) == 0 || len(answers) < count && time.Since(start) < longestWait; {
		w.call = len(answers)
		answers = append(answers, call(w.call))
	}
	differences := map[int]string{}
	var yielded time.Time
	for i := range w.waiting[:w.count] {
		if time.Since(yielded) > yieldPeriod {
			runtime.Gosched()
			yielded = time.Now()
		}
		due := &w.waiting[i]
		if difference, err := v.runner.Follow(due.contract, &due.script.Script); difference != "" || err != nil {
			differences[due.call] = cmp.Or(differences[due.call], difference)
		}
		due.contract = nil
	}
	w.count, w.mayWait = 0, false
	for _, i := range slices.Sorted(maps.Keys(differences)) {
		if a := call(i); a.Status == Pass && differences[i] != "" {
			answers[i].Status, answers[i].Proved, answers[i].Reason = Unsupported, false, disagreement+differences[i]
		} else {
			answers[i] = a
		}
	}
	return answers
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
