package golden_test

import (
	"flag"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/emitter"
	"github.com/stubcheck/stubcheck/golden"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

var update = flag.Bool("update", false, "rewrite the golden files of the corpus")

func TestCorpus(t *testing.T) {
	every := func(callconv.Target) bool { return true }
	sse := func(level callconv.SSE) func(*golden.Options) {
		return func(o *golden.Options) { o.Target.SSE = level }
	}
	is64Bit := func(t callconv.Target) bool { return t.WordSize() == 8 }
	cRegisters := func(n int) func(*golden.Options) {
		return func(o *golden.Options) { o.Target.C.Ints = o.Target.C.Ints[:n] }
	}
	nearAndFar := func(t callconv.Target, sig signature.Signature) (*stub.Stub, error) {
		return emitter.Fixed.EmitAt(emitter.Addresses{Base: 0x10000000, GetUTF: 0x10010000, ICMiss: 0x7f0000000000}, t, sig)
	}
	var used []string
	for _, c := range []struct {
		file    string
		applies func(callconv.Target) bool
		set     func(*golden.Options)
	}{
		{"types.txt", every, func(*golden.Options) {}},
		{"large-frame.txt", every, func(o *golden.Options) { o.Target.ShadowPages = 1 }},
		{"no-stack-bang.txt", every, func(o *golden.Options) { o.Target.ShadowPages = 0 }},
		{"no-compressed-oops.txt", callconv.Target.CanCompressOops, func(o *golden.Options) { o.Target.CompressedOops = false }},
		{"addresses.txt", is64Bit, func(o *golden.Options) { o.Generate = nearAndFar }},
		{"c-registers-0.txt", is64Bit, cRegisters(0)},
		{"c-registers-1.txt", is64Bit, cRegisters(1)},
		{"sse0.txt", callconv.Target.HasSSELevels, sse(callconv.SSE0)},
		{"sse1.txt", callconv.Target.HasSSELevels, sse(callconv.SSE1)},
		{"sse2.txt", callconv.Target.HasSSELevels, sse(callconv.SSE2)},
		{"original.txt", emitter.Original.AppliesTo, func(o *golden.Options) { o.Emitter, o.AllowFailing = emitter.Original, true }},
	} {
		path := filepath.Join("testdata", c.file)
		for _, target := range callconv.Targets() {
			if !c.applies(target) {
				continue
			}
			used = append(used, path, golden.Path(path, target.Name))
			options := golden.Options{Target: target, Mode: golden.Mode{Update: *update}}
			c.set(&options)
			t.Run(c.file+"/"+target.Name, func(t *testing.T) { golden.Test(t, path, options) })
		}
	}
	present, _ := filepath.Glob("testdata/*")
	for _, path := range present {
		if !slices.Contains(used, path) {
			t.Errorf("no case uses %s", path)
		}
	}
}
