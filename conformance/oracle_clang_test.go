//go:build conformance

package conformance

import (
	"debug/elf"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/conformance/internal/native"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/input/sweep"
	"github.com/stubcheck/stubcheck/signature"
)

// Where the callees run. Each stores its arguments at calleeReport, 8 bytes apart.
const (
	calleeCode   = 0x1000_0000
	calleeReport = 0x3000_0000
	calleeSP     = 0x4000_0000
	calleeReturn = 0x5000_0000
)

var calleeAttributes = map[string]string{"x86-64-win": "__attribute__((ms_abi))"}

// cArgument is a C parameter, and where callconv says that it travels.
type cArgument struct {
	cType string
	size  int
	at    callconv.Location
}

func TestProbePlanAgreesWithClang(t *testing.T) {
	onEachTarget(t, func(t *testing.T, target callconv.Target, c *native.CPU) {
		compareWithClang(t, target, c, func(sig signature.Signature) (args []cArgument) {
			for i, at := range target.ProbePlan(sig).Out.Args {
				arg := cArgument{"unsigned long", target.WordSize(), at}
				if sig.Params[i].Kind().Unboxed().Size() == 8 {
					arg = cArgument{"unsigned long long", 8, at}
				}
				args = append(args, arg)
			}
			return args
		})
	})
}

func TestNativePlanAgreesWithClang(t *testing.T) {
	// As jni.h has them.
	cTypes := map[signature.Kind]string{
		signature.Boolean: "unsigned char", signature.Byte: "signed char", signature.Char: "unsigned short", signature.Short: "short",
		signature.Int: "int", signature.Long: "long long", signature.Float: "float", signature.Double: "double",
	}
	onEachTarget(t, func(t *testing.T, target callconv.Target, c *native.CPU) {
		compareWithClang(t, target, c, func(sig signature.Signature) []cArgument {
			plan, word := target.NativePlan(sig), target.WordSize()
			args := []cArgument{{"void *", word, plan.Leading[0]}, {"void *", word, plan.Leading[1]}}
			for i, at := range plan.Out.Args {
				arg := cArgument{"void *", word, at}
				if k := sig.Params[i].Kind(); k.IsPrimitive() {
					arg = cArgument{cTypes[k], k.Size(), at}
				}
				args = append(args, arg)
			}
			return args
		})
	})
}

// calleeSignatures are random, and a third of them mostly floating, so that those registers overflow too.
func calleeSignatures(rng *rand.Rand) (all []signature.Signature) {
	for n := range 300 {
		sig := sweep.Random(rng, rng.IntN(41))
		for i := range sig.Params {
			if n%3 == 0 && rng.IntN(3) > 0 {
				sig.Params[i].Type = (signature.Float + signature.Kind(rng.IntN(2))).Type()
			}
		}
		all = append(all, sig)
	}
	return append(all, sweep.Random(rng, 200))
}

func calleeSource(name, attribute string, args []cArgument) string {
	var params, stores []string
	for i, arg := range args {
		params = append(params, fmt.Sprintf("%s a%d", arg.cType, i))
		stores = append(stores, fmt.Sprintf("*(%s volatile *)%#x = a%d;", arg.cType, calleeReport+8*i, i))
	}
	return fmt.Sprintf("%s void %s(%s) { %s }\n", attribute, name, strings.Join(params, ", "), strings.Join(stores, " "))
}

// compareWithClang calls compiled C functions with random values where callconv puts them, and nothing anywhere else.
func compareWithClang(t *testing.T, target callconv.Target, c *native.CPU, describe func(signature.Signature) []cArgument) {
	rng := rand.New(rand.NewPCG(1, 2))
	callees := map[string][]cArgument{}
	var source strings.Builder
	for i, sig := range calleeSignatures(rng) {
		name := fmt.Sprint("callee", i)
		callees[name] = describe(sig)
		source.WriteString(calleeSource(name, calleeAttributes[target.Name], callees[name]))
	}
	object, err := elf.NewFile(clangOutput(t, target.ISA, source.String(), "-xc", "-O1", "-c", "-msse2"))
	if err != nil {
		t.Fatal(err)
	}
	code, textErr := object.Section(".text").Data()
	symbols, symbolErr := object.Symbols()
	p, startErr := c.Start()
	if err := errors.Join(textErr, symbolErr, startErr); err != nil {
		t.Fatal(err)
	}
	p.LoadCode(calleeCode, code)
	report := p.Map(calleeReport, callconv.PageSize, native.ReadWrite)
	stack := p.Map(calleeSP-callconv.PageSize, 2*callconv.PageSize, native.ReadWrite)

	for _, symbol := range symbols {
		args, isCallee := callees[symbol.Name]
		if !isCallee {
			continue
		}
		delete(callees, symbol.Name)
		clear(stack.Bytes)
		regs := p.Initial
		regs.PC = calleeCode + symbol.Value
		values := passArguments(rng, target.ISA, args, &regs, stack)
		if stop := p.Resume(regs); stop.PC != calleeReturn {
			t.Errorf("%s: %v at %#x", symbol.Name, stop.Signal, stop.PC)
		}
		for i, arg := range args {
			if got := report.Load(calleeReport+8*uint64(i), arg.size); got != values[i] {
				t.Errorf("argument %d is not read from %s in\n%s", i, arg.at.Format(target.ISA), calleeSource(symbol.Name, "", args))
				break
			}
		}
	}
	if err := p.Close(); err != nil || len(callees) > 0 {
		t.Errorf("%d callees did not run; error %v", len(callees), err)
	}
}

func passArguments(rng *rand.Rand, isa cpu.ISA, args []cArgument, regs *native.Registers, stack *native.Region) (values []uint64) {
	for _, arg := range args {
		// With its top bit clear, a value is extended in the same way whether signed or not.
		value := rng.Uint64()>>(65-8*arg.size) | 1
		values = append(values, value)
		switch {
		case arg.at.OnStack():
			stack.Store(calleeSP+uint64(arg.at.Offset), arg.at.Size, value)
		case arg.at.Reg.IsVector():
			regs.Vector[arg.at.Reg.Number()][0] = value
		default:
			regs.General[arg.at.Reg] = value
		}
	}
	sp := uint64(calleeSP - isa.PushedByCall())
	regs.General[isa.SP()] = sp
	if isa.Link() == cpu.NoReg {
		stack.Store(sp, isa.WordSize(), calleeReturn)
	} else {
		regs.General[isa.Link()] = calleeReturn
	}
	return values
}
