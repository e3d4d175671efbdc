package sweep

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/signature"
)

func plan(t *testing.T, o Options) *Sweep {
	t.Helper()
	s, err := New(o)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func key(sig signature.Signature) string {
	return fmt.Sprint(sig.Static, sig.Synchronized, sig.Descriptor())
}

func keys(s *Sweep) (all []string) {
	for sig := range s.All() {
		all = append(all, key(sig))
	}
	return all
}

func x86At(level callconv.SSE) callconv.Target {
	target := callconv.X86()
	target.SSE = level
	return target
}

func allTargets() []callconv.Target {
	return append(callconv.Targets(), x86At(callconv.SSE0), x86At(callconv.SSE1))
}

func TestShortSignaturesAreAllThere(t *testing.T) {
	for depth := range 4 {
		perLength := make([]int, depth+1)
		s := plan(t, Options{Target: callconv.X86(), Depth: depth})
		for sig := range s.All() {
			if len(sig.Params) <= depth {
				perLength[len(sig.Params)]++
			}
		}
		if want := []int{2, 2 * 19, 2 * 19 * 19, 2 * 19 * 19 * 19}[:depth+1]; !slices.Equal(perLength, want) {
			t.Errorf("depth %d has %v signatures of each length, want %v", depth, perLength, want)
		}
		if all := keys(s); len(slices.Compact(slices.Sorted(slices.Values(all)))) != s.Len() {
			t.Errorf("depth %d repeats a signature, or has not %d", depth, s.Len())
		}
	}
}

func TestStateCounts(t *testing.T) {
	for _, test := range []struct {
		target callconv.Target
		want   int
	}{
		// 3 counts of integer registers, or 2 after a receiver. Floats take none, so each count meets all 4 parities.
		{x86At(callconv.SSE0), (3 + 2) * 4},
		// 7 counts of integer registers, or 6 after a receiver, by 9 of floating ones; a second parity where either
		// class is full; and a receiver with five ints, which fills Java's registers but not the probe's.
		{callconv.X64(), (7*9 + 7 + 9 - 1) + (6*9 + 6 + 9 - 1) + 1},
	} {
		if got := len(explore(test.target)); got != test.want {
			t.Errorf("%s has %d states, want %d", test.target.Name, got, test.want)
		}
	}
}

// The cover is only complete if a state says all that its successors depend on.
func TestAutomatonTracksAssignment(t *testing.T) {
	for _, target := range allTargets() {
		a := explore(target)
		rapid.Check(t, func(t *rapid.T) {
			floating := rapid.SampledFrom([]signature.Kind{signature.Float, signature.Double})
			kinds := rapid.SliceOfN(rapid.OneOf(floating, rapid.SampledFrom(signature.Kinds())), 0, 40)
			sig, at := signature.Of(kinds.Draw(t, "kinds")...), staticStart
			if sig.Static = rapid.Bool().Draw(t, "static"); !sig.Static {
				at = instanceStart
			}
			for _, p := range sig.Params {
				at = a[at].next[p.Kind()-firstKind]
			}
			if want := stateOf(target, sig); a[at].state != want {
				t.Errorf("%s: %s leads to %+v, want %+v", target.Name, sig, a[at].state, want)
			}
		})
	}
}

func TestEveryStateMeetsEveryPair(t *testing.T) {
	type ending struct {
		state state
		x, y  signature.Kind
	}
	for _, target := range allTargets() {
		s := plan(t, Options{Target: target, Depth: DefaultDepth})
		coverage, endings := s.NewCoverage(), map[ending]bool{}
		for sig := range s.All() {
			coverage.Add(sig)
			if n := len(sig.Params) - 2; n >= 0 {
				x, y := sig.Params[n].Kind(), sig.Params[n+1].Kind()
				sig.Params = sig.Params[:n]
				endings[ending{stateOf(target, sig), x, y}] = true
			}
		}
		states := len(s.automaton)
		if len(endings) != states*19*19 || coverage.States != (Tally{states, states}) || coverage.Transitions != (Tally{states * 19, states * 19}) {
			t.Errorf("%s: %d endings, states %v, transitions %v", target.Name, len(endings), coverage.States, coverage.Transitions)
		}
		t.Logf("%s, sse %d: %d states, %d signatures before the random ones", target.Name, target.SSE, states, s.Len())
	}
}

func TestCoverageCountsOnlyWhatWasAdded(t *testing.T) {
	coverage := plan(t, Options{Target: callconv.X64()}).NewCoverage()
	for _, line := range []string{"static void f(int, float)", "static void f(Object, float)", "static void f(int)", "void f()"} {
		coverage.Add(signature.MustParse(line))
	}
	if coverage.States.Covered != 4 || coverage.Transitions.Covered != 3 {
		t.Errorf("states %v, transitions %v; want 4 and 3 covered", coverage.States, coverage.Transitions)
	}
}

// These show faults of the kinds in JDK 8's x86-64 probe generator. No random signature may be needed for them.
func TestKnownTriggersAreCertain(t *testing.T) {
	sixInts := strings.Repeat("I", 6)
	for _, target := range []callconv.Target{callconv.X64(), callconv.X64Windows(), callconv.AArch64()} {
		all := keys(plan(t, Options{Target: target, Depth: DefaultDepth}))
		for _, line := range []string{
			"static (Ljava/lang/Long;Ljava/lang/Integer;)V",
			"static (Ljava/lang/Long;" + sixInts + ")V",
			"static (Ljava/lang/Double;" + sixInts + ")V",
			"static (" + sixInts + "Ljava/lang/Object;ILjava/lang/Object;)V",
			"()V",
		} {
			if !slices.Contains(all, key(signature.MustParse(line))) {
				t.Errorf("%s lacks %s", target.Name, line)
			}
		}
	}
}

func TestShardsSplitExactly(t *testing.T) {
	o := Options{Target: x86At(callconv.SSE0), Depth: 1, Random: 101, Seed: 5}
	whole := keys(plan(t, o))
	for _, count := range []int{1, 2, 7} {
		merged := make([]string, len(whole))
		for index := 1; index <= count; index++ {
			o.Shard = Shard{index, count}
			for i, key := range keys(plan(t, o)) {
				merged[i*count+index-1] = key
			}
		}
		if !slices.Equal(merged, whole) {
			t.Errorf("%d shards do not make up the whole", count)
		}
	}
	o.Shard = Shard{len(whole) + 1, len(whole) + 1}
	if extra := keys(plan(t, o)); len(extra) != 0 {
		t.Errorf("a shard past the end has %v", extra)
	}
}

// randomOnes takes the first n random signatures of an endless sweep.
func randomOnes(t *testing.T, target callconv.Target, seed uint64, n int) (sigs []signature.Signature) {
	t.Helper()
	skip := plan(t, Options{Target: target}).Len()
	for sig := range plan(t, Options{Target: target, Random: Endless, Seed: seed}).All() {
		if skip--; skip < 0 {
			if sigs = append(sigs, sig); len(sigs) == n {
				break
			}
		}
	}
	return sigs
}

func TestRandomSignaturesVary(t *testing.T) {
	for _, target := range callconv.Targets() {
		var nearBoundary, longest int
		type header struct {
			static, synchronized bool
			result               signature.Type
		}
		headers := map[header]bool{}
		for _, sig := range randomOnes(t, target, 1, DefaultRandom) {
			headers[header{sig.Static, sig.Synchronized, sig.Return}] = true
			longest = max(longest, sig.Slots())
			spilled := 0
			for _, at := range target.ProbePlan(sig).Java.Args {
				if at.OnStack() {
					spilled++
				}
			}
			if 1 <= spilled && spilled <= 4 {
				nearBoundary++
			}
		}
		if len(headers) != 2*2*20 || longest != signature.MaxSlots || nearBoundary < DefaultRandom/3 {
			t.Errorf("%s: %d headers, at most %d slots, %d near the boundary", target.Name, len(headers), longest, nearBoundary)
		}
	}
}

func TestSeedDecidesRandomSignatures(t *testing.T) {
	spell := func(seed uint64) string { return fmt.Sprint(randomOnes(t, x86At(callconv.SSE0), seed, 10)) }
	if first := spell(1); first != spell(1) || first == spell(2) {
		t.Errorf("seed 1 gives %s, then %s; seed 2 gives %s", first, spell(1), spell(2))
	}
}

func TestRandom(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for params := range signature.MaxSlots + 1 {
		if sig := Random(rng, params); len(sig.Params) != params || sig.Slots() > signature.MaxSlots {
			t.Errorf("Random(%d) has %d parameters in %d slots", params, len(sig.Params), sig.Slots())
		}
	}
	counts := map[signature.Kind]int{}
	for range 19 * 125 {
		for _, p := range Random(rng, 8).Params {
			counts[p.Kind()]++
		}
	}
	for _, k := range signature.Kinds() {
		if counts[k] < 850 || counts[k] > 1150 {
			t.Errorf("%s came %d times, want about 1000", k, counts[k])
		}
	}
}

func TestBadOptions(t *testing.T) {
	x86 := callconv.X86()
	for _, o := range []Options{
		{}, {Target: x86, Depth: -1}, {Target: x86, Depth: MaxDepth + 1}, {Target: x86, Random: -1}, {Target: x86, Shard: Shard{0, 2}},
	} {
		if _, err := New(o); err == nil {
			t.Errorf("New(%+v) succeeds", o)
		}
	}
}

func TestParseShard(t *testing.T) {
	if got, err := ParseShard("2/8"); err != nil || got != (Shard{2, 8}) || got.String() != "2/8" {
		t.Errorf("2/8 reads as %v, %v", got, err)
	}
	for _, bad := range []string{"", "2", "0/0", "0/2", "3/2", "-1/2", "1/2/3", "1/99999999999"} {
		if _, err := ParseShard(bad); err == nil {
			t.Errorf("ParseShard(%q) succeeds", bad)
		}
	}
}
