package term

import (
	"fmt"
	"strings"
)

var opNames = [...]string{
	OpBytes: "bytes", OpVar: "v", OpUndefined: "undefined", OpOpaque: "opaque", OpExtract: "extract", OpConcat: "concat",
	OpFill: "fill", OpIte: "ite", OpXorConst: "xor", OpAddConst: "add", OpMulConst: "mul", OpAnd: "and", OpOr: "or",
	OpXor: "xor", OpAdd: "add", OpMul: "mul", OpUMulHigh: "umulhigh", OpUDiv: "udiv", OpURem: "urem",
	OpShl: "shl", OpLShr: "lshr", OpAShr: "ashr", OpEq: "eq", OpUlt: "ult",
}

// Format writes out the top of t, for a developer to read. Widths follow colons.
func (a *Arena) Format(t Term) string { return a.format(t, 6) }

func (a *Arena) format(t Term, depth int) string {
	n := a.at(t)
	switch {
	case n.op == OpConst:
		return fmt.Sprintf("%#x:%d", n.k, n.width)
	case n.a == None || depth == 0:
		return fmt.Sprintf("%s%d:%d", opNames[n.op], t, n.width)
	}
	var operands []string
	for _, operand := range [3]Term{n.a, n.b, n.c} {
		if operand != None {
			operands = append(operands, a.format(operand, depth-1))
		}
	}
	if n.k != 0 || n.op == OpExtract {
		operands = append(operands, fmt.Sprintf("%#x", n.k))
	}
	return fmt.Sprintf("%s:%d(%s)", opNames[n.op], n.width, strings.Join(operands, ", "))
}
