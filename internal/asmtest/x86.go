package asmtest

import (
	"fmt"
	"math"
	"strings"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/emitter/asm"
	"github.com/stubcheck/stubcheck/emitter/x86"
)

// Far enough from both ends of memory for any displacement in 64-bit mode; a 32-bit one wraps.
const x86Base = 0x9000_0000

// x86Case draws the operands of one case, assembles them and spells them.
type x86Case struct {
	*x86.Assembler
	Operands
	span
}

func x86Forms(isa cpu.ISA) []Form {
	form := func(name string, emit func(*x86Case) string) Form {
		return Form{name, func(o Operands) Case {
			c := x86Case{Assembler: x86.New(x86.Mode(8*isa.WordSize()), x86Base), Operands: o}
			text := emit(&c)
			return c.cut(&c.Buffer, text)
		}}
	}
	return []Form{
		form("Mov", (*x86Case).mov),
		form("MovImm", (*x86Case).movImm),
		form("MovFromXMM", func(c *x86Case) string {
			size, dst, src := c.size(), c.reg(), c.xmm()
			c.MovFromXMM(size, dst, src)
			return fmt.Sprintf("%s %s, xmm%d", map[asm.Size]string{4: "movd", 8: "movq"}[size], x86Text(dst, size), src)
		}),
		form("Store", func(c *x86Case) string {
			size, dst, src := c.size(), c.address(), c.reg()
			c.Store(size, dst, src)
			return c.spell("mov", size, dst, src)
		}),
		form("StoreImm", func(c *x86Case) string {
			size, dst, v := c.size(), c.address(), c.int32()
			c.StoreImm(size, dst, v)
			return c.spell("mov", size, dst) + c.constant(v)
		}),
		form("StoreXMM", func(c *x86Case) string {
			size, dst, src := oneOf(c, asm.Bits32, asm.Bits64), c.address(), c.xmm()
			c.StoreXMM(size, dst, src)
			return fmt.Sprintf("%s, xmm%d", c.spell(map[asm.Size]string{4: "movss", 8: "movsd"}[size], size, dst), src)
		}),
		form("Lea", func(c *x86Case) string {
			dst, src := c.reg(), c.address()
			c.Lea(dst, src)
			return c.spell("lea", c.Word(), dst) + ", " + c.brackets(src)
		}),
		form("Add", func(c *x86Case) string { return c.withConstant("add", c.Add) }),
		form("Sub", func(c *x86Case) string { return c.withConstant("sub", c.Sub) }),
		form("Shl", func(c *x86Case) string {
			size, dst := c.size(), c.reg()
			count := c.Choose(8 * int(size))
			c.Shl(size, dst, count)
			return c.spell("shl", size, dst) + c.constant(count)
		}),
		form("Xor", func(c *x86Case) string { return c.withOperand("xor", c.Xor) }),
		form("Cmp", func(c *x86Case) string { return c.withOperand("cmp", c.Cmp) }),
		form("Test", func(c *x86Case) string {
			size, left, right := c.size(), c.operand(), c.reg()
			c.Test(size, left, right)
			return c.spell("test", size, left, right)
		}),
		form("Push", func(c *x86Case) string { return c.withWord("push", c.Push) }),
		form("Pop", func(c *x86Case) string { return c.withWord("pop", c.Pop) }),
		form("Jcc", (*x86Case).jcc),
		form("Call", func(c *x86Case) string { return c.transfer("call", c.Call) }),
		form("Jump", func(c *x86Case) string { return c.transfer("jmp", c.Jump) }),
		form("Ret", func(c *x86Case) string { c.Ret(); return "ret" }),
		form("Nop", func(c *x86Case) string { c.Nop(); return "nop" }),
		form("FatNop", func(c *x86Case) string {
			c.FatNop()
			return fmt.Sprintf("nop dword ptr [%s+%[1]s]", x86Text(x86.AX, c.Word()))
		}),
		form("Leave", func(c *x86Case) string {
			c.Leave()
			return map[asm.Size]string{4: "mov esp, ebp\npop ebp", 8: "leave"}[c.Word()]
		}),
	}
}

