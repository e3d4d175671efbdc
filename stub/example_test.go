package stub_test

import (
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

func ExampleWrite() {
	code, err := stub.ReadHex(strings.NewReader("0f 1f 44 00 00  90  c3"))
	if err != nil {
		log.Fatal(err)
	}
	s := &stub.Stub{Kind: stub.DTrace, Target: callconv.X64(), Signature: signature.Of(), Base: stub.DefaultBase, Code: code, PatchOffset: 5}
	s.Target.ShadowPages = 0
	if err := stub.Write(os.Stdout, s); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {"version":1,"kind":"dtrace","target":"x86-64","descriptor":"()V","static":true,"base":"0x10000000","code":"0f1f44000090c3","verified_entry":0,"patch_offset":5,"shadow_pages":0,"compressed_oops":true,"symbols":{}}
}

func ExampleRead() {
	const file = `{"version": 2, "name": "tock"}
{"version": 1, "kind": "dtrace", "target": "x86-64", "name": "tick", "descriptor": "()V", "static": true,
 "base": "0x10000000", "code": "0f1f44000090c3", "verified_entry": 0, "patch_offset": 5, "shadow_pages": 0}`
	for s, err := range stub.Read("stubs.json", strings.NewReader(file)) {
		if err != nil {
			fmt.Println(err)
			continue
		}
		fmt.Printf("%s: %d bytes for %s\n", s.Signature, len(s.Code), s.Target.Name)
	}
	// Output:
	// stubs.json:1: stub 1 ("tock"): "version" is 2, but this release reads only version 1
	// static void tick(): 7 bytes for x86-64
}
