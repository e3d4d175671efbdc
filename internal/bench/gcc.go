package main

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/stubcheck/stubcheck/signature"
)

// Fewer than the 20 or so frames that stubcheck gives 8 random parameters, so the comparison favours gcc.
const cFrames = 16

var cTypes = map[signature.Kind]string{
	signature.Boolean: "unsigned char", signature.Byte: "signed char", signature.Char: "unsigned short", signature.Short: "short",
	signature.Int: "int", signature.Long: "long long", signature.Float: "float", signature.Double: "double",
}

// cProgram tests signatures as ABI test generators do. Each gets a callee that records its
// arguments, and a caller that passes it 16 sets of literals and has what arrived compared.
func cProgram(signatures []signature.Signature) string {
	rng := rand.New(rand.NewPCG(3, 4))
	var b, calls strings.Builder
	b.WriteString("static long long got[256];\nstatic int bad;\n")
	b.WriteString("static void expect(const long long *want, int n) { while (n--) bad |= got[n] != want[n]; }\n")
	for n, sig := range signatures {
		var params, stores []string
		for i, p := range sig.Params {
			cType, isPrimitive := cTypes[p.Kind()]
			if !isPrimitive {
				cType = "void *"
			}
			params = append(params, fmt.Sprintf("%s a%d", cType, i))
			stores = append(stores, fmt.Sprintf("got[%d] = (long long)a%d;", i, i))
		}
		fmt.Fprintf(&b, "void callee%d(%s) { %s }\n", n, strings.Join(params, ", "), strings.Join(stores, " "))
		var rows []string
		var body strings.Builder
		for frame := range cFrames {
			var args, wants []string
			for _, p := range sig.Params {
				want := fmt.Sprint(rng.IntN(128))
				if wants = append(wants, want); p.Kind().IsReference() {
					want = "(void *)" + want
				}
				args = append(args, want)
			}
			rows = append(rows, "{"+strings.Join(wants, ",")+"}")
			fmt.Fprintf(&body, "callee%d(%s); expect(want[%d], %d);\n", n, strings.Join(args, ", "), frame, len(args))
		}
		fmt.Fprintf(&b, "void caller%d(void) {\nstatic const long long want[][%d] = {%s};\n%s}\n", n, len(sig.Params), strings.Join(rows, ","), &body)
		fmt.Fprintf(&calls, "caller%d();\n", n)
	}
	return b.String() + "int main(void) {\n" + calls.String() + "return bad;\n}\n"
}
