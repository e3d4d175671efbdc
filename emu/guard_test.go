package emu_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/emu"
)

func residentMiB(t *testing.T) int {
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		t.Fatal(err)
	}
	pages, err := strconv.Atoi(strings.Fields(string(statm))[1])
	if err != nil {
		t.Fatal(err)
	}
	return pages * os.Getpagesize() >> 20
}

func TestGuardsThatAreNeverTakenCostNoMemory(t *testing.T) {
	tests := []struct {
		name       string
		isa        cpu.ISA
		guard, end string
		most       int
	}{
		{"ud2", cpu.AMD64, "39c0 7402 0f0b ", "c3", 100_000},
		{"hlt", cpu.I386, "39c0 7401 f4 ", "c3", 1000},
		{"a jump to nowhere", cpu.AMD64, "39c0 7405 e900000001 ", "c3", 1000},
		{"udf", cpu.ARM64, "b4000040 00000000 ", "d65f03c0", 100_000},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			r := newRig(t, test.isa)
			before := residentMiB(t)
			r.load(r.code(strings.Repeat(test.guard, 100) + test.end))
			translated := r.Translated()
			for i := range 1000 {
				r.wantReturn(r.call(nil), 0, 0)
				if i == 0 {
					translated = r.Translated()
				}
			}
			if again := r.Translated() - translated; again != 0 {
				t.Errorf("later runs translated %d instructions", again)
			}
			r.wantReturn(r.run(strings.Repeat(test.guard, test.most)+test.end, nil), 0, 0)
			if grown := residentMiB(t) - before; grown > 200 {
				t.Errorf("the process grew by %d MiB", grown)
			}
		})
	}
}

func TestARunOutlivesItsEngine(t *testing.T) {
	r := newRig(t, cpu.AMD64)
	const rounds = 25_000
	// stc, then rounds of: push rax; pop rax; adc rax, 0; stc; jmp next
	r.wantReturn(r.run("f9 "+strings.Repeat("50 58 4883d000 f9 eb00 ", rounds)+"c3", nil), cpu.RAX, rounds)
	if steps := len(r.Steps()); steps != 5*rounds+3 || r.Translated() >= steps {
		t.Errorf("%d steps, of which the last engine translated %d", steps, r.Translated())
	}
}

func TestAccessesCountAsTranslationsOnce(t *testing.T) {
	r := newRig(t, cpu.I386)
	if r.run("90 cc", nil); r.Translated() < 2 {
		t.Errorf("the first block, which Unicorn does not report, counts as %d", r.Translated())
	}
	r.run("c3", nil)
	before := r.Translated()
	r.run("60 61 cc", nil) // pusha stores 8 registers, and popa loads all but SP
	r.call(nil)
	if got := r.Translated() - before; got != 3+8+7 {
		t.Errorf("counted %d", got)
	}
}

func TestReadsOfTheCodeSeeRefusedInstructions(t *testing.T) {
	for isa, text := range map[cpu.ISA]string{
		cpu.AMD64: "85c9 7502 ffe8 488b01 eb00 85c9 74f5 c3", // a far jump, which aborts the translator, and a load of it
		cpu.ARM64: "b5000041 00000000 f9400020 d65f03c0",
	} {
		r := newRig(t, isa)
		code := r.code(text)
		for _, start := range []uint64{base, base + 0x1000 - 4} { // the second puts the read across pages
			image := emu.Image{Base: start, Code: code, Entries: []int{0}, Gates: []uint64{gate}, Data: []emu.Region{{Start: data, Size: dataSize}}}
			r.must(r.Load(image))
			r.wantReturn(r.callAt(start, regs{1: start + 1}), 0, binary.LittleEndian.Uint64(code[1:]))
			if stop := r.callAt(start, nil); stop != (emu.Stop{Cause: emu.Forbidden, Address: start + 4}) {
				t.Errorf("%v: after the read, the guard gave %+v", isa, stop)
			}
			held := make([]byte, len(code))
			if r.Read(start, held); !bytes.Equal(held, code) {
				t.Errorf("%v: Read gave % x", isa, held)
			}
		}
	}
}

func TestAWriteToTheCodeDoesNotUnmaskIt(t *testing.T) {
	r := newRig(t, cpu.AMD64)
	r.load(r.code("85c9 7403 668901 0f0b"))
	if stop := r.call(regs{cpu.RCX: base, cpu.RAX: 0xe8ff}); stop.Cause != emu.CodeWrite {
		t.Fatalf("the store gave %+v", stop)
	}
	if stop := r.call(nil); stop != (emu.Stop{Cause: emu.Forbidden, Address: base + 7}) {
		t.Errorf("the next run gave %+v", stop)
	}
}

func TestATakenBackJumpLeavesNoChanges(t *testing.T) {
	r := newRig(t, cpu.AMD64)
	r.SetTracing(true)
	r.run("90 ffd3 cc 58 c3", regs{cpu.RBX: base + 4})
	r.wantChanges(change(1, cpu.RSP, stackTop-8), change(2, cpu.RAX, base+3), change(2, cpu.RSP, stackTop), change(3, cpu.RSP, stackTop+8))
}
