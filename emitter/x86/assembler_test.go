package x86_test

import (
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/emitter/asm"
	"github.com/stubcheck/stubcheck/emitter/x86"
	"github.com/stubcheck/stubcheck/internal/asmtest"
)

func Example() {
	a := x86.New(x86.Mode32, 0x1000)
	a.BangPages(0x2800, 0x2000, x86.AX, x86.BX)
	a.Enter(0x27f8)
	done := a.NewLabel()
	a.Test(asm.Bits32, x86.CX, x86.CX)
	a.Jcc(x86.Zero, done)
	a.CallLeaf(0x2000, x86.AX, 0, x86.CX, x86.DX)
	a.Bind(done)
	a.Leave()
	a.Ret()
	code, err := a.Finish()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(asmtest.Disassemble(cpu.I386, code))
	// Output:
	// mov eax, 0x2800
	// mov ebx, esp
	// mov dword ptr [ebx-0x1000], eax
	// sub ebx, 0x1000
	// sub eax, 0x1000
	// jnle .-0x12
	// mov dword ptr [ebx-0x1000], eax
	// mov dword ptr [ebx-0x2000], eax
	// push ebp
	// mov ebp, esp
	// sub esp, 0x27f8
	// test ecx, ecx
	// jz .+0x10
	// push edx
	// push ecx
	// call .+0xfc6
	// add esp, 0x8
	// mov esp, ebp
	// pop ebp
	// ret
}

func TestRefusesWhatItCannotEncode(t *testing.T) {
	for _, test := range []struct {
		mode x86.Mode
		want string
		emit func(*x86.Assembler)
	}{
		{x86.Mode32, "no register 8", func(a *x86.Assembler) { a.Push(x86.R8) }},
		{x86.Mode64, "no register 16", func(a *x86.Assembler) { a.StoreXMM(asm.Bits32, x86.Address{}, 16) }},
		{x86.Mode32, "no low byte", func(a *x86.Assembler) { a.Mov(x86.AX, x86.SI, asm.Width{Size: asm.Bits8}) }},
		{x86.Mode32, "no 8-byte operand", func(a *x86.Assembler) { a.Mov(x86.AX, x86.CX, asm.Width{Size: asm.Bits64}) }},
		{x86.Mode32, "does not fit 32 bits", func(a *x86.Assembler) { a.Call(1<<32, x86.AX) }},
		{x86.Mode64, "no 0-byte operand", func(a *x86.Assembler) { a.Mov(x86.AX, x86.CX, asm.Width{}) }},
		{x86.Mode64, "no 16-byte operand", func(a *x86.Assembler) { a.Store(asm.Bits128, x86.Address{}, x86.AX) }},
		{x86.Mode64, "moves 2 bytes", func(a *x86.Assembler) { a.StoreXMM(asm.Bits16, x86.Address{}, 0) }},
		{x86.Mode64, "does not fit 32 bits", func(a *x86.Assembler) { a.Lea(x86.AX, x86.Address{Disp: 1 << 31}) }},
		{x86.Mode32, "no low byte", func(a *x86.Assembler) { a.Store(asm.Bits8, x86.Address{}, x86.SI) }},
		{x86.Mode64, "cannot shift", func(a *x86.Assembler) { a.Shl(asm.Bits32, x86.AX, 32) }},
		{x86.Mode64, "neither a Reg nor an Address", func(a *x86.Assembler) { a.Cmp(asm.Bits32, x86.AX, nil) }},
		{x86.Mode64, "no condition 16", func(a *x86.Assembler) { a.Jcc(16, a.NewLabel()) }},
	} {
		a := x86.New(test.mode, 0)
		test.emit(a)
		if _, err := a.Finish(); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got the error %v, want one with %q", err, test.want)
		}
	}
}
