//go:build conformance

package native

import (
	"bytes"
	"slices"
	"syscall"

	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

const (
	// maxStops ends a loop through get_utf or the probe, in which the time limit starts afresh.
	maxStops = 10_000
	// scribbled is how much of the stack below SP a callee or a trap handler destroys.
	scribbled = 1024
)

// run is a frame in progress.
type run struct {
	*judge
	frame
	stack         *Region
	entry         Registers // as the stub got them
	returnAddress uint64
	ownedEnd      uint64 // the end of the incoming stack arguments
	callers       []byte // the stack from there on, as it was
	lowestSP      uint64
	probes        int
	touches       []touch
}

// run reports whether the frame ran to an end that the contract knows.
func (j *judge) run(f frame, trapped bool) bool {
	r := &run{judge: j, frame: f, stack: j.stacks[f.stackIndex]}
	r.setUp()
	if f.guarded {
		r.protectStack(NoAccess)
		defer r.protectStack(ReadWrite)
	}
	probe := j.stub.Base + uint64(j.stub.PatchOffset)
	regs := r.entry
	for range maxStops {
		stop := j.Resume(regs)
		regs = stop.Registers
		r.lowestSP = min(r.lowestSP, r.spOf(&regs))
		switch {
		case trapped && stop.Signal == syscall.SIGTRAP && stop.PC == probe+j.pastTrap:
			r.atProbe(&regs)
			regs.PC = probe + uint64(len(j.trap))
		case stop.PC == r.returnAddress:
			r.atReturn(&regs, trapped)
			return true
		case r.isAt(stop, stub.ICMiss):
			r.atMiss(&regs)
			return true
		case r.isAt(stop, stub.GetUTF):
			r.getUTF(&regs)
		case !r.openPage(stop):
			j.breach("completion", "%v at offset %d, address %#x", stop.Signal, int64(stop.PC-j.stub.Base), stop.Address)
			return false
		}
	}
	j.breach("completion", "it is still running after %d calls and probes", maxStops)
	return false
}

func (r *run) isAt(stop Stop, routine stub.Symbol) bool {
	address, ok := r.stub.Symbols[routine]
	return ok && stop.PC == address
}

func (r *run) spOf(regs *Registers) uint64 { return regs.General[r.stackPointer] }

// pushed returns how many bytes a call puts on the stack.
func (r *run) pushed() uint64 {
	if r.link == none {
		return uint64(r.word)
	}
	return 0
}

// returnAddressOf applies to a routine that has just been entered.
func (r *run) returnAddressOf(regs *Registers) uint64 {
	if r.link == none {
		return r.stack.Load(r.spOf(regs), r.word)
	}
	return regs.General[r.link]
}

// read returns the low size bytes of a place, whose stack offsets count from sp.
func (r *run) read(regs *Registers, sp uint64, p place, size int) uint64 {
	switch p.storage {
	case inGeneral:
		return lowBytes(regs.General[p.at], size)
	case inVector:
		return lowBytes(regs.Vector[p.at][0], size)
	}
	return r.stack.Load(sp+uint64(p.at), size)
}

// argument returns what the caller passes, and how many of its bytes count.
func (r *run) argument(i int) (bits uint64, size int) {
	switch k := r.kinds[i]; {
	case k.IsPrimitive():
		size = max(k.Size(), 4)
		return lowBytes(widen(k, r.values[i].Bits), size), size
	case r.values[i].Null:
		return 0, r.word
	}
	return r.objects[i], r.word
}

func (r *run) junkWord() uint64 { return r.junk.word(r.rng) }

// destroy fills with junk the status flags and every register that is not SP or to be kept.
func (r *run) destroy(regs *Registers, keep, keepVectors []int) {
	for n := range regs.General {
		if n != r.stackPointer && !slices.Contains(keep, n) {
			regs.General[n] = lowBytes(r.junkWord(), r.word)
		}
		for half := range 2 {
			if half >= r.savedHalves || !slices.Contains(keepVectors, n) {
				regs.Vector[n][half] = r.junkWord()
			}
		}
	}
	regs.Flags = regs.Flags&^r.statusBits | r.junkWord()&r.statusBits
}

// scribble destroys the stack just below address.
func (r *run) scribble(address uint64, size int) {
	copy(r.stack.From(address-uint64(size)), r.junk.bytes(r.rng, size))
}

func (r *run) setUp() {
	regs := &r.entry
	*regs = r.Initial
	r.destroy(regs, nil, nil)
	copy(r.stack.Bytes, r.junkBytes[r.junk])

	r.ownedEnd = r.callerSP
	for i, p := range r.java {
		bits, size := r.argument(i)
		bits |= r.junkWord() << (8 * size)
		switch p.storage {
		case inGeneral:
			regs.General[p.at] = lowBytes(bits, r.word)
		case inVector:
			regs.Vector[p.at][0] = bits
		case onStack:
			r.stack.Store(r.callerSP+uint64(p.at), size, bits)
			r.ownedEnd = max(r.ownedEnd, r.callerSP+uint64(p.at+max(size, r.word)))
		}
		if r.kinds[i].IsReference() && !r.values[i].Null {
			r.allocate(r.frame, i)
		}
	}
	r.callers = slices.Clone(r.stack.From(r.ownedEnd))

	if r.thread != none {
		regs.General[r.thread] = r.addresses.thread
	}
	if r.heapBase != none {
		regs.General[r.heapBase] = 0
	}
	regs.PC = r.stub.Base + uint64(r.stub.VerifiedEntry)
	if r.unverified {
		regs.PC, regs.General[r.expectedClass] = r.stub.Base, r.expected
	}
	r.lowestSP, r.returnAddress = r.callerSP-r.pushed(), pick(r.rng, r.addresses.unmapped)
	regs.General[r.stackPointer] = r.lowestSP
	if r.link == none {
		r.stack.Store(r.lowestSP, r.word, r.returnAddress)
	} else {
		regs.General[r.link] = r.returnAddress
	}
}

// owns reports whether size bytes at address lie between floor and the end of the incoming arguments.
func (r *run) owns(floor, address uint64, size int) bool {
	return floor <= address && address <= r.ownedEnd-uint64(size)
}

func (r *run) getUTF(regs *Registers) {
	sp, back := r.spOf(regs)+r.pushed(), r.returnAddressOf(regs)
	places, calleeOwns := r.assignC([]int{r.word, r.word})
	object, buffer := r.read(regs, sp, places[0], r.word), r.read(regs, sp, places[1], r.word)
	i := slices.Index(r.objects, object)
	if sp%16 != 0 || regs.Flags&r.direction != 0 {
		r.breach("call", "get_utf is called with SP %#x and flags %#x", sp, regs.Flags)
	}
	if i < 0 || r.kinds[i] != signature.String || r.values[i].Null || !r.owns(sp, buffer, bufferSize) {
		r.breach("call", "get_utf is given the String %#x and the buffer %#x, with SP %#x", object, buffer, sp)
	} else {
		copy(r.stack.From(buffer), modifiedUTF8(r.values[i].Text))
	}
	r.scribble(sp+uint64(calleeOwns), calleeOwns+scribbled)
	r.destroy(regs, r.calleeSaved, r.savedVectors)
	regs.PC, regs.General[r.stackPointer] = back, sp
}

func (r *run) atProbe(regs *Registers) {
	r.probes++
	sp := r.spOf(regs)
	r.scribble(sp-r.redZone, scribbled)

	kinds, values := r.kinds[r.receivers:], r.values[r.receivers:]
	sizes := make([]int, len(kinds))
	for i, k := range kinds {
		sizes[i] = max(k.Unboxed().Size(), r.word)
	}
	places, _ := r.assignC(sizes)
	for i, k := range kinds {
		got, want := r.read(regs, sp, places[i], sizes[i]), lowBytes(widen(k.Unboxed(), values[i].Bits), sizes[i])
		if values[i].Null {
			want = 0
		}
		switch {
		case k == signature.String && !values[i].Null:
			text := modifiedUTF8(values[i].Text)
			if !r.owns(sp-r.redZone, got, len(text)) || !bytes.HasPrefix(r.stack.From(got), text) {
				r.breach("string", "argument %d, %#x, does not lead to its %d bytes in the frame at %#x", i, got, len(text), sp)
			}
		case k == signature.String && got != 0:
			r.breach("string", "argument %d is %#x for null", i, got)
		case got != want:
			r.breach("argument", "argument %d is %#x, not %#x", i, got, want)
		}
	}
	r.checkFrame(regs)
	r.checkBang(sp)
}

func (r *run) checkFrame(regs *Registers) {
	size, fp := r.callerSP-r.spOf(regs), regs.General[r.framePointer]
	if words := r.stub.FrameWords; words != nil && size != uint64(*words*r.word) {
		r.breach("frame", "the frame has %d bytes, not %d words", size, *words)
	}
	linked := r.stack.Load(fp, r.word) == r.entry.General[r.framePointer] && r.stack.Load(fp+uint64(r.word), r.word) == r.returnAddress
	if r.stub.FrameComplete != nil && !linked {
		r.breach("frame", "FP, %#x, does not lead to the caller's FP and return address", fp)
	}
}

func (r *run) atReturn(regs *Registers, trapped bool) {
	if r.misses() {
		r.breach("class-check", "class %#x passes for %#x", r.class, r.expected)
	} else if trapped && r.probes != 1 {
		r.breach("probe", "the probe fires %d times", r.probes)
	}
	r.checkSurvivors("preserved", regs, r.callerSP)
	// Only the probe is sure to show how large the frame is.
	if deepest := r.lowestSP - r.pushed() - r.shadow - pageSize; r.probes > 0 {
		below := len(r.stack.Bytes) - len(r.stack.From(deepest))
		if below < len(r.stack.Bytes) && !bytes.Equal(r.stack.Bytes[:below], r.junkBytes[r.junk][:below]) {
			r.breach("memory", "it writes deeper than a bang may")
		}
	}
}

func (r *run) atMiss(regs *Registers) {
	if !r.misses() || r.probes > 0 {
		r.breach("class-check", "it reaches ic_miss after %d probes, with class %#x for %#x", r.probes, r.class, r.expected)
	}
	if regs.General[r.expectedClass] != r.expected || r.returnAddressOf(regs) != r.returnAddress {
		r.breach("class-check", "the expected class or the return address is lost at ic_miss")
	}
	for i, p := range r.java {
		if want, size := r.argument(i); r.read(regs, r.callerSP, p, size) != want {
			r.breach("class-check", "argument %d is lost at ic_miss", i-r.receivers)
		}
	}
	r.checkSurvivors("class-check", regs, r.spOf(&r.entry))
}

// checkSurvivors holds at both ways out of the wrapper, since ic_miss goes on to return to the same caller.
func (r *run) checkSurvivors(check string, regs *Registers, sp uint64) {
	if r.spOf(regs) != sp {
		r.breach(check, "SP is %#x, not %#x", r.spOf(regs), sp)
	}
	for _, n := range r.survivors(r.machine) {
		if regs.General[n] != r.entry.General[n] {
			r.breach(check, "register %d is %#x, not %#x", n, regs.General[n], r.entry.General[n])
		}
	}
	if regs.Flags&r.direction != 0 || (regs.FPControl^r.entry.FPControl)&^r.fpStatus != 0 {
		r.breach(check, "the flags are %#x and the floating-point controls %#x", regs.Flags, regs.FPControl)
	}
	if !bytes.Equal(r.stack.From(r.ownedEnd), r.callers) {
		r.breach("memory", "it writes to its caller's frame")
	}
}
