package main

import (
	"bufio"
	"encoding/binary"
	"os"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/emitter"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

// op is a command of bare/loop.c.
type op uint32

const (
	opMap op = iota
	opLoad
	opPatch
	opWrite
	opRun
)

// script records the verifier's frames for the bare loop.
type script struct {
	out    *bufio.Writer
	mapped map[uint64]bool
	runs   int
}

func words(values ...uint64) (data []byte) {
	for _, value := range values {
		data = binary.LittleEndian.AppendUint32(data, uint32(value))
	}
	return data
}

func (s *script) add(op op, address uint64, data []byte) {
	_, _ = s.out.Write(words(uint64(op), address, uint64(len(data)))) // Flush reports any error
	_, _ = s.out.Write(append(data, make([]byte, -len(data)&3)...))
}

// cover maps the chunk that holds an address, and reports whether that is new.
func (s *script) cover(address uint64, executable bool) bool {
	const chunk, readWrite, execute = 1 << 20, 3, 4
	start, rights := address&^(chunk-1), uint64(readWrite)
	if executable {
		rights |= execute
	}
	if s.mapped[start] {
		return false
	}
	s.mapped[start] = true
	s.add(opMap, start, words(chunk, rights))
	return true
}

func (s *script) record(r *verify.Run) {
	const ret, hlt, nop, trap = 0xc3, 0xf4, 0x90, 0xcc
	f, probe := r.Frame, r.Stub.Base+uint64(r.Stub.PatchOffset)
	if s.cover(r.Stub.Base, true) {
		s.cover(stub.DefaultGetUTF, true)
		s.cover(f.ReturnAddress, true)
		s.add(opWrite, stub.DefaultGetUTF, []byte{ret})
		s.add(opWrite, stub.DefaultICMiss, []byte{hlt})
		s.add(opWrite, f.ReturnAddress, []byte{hlt})
	}
	if f.ID.Index == 0 && r.Handover != nil {
		s.add(opLoad, r.Stub.Base, r.Stub.Code[:len(r.Stub.Code):len(r.Stub.Code)])
		s.add(opWrite, probe, []byte{trap})
	} else if f.ID.Index == 0 {
		s.add(opPatch, probe, []byte{nop})
	}
	copyIn := func(address uint64, size int) {
		data := make([]byte, size)
		r.Read(0, address, data)
		s.cover(address, false)
		s.add(opWrite, address, data)
	}
	s.cover(f.EntrySP-uint64(r.Stub.Target.ShadowSize()), false)
	copyIn(f.EntrySP, 4)
	copyIn(f.CallerSP, r.Stub.Target.ProbePlan(r.Stub.Signature).Java.StackSize)
	for _, o := range f.Objects {
		copyIn(o.Start, int(o.Size))
	}
	regs := &f.Registers
	s.add(opRun, r.Steps[0].PC, words(regs[cpu.RAX].Low, regs[cpu.RCX].Low, regs[cpu.RDX].Low, regs[cpu.RSP].Low))
	s.runs++
}

// writeScript saves the runs that verifying the signatures makes, and returns their number.
func writeScript(path string, signatures []signature.Signature) (runs int, err error) {
	file, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	s := script{out: bufio.NewWriter(file), mapped: map[uint64]bool{}}
	v, err := verify.New(verify.Options{Observers: []verify.Observer{{
		Events: []verify.EventID{verify.RunEnd}, On: func(e verify.Event) { s.record(e.Run) },
	}}})
	if err != nil {
		return 0, err
	}
	defer v.Close()
	for _, sig := range signatures {
		wrapper, err := emitter.Emit(callconv.X86(), sig)
		if err == nil {
			_, err = v.Verify(wrapper)
		}
		if err != nil {
			return 0, err
		}
	}
	return s.runs, s.out.Flush()
}
