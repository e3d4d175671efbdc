package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var ffiTypes = map[string]string{
	"unsigned char": "uint8", "signed char": "sint8", "unsigned short": "uint16", "short": "sint16",
	"int": "sint32", "long long": "sint64", "float": "float", "double": "double", "void *": "pointer",
}

// record is a line of a stub file.
type record struct {
	Version   int      `json:"version"`
	Kind      string   `json:"kind"`
	From      string   `json:"from"`
	To        string   `json:"to"`
	Signature string   `json:"signature"`
	Object    string   `json:"object"`
	Func      string   `json:"func,omitempty"`
	Calls     string   `json:"calls,omitempty"`
	Link      []string `json:"link,omitempty"`
}

func (b *bench) stubFile(records []record) string {
	var lines []byte
	for _, r := range records {
		r.Version, r.Kind = 1, "bridge"
		lines = append(append(lines, must(json.Marshal(r))...), '\n')
	}
	return b.write(".json", string(lines))
}

// preparedCalls returns a stub file of the calls that examples/libffi makes, each from an ffi_cif that is ready.
// They are right only for a target under sysv.
func (b *bench) preparedCalls(thunks []thunk, to string) string {
	var prototypes strings.Builder
	for _, t := range thunks {
		fmt.Fprintln(&prototypes, t.prototype())
	}
	generator := exec.Command("go", "run", "./examples/libffi")
	generator.Stdin, generator.Stderr = strings.NewReader(prototypes.String()), os.Stderr
	generator.Env = append(os.Environ(), "STUBCHECK_TMP="+must(os.MkdirTemp(b.dir, "")))
	answers, records := json.NewDecoder(bytes.NewReader(must(generator.Output()))), make([]record, len(thunks))
	for i, t := range thunks {
		records[i] = record{From: must(filepath.Abs("examples/conventions/libffi-call-amd64.json")), To: to, Signature: t.prototype()}
		if err := answers.Decode(&records[i]); err != nil {
			log.Panic(err)
		}
	}
	return b.stubFile(records)
}

// linkedCalls returns a stub file of as many objects as thunks. Each prepares its call and makes it, with the system's libffi.
func (b *bench) linkedCalls(thunks []thunk) string {
	library := strings.TrimSpace(string(must(exec.Command("gcc", "-print-file-name=libffi.so.8").Output())))
	var records []record
	for _, t := range thunks {
		var params, types, values []string
		for i, param := range t.params {
			params, types, values = append(params, fmt.Sprint(param, " a", i)), append(types, "&ffi_type_"+ffiTypes[param]), append(values, fmt.Sprint("&a", i))
		}
		source := b.write(".c", fmt.Sprintf(`#include <ffi.h>
			void target(void);
			void bridge(%s) { ffi_cif cif; static ffi_type *const types[] = {%s}; void *values[] = {%s};
			ffi_prep_cif(&cif, FFI_DEFAULT_ABI, %d, &ffi_type_void, (ffi_type **)types); ffi_call(&cif, target, 0, values); }`,
			strings.Join(params, ", "), strings.Join(types, ", "), strings.Join(values, ", "), len(params)))
		measure(exec.Command("gcc", "-O1", "-c", "-o", source+".o", source))
		records = append(records, record{From: "sysv", To: "sysv", Signature: t.prototype(), Object: source + ".o", Calls: "target", Link: []string{library}})
	}
	return b.stubFile(records)
}

// longCall returns a stub file of one call through libffi.
func (b *bench) longCall(params int) string {
	return b.linkedCalls([]thunk{{result: "void", params: slices.Repeat([]string{"long long"}, params)}})
}

func (b *bench) libraries() {
	comparisonHeading()
	thunks, gcc := scalarThunks(randomSignatures(sized(1000, 300))), b.gccBaseline().cpu
	check := func(file string) usage {
		return best(sized(3, 2), func() usage { return measure(stubcheck("check", file, "--jobs", "1")) }).each(len(thunks))
	}
	less("CPU a prepared call through libffi, beside gcc", check(b.preparedCalls(thunks, "sysv")).cpu, gcc, "2x, and then 4x")
	less("The same from an object of its own, with `ffi_prep_cif`", check(b.linkedCalls(thunks)).cpu, gcc, "2x, and then 4x")
	for i := range thunks {
		thunks[i].params = thunks[i].params[:4]
	}
	less("That with only 4 parameters", check(b.linkedCalls(thunks)).cpu, gcc, "2x, and then 4x")

	library := regexp.MustCompile(`/\S*libLLVM\S*`).FindString(string(must(exec.Command("ldd", must(exec.LookPath("clang"))).Output())))
	size := must(os.Stat(library)).Size()
	u := best(sized(5, 2), func() usage {
		return measure(stubcheck("check", library, "--func", "LLVMDisposeMessage", "--from", "sysv", "--to", "sysv", "--signature", "void f(char *)"))
	})
	fmt.Println()
	heading("What", "CPU", "Peak memory", "Goal")
	row("One function of a library of "+megabytes(size), duration(u.cpu), megabytes(u.peak), "120 ms and 100 MB")
}
