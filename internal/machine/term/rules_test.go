package term_test

import (
	"bytes"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/stubcheck/stubcheck/internal/machine/term"
)

func ruleNames(t *testing.T) (names []string) {
	source, err := os.ReadFile("rules.go")
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(`(?m)^\trule(\w+) .*// `).FindAllSubmatch(source, -1) {
		names = append(names, string(match[1]))
	}
	if want := len(term.New().TakeFired()); len(names) != want {
		t.Fatalf("rules.go describes %d rules of %d", len(names), want)
	}
	return names
}

// bench is an arena with the values that a stub meets.
type bench struct {
	*term.Arena
	x, y, z, c, d, null, sp, pointer, class, reference, wide, zero term.Term
}

func newBench() *bench {
	a := term.New()
	b := &bench{
		Arena: a, x: a.Var(64), y: a.Var(64), z: a.Var(64), c: a.Var(1), d: a.Var(1), null: a.Var(1), wide: a.Var(1 << 25),
		sp:      a.Bounded(64, term.Range{Min: 1 << 24, Max: 1<<47 - 1<<24, AlignBits: 4}),
		pointer: a.Bounded(64, term.Range{Min: 1 << 16, Max: 1<<47 - 1<<24, AlignBits: 3}),
		class:   a.Bounded(64, term.Range{Min: 1 << 16, Max: 1<<35 - 8, AlignBits: 3}),
		zero:    a.Const(64, 0),
	}
	b.reference = a.Ite(b.null, b.zero, b.pointer)
	return b
}

func (b *bench) k(value int64) term.Term                  { return b.Const(64, uint64(value)) }
func (b *bench) plus(t term.Term, k int64) term.Term      { return b.AddConst(t, uint64(k)) }
func (b *bench) low(t term.Term, width int) term.Term     { return b.Extract(t, 0, width) }
func (b *bench) zext(t term.Term, from int) term.Term     { return b.ZeroExtend(b.low(t, from), 64) }
func (b *bench) sext(t term.Term, from int) term.Term     { return b.SignExtend(b.low(t, from), 64) }
func (b *bench) shl(t term.Term, k int64) term.Term       { return b.Shl(t, b.k(k)) }
func (b *bench) shr(t term.Term, k int64) term.Term       { return b.LShr(t, b.k(k)) }
func (b *bench) either(c term.Term, k, j int64) term.Term { return b.Ite(c, b.k(k), b.k(j)) }

type example struct {
	rule string
	got  func() term.Term
	want term.Term
}

