package arm64

import (
	"math/bits"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/emitter/asm"
)

// MovImm sets dst to v, with an instruction for each quarter that is not zero.
func (a *Assembler) MovImm(dst Reg, v uint64) {
	first := bits.TrailingZeros64(v) % 64 / 16
	a.Movz(dst, uint16(v>>(16*first)), first)
	for quarter := first + 1; quarter < 4; quarter++ {
		if part := uint16(v >> (16 * quarter)); part != 0 {
			a.Movk(dst, part, quarter)
		}
	}
}

// Lea sets dst to the address itself, whose offset may be up to 16 MiB either way.
func (a *Assembler) Lea(dst Reg, src Address) {
	step, distance := a.Add, src.Offset
	if distance < 0 {
		step, distance = a.Sub, -distance
	}
	high, low := distance&^maxImm12, distance&maxImm12
	if high != 0 {
		step(dst, src.Base, high)
		src.Base = dst
	}
	if low != 0 || src.Base != dst {
		step(dst, src.Base, low)
	}
}

// Enter links a new frame to the caller's, and makes room for locals bytes.
func (a *Assembler) Enter(locals int) {
	a.PushPair(FP, LR)
	a.Lea(FP, Address{Base: SP})
	a.moveSP(-locals)
}

// Leave undoes Enter.
func (a *Assembler) Leave() {
	a.Lea(SP, Address{Base: FP})
	a.PopPair(FP, LR)
}

func (a *Assembler) moveSP(bytes int) {
	if bytes%callconv.StackAlignment != 0 {
		a.Errorf("moving SP by %d would misalign it", bytes)
	}
	a.Lea(SP, Address{SP, bytes})
}

// Bang touches the stack depth bytes below SP, so that an overflow faults here and not in a callee.
// It destroys cursor.
func (a *Assembler) Bang(depth int, cursor Reg) {
	a.Lea(cursor, Address{SP, -depth})
	a.Store(asm.Bits64, Address{Base: cursor}, ZR)
}

// BangPages touches each page of a frame still to be made, top down, and then each of the shadow below it.
// It destroys count and cursor.
func (a *Assembler) BangPages(frame, shadow int, count, cursor Reg) {
	a.MovImm(count, uint64(frame+shadow))
	a.Lea(cursor, Address{Base: SP})
	loop := a.NewLabel()
	a.Bind(loop)
	a.Sub(cursor, cursor, callconv.PageSize)
	a.Store(asm.Bits64, Address{Base: cursor}, ZR)
	a.Subs(count, count, callconv.PageSize)
	a.BCond(Greater, loop)
}

// Call calls a runtime routine, through scratch if it is more than 128 MiB away.
func (a *Assembler) Call(routine uint64, scratch Reg) {
	a.transfer(0x94000000, a.CallIndirect, routine, scratch)
}

// Jump jumps to a runtime routine, through scratch if it is more than 128 MiB away.
func (a *Assembler) Jump(routine uint64, scratch Reg) {
	a.transfer(0x14000000, a.JumpIndirect, routine, scratch)
}

func (a *Assembler) transfer(direct uint32, indirect func(Reg), routine uint64, scratch Reg) {
	a.checkAligned(routine)
	if steps := int64(routine-a.PC()) / instructionSize; asm.FitsSigned(steps, 26) {
		a.Emit32(direct | uint32(steps)&(1<<26-1))
		return
	}
	a.MovImm(scratch, routine)
	indirect(scratch)
}

// CallLeaf calls a C routine whose register arguments are in place. For the time of the call it
// pushes stackArgs, padded to an even number of words, and makes room for home bytes below them.
func (a *Assembler) CallLeaf(routine uint64, scratch Reg, home int, stackArgs ...Reg) {
	words := callconv.AlignUp(len(stackArgs), 2)
	for i := words - 2; i >= 0; i -= 2 {
		high := ZR
		if i+1 < len(stackArgs) {
			high = stackArgs[i+1]
		}
		a.PushPair(stackArgs[i], high)
	}
	a.moveSP(-home)
	a.Call(routine, scratch)
	a.moveSP(home + words*int(asm.Bits64))
}
