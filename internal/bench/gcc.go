package main

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/signature"
)

const (
	cFrames  = 16 // sets of values
	perCFile = 1000
)

var cTypes = map[signature.Kind]string{
	signature.Boolean: "unsigned char", signature.Byte: "signed char", signature.Char: "unsigned short", signature.Short: "short",
	signature.Int: "int", signature.Long: "long long", signature.Float: "float", signature.Double: "double",
}

// cProgram tests signatures as ABI test generators do. Each gets a callee that records its
// arguments, and a caller that loops over 16 sets of values and has what arrived compared.
func cProgram(signatures []signature.Signature) string {
	rng := rand.New(rand.NewPCG(3, 4))
	var b, calls strings.Builder
	b.WriteString("static long long got[256];\nstatic int bad;\n")
	b.WriteString("static void expect(const long long *want, int n) { while (n--) bad |= got[n] != want[n]; }\n")
	for n, sig := range signatures {
		var params, stores, args []string
		for i, p := range sig.Params {
			cType, isPrimitive := cTypes[p.Kind()]
			if !isPrimitive {
				cType = "void *"
			}
			params = append(params, fmt.Sprintf("%s a%d", cType, i))
			stores = append(stores, fmt.Sprintf("got[%d] = (long long)a%d;", i, i))
			args = append(args, fmt.Sprintf("(%s)want[i][%d]", cType, i))
		}
		fmt.Fprintf(&b, "void callee%d(%s) { %s }\n", n, strings.Join(params, ", "), strings.Join(stores, " "))
		var rows []string
		for range cFrames {
			var values []string
			for range sig.Params {
				values = append(values, fmt.Sprint(rng.IntN(128)))
			}
			rows = append(rows, "{"+strings.Join(values, ",")+"}")
		}
		fmt.Fprintf(&b, "void caller%d(void) {\nstatic const long long want[][%d] = {%s};\n", n, len(args), strings.Join(rows, ","))
		fmt.Fprintf(&b, "for (int i = 0; i < %d; i++) { callee%d(%s); expect(want[i], %d); }\n}\n", cFrames, n, strings.Join(args, ", "), len(args))
		fmt.Fprintf(&calls, "caller%d();\n", n)
	}
	return b.String() + "int main(void) {\n" + calls.String() + "return bad;\n}\n"
}

// gcc compiles and runs a C test of the signatures. The time to write it is not counted.
func (b *bench) gcc(signatures []signature.Signature) (total usage) {
	for batch := range slices.Chunk(signatures, perCFile) {
		source := b.write(".c", cProgram(batch))
		total = total.plus(measure(exec.Command("gcc", "-O0", "-w", "-o", source+".out", source))).plus(measure(exec.Command(source + ".out")))
	}
	return total
}

// gccBaseline returns what gcc takes for each of many signatures.
func (b *bench) gccBaseline() usage {
	if b.baseline == nil {
		count := sized(10, 3) * perCFile
		b.baseline = new(b.gcc(randomSignatures(count)).each(count))
	}
	return *b.baseline
}
