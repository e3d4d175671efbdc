package jvm

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/internal/symbols"
	"github.com/stubcheck/stubcheck/stub"
)

// onePage is a process with no exports, whose one page holds the low byte of each address.
type onePage uint64

func (onePage) export(string) (uint64, error) { return 0, nil }

func (p onePage) page(address uint64) (page []byte, err error) {
	for i := 0; address == uint64(p) && i < callconv.PageSize; i++ {
		page = append(page, byte(i))
	}
	return page, nil
}

func TestAJVMWithoutHotSpotsTablesIsAnError(t *testing.T) {
	if vm := readHotSpot(newMemory(onePage(0x1000))); vm.err == nil || !strings.Contains(vm.err.Error(), "does not export gHotSpotVMStruct") {
		t.Errorf("got %v", vm.err)
	}
}

func TestMemoryDoesNotReadPastWhatIsMapped(t *testing.T) {
	m := newMemory(onePage(0x1000))
	if got := m.word(0x1ff8); got != 0xfffefdfcfbfaf9f8 || m.err != nil {
		t.Errorf("got %#x, %v", got, m.err)
	}
	if m.word(0x1ff9); m.err == nil {
		t.Error("a read across the page's end succeeded")
	}
}

func TestReferencesOfAWrapper(t *testing.T) {
	code, err := hex.DecodeString(strings.Join([]string{
		"443b5008",             // 00 cmp r10d, [rax+8]
		"0f85f60f0000",         // 04 jne miss
		"803d0020000000",       // 0a cmp byte [0x12011], 0; the verified entry
		"7405",                 // 11 je 18
		"e8e8100000",           // 13 call 0x11100
		"c5f877",               // 18 vzeroupper
		"62e1ff081144241b",     // 1b vmovsd [rsp+0xd8], xmm16
		"49ba00500000007f0000", // 23 mov r10, 0x7f0000005000
		"41890c0a",             // 2d mov [r10+rcx], ecx
		"8b042500000900",       // 31 mov eax, [0x90000], which is not mapped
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
	b := &stubBuilder{
		vm: &hotSpot{memory: newMemory(onePage(0x12000))}, decoder: newDecoder(), names: map[uint64]string{}, taken: map[string]bool{},
		symbols: &symbols.Table{Blobs: []symbols.Blob{
			{Name: "miss", Start: 0x11000, Size: 1}, {Name: "flag", Start: 0x12011, Size: 1},
			{Name: "twin", Start: 0x11100, Size: 1}, {Name: "twin", Start: 0x7f0000007000, Size: 1},
		}},
	}
	thread := stub.JNIThread{Bytes: make([]byte, 64)}
	s := &stub.Stub{VerifiedEntry: 0xa, JNI: &stub.JNIData{Thread: thread}}
	b.addReferences(s, b.decoder.trace(wrapper{0x10000, code}, s.VerifiedEntry))

	const second = "twin@0x7f0000007000"
	if diff := cmp.Diff(map[stub.Symbol]uint64{"miss": 0x11000, "twin": 0x11100, second: 0x7f0000007000}, s.Symbols); diff != "" {
		t.Error(diff)
	}
	want := &stub.JNIData{
		Thread: thread,
		Class:  stub.JNIClass{InlineCache: new(8)},
		Globals: []stub.JNIGlobal{
			{Name: "flag", Address: 0x12011, Size: 1, Bytes: []byte{0x11}},
			{Name: "serialization page", Address: 0x7f0000005000, Size: 4096},
		},
		Switches: []stub.JNISwitch{
			{Callee: "twin", Global: 0x12011, Size: 1, Fast: 0, Slow: 1},
			{Callee: second, Offset: 0x28, Size: 8, Fast: ^stub.HexWord(1), Slow: 1},
		},
	}
	if diff := cmp.Diff(want, s.JNI); diff != "" {
		t.Error(diff)
	}
}
