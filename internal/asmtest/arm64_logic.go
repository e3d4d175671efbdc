package asmtest

import (
	"fmt"
	"math/bits"

	"github.com/stubcheck/stubcheck/emitter/arm64"
	"github.com/stubcheck/stubcheck/emitter/asm"
)

var arm64Conditions = []struct {
	arm64.Condition
	suffix string
}{
	{arm64.Equal, "eq"}, {arm64.NotEqual, "ne"}, {arm64.Carry, "cs"}, {arm64.NoCarry, "cc"}, {arm64.Always, "al"},
	{arm64.Lower, "cc"}, {arm64.LowerOrSame, "ls"}, {arm64.Higher, "hi"}, {arm64.HigherOrSame, "cs"},
	{arm64.Less, "lt"}, {arm64.LessOrEqual, "le"}, {arm64.Greater, "gt"}, {arm64.GreaterOrEqual, "ge"},
	{arm64.Minus, "mi"}, {arm64.Plus, "pl"}, {arm64.Overflow, "vs"}, {arm64.NoOverflow, "vc"},
}

// some returns one of a few registers that between them set and clear each bit of a field.
func (c *arm64Case) some(last arm64.Reg) arm64.Reg { return oneOf(c, 0, 10, 21, last) }

func (c *arm64Case) logic(mnemonic string, emit func(size asm.Size, dst, left, right arm64.Reg)) string {
	size, dst, left, right := oneOf(c, asm.Bits32, asm.Bits64), c.some(arm64.ZR), c.some(arm64.LR), c.orZR()
	emit(size, dst, left, right)
	return fmt.Sprintf("%s %s, %s, %s", mnemonic, arm64Text(dst, size), arm64Text(left, size), arm64Text(right, size))
}

// withMask draws every mask that there is.
func (c *arm64Case) withMask(mnemonic string, emit func(size asm.Size, dst, src arm64.Reg, mask uint64)) string {
	size := oneOf(c, asm.Bits32, asm.Bits64)
	period := 8 * int(size) >> c.Choose(bits.Len(uint(size))+1)
	ones, rotation := 1+c.Choose(period-1), c.Choose(period)
	var mask uint64
	for at := 0; at < 8*int(size); at += period {
		for i := range ones {
			mask |= 1 << (at + (i+rotation)%period)
		}
	}
	dst, src := arm64.Reg(ones%31), arm64.Reg(rotation%31)
	emit(size, dst, src, mask)
	return fmt.Sprintf("%s %s, %s, #%#x", mnemonic, arm64Text(dst, size), arm64Text(src, size), mask)
}

func (c *arm64Case) shift(mnemonic string, emit func(size asm.Size, dst, src arm64.Reg, count int)) string {
	size, dst, src := oneOf(c, asm.Bits32, asm.Bits64), c.some(arm64.ZR), c.some(arm64.ZR)
	count := c.Choose(8 * int(size))
	emit(size, dst, src, count)
	if mnemonic == "lsl" && count == 0 {
		mnemonic = "lsr" // the same instruction
	}
	return fmt.Sprintf("%s %s, %s, #%d", mnemonic, arm64Text(dst, size), arm64Text(src, size), count)
}
