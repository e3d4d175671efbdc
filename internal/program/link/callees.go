package link

import (
	"slices"
	"strings"
	"sync"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/machine/lift"
	"github.com/stubcheck/stubcheck/internal/machine/term"
	"github.com/stubcheck/stubcheck/internal/program/image"
	"github.com/stubcheck/stubcheck/internal/program/objfile"
)

// calleeFinder finds the functions that a linked function refers to, which no relocation says any more.
// It runs each instruction once in the lifter, with the sample's addresses, and notes the constants that come out.
// It only proposes a target, so it may overlook one. It is its own lift.Bus.
type calleeFinder struct {
	*linker
	*workspace
	image *image.Image
	view  *view

	stack   map[term.Term]term.Term // all that was stored, by address
	seen    map[image.Address]bool
	pending []calleeState
	inCall  bool // the instruction in hand is a call
}

type calleeState struct {
	pc  image.Address
	cpu lift.State
}

// workspace is what costs more to make than a search does to run, so searches share it.
type workspace struct {
	*term.Arena
	decoders map[cpu.ISA]*lift.Decoder
}

var workspaces = sync.Pool{New: func() any { return &workspace{term.New(), map[cpu.ISA]*lift.Decoder{}} }}

// No linker's stub is longer.
const longestStub = 8

func (l *linker) findCallees(im *image.Image, v *view) {
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	if w.Reset(); w.decoders[im.ISA] == nil {
		w.decoders[im.ISA] = lift.NewDecoder(im.ISA)
	}
	f := &calleeFinder{linker: l, workspace: w, image: im, view: v, stack: map[term.Term]term.Term{}, seen: map[image.Address]bool{}}
	start := calleeState{pc: v.placeOf(l.function.Section, l.function.Value).Address}
	start.cpu.Start(f.Arena, im.ISA)
	for reg := range im.ISA.General().All() {
		start.cpu.Set(f.Arena, lift.General(reg), f.Var(8*im.ISA.WordSize()))
	}
	for f.pending = append(f.pending, start); len(f.pending) > 0 && len(f.seen) < maxSteps; {
		state := f.pending[len(f.pending)-1]
		f.pending = f.pending[:len(f.pending)-1]
		if !f.seen[state.pc] && im.IsCode(state.pc) {
			f.seen[state.pc] = true
			f.visit(state)
		}
	}
}

// run runs one instruction. It returns where that leads, if this is known.
func (f *calleeFinder) run(state *calleeState) (inst *lift.Inst, known bool) {
	inst, pc := f.decoders[f.image.ISA].Decode(f.image.Instruction(state.pc)), uint64(state.pc)
	next := pc + uint64(inst.Len)
	known, f.inCall = inst.Class == disasm.Untrusted, inst.Flow == disasm.Call
	if inst.Modelled() {
		next, known = f.Value(inst.Execute(f.Arena, &state.cpu, f, pc))
	}
	if inst.HasDirectTarget() {
		next, known = pc+uint64(inst.Rel), true
	}
	state.pc = image.Address(f.image.ISA.Wrap(next))
	return inst, known
}

func (f *calleeFinder) visit(state calleeState) {
	after := state
	inst, known := f.run(&after)
	state.pc += image.Address(inst.Len)
	if inst.Flow == disasm.Next {
		if after.pc = state.pc; known || inst.Modelled() {
			f.goOn(after)
		}
		return
	}
	if inst.Flow == disasm.Call || inst.Flow == disasm.Jump {
		for reg := range f.image.ISA.General().All() {
			if reg != inst.TargetReg || inst.TargetOffset == 0 { // or else it holds only a part of an address
				f.noteValue(state.cpu.Get(f.Arena, lift.General(reg)))
			}
		}
	}
	callee := ""
	target, isOwn := after, known && f.isOwn(after.pc) && (inst.Flow != disasm.Call || after.pc == state.pc || f.function.Size != 0)
	if known && !isOwn {
		target = f.throughStubs(after)
		if isOwn = inst.Flow == disasm.Call && target.pc == state.pc; !isOwn { // a thunk that gives i386 code its address comes back
			callee = f.note(target.pc, true)
		}
	}
	// What follows a jump through a table may be one of its cases.
	if isTable := inst.Flow == disasm.Jump && !known; inst.Flow == disasm.Branch || (inst.Flow == disasm.Call && !neverReturns(callee) || isTable) && f.isOwn(state.pc) {
		f.goOn(state)
	}
	if isOwn {
		f.pending = append(f.pending, target)
	}
}

