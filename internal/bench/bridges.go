package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

const (
	bridgeCount = 5000
	structCount = 20
)

// thunk is a C function's result and parameter types, and the declarations that they need.
type thunk struct {
	declarations, result string
	params               []string
}

func (b *bench) bridges(signatures []signature.Signature, gcc time.Duration) {
	var thunks []thunk
	for _, sig := range signatures[:min(bridgeCount, len(signatures))] {
		t := thunk{result: "void"}
		for _, p := range sig.Params {
			t.params = append(t.params, cmp.Or(cTypes[p.Kind()], "void *"))
		}
		thunks = append(thunks, t)
	}
	b.row("CPU a bridge from a stub file, beside gcc -O0", b.checkBridges(thunks), gcc, "%.1fx less", true, "at least 10x")

	passing := func(size int) (thunks []thunk) {
		for n := range structCount {
			name := fmt.Sprint("struct S", n)
			thunks = append(thunks, thunk{fmt.Sprintf("%s { char bytes[%d]; };", name, size), name, []string{name}})
		}
		return thunks
	}
	b.row("a bridge with a struct of 80 KiB each way, beside 8 KiB", b.checkBridges(passing(80<<10)), b.checkBridges(passing(8<<10)), "%.1fx the time", false, "at most 11x")
}

// checkBridges has gcc make thunks from sysv to win64, and returns the CPU time that each takes to check from a stub file.
func (b *bench) checkBridges(thunks []thunk) time.Duration {
	var source, stubs strings.Builder
	for n, t := range thunks {
		var params, args []string
		for i, param := range t.params {
			params, args = append(params, fmt.Sprint(param, " a", i)), append(args, fmt.Sprint("a", i))
		}
		fmt.Fprintf(&source, "%s __attribute__((ms_abi)) %s target%d(%s); %[2]s thunk%[3]d(%[4]s) { return target%[3]d(%[5]s); }\n",
			t.declarations, t.result, n, strings.Join(params, ", "), strings.Join(args, ", "))
	}
	path := filepath.Join(b.dir, "thunks.o")
	measure(exec.Command("gcc", "-O1", "-c", "-o", path, b.write("thunks.c", source.String())))
	file := must(os.Open(path))
	defer file.Close()
	object, from, to := must(stub.ReadObject(file)), callconv.SysV(), callconv.Win64()
	for n, t := range thunks {
		bridge := must(stub.NewBridge(&from, &to, fmt.Sprintf("%s %s f(%s)", t.declarations, t.result, strings.Join(t.params, ", "))))
		if err := stub.Write(&stubs, must(object.Bridge(bridge, stub.LinkOptions{Func: fmt.Sprint("thunk", n)}))); err != nil {
			log.Panic(err)
		}
	}
	list := b.write("bridges.json", stubs.String())
	return best(rounds, func() usage { return measure(b.stubcheck("check", list, "--jobs", "1")) }).cpu / time.Duration(len(thunks))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}
