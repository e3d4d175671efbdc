package jnitest

import (
	"encoding/binary"
	"slices"

	"github.com/stubcheck/stubcheck/stub"
)

// Splice is an edit of a saved stub that may need more room than its instruction has.
type Splice struct {
	Way  []string
	Code func(old []byte) []byte // what takes the instruction's place; it must not depend on its address
}

// Replace puts some code in the place of an instruction.
func Replace(code string, w ...string) Splice {
	return Splice{w, func([]byte) []byte { return []byte(code) }}
}

// Before puts some code before one.
func Before(code string, w ...string) Splice {
	return Splice{w, func(old []byte) []byte { return slices.Concat([]byte(code), old) }}
}

// Spliced returns a changed copy of a stub. Code that does not fit goes to its end, by a jump that takes 5 bytes.
func Spliced(s *stub.Stub, splices ...Splice) *stub.Stub {
	jump := func(from, to int) []byte { return binary.LittleEndian.AppendUint32([]byte{0xe9}, uint32(to-from-5)) }
	mutant, lines := *s, Lines(s)
	mutant.Code = slices.Clone(s.Code)
	for _, splice := range splices {
		line := way(splice.Way).line(lines)
		code, end := splice.Code(line.Bytes), line.Offset+len(line.Bytes)
		if detour := len(mutant.Code); len(code) > len(line.Bytes) {
			mutant.Code = slices.Concat(mutant.Code, code, jump(detour+len(code), end))
			code = jump(line.Offset, detour)
		}
		Blank(mutant.Code[line.Offset:end])
		copy(mutant.Code[line.Offset:end:end][:len(code)], code)
	}
	return &mutant
}
