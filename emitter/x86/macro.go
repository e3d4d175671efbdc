package x86

import (
	"math"
	"slices"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/emitter/asm"
)

// FatNop is one nop of 5 bytes, over which a jump can be written.
func (a *Assembler) FatNop() {
	a.emitOpcode(0x0f1f, 0)
	a.Emit8(modDisp8 | byte(SP)) // [ax+ax+0], spelled at length
	a.Emit8(0)
	a.Emit8(0)
}

// Align pads with nops until the address is a multiple of the power of two n.
func (a *Assembler) Align(n int) {
	for range -a.PC() & uint64(n-1) {
		a.Nop()
	}
}

// Enter links a new frame to the caller's, and makes room for locals bytes.
func (a *Assembler) Enter(locals int) {
	a.Push(BP)
	a.Mov(BP, SP, asm.Width{Size: a.Word()})
	a.lowerSP(locals)
}

// Leave undoes Enter.
func (a *Assembler) Leave() {
	if a.mode == Mode64 {
		a.Emit8(0xc9)
		return
	}
	// HotSpot spells it out in 32-bit code.
	a.Mov(SP, BP, asm.Width{Size: a.Word()})
	a.Pop(BP)
}

func (a *Assembler) lowerSP(bytes int) {
	if bytes != 0 {
		a.Sub(a.Word(), SP, bytes)
	}
}

// Bang touches the stack depth bytes below SP, so that an overflow faults here and not in a callee.
func (a *Assembler) Bang(depth int) { a.Store(asm.Bits32, Address{SP, -depth}, AX) }

// BangPages touches each page of a frame still to be made, top down, and then each of the shadow below it.
// It destroys count and cursor.
func (a *Assembler) BangPages(frame, shadow int, count, cursor Reg) {
	a.MovImm(count, uint64(frame))
	a.Mov(cursor, SP, asm.Width{Size: a.Word()})
	loop := a.NewLabel()
	a.Bind(loop)
	a.Store(asm.Bits32, Address{cursor, -callconv.PageSize}, count)
	a.Sub(a.Word(), cursor, callconv.PageSize)
	a.Sub(asm.Bits32, count, callconv.PageSize)
	a.Jcc(Greater, loop)
	for depth := callconv.PageSize; depth <= shadow; depth += callconv.PageSize {
		a.Store(asm.Bits32, Address{cursor, -depth}, count)
	}
}

// Call calls a runtime routine, through scratch if it is too far for a displacement.
func (a *Assembler) Call(routine uint64, scratch Reg) {
	a.transfer(0xe8, a.CallIndirect, routine, scratch)
}

// Jump jumps to a runtime routine, through scratch if it is too far for a displacement.
func (a *Assembler) Jump(routine uint64, scratch Reg) {
	a.transfer(0xe9, a.JumpIndirect, routine, scratch)
}

func (a *Assembler) transfer(direct byte, indirect func(Operand), routine uint64, scratch Reg) {
	const directSize = 5
	distance := int64(routine - a.PC() - directSize)
	if a.mode == Mode32 && routine > math.MaxUint32 {
		a.Errorf("address %#x does not fit 32 bits", routine)
	}
	// In 32-bit mode the distance wraps, and so reaches everywhere.
	if a.mode == Mode32 || asm.FitsSigned(distance, 32) {
		a.Emit8(direct)
		a.Emit32(uint32(distance))
		return
	}
	a.MovImm(scratch, routine)
	indirect(scratch)
}

// CallLeaf calls a C routine whose register arguments are in place. For the time of the call it
// pushes stackArgs, padded to an even number of words, and makes room for home bytes below them.
func (a *Assembler) CallLeaf(routine uint64, scratch Reg, home int, stackArgs ...Reg) {
	if len(stackArgs)%2 != 0 {
		a.Push(scratch)
	}
	for _, r := range slices.Backward(stackArgs) {
		a.Push(r)
	}
	a.lowerSP(home)
	a.Call(routine, scratch)
	if taken := home + callconv.AlignUp(len(stackArgs), 2)*int(a.Word()); taken != 0 {
		a.Add(a.Word(), SP, taken)
	}
}
