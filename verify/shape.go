package verify

import (
	"slices"

	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/disasm"
)

// The required frames are made for a stub that only copies values and tests for null.
// Code that computes or decides more can hide a fault in other values, and so gets more frames.
const (
	mostConstants = 64
	searchFrames  = 2000
	searchWork    = 4 * emu.Budget // in steps and accesses, so that a long stub gets fewer
)

// constantRecipes appends frames whose values are, or lie beside, those that the code compares with.
func (s *session) constantRecipes(list []recipe) []recipe {
	var constants []int64
	for _, offset := range s.machine.Reachable() {
		if inst := s.instAt(offset); inst.Compares && inst.Constant != 0 {
			constants = append(constants, inst.Constant)
		}
	}
	slices.Sort(constants)
	constants = slices.Compact(constants)
	for _, c := range constants[:min(len(constants), mostConstants)] {
		for _, value := range [...]int64{c, c - 1, c + 1} {
			list = append(list, recipe{theme: constant, constant: uint64(value)})
		}
	}
	return list
}

func (s *session) instAt(offset int) *emu.Inst { return s.machine.InstAt(s.stub.Base + uint64(offset)) }

// onlyCopies reports whether the code just moves values, with no more decisions
// than a class check and a null test for each box and String, and whether all of it has run.
func (s *session) onlyCopies() bool {
	if s.machine.HasComputedTargets() {
		return false
	}
	decisions := nullTests(&s.stub.Signature)
	if !s.stub.Signature.Static {
		decisions++
	}
	for _, offset := range s.machine.Reachable() {
		inst := s.instAt(offset)
		if !s.ran[offset] || inst.Mixes && inst.Class != disasm.Trap || inst.Compares && inst.Constant != 0 {
			return false
		}
		for inside := offset + 1; inside < offset+inst.Len; inside++ {
			if s.instAt(inside) != nil {
				return false
			}
		}
		if inst.Flow == disasm.Branch {
			if decisions--; decisions < 0 || inst.Operands == 0 && !s.followsComparison(offset) {
				return false
			}
		}
	}
	return true
}

func (s *session) followsComparison(offset int) bool {
	for length := 1; length <= min(offset, disasm.MaxLen); length++ {
		if inst := s.instAt(offset - length); inst != nil {
			return inst.Len == length && inst.Flow == disasm.Next && inst.Dest == 0 && inst.Operands != 0
		}
	}
	return false
}
