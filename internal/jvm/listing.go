package jvm

import (
	"iter"

	"golang.org/x/arch/x86/x86asm"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/disasm"
)

// operands are the parts of an instruction that say which memory and constants it uses.
type operands struct {
	op          x86asm.Op
	first, last x86asm.Arg
	memory      x86asm.Mem
	size        int // of the memory that it accesses, or 0
}

func (o *operands) indexed() bool    { return o.memory.Index != 0 }
func (o *operands) onlyStores() bool { return o.op == x86asm.MOV && o.first == o.memory }

// displacement extends the sign, which x86asm does not for 32 bits.
func (o *operands) displacement() int { return int(int32(o.memory.Disp)) }

// decoder decodes each distinct instruction once, since wrappers share most of theirs.
type decoder struct {
	cache    *disasm.Cache
	operands map[*disasm.Inst]*operands
}

func newDecoder() *decoder {
	return &decoder{disasm.NewCache(disasm.For(cpu.AMD64)), map[*disasm.Inst]*operands{}}
}

func (d *decoder) decode(code []byte) (*disasm.Inst, *operands) {
	inst := d.cache.Decode(code)
	o := d.operands[inst]
	if o == nil {
		o = decodeOperands(code[:inst.Len])
		d.operands[inst] = o
	}
	return inst, o
}

func decodeOperands(code []byte) *operands {
	var padded [16]byte // x86asm can read past a short instruction
	copy(padded[:], code)
	raw, err := x86asm.Decode(padded[:], 64)
	if err != nil || raw.Len != len(code) {
		return new(operands)
	}
	o := &operands{op: raw.Op, first: raw.Args[0], last: raw.Args[1]}
	for _, arg := range raw.Args {
		if memory, ok := arg.(x86asm.Mem); ok && raw.Op != x86asm.LEA && raw.Op != x86asm.NOP {
			o.memory, o.size = memory, raw.MemBytes
		}
	}
	return o
}

// step is an instruction in a wrapper.
type step struct {
	*disasm.Inst
	*operands
	offset   int
	previous *step // the one that falls through to it, if any
}

func (s *step) end() int { return s.offset + s.Len }

// inlineCacheOffset finds a read through the register that holds an inline cache's data at the unverified entry.
func (s *step) inlineCacheOffset() (int, bool) {
	return s.displacement(), s.size != 0 && s.memory.Base == x86asm.RAX
}

// reachable holds the instructions of a wrapper that control can reach.
type reachable struct {
	base  uint64
	steps []*step // by offset; nil where none starts
}

// trace follows control from both entries, and so never mistakes padding or data for code.
func (d *decoder) trace(w wrapper, verifiedEntry int) *reachable {
	l := &reachable{w.base, make([]*step, len(w.code))}
	for pending := []int{verifiedEntry, 0}; len(pending) > 0; {
		offset := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		var previous *step
		for l.contains(offset) && l.steps[offset] == nil {
			s := &step{offset: offset, previous: previous}
			s.Inst, s.operands = d.decode(w.code[offset:])
			if s.Class != disasm.Trusted && (s.Class != disasm.Untrusted || s.op == 0) {
				break // it stops the CPU, or its length is unknown
			}
			l.steps[offset] = s
			if s.HasDirectTarget() {
				pending = append(pending, offset+int(s.Rel))
			}
			if !s.FallsThrough() {
				break
			}
			previous, offset = s, s.end()
		}
	}
	return l
}

func (l *reachable) contains(offset int) bool { return 0 <= offset && offset < len(l.steps) }

func (l *reachable) at(offset int) *step {
	if !l.contains(offset) {
		return nil
	}
	return l.steps[offset]
}

func (l *reachable) all() iter.Seq[*step] {
	return func(yield func(*step) bool) {
		for _, s := range l.steps {
			if s != nil && !yield(s) {
				return
			}
		}
	}
}

// loadedAddress knows how HotSpot reaches what is too far for 32 bits: it loads the address just before its use.
func (s *step) loadedAddress(register x86asm.Arg) (uint64, bool) {
	if s.previous == nil || s.previous.op != x86asm.MOV {
		return 0, false
	}
	value, isConstant := s.previous.last.(x86asm.Imm)
	loaded, _ := s.previous.first.(x86asm.Reg)
	if x86asm.EAX <= loaded && loaded <= x86asm.R15L { // which clears the upper half
		loaded, value = loaded-x86asm.EAX+x86asm.RAX, x86asm.Imm(uint32(value))
	}
	return uint64(value), isConstant && loaded != 0 && register == loaded
}

// exit returns the address outside the code that s calls or jumps to.
func (l *reachable) exit(s *step) (target uint64, leaves bool) {
	switch {
	case s.HasDirectTarget():
		target, leaves = l.base+uint64(s.offset)+uint64(s.Rel), true
	case s.Flow != disasm.Next && s.Via == disasm.ViaRegister:
		target, leaves = s.loadedAddress(s.first)
	}
	return target, leaves && target-l.base >= uint64(len(l.steps))
}

// fixedAddress returns the address of s's memory operand, less any index, if it is a constant outside the code.
func (l *reachable) fixedAddress(s *step) (address uint64, fixed bool) {
	switch {
	case s.size == 0:
		return 0, false
	case s.memory.Base == x86asm.RIP:
		address, fixed = l.base+uint64(s.end()+s.displacement()), true
	case s.memory.Base == 0 && s.memory.Disp>>32 != 0: // the 64-bit form that only rax has
		address, fixed = uint64(s.memory.Disp), true
	case s.memory.Base == 0:
		address, fixed = uint64(s.displacement()), true
	default:
		address, fixed = s.loadedAddress(s.memory.Base)
		address += uint64(s.displacement())
	}
	return address, fixed && address-l.base >= uint64(len(l.steps))
}
