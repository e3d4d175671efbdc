// Preambles prints wazero's entry preamble, in hex, for each line such as "amd64 i32 f64 -> v128".
// It is a module of its own, so that stubcheck never links wazero.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/tetratelabs/wazero/internal/engine/wazevo/backend"
	"github.com/tetratelabs/wazero/internal/engine/wazevo/backend/isa/amd64"
	"github.com/tetratelabs/wazero/internal/engine/wazevo/backend/isa/arm64"
	"github.com/tetratelabs/wazero/internal/engine/wazevo/frontend"
	"github.com/tetratelabs/wazero/internal/engine/wazevo/ssa"
	"github.com/tetratelabs/wazero/internal/wasm"
)

var (
	backends   = map[string]func() backend.Machine{"amd64": amd64.NewBackend, "arm64": arm64.NewBackend}
	valueTypes = map[string]wasm.ValueType{
		"i32": wasm.ValueTypeI32, "i64": wasm.ValueTypeI64, "f32": wasm.ValueTypeF32, "f64": wasm.ValueTypeF64,
		"v128": wasm.ValueTypeV128, "p64": wasm.ValueTypeExternref,
	}
)

func typesOf(names string) (types []wasm.ValueType) {
	for name := range strings.FieldsSeq(names) {
		types = append(types, valueTypes[name])
	}
	return types
}

func main() {
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		isa, rest, _ := strings.Cut(lines.Text(), " ")
		params, results, _ := strings.Cut(rest, "->")
		machine := backends[isa]()
		backend.NewCompiler(context.Background(), machine, ssa.NewBuilder()).Init()
		signature := frontend.SignatureForWasmFunctionType(&wasm.FunctionType{Params: typesOf(params), Results: typesOf(results)})
		fmt.Printf("%x\n", machine.CompileEntryPreamble(&signature))
	}
	if lines.Err() != nil {
		log.Fatal(lines.Err())
	}
}
