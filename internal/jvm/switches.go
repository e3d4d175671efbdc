package jvm

import (
	"golang.org/x/arch/x86/x86asm"

	"github.com/stubcheck/stubcheck/internal/disasm"
	"github.com/stubcheck/stubcheck/stub"
)

// switchAt recognises a branch on a thread field or a global, one side of which goes straight to a runtime routine.
func (l *reachable) switchAt(branch *step, name func(uint64) string) (sw stub.JNISwitch, found bool) {
	compare := branch.previous
	if branch.Flow != disasm.Branch || compare == nil || compare.size == 0 || compare.indexed() {
		return sw, false
	}
	if address, fixed := l.fixedAddress(compare); fixed {
		sw.Global = stub.HexWord(address)
	} else if compare.memory.Base == x86asm.R15 {
		sw.Offset = compare.displacement()
	} else {
		return sw, false
	}
	taken, notTaken, known := branchValues(compare, branch.op)
	if !known {
		return sw, false
	}
	calleeFrom := func(offset int) stub.Symbol {
		if address, calls := l.nextExit(offset); calls && name(address) != string(stub.NativeFunction) {
			return stub.Symbol(name(address))
		}
		return ""
	}
	sw.Size = compare.size
	mask := ^stub.HexWord(0) >> (64 - 8*sw.Size)
	sw.Callee, sw.Slow, sw.Fast = calleeFrom(branch.offset+int(branch.Rel)), taken&mask, notTaken&mask
	if sw.Callee == "" {
		sw.Callee, sw.Slow, sw.Fast = calleeFrom(branch.end()), sw.Fast, sw.Slow
	}
	return sw, sw.Callee != "" && sw.Fast != sw.Slow
}

// branchValues returns a value of the compared memory for each outcome of the branch.
func branchValues(compare *step, branch x86asm.Op) (taken, notTaken stub.HexWord, known bool) {
	// A safepoint poll compares the frame with a watermark, whose lowest bit says that it is armed.
	if compare.op == x86asm.CMP && compare.first == x86asm.RBP && branch == x86asm.JA {
		return 1, ^stub.HexWord(1), true
	}
	constant, isConstant := compare.last.(x86asm.Imm)
	var equal, unequal stub.HexWord
	switch {
	case isConstant && compare.op == x86asm.CMP:
		equal, unequal = stub.HexWord(constant), stub.HexWord(constant)+1
	case isConstant && compare.op == x86asm.TEST:
		equal, unequal = 0, stub.HexWord(constant)
	default:
		return 0, 0, false
	}
	if branch == x86asm.JE {
		return equal, unequal, true
	}
	return unequal, equal, branch == x86asm.JNE
}

// nextExit returns where control leaves the code, if it does so from offset with no decision on the way.
func (l *reachable) nextExit(offset int) (uint64, bool) {
	if !l.contains(offset) {
		return l.base + uint64(offset), true
	}
	for range l.steps { // bounds a loop in the code
		s := l.at(offset)
		if s == nil || s.Flow == disasm.Branch && !s.alignsStack() {
			break
		}
		if target, leaves := l.exit(s); leaves {
			return target, true
		}
		if offset = s.end(); s.Flow == disasm.Jump && s.HasDirectTarget() {
			offset = s.offset + int(s.Rel)
		} else if s.Flow != disasm.Next && s.Flow != disasm.Branch {
			break
		}
	}
	return 0, false
}

// alignsStack reports whether a branch only chooses between two calls of one routine, by the alignment of SP.
func (s *step) alignsStack() bool {
	test := s.previous
	return test != nil && test.op == x86asm.TEST && (test.first == x86asm.SPB || test.first == x86asm.ESP || test.first == x86asm.RSP)
}
