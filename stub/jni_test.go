package stub_test

import (
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

// minimalJNIData needs no symbol, so it fits any x86-64 stub.
func minimalJNIData() *stub.JNIData {
	return &stub.JNIData{
		Version:      stub.JNIVersion,
		Synchronized: true,
		Thread: stub.JNIThread{
			Address: 0x7f00_0000_0000, Bytes: make([]byte, 128),
			PendingException: 8, ActiveHandles: 16, AnchorSP: 24, AnchorPC: 32, AnchorFP: 40, Env: 48, State: 56, SuspendFlags: 60,
		},
		States:  stub.JNIStates{InJava: 8, InNative: 4, InNativeTrans: 5},
		Handles: stub.JNIHandles{BlockSize: 264, BlockTop: 256},
		Class:   stub.JNIClass{Address: 0x8_0000_0400, Mirror: 0x7_0000_0000, FieldOffset: 8, FieldSize: 4, Compressed: true, Base: 0x8_0000_0000, Shift: 3},
		Marks:   stub.JNIMarks{Unlocked: 1, Monitor: 2},
	}
}

func fullJNIStub() *stub.Stub {
	data := minimalJNIData()
	data.Class.InlineCache = new(8)
	data.Globals = []stub.JNIGlobal{
		{Name: "flag", Address: 0x7e00_0000_0000, Size: 1, Bytes: []byte{0xab}},
		{Name: "page", Address: 0x7e00_0000_1000, Size: 4096},
	}
	data.Switches = []stub.JNISwitch{
		{Callee: "slow", Global: 0x7e00_0000_0000, Size: 1, Slow: 1},
		{Callee: "slow", Offset: 120, Size: 8, Fast: ^stub.HexWord(1), Slow: 1},
	}
	return &stub.Stub{
		Kind: stub.JNI, Target: callconv.X64(), Signature: signature.MustParse("static synchronized native long f(int)"),
		Base: 0x1000_0000, Code: []byte{0xc3}, Symbols: map[stub.Symbol]uint64{"slow": 0x2000_0000}, JNI: data,
	}
}

func TestJNIDataSurvivesAFile(t *testing.T) {
	if diff := roundTrip(fullJNIStub()); diff != "" {
		t.Error(diff)
	}
}

func TestValidateBoundsJNIData(t *testing.T) {
	const huge = int(^uint(0) >> 1)
	for want, spoil := range map[string]func(*stub.Stub, *stub.JNIData){
		`needs the "jni" object`:   func(s *stub.Stub, _ *stub.JNIData) { s.JNI = nil },
		`takes no "jni" object`:    func(s *stub.Stub, _ *stub.JNIData) { s.Kind = stub.DTrace },
		"only known on x86-64":     func(s *stub.Stub, _ *stub.JNIData) { s.Target = callconv.X64Windows() },
		"not among the symbols":    func(s *stub.Stub, _ *stub.JNIData) { s.Symbols = nil },
		`"page" overlaps the code`: func(s *stub.Stub, _ *stub.JNIData) { s.Base = 0x7e00_0000_1fff },
		"version is 2":             func(_ *stub.Stub, j *stub.JNIData) { j.Version = 2 },
		"length of thread.bytes":   func(_ *stub.Stub, j *stub.JNIData) { j.Thread.Bytes = make([]byte, 1<<20) },
		"thread.env is 121":        func(_ *stub.Stub, j *stub.JNIData) { j.Thread.Env = 121 },
		"thread.state is -1":       func(_ *stub.Stub, j *stub.JNIData) { j.Thread.State = -1 },
		"cannot map":               func(_ *stub.Stub, j *stub.JNIData) { j.Thread.Address = ^stub.HexWord(7) },
		"states must differ":       func(_ *stub.Stub, j *stub.JNIData) { j.States.InJava = 4 },
		"handles.block_top":        func(_ *stub.Stub, j *stub.JNIData) { j.Handles.BlockTop = 261 },
		"handles.weak.tag":         func(_ *stub.Stub, j *stub.JNIData) { j.Handles.Weak.Tag = 8 },
		"class.shift is -1":        func(_ *stub.Stub, j *stub.JNIData) { j.Class.Shift = -1 },
		"class.inline_cache":       func(_ *stub.Stub, j *stub.JNIData) { j.Class.InlineCache = new(huge) },
		"cannot be compressed":     func(_ *stub.Stub, j *stub.JNIData) { j.Class.Base = 0 },
		"fills a word":             func(_ *stub.Stub, j *stub.JNIData) { j.Class.Compressed = false },
		"marks must differ":        func(_ *stub.Stub, j *stub.JNIData) { j.Marks.Monitor = 1 },
		"number of globals":        func(_ *stub.Stub, j *stub.JNIData) { j.Globals = make([]stub.JNIGlobal, 1000) },
		"a global's size":          func(_ *stub.Stub, j *stub.JNIData) { j.Globals[1].Size = huge },
		"has size 2, but 1 bytes":  func(_ *stub.Stub, j *stub.JNIData) { j.Globals[0].Size = 2 },
		`"page" overlaps "flag"`:   func(_ *stub.Stub, j *stub.JNIData) { j.Globals[1].Address -= 0x1001 },
		"not one of the globals":   func(_ *stub.Stub, j *stub.JNIData) { j.Switches[0].Size = 2 },
		"two different values":     func(_ *stub.Stub, j *stub.JNIData) { j.Switches[0].Slow = 0x100 },
		"outside the thread":       func(_ *stub.Stub, j *stub.JNIData) { j.Switches[1].Offset = huge },
	} {
		s := fullJNIStub()
		spoil(s, s.JNI)
		if err := s.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestHexWordRefusesWhatCouldBeDecimal(t *testing.T) {
	for _, text := range []string{"1000", "0x", "0x1ffffffffffffffff", "-0x1"} {
		if err := new(stub.HexWord).UnmarshalText([]byte(text)); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
