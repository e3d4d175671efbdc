package lift

import (
	"strings"

	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/text"
)

// x86Gap is something that is not modelled, and the listings of the instructions that need it.
type x86Gap struct {
	listed text.Pattern
	what   string
}

// The first match wins.
var x86Gaps = []x86Gap{
	{text.NewPattern(`^x(save|rstor|getbv)`), "xsave's area, whose layout depends on the CPU"},
	{text.NewPattern(`^(cpuid|rdtsc|rdrand|rdseed|rdp)`), "what it reads, which depends on the machine"},
	{text.NewPattern(`^wr[fg]sbase|\b[c-gs]s(,|$)`), "changes to segments, or of their selectors"},
	{text.NewPattern(`\bfar\b|^(iret|lret|lcall|ljmp)`), "far transfers"},
	{text.NewPattern(`^enter`), "nested frames"},
	{text.NewPattern(`\b(zmm\d+|k[0-7])\b|^\(bytes 62`), "AVX-512"},
	{text.NewPattern(`^f(i?(add|sub|mul|div)|[iu]?com|sqrt|rndint|scale|prem|sin|cos|p?a?tan|yl2x|2xm1|xtract|tst|xam)`), "the x87's arithmetic and comparisons"},
	{text.NewPattern(`^v?(h?add|h?sub|mul|div|r?sqrt|rcp|min|max|round|cmp|dp|fn?m(add|sub))\w*[ps][sd] `), "the floating-point arithmetic of SSE and AVX"},
	{text.NewPattern(`^v?cvtt?(p|dq)`), "packed conversions"},
	{text.NewPattern(`^\(bytes`), "these bytes, which its decoder does not know"},
}

func x86Lacks(set *disasm.Set, code []byte) string {
	listed := set.Format(code, 0, nil)
	for _, gap := range x86Gaps {
		if gap.listed.MatchString(listed) {
			return noModelOf(gap.what)
		}
	}
	for word := range strings.FieldsSeq(listed) { // prefixes may come before the name
		if name := strings.TrimPrefix(word, "v"); x86Effects[name] != nil || x86Transfers[name] != nil {
			return noModelOf(word + " with these prefixes and operands")
		}
	}
	return noModelOf("this instruction, in any form")
}
