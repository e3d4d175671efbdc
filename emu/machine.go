// Package emu runs untrusted machine code on the Unicorn engine, and logs its steps and accesses.
//
// The engine only ever sees instructions that were decoded and found trustworthy,
// so any bytes at all are safe to load. The package knows nothing of Java.
package emu

import (
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/emu/internal/unicorn"
	"github.com/stubcheck/stubcheck/internal/disasm"
)

// Budget is how many steps may follow one Reset.
const Budget = 1_000_000

// An engine never frees a translation, so it is replaced after this much code.
const bytesPerEngine = 512 << 10

// The records of a run.
type (
	// Step is an instruction about to run, or the arrival at a gate: its PC, SP and FP.
	Step = unicorn.Step
	// Access is a read or write of up to 8 bytes: its Address, Size, Value, the Old value, and the Step's index.
	Access = unicorn.Access
	// Change is the new Value that the Step of that index gave a Reg.
	Change = unicorn.Change
	// Value is a register's Low and High 8 bytes.
	Value = unicorn.Value
)

// The registers that package cpu does not name.
const (
	Flags     = unicorn.Flags     // eflags or nzcv
	FPControl = unicorn.FPControl // mxcsr or fpcr
)

// Registers holds a value for each cpu.Reg, Flags and FPControl.
type Registers = [unicorn.RegCount]Value

// EngineVersion returns the major and minor version of the Unicorn library in use.
func EngineVersion() string { return unicorn.Version() }

// Machine is a CPU and its memory. It is not safe for concurrent use, and opening one is dear:
// keep one for each worker.
type Machine struct {
	set     *disasm.Set
	engine  *unicorn.Engine
	regions []mapped
	program program

	setup    int  // how many logged accesses were made before the first step
	wear     int  // bytes of code that this engine has been given
	faulted  bool // whether the CPU may hold an unfinished exception
	hasExits bool
}

// New opens a machine.
func New(isa cpu.ISA) (*Machine, error) {
	engine, err := unicorn.Open(isa, Budget)
	if err != nil {
		return nil, err
	}
	set := disasm.For(isa)
	return &Machine{set: set, engine: engine, program: program{decoder: disasm.NewCache(set)}}, nil
}

// Close frees the machine. Slices that it returned are no longer valid.
func (m *Machine) Close() { m.engine.Close() }

// Image is what a machine is loaded with.
type Image struct {
	Base    uint64
	Code    []byte
	Entries []int    // offsets at which runs will start
	Gates   []uint64 // addresses outside the code that it may reach; Run stops there
	Data    []Region // must keep clear of the Footprint of the code and gates
}

// Load replaces what the machine holds. Nothing of the old image affects later runs.
func (m *Machine) Load(image Image) error {
	if err := m.Reset(); err != nil {
		return err
	}
	if m.wear += len(image.Code); m.wear > bytesPerEngine {
		m.wear, m.hasExits = len(image.Code), false
		if err := m.engine.Renew(); err != nil {
			return err
		}
	}
	if old := &m.program; len(old.code) > 0 {
		fill(old.code, m.set.Trap, int(old.base%uint64(len(m.set.Trap))))
		if err := m.engine.ForgetCode(old.base, len(old.code)); err != nil {
			return err
		}
		old.code = nil
	}
	if err := m.remap(Footprint(image.Base, len(image.Code), image.Gates), image.Data); err != nil {
		return err
	}
	copy(m.engine.Gates.Resize(len(image.Gates)), image.Gates)
	m.engine.SetBase(image.Base)
	m.program.base, m.program.code = image.Base, m.bytes(image.Base, len(image.Code))
	m.program.entries = append(m.program.entries[:0], image.Entries...)
	if err := m.writeCode(0, image.Code); err != nil {
		return err
	}
	return m.survey()
}

// Patch overwrites part of the code. Only the blocks that hold those bytes are translated again.
func (m *Machine) Patch(offset int, code []byte) error {
	if err := m.writeCode(offset, code); err != nil {
		return err
	}
	if m.swapInst(offset, len(code)) {
		return nil
	}
	return m.survey()
}

func (m *Machine) writeCode(offset int, code []byte) error {
	copy(m.program.code[offset:], code)
	return m.engine.ForgetCode(m.program.base+uint64(offset), len(code))
}

// Reset undoes every write, by the code or by Write, and empties the log.
func (m *Machine) Reset() error {
	m.undo(0)
	m.setup = 0
	m.engine.Steps.Resize(0)
	m.engine.Changes.Resize(0)
	if !m.faulted {
		return nil
	}
	m.faulted = false
	return m.engine.Restore()
}

// undo takes back the logged accesses from the given one on.
func (m *Machine) undo(from int) {
	log, r := m.engine.Accesses.Items(), &mapped{}
	for i := len(log) - 1; i >= from; i-- {
		if a := &log[i]; a.Write {
			if span := (Span{a.Address, uint64(a.Size)}); !r.Holds(span) {
				r = m.region(span)
			}
			putBytes(r.bytes[a.Address-r.Start:][:a.Size], a.Old)
		}
	}
	m.engine.Accesses.Resize(from)
}

// Registers returns the registers, to read or to change between runs.
func (m *Machine) Registers() *Registers { return m.engine.Registers() }

// SetTracing says whether runs log Changes, which is slow.
func (m *Machine) SetTracing(on bool) { m.engine.SetTracing(on) }

// Steps returns the steps since Reset. Like Accesses and Changes, it is valid until the machine next runs or is written to.
func (m *Machine) Steps() []Step { return m.engine.Steps.Items() }

// Accesses returns the accesses since the first step, those of Write included.
func (m *Machine) Accesses() []Access { return m.engine.Accesses.Items()[m.setup:] }

// Changes returns the changes to registers since the first step, if tracing is on.
func (m *Machine) Changes() []Change { return m.engine.Changes.Items() }
