package stub

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/stubcheck/stubcheck/signature"
)

// Validate reports what makes s bad input, as opposed to a stub that misbehaves.
func (s *Stub) Validate() error {
	if _, err := parseKind(string(s.Kind)); err != nil {
		return err
	}
	return forms[s.Kind].validate(s)
}

func (s *Stub) validateCode() error {
	limit := addressLimit(s.ISA())
	switch {
	case len(s.Code) == 0:
		return errors.New("there is no code")
	case len(s.Code) > MaxCodeSize:
		return fmt.Errorf("the code has %d bytes; the limit is %d (1 MiB)", len(s.Code), MaxCodeSize)
	case s.Base > limit-uint64(len(s.Code)):
		return fmt.Errorf("code at base %#x does not fit below %#x, where addresses end on %s", s.Base, limit, s.TargetName())
	case len(s.Symbols) > MaxSymbols:
		return fmt.Errorf("there are %d symbols; the limit is %d", len(s.Symbols), MaxSymbols)
	}
	return cmp.Or(s.validateData(), s.validateSymbols(limit))
}

// validateWrapper is for the kinds that serve a Java method.
func (s *Stub) validateWrapper(own []*part) error {
	if err := s.Target.Validate(); err != nil {
		return err
	}
	if err := s.validateCode(); err != nil {
		return err
	}
	switch {
	case s.Bridge != nil:
		return fmt.Errorf("a stub of kind %s has no Bridge", s.Kind)
	case s.Signature.Slots() > signature.MaxSlots:
		return fmt.Errorf("the signature has %d parameter slots; the limit is %d", s.Signature.Slots(), signature.MaxSlots)
	case s.FrameWords != nil && *s.FrameWords < 0:
		return fmt.Errorf("frame_words is negative (%d)", *s.FrameWords)
	}
	for _, field := range []struct {
		name   string
		offset *int
	}{{"verified_entry", &s.VerifiedEntry}, {"patch_offset", &s.PatchOffset}, {"frame_complete", s.FrameComplete}} {
		if field.offset != nil && (*field.offset < 0 || *field.offset >= len(s.Code)) {
			return fmt.Errorf("%s %d is outside the code, which has %d bytes", field.name, *field.offset, len(s.Code))
		}
	}
	return s.validateParts(own)
}

func (s *Stub) validateSymbols(limit uint64) error {
	owners := make(map[uint64]Symbol, len(s.Symbols))
	for _, name := range slices.Sorted(maps.Keys(s.Symbols)) {
		address := s.Symbols[name]
		other, taken := owners[address]
		switch {
		case address >= limit:
			return fmt.Errorf("symbol %.200q at %#x is not below %#x, where addresses end on %s", name, address, limit, s.TargetName())
		case s.Contains(address):
			return fmt.Errorf("symbol %.200q at %#x lies inside the code", name, address)
		case taken:
			return fmt.Errorf("symbols %.200q and %.200q share the address %#x", other, name, address)
		}
		owners[address] = name
	}
	return nil
}
