package verify_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

// exhausting is a correct x86-32 stub that is built to cost the prover all that it will spend.
type exhausting struct {
	name string
	stub func(t testing.TB) *stub.Stub
}

// Each piece of code may use every register but esp and ebp, and starts with two unknown numbers in ecx and edx.
const (
	// Works out ecx*edx*ecx + edx*edx*ecx and (ecx+edx)*ecx*edx, and runs a ud2 if they differ.
	hardArithmetic = "89c8 0fafc2 0fafc1 89d3 0fafdb 0fafd9 01d8 89cb 01d3 0fafd9 0fafda 39d8 7402 0f0b"
	// imul ecx,edx; rol ecx,7; add edx,ecx
	mixing = "0fafca c1c107 01ca"
)

// loop counts in esi.
func loop(rounds uint32, body string) string {
	back := -int32(len(unhex(body)) + 7)
	return fmt.Sprintf("be%x %s 4e 0f85%x", binary.LittleEndian.AppendUint32(nil, rounds), body, binary.LittleEndian.AppendUint32(nil, uint32(back)))
}

func afterProbe(strings int, code string) func(testing.TB) *stub.Stub {
	return func(t testing.TB) *stub.Stub {
		s := emit(x86, signature.Of(slices.Repeat([]signature.Kind{signature.String}, strings)...).String())
		beforeReturn(code)(t, s)
		return s
	}
}

func filled(code, end string) string {
	return strings.Repeat(code, (stub.MaxCodeSize-200)/len(unhex(code))) + end
}

var exhaustingStubs = []exhausting{
	{"255 Strings and hard arithmetic", afterProbe(255, hardArithmetic)},
	{"hard arithmetic", afterProbe(0, hardArithmetic)},
	// imul ecx,edx; ror ecx,7; jnc +1; push eax; jo +2; push eax; push eax. Each path has an SP of its own
	{"paths", afterProbe(0, strings.Repeat("0fafca c1c907 7301 50 7002 5050", 3000))},
	{"255 Strings and a long loop", afterProbe(255, loop(190_000, mixing)+hardArithmetic)},
	{"a long loop", afterProbe(0, loop(190_000, mixing)+hardArithmetic)},
	// jnc +1; inc edi
	{"a long loop that forks", afterProbe(0, loop(140_000, mixing+"7301 47")+hardArithmetic)},
	// sub esp,4096; then mov eax,ecx; and eax,4095; add [esp+eax],dl
	{"stores anywhere", afterProbe(0, "81ec00100000"+loop(100_000, mixing+"89c8 25ff0f0000 001404"))},
	// push ecx; jnc +1; inc edi
	{"a deep stack", afterProbe(0, loop(100_000, mixing+"51 7301 47")+hardArithmetic)},
	// add ecx,eax; xor edx,edx; test ecx,ecx; jz +2; div ecx; inc ecx
	{"many obligations", afterProbe(0, loop(90_000, "01c1 31d2 85c9 7402 f7f1 41")+hardArithmetic)},
	{"1 MiB of arithmetic", afterProbe(0, filled(mixing, hardArithmetic))},
	// add edx,ecx; jnc +1; inc ecx
	{"1 MiB of branches", afterProbe(0, filled("01ca 7301 41", hardArithmetic))},
	// test esp,esp; jz +2; leave; ret; and then inc eax, which no path reaches
	{"1 MiB of short instructions", afterProbe(0, hardArithmetic+"85e4 7402 c9c3"+filled("40", ""))},
	// fldz; fstp st0, which the lifter runs for Unicorn
	{"a long loop of x87", afterProbe(0, loop(200_000, "d9ee ddd8")+hardArithmetic)},
}

func requireOverBudget(t testing.TB, v *verify.Verifier, s *stub.Stub) {
	t.Helper()
	if r := must(v.Verify(s)); r.Status != verify.Unsupported || !strings.Contains(r.Reason, "budget") {
		t.Errorf("got %s %s %v, want unsupported for the budget", r.Status, r.Reason, r.Findings)
	}
}

// Each takes seconds, so only the first is a test.
func TestAStubThatExhaustsTheProverGetsNoVerdict(t *testing.T) {
	t.Parallel()
	requireOverBudget(t, newVerifier(t, verify.Options{ProofOnly: true}), exhaustingStubs[0].stub(t))
}

// BenchmarkExhaustion shows what the verdict costs. Run one at a time under time(1) for the peak of memory.
func BenchmarkExhaustion(b *testing.B) {
	for _, e := range exhaustingStubs {
		b.Run(e.name, func(b *testing.B) {
			v, s := newVerifier(b, verify.Options{}), e.stub(b)
			for b.Loop() {
				requireOverBudget(b, v, s)
			}
		})
	}
}
