package jvm

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

// Function is what a stub is wanted for: a method or, for a downcall or an upcall, a C prototype in its place.
type Function struct {
	Signature signature.Signature
	Prototype string
}

// NoStub is the error for one function that Java's linker cannot take. The others go on.
type NoStub struct{ error }

// linkBatchSize is lower than batchSize, since the linker takes milliseconds for each function.
const linkBatchSize = 250

// errnoMask stands for errno among the states that a downcall can capture.
const errnoMask = 1 << 2

// linkerArgs spare the linker from writing a class for each function. The stubs are the same.
var linkerArgs = []string{
	"-Djdk.internal.foreign.DowncallLinker.USE_SPEC=false", "-Djdk.internal.foreign.UpcallLinker.USE_SPEC=false", "-XX:TieredStopAtLevel=1",
}

// linked is one function, and what became of it.
type linked struct {
	Function
	call    *callconv.ForeignCall
	address uint64
	stub    *stub.Stub
	err     error
}

// CaptureFunctions is Capture for functions. A [NoStub] error does not end the sequence.
func (j *JVM) CaptureFunctions(ctx context.Context, functions iter.Seq[Function]) iter.Seq2[*stub.Stub, error] {
	if !IsForeign(j.kind) {
		return j.Capture(ctx, func(yield func(signature.Signature) bool) {
			functions(func(f Function) bool { return yield(f.Signature) })
		})
	}
	return func(yield func(*stub.Stub, error) bool) {
		for batch := range batches(functions, linkBatchSize) {
			all, err := j.link(ctx, batch)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, l := range all {
				if !yield(l.stub, l.err) {
					return
				}
			}
		}
	}
}

// link runs the JVM again if a collection meets the reading, which one that has just made much garbage may.
func (j *JVM) link(ctx context.Context, batch []Function) (all []linked, err error) {
	const attempts = 3
	var lack error
	for range attempts {
		err = j.run(ctx, linkerArgs, classFile(nil), func(agent *agentLink, ownArgs []string) (err error) {
			report, err := agent.readReport(j.library)
			if err != nil {
				return err
			}
			if lack = lacks(j.kind, j.platform.target().ISA, report.release()); lack == nil {
				all, err = j.interviewLinker(agent, report, batch, ownArgs)
			}
			return err
		})
		if !errors.Is(err, errCollected) {
			break
		}
	}
	return all, errors.Join(err, lack)
}

func (j *JVM) interviewLinker(agent *agentLink, report *report, batch []Function, ownArgs []string) ([]linked, error) {
	all, options := make([]linked, len(batch)), j.linkerOptions()
	for i, f := range batch {
		l := &all[i]
		l.Function = f
		if l.call, l.err = stub.NewForeignCall(j.platform.target(), f.Signature, f.Prototype); l.err == nil {
			answer, err := agent.ask(linkRequest, 0, linkText(j.kind, l.call.Func, options))
			if err != nil {
				return nil, err
			}
			if l.address = answer.a; l.address == 0 {
				l.err = fmt.Errorf("the linker refuses it: %.300s", answer.bytes)
			}
		}
		if l.err != nil {
			l.err = NoStub{fmt.Errorf("no %s stub: %w", j.kind, l.err)}
		}
	}
	before, err := agent.collections()
	if err != nil {
		return nil, err
	}
	vm := readHotSpot(newMemory(j.platform.target().ISA, agent), &report.symbols, report.release())
	description := describe(j.java, vm, report, ownArgs)
	builder := newStubBuilder(vm, report, description)
	for i := range all {
		if l := &all[i]; l.err == nil && vm.err == nil {
			l.stub = builder.finish(builder.buildForeign(j.kind, l, options, agent))
		}
	}
	switch after, err := agent.collections(); {
	case err != nil:
		return nil, err
	case after != before:
		return nil, errCollected
	case vm.err != nil:
		return nil, vm.err
	}
	j.description = description
	return all, nil
}

func (j *JVM) linkerOptions() stub.LinkerOptions {
	if j.kind == stub.Upcall {
		return stub.LinkerOptions{}
	}
	return j.linker
}

// blobAt returns the header of the blob whose code starts at an address, and the size of that code.
func (vm *hotSpot) blobAt(code uint64) (blob uint64, size int) {
	const mostHeader = 512
	start, end := vm.field("CodeBlob::_code_offset"), vm.field("CodeBlob::_data_offset")
	for offset := vm.size("CodeBlob"); offset <= mostHeader && vm.err == nil; offset += vm.wordSize() {
		blob = code - uint64(offset)
		if size = vm.int32(blob+end) - offset; vm.int32(blob+start) == offset && size > 0 && offset+size <= vm.int32(blob+vm.field("CodeBlob::_size")) {
			return blob, size
		}
	}
	vm.lacks("the header of a foreign function's stub")
	return 0, 0
}

func (b *stubBuilder) buildForeign(kind stub.Kind, l *linked, options stub.LinkerOptions, agent *agentLink) *stub.Stub {
	blob, size := b.vm.blobAt(l.address)
	s := b.newStub(kind, l.call.Signature, l.address, b.vm.bytes(l.address, size))
	s.Foreign = &stub.ForeignData{Prototype: l.Prototype, LinkerOptions: options}
	if options.CaptureCallState {
		s.Foreign.StateMask = errnoMask
	}
	if kind == stub.Upcall {
		s.Foreign.Upcall, s.JNI.RestoredFPControl = b.vm.upcallFacts(blob, agent), 0
		return s
	}
	words, complete := b.vm.frame(blob)
	s.FrameWords, s.FrameComplete, s.JNI.OopMaps = &words, &complete, b.vm.oopMaps(blob)
	return s
}

// upcallFacts reads what the JVM keeps in the stub's header. The handle is in no table, and lies just before the offset.
func (vm *hotSpot) upcallFacts(blob uint64, agent *agentLink) *stub.UpcallData {
	offset := blob + vm.field("UpcallStub::_frame_data_offset")
	u := &stub.UpcallData{
		Handle: stub.HexWord(vm.word(offset - uint64(vm.wordSize()))), RecordOffset: vm.int32(offset), RecordSize: vm.size("UpcallStub::FrameData"),
		CompiledEntry: vm.offset("Method::_from_compiled_entry"),
	}
	if vm.isa == cpu.AMD64 && vm.hasSymbols() {
		u.FPControl = vm.standardMXCSR()
	}
	if vm.err == nil {
		var answer record
		answer, vm.err = agent.ask(resultTypeRequest, uint64(u.Handle), "")
		u.ReturnsPointer = string(answer.bytes) == "long"
	}
	return u
}
