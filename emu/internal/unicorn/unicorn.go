// Package unicorn binds the few parts of libunicorn that package emu needs.
// Its hooks are C, and write to C memory: nothing calls back into Go.
package unicorn

/*
#cgo pkg-config: unicorn
#cgo CFLAGS: -O2
#cgo nocallback engine_run
#include <stdlib.h>
#include "engine.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/stubcheck/stubcheck/cpu"
)

// The registers after the general and vector ones.
const (
	Flags     cpu.Reg = C.REG_FLAGS
	FPControl cpu.Reg = C.REG_FP_CONTROL
	RegCount          = C.REG_COUNT
)

// Rule is an extra condition that the hooks enforce on an instruction.
type Rule uint8

// The rules.
const (
	TargetInReg    Rule = C.RULE_TARGET_IN_REG
	TargetInMemory Rule = C.RULE_TARGET_IN_MEMORY
	Aligned        Rule = C.RULE_ALIGNED
	MXCSR          Rule = C.RULE_MXCSR
	PlainMXCSR     Rule = C.RULE_PLAIN_MXCSR
	PlainFlags     Rule = C.RULE_PLAIN_FLAGS
	KeptFlags      Rule = C.RULE_KEPT_FLAGS
)

// Permit lets the instruction at one offset run. It mirrors C's permit.
type Permit struct {
	Length uint8
	Rule   Rule
	Reg    cpu.Reg
}

// Reason says why the hooks stopped the engine.
type Reason int

// The reasons, and in comments the address that comes with them.
const (
	Exited      Reason = C.STOP_NONE         // the PC: no hook stopped the engine
	Gate        Reason = C.STOP_GATE         // the PC
	NoPermit    Reason = C.STOP_NO_PERMIT    // the PC
	WrongLength Reason = C.STOP_WRONG_LENGTH // the PC
	Target      Reason = C.STOP_TARGET       // where the last step would go
	Interrupt   Reason = C.STOP_INTERRUPT    // the vector
	BadRead     Reason = C.STOP_BAD_READ     // of the access, as for the next five
	BadWrite    Reason = C.STOP_BAD_WRITE
	BadFetch    Reason = C.STOP_BAD_FETCH
	CodeWrite   Reason = C.STOP_CODE_WRITE
	Misaligned  Reason = C.STOP_MISALIGNED
	BadMXCSR    Reason = C.STOP_BAD_MXCSR
	Mode        Reason = C.STOP_MODE   // any: the last step sets or meets a mode that the engine ignores
	Budget      Reason = C.STOP_BUDGET // the PC
)

var errNoMemory = errors.New("unicorn: out of memory")

// Engine is one Unicorn engine with its logs. It is not safe for concurrent use.
type Engine struct {
	c   *C.engine
	isa C.int

	Permits  List[Permit] // by offset from the base
	Gates    List[uint64]
	Steps    List[Step]
	Accesses List[Access]
	Changes  List[Change]
	regions  List[C.region]
}

// Version returns the major and minor version of the library in use.
func Version() string {
	var major, minor C.uint
	C.uc_version(&major, &minor)
	return fmt.Sprintf("%d.%d", major, minor)
}

// Open starts an engine that stops after budget steps.
func Open(isa cpu.ISA, budget int) (*Engine, error) {
	// The versions share a library name, but each needs settings that only its own header has.
	if built := fmt.Sprintf("%d.%d", C.UC_API_MAJOR, C.UC_API_MINOR); built != Version() {
		return nil, fmt.Errorf("this program was built against Unicorn %s, but has loaded %s; build it again", built, Version())
	}
	c := (*C.engine)(C.calloc(1, C.sizeof_engine))
	if c == nil {
		return nil, errNoMemory
	}
	c.budget = C.size_t(budget)
	e := &Engine{c: c, isa: [...]C.int{cpu.I386: C.ISA_I386, cpu.AMD64: C.ISA_AMD64, cpu.ARM64: C.ISA_ARM64}[isa]}
	e.Permits.c, e.Gates.c, e.regions.c = &c.permits, &c.gates, &c.regions
	e.Steps.c, e.Accesses.c, e.Changes.c = &c.steps, &c.accesses, &c.changes
	if err := check("open an engine", C.engine_open(c, e.isa)); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

// Close frees the engine, its memory and its logs.
func (e *Engine) Close() {
	C.engine_close(e.c)
	for _, r := range e.regions.Items() {
		C.free(unsafe.Pointer(r.bytes))
	}
	for _, l := range []*C.list{e.Permits.c, e.Gates.c, e.regions.c, e.Steps.c, e.Accesses.c, e.Changes.c} {
		C.free(l.items)
	}
	C.free(unsafe.Pointer(e.c))
	*e = Engine{}
}

// Renew swaps the library's engine for a fresh one over the same memory. It drops every translation and exit.
func (e *Engine) Renew() error {
	C.engine_close(e.c)
	err := check("open an engine", C.engine_open(e.c, e.isa))
	for _, r := range e.regions.Items() {
		if err == nil {
			err = e.attach(r)
		}
	}
	return err
}

// Registers returns the values that Run starts from and leaves behind.
func (e *Engine) Registers() *[RegCount]Value { return (*[RegCount]Value)(unsafe.Pointer(&e.c.regs)) }

// SetBase sets the address of the first permit.
func (e *Engine) SetBase(base uint64) { e.c.base = C.uint64_t(base) }

// SetTracing says whether to log Changes.
func (e *Engine) SetTracing(on bool) { e.c.tracing = C.bool(on) }

// Run runs from pc until something stops it.
func (e *Engine) Run(pc uint64) (Reason, uint64, error) {
	code := C.engine_run(e.c, C.uint64_t(pc))
	if e.c.stop == C.STOP_NO_MEMORY {
		return Exited, 0, errNoMemory
	}
	if code == C.UC_ERR_INSN_INVALID {
		return WrongLength, uint64(e.c.stop_address), nil
	}
	return Reason(e.c.stop), uint64(e.c.stop_address), check("run", code)
}

// Restore drops the CPU's hidden state, such as that of an unfinished exception.
func (e *Engine) Restore() error { return check("restore a context", C.engine_restore(e.c)) }

// ForgetCode drops the translations of size bytes within one region.
func (e *Engine) ForgetCode(start uint64, size int) error {
	return check("drop translations", C.engine_forget_code(e.c, C.uint64_t(start), C.uint64_t(start)+C.uint64_t(size)))
}

// SetExits lists the addresses at which the translator must stop without decoding.
func (e *Engine) SetExits(addresses []uint64) error {
	first := (*C.uint64_t)(unsafe.SliceData(addresses))
	return check("set exits", C.engine_set_exits(e.c, first, C.size_t(len(addresses))))
}

func check(action string, code C.uc_err) error {
	if code == C.UC_ERR_OK {
		return nil
	}
	return fmt.Errorf("unicorn: cannot %s: %s", action, C.GoString(C.uc_strerror(code)))
}
