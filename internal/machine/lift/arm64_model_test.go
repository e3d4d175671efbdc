package lift

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/machine/term"
)

func TestARM64ModelsAllThatIsTrusted(t *testing.T) {
	m, rng, set, families := newARM64Machine(), rand.New(rand.NewPCG(1, 2)), disasm.For(cpu.ARM64), ARM64Families()
	for i := range 60_000 {
		w := rng.Uint32()
		if family := families[rng.IntN(len(families))]; i%3 != 0 { // in a family, or just outside it
			w = w&^family.Mask | family.Pattern ^ uint32(i%3-1)<<rng.IntN(32)
		}
		inst, spelling := m.decode(w), func() string { return set.Format(binary.LittleEndian.AppendUint32(nil, w), 0, nil) }
		switch {
		case !inst.Modelled() && inst.Class == disasm.Trusted:
			t.Errorf("%08x (%s) is trusted, but not modelled", w, spelling())
		case inst.Modelled() && i%10 == 0:
			m.restart()
			m.run(w)
			for _, info := range Slots(cpu.ARM64) {
				if width := m.Width(m.Get(m.Arena, info.Slot)); width != info.Width {
					t.Errorf("%08x (%s) leaves %d bits in %s", w, spelling(), width, info.Name)
				}
			}
			if jumps := m.nextPC != m.Const(64, 0x1004); jumps && inst.Flow == disasm.Next || m.orders&^inst.Order != 0 {
				t.Errorf("%08x (%s) has flow %d and order %b, but jumps: %v, and orders %b", w, spelling(), inst.Flow, inst.Order, jumps, m.orders)
			}
		}
	}
}

func TestARM64ComparisonsGiveSimpleConditions(t *testing.T) {
	m := newARM64Machine()
	x0, x1 := m.slots[0], m.slots[1]
	m.run(0xeb01001f)
	for branch, want := range map[uint32]term.Term{
		0x54000040: m.Eq(x0, x1),  // b.eq
		0x54000043: m.Ult(x0, x1), // b.lo
		0x54000049: m.Ule(x0, x1), // b.ls
		0x5400004b: m.Slt(x0, x1), // b.lt
		0x5400004a: m.Sle(x1, x0), // b.ge
	} {
		if m.run(branch); m.nextPC != m.Ite(want, m.Const(64, 0x1008), m.Const(64, 0x1004)) {
			t.Errorf("%08x does not branch on the plain comparison", branch)
		}
	}
}

var arm64Frame = []uint32{
	0xd503233f, // paciasp
	0xa9be7bfd, // stp x29, x30, [sp,#-32]!
	0x910003fd, // mov x29, sp
	0x3d8007e0, // str q0, [sp,#16]
	0x6f00e400, // movi v0.2d, #0
	0xaa0103fe, // mov x30, x1
	0x3dc007a0, // ldr q0, [x29,#16]
	0xa8c27bfd, // ldp x29, x30, [sp],#32
	0xd50323bf, // autiasp
	0xd65f03c0, // ret
}

func TestARM64SignedFrameNormalisesAway(t *testing.T) {
	m := newARM64Machine()
	before := m.slots
	m.run(arm64Frame[:2]...)
	if m.spAtStore != m.AddConst(before[arm64SP], ^uint64(31)) {
		t.Error("a push stores before it moves SP")
	}
	m.run(arm64Frame[2:]...)
	if m.slots != before || m.nextPC != before[arm64Link] || len(m.faults) != 0 || m.unmodelled != term.False {
		t.Errorf("something is left to prove; faults %v", m.faults)
	}
}

func TestARM64AnyMismatchOfASignatureFaults(t *testing.T) {
	const pacia, autia = 0xdac10020, 0xdac11020 // of x0, with x1
	m := newARM64Machine()
	faults := func(sign, check uint32, pointerFlip, modifierFlip uint64) bool {
		for i := range uint64(64) {
			m.restart()
			m.slots[0], m.slots[1], m.slots[PACKey] = m.Const(64, 0x7f12_3456_7890), m.Const(64, 0xfedc_ba98), m.Const(64, i|i<<6)
			m.run(sign)
			m.slots[0], m.slots[1] = m.Xor(m.slots[0], m.Const(64, pointerFlip)), m.Xor(m.slots[1], m.Const(64, modifierFlip))
			if m.run(check); m.faults[BadPointerSignature] == term.True {
				return true
			}
		}
		return false
	}
	for signKey := range uint32(4) {
		for checkKey := range uint32(4) {
			if got := faults(pacia|signKey<<10, autia|checkKey<<10, 0, 0); got != (signKey != checkKey) {
				t.Errorf("signed with key %d and checked with %d: faults is %v", signKey, checkKey, got)
			}
		}
	}
	for bit := range 64 {
		if !faults(pacia, autia, 0, 1<<bit) || bit < 55 && !faults(pacia, autia, 1<<bit, 0) {
			t.Errorf("a change in bit %d goes unseen", bit)
		}
	}
	if !faults(0xd503201f, autia, 0, 0) {
		t.Error("a pointer that was never signed passes")
	}
}

