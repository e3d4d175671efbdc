package lift

import (
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

const x86TestPC = 0x1000

type x86Machine struct {
	testMachine
	before State
}

func newX86Machine(isa cpu.ISA) *x86Machine {
	m := &x86Machine{testMachine: testMachine{Arena: term.New(), decoder: NewDecoder(isa)}}
	m.restart(isa)
	return m
}

// restart puts a variable in each general register, lane and status flag.
func (m *x86Machine) restart(isa cpu.ISA) {
	m.clear(isa)
	for _, info := range Slots(isa) {
		if info.Slot < Flags {
			m.Set(m.Arena, info.Slot, m.Var(info.Width))
		}
	}
	m.SetStatusFlags(m.Arena, m.Var(32))
	m.before = m.State
}

// compile takes instructions in hex, with spaces between them.
func (m *x86Machine) compile(code string) (insts []*Inst) {
	for digits := range strings.FieldsSeq(code) {
		bytes, _ := hex.DecodeString(digits)
		insts = append(insts, m.decoder.Decode(bytes))
	}
	return insts
}

// run puts each instruction at the same address.
func (m *x86Machine) run(code string) {
	for _, inst := range m.compile(code) {
		m.nextPC = inst.Execute(m.Arena, &m.State, m, x86TestPC)
	}
}

func (m *x86Machine) was(r cpu.Reg) term.Term { return m.before.slots[General(r)] }

func TestTwoTablesCannotDefineOneMnemonic(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("the repeat went unnoticed")
		}
	}()
	merged(x86Moves(), x86Shifts(), x86Shifts())
}

func TestX86BranchesOnSimpleTerms(t *testing.T) {
	m := newX86Machine(cpu.AMD64)
	rax, rcx := m.was(cpu.RAX), m.was(cpu.RCX)
	for code, want := range map[string]term.Term{
		"4839c8 7210": m.Ult(rax, rcx),        // cmp rax, rcx; jb
		"4839c8 7710": m.Not(m.Ule(rax, rcx)), // ja
		"4839c8 7c10": m.Slt(rax, rcx),        // jl
		"4839c8 7510": m.Not(m.Eq(rax, rcx)),  // jne
		"4885c0 7410": m.IsZero(rax),          // test rax, rax; jz
		"85c0 7810":   m.Extract(rax, 31, 1),  // test eax, eax; js
	} {
		if m.run(code); m.nextPC != m.Ite(want, m.Const(64, x86TestPC+0x12), m.Const(64, x86TestPC+2)) {
			t.Errorf("%s branches on another term", code)
		}
	}
}

func TestX86ResultsAreSimpleTerms(t *testing.T) {
	m := newX86Machine(cpu.AMD64)
	rax, rcx := m.was(cpu.RAX), m.was(cpu.RCX)
	for code, want := range map[string]term.Term{
		"31d2 48f7f1":                   m.UDiv(rax, rcx),                                         // xor edx, edx; div rcx
		"4899 48f7f9":                   m.SDiv(rax, rcx),                                         // cqo; idiv rcx
		"51 58":                         rcx,                                                      // push rcx; pop rax
		"0fbec1":                        m.ZeroExtend(m.SignExtend(m.Extract(rcx, 0, 8), 32), 64), // movsx eax, cl
		"64488b042500000000 4801c8":     m.Add(m.Load(m.Const(64, 0), 8, 0), rcx),                 // mov rax, fs:[0]; add rax, rcx
		"51 df2c24 d9e8 ddd8 df3c24 58": rcx,                                                      // through the x87 stack as an integer, under a 1
		"51 dd0424 dd1c24 58":           quieten(m.Arena, rcx),                                    // and as a double
		// vmovq xmm0, rcx; vpbroadcastq ymm1, xmm0; vextracti128 xmm2, ymm1, 1; vpextrq rax, xmm2, 1
		"c4e1f96ec1 c4e27d59c8 c4e37d39ca01 c4e3f916d001": rcx,
	} {
		m.State = m.before
		if m.run(code); m.slots[General(cpu.RAX)] != want {
			t.Errorf("%s leaves another term in rax", code)
		}
	}
}

