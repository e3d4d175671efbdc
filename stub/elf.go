package stub

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/internal/program/link"
	"github.com/stubcheck/stubcheck/signature"
)

// ELFOptions holds what an object file cannot say for itself.
type ELFOptions struct {
	Signature signature.Signature
	// Target must have the object's instruction set. The zero value stands for the first known target that has,
	// or for x86-64-win if the object is COFF.
	Target callconv.Target
	// Func names the function to take. By default it is the code that holds the label verified_entry:
	// in an object, all of its section.
	Func string
	// Base is the address of the code; 0 stands for DefaultBase.
	Base uint64
	// Symbols gives routines their addresses. Unless named here, get_utf and ic_miss
	// go on the page after the code, where even arm64's conditional branches reach them.
	Symbols map[Symbol]uint64
}

// ReadELF links a probe wrapper from an ELF, COFF or Mach-O object, or from an archive, a program or a library.
// The code starts with the unverified entry, and the labels verified_entry, patch_offset and, optionally,
// frame_complete give the offsets. Constants that the code refers to follow it in the stub's Code. Errors start with name.
func ReadELF(name string, r io.Reader, opts ELFOptions) (*Stub, error) {
	s, err := linkProbe(r, opts)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return s, nil
}

func linkProbe(r io.Reader, opts ELFOptions) (*Stub, error) {
	file, err := link.Read("", r)
	if err != nil {
		return nil, err
	}
	if isa := file.Objects[0].ISA; !hasProbeWrappers(isa) {
		return nil, fmt.Errorf("the object holds %v code, for which there are no probe wrappers; give a bridge's conventions with --from and --to", isa)
	}
	request := link.Request{Func: opts.Func, ISA: opts.Target.ISA, Base: opts.Base, Symbols: rekey[string](opts.Symbols)}
	f, err := file.Labelled("verified_entry", []string{string(GetUTF), string(ICMiss)}, request)
	if err != nil {
		return nil, err
	}
	if f.Entry != 0 {
		return nil, errors.New("a short jump needs code or data to lie before this function's entry; give it its own section")
	}
	s := &Stub{Kind: DTrace, Signature: opts.Signature}
	s.take(&Origin{function: f})
	var targetErr, entryErr, patchErr error
	s.Target, targetErr = chooseTarget(f, opts.Target)
	s.VerifiedEntry, entryErr = f.Label("verified_entry")
	s.PatchOffset, patchErr = f.Label("patch_offset")
	complete, err := f.Label("frame_complete")
	if err == nil {
		s.FrameComplete = &complete
	} else if errors.Is(err, link.ErrNoLabel) {
		err = nil
	}
	if err := cmp.Or(targetErr, entryErr, patchErr, err); err != nil {
		return nil, err
	}
	if err := s.Validate(); err != nil {
		return nil, err
	}
	return s, nil
}

func chooseTarget(f *link.Function, wanted callconv.Target) (callconv.Target, error) {
	if wanted.ISA == f.ISA {
		return wanted, nil
	}
	usual := callconv.UsualTarget(f.ISA, f.Format == link.COFF)
	if wanted.ISA != 0 {
		return wanted, fmt.Errorf("the object holds %s code, but the target is %s", usual.Name, wanted.Name)
	}
	return usual, nil
}
