package asmtest

import (
	"fmt"
	"math"
	"strings"

	"github.com/stubcheck/stubcheck/emitter/asm"
	"github.com/stubcheck/stubcheck/emitter/x86"
)

// The instructions that move an xmm register to or from memory, and to or from a general register.
var (
	xmmMoves     = map[asm.Size]string{4: "movss", 8: "movsd", 16: "movups"}
	generalMoves = map[asm.Size]string{4: "movd", 8: "movq"}
)

func (c *x86Case) xmmSize() asm.Size { return oneOf(c, asm.Bits32, asm.Bits64, asm.Bits128) }

func (c *x86Case) size() asm.Size { return asm.Bits32 << c.Choose(int(c.Word()/asm.Bits32)) }
func (c *x86Case) reg() x86.Reg   { return x86.Reg(c.Choose(2 * int(c.Word()))) }
func (c *x86Case) xmm() x86.XMM   { return x86.XMM(c.reg()) }
func (c *x86Case) int32() int     { return int(c.Number(math.MinInt32, math.MaxInt32)) }

func (c *x86Case) address() x86.Address { return x86.Address{Base: c.reg(), Disp: c.int32()} }

func (c *x86Case) operand() x86.Operand {
	if oneOf(c, false, true) {
		return c.address()
	}
	return c.reg()
}

func (c *x86Case) spell(mnemonic string, size asm.Size, operands ...x86.Operand) string {
	var texts []string
	for _, o := range operands {
		texts = append(texts, c.text(o, size))
	}
	return mnemonic + " " + strings.Join(texts, ", ")
}

func (c *x86Case) text(o x86.Operand, size asm.Size) string {
	if at, ok := o.(x86.Address); ok {
		return map[asm.Size]string{1: "byte", 2: "word", 4: "dword", 8: "qword", 16: "xmmword"}[size] + " ptr " + c.brackets(at)
	}
	return x86Text(o.(x86.Reg), size)
}

func (c *x86Case) brackets(at x86.Address) string {
	if at.Disp == 0 {
		return "[" + x86Text(at.Base, c.Word()) + "]"
	}
	return fmt.Sprintf("[%s%+#x]", x86Text(at.Base, c.Word()), at.Disp)
}

// constant spells a last operand, which x86asm shows with a sign only in 64-bit mode.
func (c *x86Case) constant(v int) string {
	if c.Word() == asm.Bits32 {
		return fmt.Sprintf(", %#x", uint32(v))
	}
	return fmt.Sprintf(", %#x", v)
}

func x86Text(r x86.Reg, size asm.Size) string {
	return strings.Fields(map[asm.Size]string{
		1: "al cl dl bl spl bpl sil dil r8b r9b r10b r11b r12b r13b r14b r15b",
		2: "ax cx dx bx sp bp si di r8w r9w r10w r11w r12w r13w r14w r15w",
		4: "eax ecx edx ebx esp ebp esi edi r8d r9d r10d r11d r12d r13d r14d r15d",
		8: "rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15",
	}[size])[r]
}
