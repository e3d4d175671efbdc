package arm64_test

import (
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/emitter/arm64"
	"github.com/stubcheck/stubcheck/emitter/asm"
	"github.com/stubcheck/stubcheck/internal/asmtest"
)

func Example() {
	a := arm64.New(0x1000)
	a.BangPages(0x12350, 0x1000, 8, 9)
	a.Enter(0x12340)
	a.Lea(1, arm64.Address{Base: arm64.SP, Offset: 0x10100})
	a.CallLeaf(0x7f00_0000_2000, 8, 0, 1)
	a.Leave()
	a.Ret()
	code, err := a.Finish()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(asmtest.Disassemble(cpu.ARM64, code))
	// Output:
	// mov x8, #0x3350
	// movk x8, #0x1, lsl #16
	// mov x9, sp
	// sub x9, x9, #0x1, lsl #12
	// str xzr, [x9]
	// subs x8, x8, #0x1, lsl #12
	// b.gt .+0xfffffffffffffff4
	// stp x29, x30, [sp,#-16]!
	// mov x29, sp
	// sub sp, sp, #0x12, lsl #12
	// sub sp, sp, #0x340
	// add x1, sp, #0x10, lsl #12
	// add x1, x1, #0x100
	// stp x1, xzr, [sp,#-16]!
	// mov x8, #0x2000
	// movk x8, #0x7f00, lsl #32
	// blr x8
	// add sp, sp, #0x10
	// mov sp, x29
	// ldp x29, x30, [sp],#16
	// ret
}

func TestRefusesWhatItCannotEncode(t *testing.T) {
	for _, test := range []struct {
		want string
		emit func(*arm64.Assembler)
	}{
		{"cannot be register 31", func(a *arm64.Assembler) { a.Mov(asm.Bits64, 0, arm64.SP) }},
		{"cannot be register 32", func(a *arm64.Assembler) { a.Add(0, arm64.ZR, 1) }},
		{"vector register 32", func(a *arm64.Assembler) { a.Fmov(asm.Bits64, 0, 32) }},
		{"no 2-byte operand", func(a *arm64.Assembler) { a.Mov(asm.Bits16, 0, 1) }},
		{"no 0-byte operand", func(a *arm64.Assembler) { a.Load(0, arm64.Address{}, asm.Width{}) }},
		{"no 3-byte operand", func(a *arm64.Assembler) { a.Store(3, arm64.Address{}, 0) }},
		{"offset 32768 is out of reach", func(a *arm64.Assembler) { a.Store(asm.Bits64, arm64.Address{Offset: 32768}, 0) }},
		{"offset 257 is out of reach", func(a *arm64.Assembler) { a.Store(asm.Bits64, arm64.Address{Offset: 257}, 0) }},
		{"no 16-byte operand", func(a *arm64.Assembler) { a.Store(asm.Bits128, arm64.Address{}, 0) }},
		{"0x5 is not a mask", func(a *arm64.Assembler) { a.AndImm(asm.Bits64, 0, 0, 5) }},
		{"0x0 is not a mask", func(a *arm64.Assembler) { a.AndImm(asm.Bits64, 0, 0, 0) }},
		{"0xffffffff is not a mask", func(a *arm64.Assembler) { a.OrrImm(asm.Bits32, 0, 0, 1<<32-1) }},
		{"0x100000001 is not a mask", func(a *arm64.Assembler) { a.OrrImm(asm.Bits32, 0, 0, 1<<32+1) }},
		{"cannot shift", func(a *arm64.Assembler) { a.Lsl(asm.Bits32, 0, 0, 32) }},
		{"constant 4097", func(a *arm64.Assembler) { a.Add(0, 0, 4097) }},
		{"does not fit 12 bits", func(a *arm64.Assembler) { a.Lea(0, arm64.Address{Offset: 1 << 24}) }},
		{"into one register", func(a *arm64.Assembler) { a.PopPair(1, 1) }},
		{"would misalign", func(a *arm64.Assembler) { a.Enter(8) }},
		{"label 1 is out of reach", func(a *arm64.Assembler) {
			far := a.NewLabel()
			a.Cbz(0, far)
			for a.Offset() < 1<<20 {
				a.Nop()
			}
			a.Bind(far)
		}},
	} {
		a := arm64.New(0)
		test.emit(a)
		if _, err := a.Finish(); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got the error %v, want one with %q", err, test.want)
		}
	}
}
