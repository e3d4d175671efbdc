package verify

import (
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/emitter"
	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/signature"
)

// No known stub makes the engines disagree, so these give Unicorn other code than was proved.
func TestEnginesThatDisagreeGiveNoVerdict(t *testing.T) {
	for _, test := range []struct {
		name, old, new string
		pins           []signature.Pin
	}{
		{"a dead register", "\x8d\x44\x24\x08", "\x8d\x5c\x24\x08", nil},
		{"memory", "\x89\x54\x24\x04", "\x89\x4c\x24\x04", nil},
		{"a dead register, in a pinned frame", "\x8d\x44\x24\x08", "\x8d\x44\x24\x0c", []signature.Pin{{Values: []signature.Value{{Null: true}, {}}}}},
		{"an argument, in a pinned frame", "\x89\x54\x24\x04", "\x89\x4c\x24\x04", []signature.Pin{{Values: []signature.Value{{}, {}}}}},
	} {
		st, err := emitter.Emit(callconv.X86(), signature.MustParse("static void f(String, int)"))
		if err != nil {
			t.Fatal(err)
		}
		at := strings.Index(string(st.Code), test.old)
		v, _ := New(Options{ProofOnly: test.pins != nil})
		defer v.Close()
		s, err := v.open(st)
		if err != nil || at < 0 {
			t.Fatal(at, err)
		}
		end := s.contract.End
		s.contract.End = func(p *contract.Path, outcome contract.Outcome) {
			end(p, outcome)
			copy(st.Code[at:], test.new) // the prover is past it
		}
		j, err := s.judge(test.pins, nil)
		if err != nil {
			t.Fatal(err)
		}
		if r, _ := j.conclude(); r.Status != Unsupported || r.Proved || !strings.HasPrefix(r.Reason, disagreement) {
			t.Errorf("%s: %+v", test.name, r)
		}
	}
}

func TestABatchJudgesAgainWhereAWitnessDisagrees(t *testing.T) {
	const count, spoilt = 3 * mostWaiting, mostWaiting + 5
	v, _ := New(Options{})
	defer v.Close()
	var calls [count]int
	var results [count]Result
	v.Batch(count, func(i int) {
		st, err := emitter.Emit(callconv.X86(), signature.MustParse("static void f(String, int)"))
		if err != nil {
			t.Fatal(err)
		}
		s, _ := v.open(st)
		if end := s.contract.End; i == spoilt {
			s.contract.End = func(p *contract.Path, outcome contract.Outcome) {
				end(p, outcome)
				copy(st.Code, strings.Replace(string(st.Code), "\x89\x54\x24\x04", "\x89\x4c\x24\x04", 1))
			}
		}
		j, err := s.judge(nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		calls[i]++
		results[i], _ = j.conclude()
	})
	for i, r := range results {
		wantCalls, wantStatus := 1, Pass
		if i == spoilt {
			wantCalls, wantStatus = 2, Unsupported
		}
		if calls[i] != wantCalls || r.Status != wantStatus || r.Frames == 0 {
			t.Errorf("stub %d was judged %d times, and last gave %+v", i, calls[i], r)
		}
	}
}
