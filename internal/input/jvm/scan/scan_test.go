package scan_test

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/internal/input/jvm/scan"
)

func TestReferencesOfAWrapper(t *testing.T) {
	code, err := hex.DecodeString(strings.Join([]string{
		"443b5008",             // 00 cmp r10d, [rax+8]
		"0f85f60f0000",         // 04 jne 0x11000
		"803d0020000002",       // 0a cmp byte [0x12011], 2; a second entry
		"7405",                 // 11 je 18
		"e8e8100000",           // 13 call 0x11100
		"c5f877",               // 18 vzeroupper
		"62e1ff081144241b",     // 1b vmovsd [rsp+0xd8], xmm16
		"49ba00500000007f0000", // 23 mov r10, 0x7f0000005000
		"418b0a",               // 2d mov ecx, [r10]
		"49896730",             // 30 mov [r15+0x30], rsp
		"41890c0a",             // 34 mov [r10+rcx], ecx
		"493b6f28",             // 38 cmp rbp, [r15+0x28]
		"7707",                 // 3c ja 45
		"c3",                   // 3e ret
		"e800001000f4",         // 3f never reached
		"49ba00700000007f0000", // 45 mov r10, 0x7f0000007000
		"41ffe2",               // 4f jmp r10
	}, ""))
	if err != nil {
		t.Fatal(err)
	}
	s := scan.New(callconv.X64())
	found := s.Scan(code, 0x10000, 0, 0xa)
	var got []string
	for _, r := range found {
		got = append(got, fmt.Sprintf("%02x %s %#x %t %d", r.Offset, [...]string{"exit", "load", "store", "branch"}[r.Kind], r.Address, r.InThread, r.Size))
	}
	if diff := cmp.Diff([]string{
		"04 exit 0x11000 false 0", "04 branch 0x0 false 0", "0a load 0x12011 false 1", "11 branch 0x0 false 0", "13 exit 0x11100 false 0",
		"2d load 0x7f0000005000 false 4", "30 store 0x30 true 8", "38 load 0x28 true 8", "3c branch 0x0 false 0", "4f exit 0x7f0000007000 false 0",
	}, got); diff != "" {
		t.Fatal(diff)
	}
	if equal, other := s.Destination(found[3], found[2], 2), s.Destination(found[3], found[2], 3); equal != 0x10018 || other != 0x10013 {
		t.Errorf("the branch goes to %#x for 2 and to %#x for 3", equal, other)
	}
}