func (b *bench) examples() []example {
	type T = term.Term
	x, y, z, c, d, sp := b.x, b.y, b.z, b.c, b.d, b.sp
	yes, no, zero := term.True, term.False, b.zero
	bit := b.Extract(x, 5, 1)
	ones := b.Bytes(bytes.Repeat([]byte{0xff}, 40))
	return []example{
		{"Determined", func() T { return b.UDiv(b.zext(x, 8), b.k(1000)) }, zero},

		{"ExtractKnown", func() T { return b.low(b.plus(sp, -24), 4) }, b.Const(4, 8)},
		{"ExtractExtract", func() T { return b.Extract(b.Extract(x, 8, 32), 8, 8) }, b.Extract(x, 16, 8)},
		{"ExtractConcat", func() T { return b.low(b.zext(x, 32), 8) }, b.low(x, 8)},
		{"ExtractFill", func() T { return b.low(b.sext(x, 8), 32) }, b.SignExtend(b.low(x, 8), 32)},
		{"ExtractXorConst", func() T { return b.Extract(b.Xor(x, b.k(0xff)), 8, 8) }, b.Extract(x, 8, 8)},
		{"ExtractIte", func() T { return b.low(b.either(c, 0x102, 0x304), 8) }, b.Ite(c, b.Const(8, 2), b.Const(8, 4))},
		{"ExtractAboveOffset", func() T { return b.shr(b.plus(sp, 9), 4) }, b.shr(sp, 4)},
		{"TruncateAddConst", func() T { return b.low(b.plus(x, 256), 8) }, b.low(x, 8)},
		{"Truncate", func() T { return b.low(b.Add(x, y), 32) }, b.Add(b.low(x, 32), b.low(y, 32))},
		{"SignExtendIte", func() T { return b.sext(b.either(c, 0xfe, 2), 8) }, b.either(c, -2, 2)},
		{"FillNot", func() T { return b.SignExtend(b.Not(bit), 64) }, b.Not(b.SignExtend(bit, 64))},
		{"FillCondition", func() T { return b.SignExtend(c, 64) }, b.either(c, -1, 0)},

		{"ConcatList", func() T { return b.Concat(b.Concat(b.low(x, 8), b.low(y, 8)), b.low(z, 8)) }, b.Concat(b.low(x, 8), b.Concat(b.low(y, 8), b.low(z, 8)))},
		{"ConcatXorConst", func() T { return b.zext(b.Not(x), 8) }, b.Xor(b.zext(x, 8), b.k(0xff))},
		{"ExtendAddConst", func() T { return b.zext(b.plus(sp, -32), 48) }, b.plus(sp, -32)},
		{"ExtendCondition", func() T { return b.ZeroExtend(c, 64) }, b.either(c, 1, 0)},
		{"FuseConstants", func() T { return b.zext(b.zext(x, 8), 32) }, b.zext(x, 8)},
		{"FuseExtracts", func() T { return b.Concat(b.Extract(x, 8, 56), b.low(x, 8)) }, x},
		{"FuseItes", func() T { return b.Concat(b.Extract(b.reference, 32, 32), b.low(b.reference, 32)) }, b.reference},
		{"FuseIntoIte", func() T { return b.zext(b.reference, 48) }, b.reference},
		{"FuseFills", func() T { return b.sext(b.sext(x, 8), 32) }, b.sext(x, 8)},
		{"FuseSign", func() T { return b.Concat(b.Extract(b.sext(x, 8), 7, 57), b.low(x, 7)) }, b.sext(x, 8)},
		{"Rejoin", func() T { return b.Concat(b.Extract(b.Add(x, y), 32, 32), b.low(b.Add(x, y), 32)) }, b.Add(x, y)},
		{"AbsorbAbove", func() T { return b.zext(b.class, 40) }, b.class},
		{"AbsorbBelow", func() T { return b.Concat(b.Extract(sp, 4, 8), b.Const(2, 0)) }, b.Extract(sp, 2, 10)},
		{"LowBitsAreOffset", func() T { return b.Or(b.pointer, b.k(5)) }, b.plus(b.pointer, 5)},

		{"ExtractBytes", func() T { return b.Extract(ones, 13, 64) }, b.k(-1)},
		{"ExtractWideIte", func() T { return b.low(b.Ite(c, ones, b.low(b.wide, 320)), 64) }, b.Ite(c, b.k(-1), b.low(b.wide, 64))},
		{"FuseWide", func() T { return b.Concat(b.Extract(b.wide, 800, 64), b.low(b.wide, 800)) }, b.low(b.wide, 864)},
		{"EqWide", func() T { return b.Eq(b.Concat(x, y), b.Concat(x, z)) }, b.Eq(y, z)},

		{"BitwiseKeep", func() T { return b.And(sp, b.k(-16)) }, sp},
		{"BitwiseBlend", func() T { return b.Or(b.shl(x, 8), b.shr(x, 56)) }, b.Concat(b.low(x, 56), b.Extract(x, 56, 8))},
		{"BitwiseComplement", func() T { return b.And(x, b.Not(x)) }, zero},
		{"BitwiseAbsorb", func() T { return b.And(b.Or(x, y), y) }, y},
		{"BitwiseIte", func() T { return b.And(b.either(b.null, 0, -1), b.pointer) }, b.reference},
		{"Piecewise", func() T { return b.Xor(b.zext(x, 32), x) }, b.And(x, b.k(-1<<32))},

		{"XorConstTwice", func() T { return b.Not(b.Not(x)) }, x},
		{"XorConstIte", func() T { return b.Not(b.either(c, 2, 4)) }, b.either(c, -3, -5)},
		{"XorConstPieces", func() T { return b.Xor(b.shl(x, 8), b.k(3)) }, b.Or(b.shl(x, 8), b.k(3))},
		{"XorConstOutermost", func() T { return b.Xor(b.Not(x), x) }, b.k(-1)},
		{"XorIsOffset", func() T { return b.Xor(b.plus(b.pointer, 5), b.k(4)) }, b.plus(b.pointer, 1)},
		{"XorOffsets", func() T { return b.Xor(b.plus(b.pointer, 5), b.pointer) }, b.k(5)},
		{"XorItes", func() T { return b.Xor(b.Ite(c, x, y), b.Ite(c, x, b.zero)) }, b.Ite(c, b.zero, y)},
		{"XorSelf", func() T { return b.Xor(x, x) }, zero},
		{"XorCancel", func() T { return b.Xor(b.Xor(x, y), x) }, y},
		{"XorSort", func() T { return b.Xor(y, b.Xor(z, x)) }, b.Xor(b.Xor(x, y), z)},
		{"XorDisjoint", func() T { return b.Xor(b.shl(x, 32), b.zext(y, 32)) }, b.Concat(b.low(x, 32), b.low(y, 32))},

		{"OffsetsCancel", func() T { return b.plus(b.plus(x, 8), -8) }, x},
		{"AddConstIte", func() T { return b.plus(b.either(c, 2, 4), 1) }, b.either(c, 3, 5)},
		{"AddConstPieces", func() T { return b.plus(b.shl(x, 8), 3) }, b.Or(b.shl(x, 8), b.k(3))},
		{"AddDisjoint", func() T { return b.Add(b.shl(x, 32), b.zext(y, 32)) }, b.Concat(b.low(x, 32), b.low(y, 32))},
		{"SubPieces", func() T { return b.Sub(b.Concat(b.low(x, 32), b.low(y, 32)), b.zext(y, 32)) }, b.shl(x, 32)},
		{"MulIsShift", func() T { return b.Mul(x, b.k(8)) }, b.shl(x, 3)},
		{"MulConstIte", func() T { return b.Neg(b.either(c, 1, 0)) }, b.either(c, -1, 0)},
		{"NotIsNegation", func() T { return b.Add(b.Not(x), x) }, b.k(-1)},
		{"ShiftIsMul", func() T { return b.Add(b.shl(x, 3), x) }, b.Mul(x, b.k(9))},
		{"ShiftedOffset", func() T { return b.Sub(b.shl(b.plus(x, 1), 3), b.shl(x, 3)) }, b.k(8)},
		{"SumCancels", func() T { return b.Sub(b.plus(sp, 8), b.plus(sp, -8)) }, b.k(16)},
		{"UndoDivision", func() T { return b.Add(b.Mul(b.UDiv(x, y), y), b.URem(x, y)) }, x},
		{"SumSort", func() T { return b.plus(b.Add(x, b.shl(y, 3)), 12) }, b.Add(b.shl(y, 3), b.plus(x, 12))},

		{"MulHighRange", func() T { return b.UMulHigh(b.zext(x, 32), b.zext(y, 32)) }, zero},
		{"DivIsShift", func() T { return b.UDiv(x, b.k(8)) }, b.shr(x, 3)},
		{"RemIsMask", func() T { return b.URem(x, b.k(256)) }, b.zext(x, 8)},
		{"ShiftZero", func() T { return b.Shl(b.zero, x) }, zero},
		{"ShiftOut", func() T { return b.Shl(x, b.pointer) }, zero},
		{"ShiftIsPieces", func() T { return b.AShr(b.shl(x, 56), b.k(56)) }, b.sext(x, 8)},

		{"AndImplied", func() T { return b.And(b.Or(c, d), c) }, c},
		{"AndContradiction", func() T { return b.And(b.And(c, d), b.Not(c)) }, no},
		{"OneValue", func() T { return b.And(b.Eq(x, b.k(1)), b.Eq(x, b.k(2))) }, no},
		{"Resolution", func() T { return b.Or(b.And(c, d), b.And(c, b.Not(d))) }, c},
		{"Unit", func() T { return b.Or(c, b.And(b.Not(c), d)) }, b.Or(c, d)},
		{"IteNot", func() T { return b.Ite(b.Not(c), x, y) }, b.Ite(c, y, x)},
		{"IteDecided", func() T { return b.Ite(c, b.Ite(c, x, y), z) }, b.Ite(c, x, z)},
		{"IteEqual", func() T { return b.Ite(b.IsZero(x), b.zero, x) }, x},
		{"IteSharedArm", func() T { return b.Ite(c, x, b.Ite(d, x, y)) }, b.Ite(b.Or(c, d), x, y)},
		{"IteIsBit", func() T { return b.either(b.Slt(x, b.zero), 1, 0) }, b.shr(x, 63)},
		{"IteIsLogic", func() T { return b.Ite(c, d, term.False) }, b.And(c, d)},

		{"EqApart", func() T { return b.IsZero(b.plus(b.pointer, 12)) }, no},
		{"EqBits", func() T { return b.Eq(c, term.False) }, b.Not(c)},
		{"EqFlipped", func() T { return b.Eq(x, b.Xor(x, b.k(0x70))) }, term.False},
		{"EqXorConst", func() T { return b.IsZero(b.Not(x)) }, b.Eq(x, b.k(-1))},
		{"EqXor", func() T { return b.IsZero(b.Xor(x, y)) }, b.Eq(x, y)},
		{"EqOr", func() T { return b.IsZero(b.Or(x, y)) }, b.And(b.IsZero(x), b.IsZero(y))},
		{"EqFill", func() T { return b.IsZero(b.SignExtend(bit, 8)) }, b.Not(bit)},
		{"EqPieces", func() T { return b.IsZero(b.And(x, b.k(32))) }, b.Not(bit)},
		{"EqSignExtended", func() T { return b.Eq(b.sext(x, 8), b.sext(y, 8)) }, b.Eq(b.low(x, 8), b.low(y, 8))},
		{"EqOffsets", func() T { return b.Eq(b.plus(sp, 16), b.plus(sp, 32)) }, no},
		{"EqSolve", func() T { return b.IsZero(b.plus(x, -3)) }, b.Eq(x, b.k(3))},
		{"EqDifference", func() T { return b.IsZero(b.Sub(x, y)) }, b.Eq(x, y)},
		{"CompareArms", func() T { return b.IsZero(b.reference) }, b.null},
		{"UltRange", func() T { return b.Ult(b.k(4096), b.pointer) }, yes},
		{"UltBits", func() T { return b.Ult(c, d) }, b.And(b.Not(c), d)},
		{"UltConstantRight", func() T { return b.Ult(b.k(7), x) }, b.Ule(b.k(8), x)},
		{"UltEdge", func() T { return b.Ult(x, b.k(1)) }, b.IsZero(x)},
		{"UltSign", func() T { return b.Ult(x, b.k(-1<<63)) }, b.Sle(b.zero, x)},
		{"UltSameTop", func() T { return b.Ult(b.zext(x, 8), b.zext(y, 8)) }, b.Ult(b.low(x, 8), b.low(y, 8))},
		{"UltOffsets", func() T { return b.Ult(b.plus(sp, -64), b.plus(sp, 8)) }, yes},
		{"UltDifference", func() T { return b.Ult(b.plus(sp, -64), b.Add(sp, b.zext(x, 8))) }, yes},
		{"SltSign", func() T { return b.Slt(x, b.zero) }, b.Extract(x, 63, 1)},
		{"SltSameSign", func() T { return b.Slt(sp, b.plus(sp, 8)) }, yes},
	}
}

func TestEachRuleOnItsExample(t *testing.T) {
	for index, name := range ruleNames(t) {
		t.Run(name, func(t *testing.T) {
			b := newBench()
			examples := b.examples()
			i := slices.IndexFunc(examples, func(e example) bool { return e.rule == name })
			if i < 0 {
				t.Fatal("no example")
			}
			b.TakeFired()
			got := examples[i].got()
			if !b.TakeFired()[index] {
				t.Error("did not fire")
			}
			if want := examples[i].want; got != want {
				t.Errorf("got %s, want %s", b.Format(got), b.Format(want))
			}
		})
	}
}
