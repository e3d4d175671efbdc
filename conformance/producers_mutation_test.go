//go:build conformance

package conformance

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/machtype"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

const mutatedThunks = 8 // of each compiler, pair and setting

var thunkMutants = flag.Int("thunks.mutants", 20, "about how many mutants of each thunk to try")

// thunkMutantTally counts mutants by their verdict.
type thunkMutantTally struct {
	verdicts    map[verify.Status]int
	misbehaving int
	// Failed mutants that lack an instruction are run too, to show that the ends can tell.
	blanked, noticed int
}

func (tally *thunkMutantTally) try(t *testing.T, v *verify.Verifier, ends *thunkEnds, m mutant) {
	s := m.stub()
	result, err := v.Verify(s)
	if err != nil {
		t.Fatalf("%v: %v\n%s", m, err, stubLine(s))
	}
	tally.verdicts[result.Status]++
	switch {
	case result.Status == verify.Pass && !ends.process.MayRun(m.instruction): // in padding, or it would not pass
	case result.Status == verify.Pass:
		if err := ends.judge(s); err != nil {
			tally.misbehaving++
			t.Errorf("%v\npasses, but on the CPU %v\n%s", m, err, stubLine(s))
		} else if *listSurvivors {
			t.Log(m)
		}
	case result.Status == verify.Fail && bytes.HasPrefix(m.instruction, disasm.For(s.ISA()).Nop):
		tally.blanked++
		if ends.judge(s) != nil {
			tally.noticed++
		} else if *listAlarms {
			t.Logf("%v  ! %s", m, result.Findings[0].Message())
		}
	}
}

// hasSoundEnds leaves out what gcc gets wrong in a caller or a callee.
func (c thunkCompiler) hasSoundEnds(b *stub.BridgeData) bool {
	overAligned := slices.ContainsFunc(b.Prototype.Params, func(p machtype.Param) bool { return p.Type.Align > 16 })
	return fitsEnds(b) && !(strings.HasPrefix(c.system, "gcc") && (overAligned || b.Prototype.Variadic && c.to == "win64"))
}

func TestMutationOfThunks(t *testing.T) {
	for _, c := range thunkCompilers() {
		t.Run(c.String(), func(t *testing.T) {
			t.Parallel()
			from, to := conventionNamed(t, c.from), conventionNamed(t, c.to)
			all := randomBridges(t, from, to, mutatedThunks*len(optimizations(from.ISA)), c.hasSoundEnds)
			ends, v, rng := c.compileEnds(t, all), openVerifier(t), rand.New(rand.NewPCG(*thunkSeed, 0))
			tally := thunkMutantTally{verdicts: map[verify.Status]int{}}
			for i, flags := range optimizations(from.ISA) {
				some := all[i*mutatedThunks:][:mutatedThunks]
				object := c.compile(t, flags+" -fno-stack-protector", some)
				for n, b := range some {
					s := linkBridge(t, object, b, stub.LinkOptions{Func: fmt.Sprint("thunk", n), Calls: fmt.Sprint("target", n), Base: thunkBase})
					if result, err := v.Verify(s); err != nil || result.Status != verify.Pass {
						continue // TestCompiledThunksAreProved accounts for it
					}
					if err := ends.choose(i*mutatedThunks+n, b); err != nil {
						t.Fatalf("without a thunk, %v in\n%s", err, b.Prototype)
					}
					if err := ends.judge(s); err != nil {
						t.Fatalf("it passes, but on the CPU %v\n%s", err, stubLine(s))
					}
					mutants := mutantsOf(s, codeEnd(s))
					for _, m := range mutants {
						if rng.IntN(len(mutants)) < *thunkMutants {
							tally.try(t, v, ends, m)
						}
					}
				}
			}
			if tally.verdicts[verify.Pass] == 0 || 2*tally.noticed <= tally.blanked {
				t.Error("want some survivors, and ends that notice most missing instructions")
			}
			fmt.Fprintf(t.Output(), "%s: %d failed, %d unsupported, %d passed, %d passed yet misbehaving; the CPU notices %d of %d failed blanks\n", c,
				tally.verdicts[verify.Fail], tally.verdicts[verify.Unsupported], tally.verdicts[verify.Pass], tally.misbehaving, tally.noticed, tally.blanked)
		})
	}
}

// codeEnd returns where a stub's constants start.
func codeEnd(s *stub.Stub) int {
	if len(s.Data) > 0 {
		return s.Data[0].Start
	}
	return len(s.Code)
}