func TestARM64ExclusiveStoresFailUntilTheAttemptsRepeat(t *testing.T) {
	const (
		load      = 0xc85ffc01 // ldaxr x1, [x0]
		store     = 0xc802fc03 // stlxr w2, x3, [x0]
		count     = 0x910004a5 // add x5, x5, #1
		spill     = 0xf90003e5 // str x5, [sp]
		elsewhere = 0xc802fc83 // stlxr w2, x3, [x4]
		narrower  = 0x8802fc03 // stlxr w2, w3, [x0]
	)
	for name, test := range map[string]struct {
		round    []uint32
		modelled bool
	}{
		"plain":            {[]uint32{load, store}, true},
		"counting":         {[]uint32{load, count, store}, false},
		"storing between":  {[]uint32{load, spill, store}, false},
		"storing after":    {[]uint32{spill, load, store}, false},
		"at another place": {[]uint32{load, elsewhere}, false},
		"of another size":  {[]uint32{load, narrower}, false},
	} {
		m := newARM64Machine()
		for range 2 { // the second store may fail as often as the first
			for attempt, status := range []uint64{1, 1, 0} {
				if m.run(test.round...); m.slots[2] != m.Const(64, status) || (m.asked == term.True) != (status == 0) {
					t.Errorf("%s: attempt %d does not end with status %d", name, attempt, status)
				}
			}
		}
		if (m.unmodelled == term.False) != test.modelled {
			t.Errorf("%s: modelled is not %v", name, test.modelled)
		}
		if m.run(store); m.asked != term.False {
			t.Errorf("%s: a store can succeed with no load", name)
		}
	}
}

func TestARM64MergedPathsKeepTheirOwnAttempts(t *testing.T) {
	const load, store, spill = 0xc85ffc01, 0xc802fc03, 0xf90003e5 // ldaxr, stlxr, str
	m := newARM64Machine()
	m.run(load, store, load, store)
	quiet, storing := m.State, m.Var(1)
	m.run(spill)
	m.Merge(m.Arena, storing, &quiet)
	m.run(load, store)
	if m.Under(m.unmodelled, []term.Term{m.Not(storing)}) != term.False || m.Under(m.unmodelled, []term.Term{storing}) == term.False {
		t.Error("the last attempt must be unmodelled on just the path that stored")
	}
}

func TestARM64Orders(t *testing.T) {
	const acquire = Acquire | AfterRelease
	for _, test := range []struct {
		word uint32
		text string
		want Order
	}{
		{0xf9400020, "ldr x0, [x1]", 0},
		{0x88dffc20, "ldar w0, [x1]", acquire},
		{0xf8bfc020, "ldapr x0, [x1]", Acquire},
		{0x199fd020, "ldapursb x0, [x1,#-3]", Acquire},
		{0x889ffc20, "stlr w0, [x1]", Release},
		{0x99004020, "stlur w0, [x1,#4]", Release},
		{0xc85f7c20, "ldxr x0, [x1]", Atomic},
		{0xc87f8820, "ldaxp x0, x2, [x1]", Atomic | acquire},
		{0xc802fc20, "stlxr w2, x0, [x1]", Atomic | Release},
		{0xc8a07c22, "cas x0, x2, [x1]", Atomic},
		{0xc8e07c22, "casa x0, x2, [x1]", Atomic | acquire},
		{0x08a0ffe2, "caslb w0, w2, [sp]", Atomic | Release},
		{0x4860fc82, "caspal x0, x1, x2, x3, [x4]", Atomic | acquire | Release},
		{0xf8a08022, "swpa x0, x2, [x1]", Atomic | acquire},
		{0xf8e0003f, "ldaddal x0, xzr, [x1]", Atomic | Release},
		{0x7860303f, "stsetlh w0, [x1]", Atomic | Release},
		{0xd5033bbf, "dmb ish", FullFence},
		{0xd5033f9f, "dsb sy", FullFence},
		{0xd50339bf, "dmb ishld", LoadLoad | LoadStore},
		{0xd5033abf, "dmb ishst", StoreStore},
		{0xd50337bf, "dmb nsh", 0},
		{0xd5033fdf, "isb", Refetch},
	} {
		m := newARM64Machine()
		m.answer, m.slots[MonitorArmed] = true, term.True
		m.run(test.word)
		if static := m.decode(test.word).Order; static != test.want || m.orders != test.want {
			t.Errorf("%s has order %b and uses %b, want %b", test.text, static, m.orders, test.want)
		}
		if text := disasm.For(cpu.ARM64).Format(binary.LittleEndian.AppendUint32(nil, test.word), 0, nil); text != test.text {
			t.Errorf("%s is spelt %s", test.text, text)
		}
	}
}

// arm64EmptyBus costs nothing, so that a benchmark sees only the lifter.
type arm64EmptyBus struct {
	Bus
	word term.Term
}

func (b *arm64EmptyBus) Load(term.Term, int, Order) term.Term { return b.word }
func (b *arm64EmptyBus) Store(_, _ term.Term, _ Order)        {}

func BenchmarkARM64(b *testing.B) {
	for name, w := range map[string]uint32{
		"mov": 0xaa0103e0, "add": 0x91004020, "cmp": 0xeb01001f, "cbz": 0xb4000040,
		"sxtw": 0x93407c20, "ldr": 0xf94007e0, "stp": 0xa90107e0, "fmov": 0x9e660020,
	} {
		b.Run(name, func(b *testing.B) {
			m := newARM64Machine()
			inst, bus := m.decode(w), &arm64EmptyBus{word: m.Var(64)}
			b.ReportAllocs()
			for b.Loop() {
				inst.Execute(m.Arena, &m.State, bus, 0x1000)
			}
		})
	}
}
