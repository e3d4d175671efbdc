package verify_test

import (
	"io"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/internal/output/explain"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/verify"
)

// FuzzCode holds that any bytes get a verdict that can be explained, and leave the next stub's alone.
func FuzzCode(f *testing.F) {
	targets := callconv.Targets()
	for i, target := range targets {
		s := emit(target, mixed)
		f.Add(uint8(i), s.Code, uint16(s.VerifiedEntry), uint16(s.PatchOffset), uint16(*s.FrameComplete))
		f.Add(uint8(i), []byte("\x0f\x1f\x44\x00\x00\x54\x5c\x90\xff\xe4\xc9\xc3"), uint16(0), uint16(7), uint16(1))
	}
	v := newVerifier(f, verify.Options{})
	f.Fuzz(func(t *testing.T, which uint8, code []byte, entry, patch, complete uint16) {
		if len(code) == 0 {
			return
		}
		good := emit(targets[int(which)%len(targets)], mixed)
		s := *good
		s.Code, s.Notes = code, nil
		s.VerifiedEntry, s.PatchOffset, s.FrameComplete = int(entry)%len(code), int(patch)%len(code), new(int(complete)%len(code))
		trace, err := v.Trace(&s, signature.Pin{})
		if err != nil {
			t.Fatal(err)
		}
		if r := trace.Result; (r.Status == verify.Fail) != (len(r.Findings) > 0) || r.Status == verify.Unsupported && r.Reason == "" {
			t.Errorf("%+v", r)
		}
		if trace.Result.Status == verify.Pass && (trace.Handover == nil || trace.Outcome != verify.Returned) {
			t.Error("it passes without reaching the probe and returning")
		}
		if strings.Contains(trace.Result.Reason, "disagree") {
			t.Error(trace.Result.Reason)
		}
		if err := new(explain.View).Show(t.Context(), io.Discard, trace); err != nil {
			t.Error(err)
		}
		if r := must(v.Verify(good)); r.Status != verify.Pass {
			t.Errorf("the next stub: %v", r.Findings)
		}
	})
}
