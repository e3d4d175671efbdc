package golden_test

import (
	"fmt"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/emitter"
	"github.com/stubcheck/stubcheck/golden"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

// printer stands in for a test's *testing.T.
type printer struct{}

func (printer) Helper()                           {}
func (printer) Errorf(format string, args ...any) { fmt.Printf(format+"\n", args...) }

// A generator whose frames no longer declare their size still passes, but the golden file shows the change.
func ExampleTest() {
	var t printer
	generate := func(target callconv.Target, sig signature.Signature) (*stub.Stub, error) {
		s, err := emitter.Emit(target, sig)
		if err == nil {
			s.FrameWords = nil
		}
		return s, err
	}
	golden.Test(t, "testdata/sse2.txt", golden.Options{Target: callconv.X86(), Generate: generate})
	// Output:
	// testdata/sse2.txt.x86-32.golden differs (-recorded +now); set Update to accept this:
	//   stub static void mixed(float, float, double, int)
	//     ...
	//     arg 1 float: [sp+0] -> [sp+4]
	//     arg 2 double: xmm0 -> [sp+8]
	//     arg 3 int: ecx -> [sp+16]
	// -   frame_words 8
	//     verified_entry 16, frame_complete 29, patch_offset 51
	//     | 3b4104           ;    0  cmp eax, dword [ecx+0x4]             ; class check
	//     | 0f8407000000     ;    3  jz @16
}
