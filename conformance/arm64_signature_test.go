//go:build conformance

package conformance

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/conformance/internal/instgen"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/machine/lift"
)

// The lifter's signatures are not qemu's, so only behaviour can agree: a pointer that one instruction has signed
// either comes back whole from a second, or does not. qemu spoils it where the lifter faults.

const (
	arm64SignatureMask = 0x7f << 48
	signatureRefused   = "signatures refused"
	signatureLucky     = "signatures that only qemu accepts"
)

func arm64IsSigned(pointer uint64) bool { return pointer&arm64SignatureMask != 0 }

func arm64Signs(mnemonic string) bool { return strings.HasPrefix(mnemonic, "pac") }

var arm64Checks = regexp.MustCompile(`^(aut|(ret|br|blr)a[ab])`).MatchString

func arm64UsesSignature(mnemonic string) bool {
	return arm64Signs(mnemonic) || arm64Checks(mnemonic) || strings.HasPrefix(mnemonic, "xpac")
}

func (b arm64Bench) sortSignatureKinds(kinds map[string][]uint32) (signers, checkers []uint32) {
	for _, name := range slices.Sorted(maps.Keys(kinds)) {
		switch words := kinds[name]; {
		case arm64Signs(b.mnemonic(words[0])):
			signers = append(signers, words...)
		case arm64Checks(b.mnemonic(words[0])):
			checkers = append(checkers, words...)
		}
	}
	return signers, checkers
}

// liftWithEachKey also reports whether any key makes the trial fault.
func (b arm64Bench) liftWithEachKey(trial *lifterTrial) (end lifted, faults bool) {
	for i := uint64(0); i < 64 && !faults; i += 2 {
		trial.slots[lift.PACKey] = i | i<<6
		end = b.liftConstants(trial)
		faults = len(end.faults) > 0
	}
	return end, faults
}

// trySignature pairs w with a partner, and half the time looks for one that suits it.
func (b arm64Bench) trySignature(name string, w uint32, signers, checkers []uint32) {
	trial := &lifterTrial{name: name, slots: b.drawSlots()}
	pointers := []uint64{b.Pointer(), b.Pointer()}
	for r := range cpu.ARM64.General().All() {
		trial.slots[lift.General(r)] = instgen.Pick(b.Generator, pointers...)
	}
	signs := arm64Signs(b.mnemonic(w))
	for tries := instgen.Pick(b.Generator, 1, 1000); tries > 0; tries-- {
		if trial.code = arm64Code(instgen.Pick(b.Generator, signers...), w); signs {
			trial.code = arm64Code(w, instgen.Pick(b.Generator, checkers...))
		}
		// A branch leaves its register signed. Anything else must have met the signature.
		if end, faults := b.liftWithEachKey(trial); !faults && (end.pc != trialStart+8 || !slices.ContainsFunc(end.slots[:32], arm64IsSigned)) {
			break
		}
	}
	trial.data = b.drawData() // only now, since each run copies it
	end, faults := b.liftWithEachKey(trial)
	if end.unmodelled {
		b.counts["declined"]++
		return
	}
	stop, actual := b.runNatively(trial, end.slots)
	spoiled := stop.PC != end.pc
	for s, value := range end.slots {
		if s < 32 && arm64IsSigned(value) {
			actual[s] = actual[s]&^arm64SignatureMask | value&arm64SignatureMask
		}
		spoiled = spoiled || actual[s] != value
	}
	switch {
	case faults && spoiled:
		b.counts[signatureRefused]++
	case faults:
		b.counts[signatureLucky]++
	case b.compare(trial, "on constants", end, stop, &actual):
		b.compare(trial, "on variables", b.lifter.run(trial, b.page(trial), true), stop, &actual)
		b.counts["signatures accepted"]++
		b.completed[name]++
	}
}

// checkSignatureLuck allows for the one wrong signature in 128 that happens to match.
func (b arm64Bench) checkSignatureLuck() {
	if refused, lucky := b.counts[signatureRefused], b.counts[signatureLucky]; refused == 0 || lucky > 8+refused/32 {
		b.t.Errorf("qemu refuses %d of the signatures that the lifter does, and accepts %d", refused, lucky)
	}
}