func TestX86OrdersOnlyLockedInstructionsAndFences(t *testing.T) {
	for code, want := range map[string]Order{
		"f083042400": Atomic | FullFence, // lock add
		"8700":       Atomic | FullFence, // xchg with memory
		"87c8":       0,
		"0fb108":     0, // cmpxchg without lock
		"0faef0":     FullFence,
		"0faef8":     StoreStore,
	} {
		m := newX86Machine(cpu.AMD64)
		if m.run(code); m.orders != want || m.compile(code)[0].Order != want {
			t.Errorf("%s has order %b on the bus and %b as decoded, want %b", code, m.orders, m.compile(code)[0].Order, want)
		}
	}
}

func TestAResultInST0ComesBackQuiet(t *testing.T) {
	for _, width := range []int{32, 64} {
		m := newX86Machine(cpu.I386)
		result := m.Var(width)
		m.PushX87(m.Arena, result)
		if valid, _ := m.Value(m.Get(m.Arena, X87Valid)); valid != 0x80 || m.TopX87(m.Arena, width) != quieten(m.Arena, result) {
			t.Errorf("a result of %d bits comes back as another term, or the tags are %#x", width, valid)
		}
	}
}

// Merges pile up sources of flags until there is no room, and then work them out.
func TestMergedFlagsAreThoseOfThePathTaken(t *testing.T) {
	m := newX86Machine(cpu.AMD64)
	paths := []string{"4839c8", "4801c8", "48ffc0", "f9", "48f7d8", "4819c8", "90"}
	path := m.Var(8)
	var ends []State
	var merged State
	for i, code := range paths {
		m.State = m.before
		m.run(code)
		if ends = append(ends, m.State); i > 0 {
			m.Merge(m.Arena, m.Eq(path, m.Const(8, uint64(i))), &merged)
		}
		merged = m.State
		for taken := range ends {
			got, want := merged.Get(m.Arena, Flags), ends[taken].Get(m.Arena, Flags)
			evaluator := m.NewEvaluator()
			evaluator.Reset(func(v term.Term, _ int) uint64 {
				if v == path {
					return uint64(taken)
				}
				return uint64(v) * 0x9e37_79b9_7f4a_7c15
			})
			if same, known := evaluator.Eval(m.Eq(got, want)); same != 1 || !known {
				t.Errorf("after %d merges, path %d has other flags", i, taken)
			}
		}
	}
}

// randomX86 favours the prefixes and escapes that lead to vector instructions.
func randomX86(rng *rand.Rand) []byte {
	pick := func(choices ...string) string { return choices[rng.IntN(len(choices))] }
	code := []byte(pick("", "", "", "\x67", "\x64", "\xf0") + pick("", "\x66", "\x66", "\xf2", "\xf3") + pick("", "", "\x48", "\x45") +
		pick("", "", "\x0f", "\x0f", "\x0f\x38", "\x0f\x3a"))
	if rng.IntN(4) == 0 {
		code = []byte(pick("\xc5", "\xc4\xe1", "\xc4\xe2", "\xc4\xe3"))
	}
	for len(code) < 16 {
		code = append(code, byte(rng.Uint32()))
	}
	return code
}

func (m *x86Machine) keptWhatUnicornLacks(inst *Inst) bool {
	want := m.before.slots
	for r := range inst.ClearsUpper.All() {
		want[Lane(r, 2)], want[Lane(r, 3)] = m.Const(64, 0), m.Const(64, 0)
	}
	upper := Lane(cpu.Vector(0), 2)
	return slices.Equal(m.slots[upper:Flags], want[upper:Flags]) && slices.Equal(m.slots[FPControl+1:], want[FPControl+1:])
}

func TestAllThatIsTrustedOnX86IsModelled(t *testing.T) {
	for _, isa := range []cpu.ISA{cpu.I386, cpu.AMD64} {
		m, rng := newX86Machine(isa), rand.New(rand.NewPCG(1, uint64(isa)))
		for range 40_000 {
			code := randomX86(rng)
			switch inst := m.decoder.Decode(code); {
			case inst.Modelled():
				m.restart(isa)
				if next := inst.Execute(m.Arena, &m.State, m, x86TestPC); m.Width(next) != 8*isa.WordSize() {
					t.Errorf("%v %x gives a PC of %d bits", isa, code, m.Width(next))
				}
				for _, info := range Slots(isa) {
					if width := m.Width(m.slots[info.Slot]); width != info.Width {
						t.Errorf("%v %x leaves %d bits in %s", isa, code, width, info.Name)
					}
				}
				if inst.Class == disasm.Trusted && !m.keptWhatUnicornLacks(inst) {
					t.Errorf("%v %x is trusted, but changes state that only the lifter holds", isa, code)
				}
			case inst.Class == disasm.Trusted:
				t.Errorf("%v %x (%s) has no model", isa, code[:inst.Len], disasm.For(isa).Format(code, 0, nil))
			}
		}
	}
}