// goOn goes to the next instruction, which may be the first of another function.
func (f *calleeFinder) goOn(state calleeState) {
	if f.isOwn(state.pc) {
		f.pending = append(f.pending, state)
	} else {
		f.note(state.pc, false)
	}
}

// isOwn reports whether code belongs to the function or to one of its cold parts.
func (f *calleeFinder) isOwn(at image.Address) bool {
	in := f.view.partAt(at)
	if in == nil || in.section == nil {
		return false
	}
	offset := uint64(at - in.start)
	holder := covering(in.section, offset)
	return f.main.holds(in.section, offset) || holder != nil && isPart(holder.Name) && !strings.Contains(holder.Name, pcThunkName)
}

// throughStubs runs any code at state.pc that a linker made to lead elsewhere.
func (f *calleeFinder) throughStubs(state calleeState) calleeState {
	in := f.view.partAt(state.pc)
	if !f.image.IsCode(state.pc) || in.object != f.object {
		return state
	}
	if s := symbolAt(in.section, uint64(state.pc-in.start)); s != nil && !in.section.HoldsStubs && !isPart(s.Name) {
		return state
	}
	for through, count := state, 0; count < longestStub && f.image.IsCode(through.pc); count++ {
		switch inst, known := f.run(&through); {
		case known && inst.Flow == disasm.Next:
		case known && inst.Via != disasm.Direct && inst.Flow != disasm.Call:
			return through
		default:
			return state
		}
	}
	return state
}

// note makes a candidate of the function at an address, if there is one, and returns its name. One that is called needs no symbol.
func (f *calleeFinder) note(at image.Address, isCalled bool) string {
	s := f.view.symbolAt(at, f.file)
	if in := f.view.partAt(at); s == nil && isCalled && f.image.IsCode(at) {
		s = nameFor(in.section, uint64(at-in.start))
	}
	if s == nil || f.isOwn(at) {
		return ""
	}
	f.mention(s.Name)
	f.callees[s.Name] = s
	return s.Name
}

// noteValue is for a word that the code passes on or keeps.
func (f *calleeFinder) noteValue(word term.Term) {
	if value, constant := f.Value(word); constant && !f.isOwn(image.Address(value)) {
		state := calleeState{pc: image.Address(value)}
		if in := f.view.partAt(state.pc); in != nil && in.section != nil && in.section.HoldsStubs {
			state.cpu.Start(f.Arena, f.image.ISA)
			state = f.throughStubs(state)
		}
		f.note(state.pc, false)
	}
}

func (f *calleeFinder) Load(address term.Term, size int, _ lift.Order) term.Term {
	if stored := f.stack[address]; stored != term.None && f.Width(stored) == 8*size {
		return stored
	}
	value, constant := f.Value(address)
	if at := f.image.Ref(image.Address(value)); constant && at.Module != nil {
		if contents, problem := f.image.ContentsOf(at.Module, at.Address, size); contents == image.Constant && problem == nil {
			bytes := make([]byte, size)
			f.image.Read(at.Module, nil, at.Address, bytes)
			return f.Bytes(bytes)
		}
	}
	return f.Var(8 * size)
}

func (f *calleeFinder) Store(address, value term.Term, _ lift.Order) {
	f.stack[address] = value
	if !f.inCall { // a call that never returns may push the address of the next function
		f.noteValue(value)
	}
}

func (*calleeFinder) Fence(lift.Order)             {}
func (*calleeFinder) Fault(term.Term, lift.Fault)  {}
func (*calleeFinder) Unmodelled(term.Term, string) {}
func (*calleeFinder) Decide(term.Term) bool        { return true }

// symbolAt returns the function that starts at an address, or nil. Of several names, it prefers one by which the first file imports it.
func (p *program) symbolAt(at image.Address, first *File) *objfile.Symbol {
	in := p.partAt(at)
	switch {
	case in == nil:
	case in.lacking != nil:
		if o := p.outsideAt(in, at); o != nil && o.Start == at {
			return o.symbol
		}
	case in.section != nil && in.section.Executable:
		offset := uint64(at - in.start)
		for _, s := range in.section.SymbolsAt(offset) {
			if p.fileOf[in.object] != first && slices.ContainsFunc(first.spelled[s.Name], func(own *objfile.Symbol) bool { return own.Kind == objfile.Undefined }) {
				return s
			}
		}
		if s := symbolAt(in.section, offset); s != nil && s.Entry {
			return s
		}
	}
	for name, stated := range p.stated.symbols {
		if image.Address(stated) == at {
			return &objfile.Symbol{Name: name, Kind: objfile.Undefined}
		}
	}
	return nil
}
