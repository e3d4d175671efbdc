package input

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

// readSingle reads the one stub of an object or of bare code, which flags describe.
func (r *reader) readSingle(src *source, build func(*source, signature.Signature) (*stub.Stub, error)) {
	sig, pin, err := signature.Parse(r.Signature)
	if err != nil {
		r.fail(fmt.Errorf("--signature: %w", err))
		return
	}
	s, err := build(src, sig)
	if err != nil {
		r.fail(err)
		return
	}
	s.FrameWords = r.FrameWords
	if s.Target, err = r.apply(s.Target); err == nil {
		err = s.Validate()
	}
	if err != nil {
		r.fail(src.fail(err))
		return
	}
	unpinned := r.Options
	unpinned.Signature = sig.String()
	item := stubItem(src.pos(), s, slices.Concat(src.args, unpinned.stubFlags().words()))
	item.Pin = pin
	r.add(src, item)
}

func (r *reader) linkObject(src *source, sig signature.Signature) (*stub.Stub, error) {
	opts := stub.ELFOptions{Signature: sig, Func: r.Func, Symbols: r.Symbols}
	if r.Target != "" {
		targets, _ := r.targets() // validated
		opts.Target = targets[0]
	}
	if r.Base != nil {
		if opts.Base = *r.Base; opts.Base == 0 {
			return nil, src.fail(errors.New("an object cannot be linked at --base 0"))
		}
	}
	return stub.ReadELF(src.pos().String(), src.in, opts)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (r *reader) readCode() {
	src := textSource("--code", r.Code)
	if exists(r.Code) || r.Code == stdinPath {
		var err error
		if src, err = openSource(r.Code); err != nil {
			r.fail(err)
			return
		}
		defer src.close()
		src.args = []string{"--code", r.Code}
	}
	if err := r.admit(BareCode); err != nil {
		r.fail(src.fail(err))
		return
	}
	r.readSingle(src, r.describeCode)
}

func (r *reader) describeCode(src *source, sig signature.Signature) (*stub.Stub, error) {
	code, err := src.code()
	switch {
	case err != nil:
		return nil, src.fail(err)
	case r.PatchOffset == nil:
		return nil, src.fail(errors.New("bare code needs --patch-offset, the offset of the probe's nop"))
	case r.VerifiedEntry == nil && !sig.Static:
		return nil, src.fail(errors.New("an instance method needs --verified-entry, the offset after its class check"))
	}
	targets, _ := r.targets() // validated
	s := &stub.Stub{
		Kind: stub.DTrace, Target: targets[0], Signature: sig, Base: stub.DefaultBase, Code: code,
		PatchOffset: *r.PatchOffset, FrameComplete: r.FrameComplete, Symbols: map[stub.Symbol]uint64{},
	}
	if r.Base != nil {
		s.Base = *r.Base
	}
	if r.VerifiedEntry != nil {
		s.VerifiedEntry = *r.VerifiedEntry
	}
	taken := slices.Collect(maps.Values(r.Symbols))
	for name, address := range stub.DefaultSymbols() {
		if !s.Contains(address) && !slices.Contains(taken, address) {
			s.Symbols[name] = address
		}
	}
	maps.Copy(s.Symbols, r.Symbols)
	return s, nil
}

// maxCodeText is past the hex reader's limit, so that it is the one to refuse.
const maxCodeText = 16*stub.MaxCodeSize + 1

// code reads hex or, from a file that is not text, the bytes themselves.
func (s *source) code() ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(s.in, maxCodeText))
	if err != nil {
		return nil, err
	}
	code, err := stub.ReadHex(bytes.NewReader(data))
	switch {
	case err == nil:
		return code, nil
	case s.file == nil:
		return nil, fmt.Errorf("%.40q is neither a file nor hex: %w", data, err)
	case bytes.HasPrefix(data, []byte(elf.ELFMAG)):
		return nil, errors.New("this is an ELF object; give it without --code")
	case isText(data):
		return nil, err
	}
	return data, nil
}

func isText(data []byte) bool {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return err == nil && utf8.Valid(decoded) && !strings.ContainsRune(string(decoded), 0)
}
