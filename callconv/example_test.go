package callconv_test

import (
	"fmt"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/signature"
)

func ExampleTarget_ProbePlan() {
	sig := signature.MustParse("void sold(String item, int count, Long cents, double weight)")
	fmt.Print(callconv.X86().ProbePlan(sig))
	// Output:
	// receiver: ecx
	// 0 String: edx -> [sp+0]
	// 1 int: [sp+0] -> [sp+4]
	// 2 Long: [sp+4] -> [sp+8]
	// 3 double: xmm0 -> [sp+16]
}