func TestDoubtfulX86EncodingsAreNotModelled(t *testing.T) {
	for isa, codes := range map[cpu.ISA]string{
		// A lone prefix; a 16-bit call; two segments; a prefix after REX; 66 before VEX; EVEX; a store with a second source;
		// vmovss with L set; lock mov; pause with REX.B; a nested enter; addss; MMX arithmetic; loope with a repeat; fxsave with 66.
		cpu.AMD64: "66 66e80000000090 64658b00 486689c0 66c5f81000 62f17c081000 c5f21100 c5fe1000 f08900 f34190 c8000001 f30f58c1 0ffec0 f2e100 660fae00",
		// A 16-bit address; a write through cs; vmovq of a general register; VEX.B set.
		cpu.I386: "678b00 2e8900 c4e1f96ec0 c4c1781000",
	} {
		for i, inst := range newX86Machine(isa).compile(codes) {
			if inst.Modelled() {
				t.Errorf("%v %s is modelled", isa, strings.Fields(codes)[i])
			}
		}
	}
}

// x86Wrapper is what a wrapper is mostly made of: push, mov, sub, a load, movsx, test, jz, lea, a store, call, leave and ret.
const x86Wrapper = "55 4889e5 4883ec20 488b4510 4863f2 4885c0 7404 488d7810 48897c2408 e800010000 c9 c3"

// echoBus loads each address's own value, and does nothing else.
type echoBus struct{ *testMachine }

func (b echoBus) Load(address term.Term, size int, _ Order) term.Term {
	return resize(b.Arena, address, 8*size)
}

func (echoBus) Store(_, _ term.Term, _ Order) {}

// x86Runner returns a function that runs code on fresh variables.
func x86Runner(code string) func() {
	m := newX86Machine(cpu.AMD64)
	insts, stepper := m.compile(code), NewStepper(m.Arena, echoBus{&m.testMachine})
	return func() {
		m.Reset()
		m.Start(m.Arena, cpu.AMD64)
		for r := range cpu.RDI + 1 {
			m.slots[General(r)] = m.Var(64)
		}
		for _, inst := range insts {
			stepper.Apply(inst, &m.State, x86TestPC, nil)
		}
	}
}

func TestX86StepsDoNotAllocate(t *testing.T) {
	// Also movups, pshufd, stosq, shl by cl, cvtsi2sd, fld and fstp.
	if allocations := testing.AllocsPerRun(10, x86Runner(x86Wrapper+" 0f1000 660f70c01b 48ab d3e0 f20f2ac0 dd00 dd18")); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkX86Wrapper(b *testing.B) {
	run := x86Runner(x86Wrapper)
	for b.Loop() {
		run()
	}
}

func TestExtendedRegistersCanOnlyBeSpilt(t *testing.T) {
	for digits, want := range map[string]string{
		"62e1ff081144241b":       "vmovsd qword [rsp+0xd8], xmm16",
		"6261ff0810bc2449010000": "vmovsd xmm31, qword [rsp+0x149]",
		"62618500127c2429":       "vmovlpd xmm31, xmm31, qword [rsp+0x148]",
		"62e1f50012442401":       "vmovlpd xmm16, xmm17, qword [rsp+0x8]",
	} {
		code, _ := hex.DecodeString(digits)
		m := newX86Machine(cpu.AMD64)
		if inst := m.compile(digits)[0]; !inst.Modelled() || inst.Class != disasm.Untrusted || inst.Len != len(code) || disasm.For(cpu.AMD64).Format(code, 0, nil) != want {
			t.Fatalf("%s is %+v, spelt %s", want, inst.Inst, disasm.For(cpu.AMD64).Format(code, 0, nil))
		}
		if m.run(digits); m.slots != m.before.slots {
			t.Errorf("%s changes a register", want)
		}
	}
	// xmm0; a mask; a copy between registers; vmovss; a vmovlpd from xmm1, and one to it.
	for _, inst := range newX86Machine(cpu.AMD64).compile("62f1ff08110424 62e1ff09110424 62e1ff0810c0 62e17e08110424 62e1f508120424 62f1fd00120c24") {
		if inst.Modelled() {
			t.Errorf("%+v is modelled", inst.Inst)
		}
	}
}
