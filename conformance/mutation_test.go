//go:build conformance

package conformance

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/conformance/internal/native"
	"github.com/stubcheck/stubcheck/emitter"
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

var (
	allMutants      = flag.Bool("mutation.all", false, "try every mutant, not a seeded slice; -v prints the figures")
	listSurvivors   = flag.Bool("mutation.survivors", false, "print the mutants that the verifier passes")
	listUnsupported = flag.Bool("mutation.unsupported", false, "print the mutants that get no verdict")
	listAlarms      = flag.Bool("mutation.alarms", false, "run the failed mutants natively too, and print those that behave")
)

const quickMutants = 1500 // a target

var namedInstruction = regexp.MustCompile(`^.* at offset \d+,? `)

// spreadOfMutants mutates wrappers that between them take the generator's branches.
func spreadOfMutants(t *testing.T, target callconv.Target) (mutants []mutant) {
	emit := func(target callconv.Target, at emitter.Addresses, sig signature.Signature) *stub.Stub {
		s, err := emitter.Fixed.EmitAt(at, target, sig)
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	add := func(target callconv.Target, at emitter.Addresses, line string) {
		s := emit(target, at, signature.MustParse(line))
		mutants = append(mutants, mutantsOf(s, len(s.Code))...)
	}
	near := emitter.DefaultAddresses()
	for _, line := range []string{
		"static void f()",
		"void f(String)",
		"static void f(String, int, String, long)",
		"void f(boolean, byte, char, short, int, long, Object, int[], int, byte)",
		"static void f(float, double, float, double, double, float, float, double, float, double)",
		"void f(Boolean, Byte, Character, Short, Integer, Long, Float, Double, Byte, Long)",
		"void f(String, String, String, String, String, String, String, String, String)",
		"void f(Long, float, Object, Short, double, char, long, int, String, Integer, String)",
	} {
		add(target, near, line)
	}
	for _, setting := range underEachSetting(target)[1:] {
		add(setting, near, "void f(float, double, Integer)")
	}
	far := emitter.Addresses{Base: near.Base, GetUTF: stub.AddressLimit(target)/8 + 0x1230, ICMiss: stub.AddressLimit(target)/16 + 0x45_6780}
	add(target, far, "void f(Double, String)")
	// A frame over the shadow size is banged in a loop. What follows its prologue holds nothing new.
	target.ShadowPages = 1
	for _, count := range []int{17, 64} {
		large := emit(target, near, repeatedKind(signature.String, count))
		mutants = append(mutants, mutantsOf(large, *large.FrameComplete)...)
	}
	return mutants
}

// mutant is a wrapper with one instruction changed.
type mutant struct {
	of          *stub.Stub
	offset      int
	instruction []byte
}

// mutantsOf flips each bit of each instruction before end, and blanks it with nops.
func mutantsOf(s *stub.Stub, end int) (mutants []mutant) {
	set := disasm.For(s.ISA())
	for offset := 0; offset < end; {
		original := s.Code[offset:][:set.Decode(s.Code[offset:]).Len]
		for bit := range 8 * len(original) {
			flipped := slices.Clone(original)
			flipped[bit/8] ^= 1 << (bit % 8)
			mutants = append(mutants, mutant{s, offset, flipped})
		}
		if blank := bytes.Repeat(set.Nop, len(original)/len(set.Nop)); !bytes.Equal(blank, original) {
			mutants = append(mutants, mutant{s, offset, blank})
		}
		offset += len(original)
	}
	return mutants
}

func (m mutant) stub() *stub.Stub {
	s := *m.of
	s.Code = slices.Clone(s.Code)
	copy(s.Code[m.offset:], m.instruction)
	return &s
}

// String shows the instruction before and after.
func (m mutant) String() string {
	set, code := disasm.For(m.of.ISA()), m.stub().Code
	var after []string
	for at := m.offset; at < m.offset+len(m.instruction); at += set.Decode(code[at:]).Len {
		after = append(after, set.Format(code[at:], uint64(at), nil))
	}
	return fmt.Sprintf("%4d  %s  =>  %s", m.offset, set.Format(m.of.Code[m.offset:], uint64(m.offset), nil), strings.Join(slices.Compact(after), "; "))
}

// mutationTally gathers one target's results.
type mutationTally struct {
	verdicts    map[verify.Status]int
	reasons     map[string]int // for being unsupported, without the instruction
	misbehaving int
	listing     strings.Builder
	listed      *stub.Stub // the wrapper of the listing's last mutant
}

func (tally *mutationTally) list(m mutant, comment string) {
	if s := m.of; s != tally.listed {
		tally.listed = s
		fmt.Fprintf(&tally.listing, "%s, %s (shadow pages %d, sse %d, compressed oops %t)\n",
			s.Target.Name, s.Signature, s.Target.ShadowPages, s.Target.SSE, s.Target.CompressedOops)
	}
	fmt.Fprintf(&tally.listing, "%v%s\n", m, comment)
}

func (tally *mutationTally) try(t *testing.T, c *native.CPU, v *verify.Verifier, m mutant, seed uint64) {
	s := m.stub()
	result, err := v.Verify(s)
	if err != nil {
		t.Fatalf("%v: %v\n%s", m, err, stubLine(s))
	}
	tally.verdicts[result.Status]++
	if strings.Contains(result.Reason, "disagree") {
		t.Errorf("%v\n%s\n%s", m, result.Reason, stubLine(s))
	}
	switch {
	case result.Status == verify.Unsupported:
		tally.reasons[namedInstruction.ReplaceAllString(result.Reason, "")]++
		if *listUnsupported {
			tally.list(m, "  ? "+result.Reason)
		}
	case result.Status == verify.Pass:
		if breaches, err := c.Judge(s, seed); err != nil || len(breaches) > 0 {
			tally.misbehaving++
			t.Errorf("%v\npasses, but the CPU finds %q, error %v\n%s", m, breaches, err, stubLine(s))
		} else if *listSurvivors {
			tally.list(m, "")
		}
	case result.Status == verify.Fail && *listAlarms:
		// The verifier sees more than the CPU shows, such as a stray read, so these are for reading.
		if breaches, err := c.Judge(s, seed); err == nil && len(breaches) == 0 {
			tally.list(m, fmt.Sprintf("  ! %s: %s", result.Findings[0].Check, result.Findings[0].Problem))
		}
	}
}

func TestMutation(t *testing.T) {
	onEachTarget(t, func(t *testing.T, target callconv.Target, c *native.CPU) {
		mutants, c := spreadOfMutants(t, target), c.WithExtensions() // a flipped bit can give a later instruction
		v, rng := openVerifier(t), rand.New(rand.NewPCG(7, 8))
		tally := mutationTally{verdicts: map[verify.Status]int{}, reasons: map[string]int{}}
		tried := 0
		for i, m := range mutants {
			if *allMutants || rng.IntN(len(mutants)) < quickMutants {
				tally.try(t, c, v, m, uint64(i))
				tried++
			}
		}
		if tally.verdicts[verify.Pass] == 0 || tally.verdicts[verify.Fail] == 0 {
			t.Errorf("want both survivors and casualties, got %v", tally.verdicts)
		}
		fmt.Fprintf(t.Output(), "%s%s: %d mutants, %d failed, %d unsupported, %d passed, %d passed yet misbehaving\n", &tally.listing,
			target.Name, tried, tally.verdicts[verify.Fail], tally.verdicts[verify.Unsupported], tally.verdicts[verify.Pass], tally.misbehaving)
		for _, reason := range slices.Sorted(maps.Keys(tally.reasons)) {
			fmt.Fprintf(t.Output(), "%6d unsupported: the instruction %s\n", tally.reasons[reason], reason)
		}
	})
}