func (c *x86Case) mov() string {
	sizes := []asm.Size{asm.Bits8, asm.Bits16, asm.Bits32, c.Word()}
	w, dst, src := asm.Width{Size: oneOf(c, sizes...), Signed: oneOf(c, false, true)}, c.reg(), c.operand()
	if r, ok := src.(x86.Reg); ok && w.Size == asm.Bits8 && c.Word() == asm.Bits32 {
		src = r % 4 // the others have no low byte
	}
	c.Mov(dst, src, w)
	mnemonic, size := "mov", w.Size
	switch {
	case w.Signed && w.Size < asm.Bits32:
		mnemonic, size = "movsx", c.Word()
	case w.Signed && w.Size < c.Word():
		mnemonic, size = "movsxd", c.Word()
	case w.Size < asm.Bits32:
		mnemonic, size = "movzx", asm.Bits32
	}
	return c.spell(mnemonic, size, dst) + ", " + c.text(src, w.Size)
}

func (c *x86Case) movImm() string {
	dst, v := c.reg(), c.int32()
	if c.size() == asm.Bits32 {
		c.MovImm(dst, uint64(uint32(v)))
		return c.spell("mov", asm.Bits32, dst) + c.constant(v)
	}
	wide := uint64(c.Number(1, math.MaxUint32-1))<<32 | uint64(uint32(v))
	c.MovImm(dst, wide)
	return fmt.Sprintf("mov %s, %#x", x86Text(dst, asm.Bits64), wide)
}

func (c *x86Case) withConstant(mnemonic string, emit func(asm.Size, x86.Reg, int)) string {
	size, dst, v := c.size(), c.reg(), c.int32()
	emit(size, dst, v)
	return c.spell(mnemonic, size, dst) + c.constant(v)
}

func (c *x86Case) withOperand(mnemonic string, emit func(asm.Size, x86.Reg, x86.Operand)) string {
	size, dst, src := c.size(), c.reg(), c.operand()
	emit(size, dst, src)
	return c.spell(mnemonic, size, dst, src)
}

func (c *x86Case) withWord(mnemonic string, emit func(x86.Reg)) string {
	r := c.reg()
	emit(r)
	return c.spell(mnemonic, c.Word(), r)
}

func (c *x86Case) jcc() string {
	condition := x86.Condition(c.Choose(16))
	distance := c.overNops(&c.Buffer, c.Choose(300), oneOf(c, false, true), c.Nop, func(l asm.Label) { c.Jcc(condition, l) })
	names := strings.Fields("jo jno jb jnb jz jnz jbe jnbe js jns jp jnp jl jnl jle jnle")
	return fmt.Sprintf("%s .%+#x", names[condition], distance)
}

func (c *x86Case) transfer(mnemonic string, emit func(uint64, x86.Reg)) string {
	const size = 5
	scratch := c.reg()
	if c.size() == asm.Bits32 {
		distance := c.Number(math.MinInt32+size, math.MaxInt32)
		routine := uint64(x86Base + distance)
		if c.Word() == asm.Bits32 {
			routine = uint64(uint32(routine))
		}
		emit(routine, scratch)
		return fmt.Sprintf("%s .%+#x", mnemonic, distance)
	}
	routine := uint64(c.Number(x86Base+size+math.MaxInt32+1, 1<<48))
	emit(routine, scratch)
	return fmt.Sprintf("mov %s, %#x\n%s %[1]s", x86Text(scratch, asm.Bits64), routine, mnemonic)
}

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
		return map[asm.Size]string{1: "byte", 2: "word", 4: "dword", 8: "qword"}[size] + " ptr " + c.brackets(at)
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
