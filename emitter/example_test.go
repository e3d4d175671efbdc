package emitter_test

import (
	"fmt"
	"log"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/emitter"
	"github.com/stubcheck/stubcheck/signature"
)

func ExampleEmit() {
	s, err := emitter.Emit(callconv.X64(), signature.MustParse("static void request(int status, Long nanos)"))
	if err != nil {
		log.Fatal(err)
	}
	for _, note := range s.Notes {
		fmt.Println(note.Offset, note.Text)
	}
	fmt.Printf("the probe is %#x\n", s.Code[s.PatchOffset])
	// Output:
	// 0 stack bang
	// 7 build frame
	// 11 move
	// 14 move
	// 17 unbox
	// 30 probe
	// 31 return
	// the probe is 0x90
}

func ExampleVariant_AppliesTo() {
	for _, target := range callconv.Targets() {
		fmt.Println(target.Name, emitter.Original.AppliesTo(target))
	}
	// Output:
	// x86-32 true
	// x86-64 false
	// x86-64-win false
	// arm64 false
}

func ExampleVariant_EmitAt() {
	at := emitter.DefaultAddresses()
	at.GetUTF = 0x7f00_0000_1000
	s, err := emitter.Fixed.EmitAt(at, callconv.AArch64(), signature.Of(signature.String))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%#x calls %#x\n", s.Base, s.Symbols["get_utf"])
	// Output: 0x10000000 calls 0x7f0000001000
}
