//go:build conformance

package conformance

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/internal/input/sweep/prototypes"
	"github.com/stubcheck/stubcheck/machtype"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

var (
	thunkCount   = flag.Int("thunks", 1000, "how many random signatures each producer, pair and setting is tried on; -v prints the figures")
	thunkSeed    = flag.Uint64("thunks.seed", 1, "another seed gives other signatures")
	thunkReports = flag.Int("thunks.reports", 3, "how many of a test's unexpected verdicts to print, the shortest first")
)

// conventionNamed returns a built-in convention, or one of the examples.
func conventionNamed(t *testing.T, name string) *callconv.Convention {
	if strings.HasSuffix(name, ".json") {
		name = "../examples/conventions/" + name
	}
	c, err := stub.LoadConvention(name)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func bridgeOf(t *testing.T, from, to *callconv.Convention, signature string) *stub.BridgeData {
	b, err := stub.NewBridge(from, to, signature)
	if err != nil {
		t.Fatal(err, " in ", signature)
	}
	return b
}

// randomBridges returns bridges of random signatures, among those that the producer can be asked for.
func randomBridges(t *testing.T, from, to *callconv.Convention, count int, possible func(*stub.BridgeData) bool) (all []*stub.BridgeData) {
	space, err := prototypes.NewSpace(from, to, prototypes.UsualLanguage(from, to))
	if err != nil {
		t.Fatal(err)
	}
	for n := 0; len(all) < count; n++ {
		if b := bridgeOf(t, from, to, space.Text(space.Nth(*thunkSeed, n))); possible(b) {
			all = append(all, b)
		}
	}
	return all
}

func openObject(t *testing.T, path string) *stub.Object {
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	object, err := stub.ReadObject(file)
	if err != nil {
		t.Fatal(err)
	}
	return object
}

// typeWords spells a function of scalars for the generators in testdata, as in "i32 f64 -> v128".
func typeWords(f machtype.Func) string {
	spell := func(params []machtype.Param) (words string) {
		for _, p := range params {
			letter := map[machtype.Kind]string{machtype.Signed: "i", machtype.Unsigned: "u", machtype.Float: "f", machtype.Vector: "v", machtype.Pointer: "p"}
			words += fmt.Sprint(" ", letter[p.Type.Kind], 8*p.Type.Size)
		}
		return words
	}
	return spell(f.Params) + " ->" + spell(f.Results)
}

// askGenerator gives a program a line for each bridge, and returns its line for each.
func askGenerator(t *testing.T, generator *exec.Cmd, prefix string, all []*stub.BridgeData) []string {
	var questions, complaints strings.Builder
	for _, b := range all {
		fmt.Fprintln(&questions, prefix+typeWords(b.Prototype.Func))
	}
	generator.Stdin, generator.Stderr = strings.NewReader(questions.String()), &complaints
	output, err := generator.Output()
	answers := strings.Split(strings.TrimSpace(string(output)), "\n")
	if err != nil || len(answers) != len(all) {
		t.Fatalf("%v after %d of %d answers\n%.4000s", err, len(answers), len(all), &complaints)
	}
	return answers
}

// knownFault is something that a producer gets wrong.
type knownFault struct {
	name string
	// explains reports whether the fault accounts for a finding.
	explains func(*stub.BridgeData, verify.Finding) bool
	// witness is a small signature that shows it.
	witness string
	// referee is a compiler whose caller and callee show it on the CPU, if there is one.
	referee string
}

// producerTally wants each stub proved, or else failed for nothing but known faults.
type producerTally struct {
	t          *testing.T
	verifier   *verify.Verifier
	faults     []knownFault
	counts     map[string]int
	unexpected []string
}

const provedCount = "proved"

// newProducerTally reports as the test ends.
func newProducerTally(t *testing.T, faults ...knownFault) *producerTally {
	tally := &producerTally{t: t, verifier: openVerifier(t), faults: faults, counts: map[string]int{}}
	t.Cleanup(tally.report)
	return tally
}

func (tally *producerTally) report() {
	t := tally.t
	slices.SortFunc(tally.unexpected, func(a, b string) int { return len(a) - len(b) })
	for _, problem := range tally.unexpected[:min(len(tally.unexpected), *thunkReports)] {
		t.Error(problem)
	}
	var counts []string
	for _, name := range slices.Sorted(maps.Keys(tally.counts)) {
		counts = append(counts, fmt.Sprintf("%s: %d", name, tally.counts[name]))
	}
	fmt.Fprintf(t.Output(), "%s: %s\n", t.Name(), strings.Join(counts, "; "))
	if tally.counts[provedCount] == 0 || len(tally.unexpected) > 0 {
		t.Fail()
	}
}

// judge counts a stub, and returns the name under which it did: for a faulty one, that of its first fault.
func (tally *producerTally) judge(s *stub.Stub) string {
	result, err := tally.verifier.Verify(s)
	name, problem := provedCount, ""
	if err != nil || !result.Proved && len(result.Findings) == 0 {
		problem = fmt.Sprint(result.Status, ": ", result.Reason, " ", err)
	}
	for _, f := range slices.Backward(result.Findings) {
		if i := slices.IndexFunc(tally.faults, func(k knownFault) bool { return k.explains(s.Bridge, f) }); i >= 0 {
			name = tally.faults[i].name
		} else {
			problem = f.String()
		}
	}
	if problem != "" {
		name, tally.unexpected = "unexpected", append(tally.unexpected, fmt.Sprintf("%s\n%s\n%s", s.Bridge.Prototype, problem, stubLine(s)))
	}
	tally.counts[name]++
	return name
}

func (tally *producerTally) judgeLinked(object *stub.Object, b *stub.BridgeData, function, target string) string {
	return tally.judge(linkBridge(tally.t, object, b, stub.LinkOptions{Func: function, Calls: target}))
}

func linkBridge(t *testing.T, object *stub.Object, b *stub.BridgeData, options stub.LinkOptions) *stub.Stub {
	s, err := object.Bridge(b, options)
	if err != nil {
		t.Fatalf("%s: %v in\n%s", options.Func, err, b.Prototype)
	}
	return s
}
