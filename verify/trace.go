package verify

import (
	"slices"
	"sort"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/framemap"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

// Trace is a Run with every register at every step. It owns its data, and outlives its Verifier.
// Of memory it keeps the stack that the run used.
type Trace struct {
	*Run
	Changes []emu.Change // in the order of their steps

	// Verifier.Trace sets these two.
	Result   Result    // of the whole stub
	Findings []Finding // of this frame, without reproducers

	insts     map[int]emu.Inst // by offset
	regWrites [len(emu.Registers{})][]emu.Change
	memWrites map[uint64][]wordWriters // by address/8, after each write to that word
}

// wordWriters holds the index in Accesses of the last write to each byte of a word, or -1.
type wordWriters [8]int32

// Trace judges s, and replays one frame: the pinned one, or else the first that failed, or else a typical one.
func (v *Verifier) Trace(s *stub.Stub, pin signature.Pin) (*Trace, error) {
	session, err := v.open(s)
	if err != nil {
		return nil, err
	}
	j, err := session.judge([]signature.Pin{pin}, nil)
	if err != nil {
		return nil, err
	}
	recipe := session.recipe(signature.FrameID{Seed: session.options.Seed})
	switch {
	case !pin.IsZero():
		recipe, _ = session.pinned(pin) // judge has accepted it
		if i := slices.IndexFunc(j.failures, func(f failure) bool { return f.recipe.sameFrame(&recipe) }); i >= 0 {
			recipe = j.failures[i].recipe // it may fail only without the trap
		}
	case len(j.failures) > 0:
		recipe = j.failures[0].recipe
	case j.doubtful != nil:
		recipe = *j.doubtful
	}
	result, err := session.conclude(j)
	if err != nil {
		return nil, err
	}
	t, err := session.replay(recipe)
	if err != nil {
		return nil, err
	}
	t.Result = result
	for _, p := range session.applyChecks(&session.run) {
		if j.has(p.problemKey) {
			t.Findings = append(t.Findings, session.finding(&failure{p, recipe}, t))
		}
	}
	return t, nil
}

func (s *session) replay(recipe recipe) (*Trace, error) {
	if err := s.execute(&s.run, &s.frame, recipe, true); err != nil {
		return nil, err
	}
	return s.run.trace(), nil
}

// trace copies a run that was executed with tracing on.
func (r *Run) trace() *Trace {
	t := &Trace{Run: r.detach(), Changes: slices.Clone(r.machine.Changes()), insts: map[int]emu.Inst{}, memWrites: map[uint64][]wordWriters{}}
	for i, a := range t.Accesses {
		for word := a.Address / 8; a.Write && word <= (a.Address+uint64(a.Size)-1)/8; word++ {
			t.noteWrite(word, i)
		}
	}
	// An instruction that stores the value a register already had still wrote it.
	regs, next := t.Frame.Registers, 0
	for step := range t.Steps {
		written := t.inst(step).Dest
		for ; next < len(t.Changes) && int(t.Changes[next].Step) <= step; next++ {
			c := t.Changes[next]
			regs[c.Reg], written = c.Value, written&^cpu.SetOf(c.Reg)
			t.regWrites[c.Reg] = append(t.regWrites[c.Reg], c)
		}
		for reg := range written.All() {
			if step < t.End.Step {
				t.regWrites[reg] = append(t.regWrites[reg], emu.Change{Value: regs[reg], Step: uint32(step), Reg: reg})
			}
		}
	}
	return t
}

func (t *Trace) noteWrite(word uint64, access int) {
	history, writers := t.memWrites[word], wordWriters{-1, -1, -1, -1, -1, -1, -1, -1}
	if len(history) > 0 {
		writers = history[len(history)-1]
	}
	for b := range writers {
		if a := &t.Accesses[access]; 8*word+uint64(b)-a.Address < uint64(a.Size) {
			writers[b] = int32(access)
		}
	}
	t.memWrites[word] = append(history, writers)
}

// detach copies a run out of the buffers that the next one reuses.
func (r *Run) detach() *Run {
	run, frame, session := *r, *r.Frame, *r.session
	frame.Values, frame.Objects, frame.refs = cloneValues(frame.Values), slices.Clone(frame.Objects), slices.Clone(frame.refs)
	session.machine, session.scratch, session.parts = nil, nil, framemap.Map[part]{}
	session.bindings = slices.Clone(session.bindings)
	run.Frame, run.session = &frame, &session
	run.Steps, run.Accesses, run.Calls, run.problems = slices.Clone(r.Steps), slices.Clone(r.Accesses), slices.Clone(r.Calls), nil
	for i := range run.Calls {
		run.Calls[i].run = &run
	}
	if r.Handover != nil {
		run.Handover = &run.handover
	}
	if r.left != nil {
		run.left = new(*r.left)
	}
	low := max(r.deepestSP()-pageSize, r.space.stack.Start)
	stack := snapshot{low, make([]byte, r.space.stack.End()-low)}
	r.memory.Read(stack.start, stack.bytes)
	run.memory = stack
	return &run
}

func cloneValues(values []signature.Value) []signature.Value {
	clones := append([]signature.Value{}, values...)
	for i := range clones {
		clones[i].Text = slices.Clone(clones[i].Text)
	}
	return clones
}

type snapshot struct {
	start uint64
	bytes []byte
}

func (s snapshot) Read(address uint64, out []byte) bool {
	held := emu.Span{Start: s.start, Size: uint64(len(s.bytes))}.Holds(emu.Span{Start: address, Size: uint64(len(out))})
	if held {
		copy(out, s.bytes[address-s.start:])
	}
	return held
}

// inst returns a step's instruction, or the zero one for an arrival outside the code.
func (t *Trace) inst(step int) emu.Inst {
	if !t.Stub.Contains(t.Steps[step].PC) {
		return emu.Inst{}
	}
	offset := t.Offset(step)
	inst, known := t.insts[offset]
	if !known {
		inst.Inst = t.set.Decode(t.Stub.Code[offset:])
		t.insts[offset] = inst
	}
	return inst
}

// Register returns a register's value just before a step.
func (t *Trace) Register(step int, reg cpu.Reg) emu.Value {
	if write, ok := t.lastRegWrite(step, reg); ok {
		return write.Value
	}
	return t.Frame.Registers[reg]
}

func (t *Trace) lastRegWrite(step int, reg cpu.Reg) (emu.Change, bool) {
	writes := t.regWrites[reg]
	if n := sort.Search(len(writes), func(i int) bool { return int(writes[i].Step) >= step }); n > 0 {
		return writes[n-1], true
	}
	return emu.Change{}, false
}

// lastWrite returns the access that last wrote a byte before a step, or nil.
func (t *Trace) lastWrite(step int, address uint64) *emu.Access {
	history := t.memWrites[address/8]
	n := sort.Search(len(history), func(i int) bool { return int(t.Accesses[slices.Max(history[i][:])].Step) >= step })
	if n == 0 || history[n-1][address%8] < 0 {
		return nil
	}
	return &t.Accesses[history[n-1][address%8]]
}

// AccessesOf returns the accesses of one step.
func (r *Run) AccessesOf(step int) []emu.Access {
	return ofStep(r.Accesses, step, func(a emu.Access) uint32 { return a.Step })
}

// ChangesOf returns the registers that one step changed.
func (t *Trace) ChangesOf(step int) []emu.Change {
	return ofStep(t.Changes, step, func(c emu.Change) uint32 { return c.Step })
}

func ofStep[T any](log []T, step int, stepOf func(T) uint32) []T {
	from := func(step int) int {
		return sort.Search(len(log), func(i int) bool { return int(stepOf(log[i])) >= step })
	}
	return log[from(step):from(step+1)]
}
