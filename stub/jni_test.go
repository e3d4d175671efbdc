package stub_test

import (
	"os"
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
			Size: 256, PendingException: 8, ActiveHandles: 16, AnchorSP: 24, AnchorPC: 32, AnchorFP: 40, Env: 48, State: 56, SuspendFlags: 60,
		},
		States:  stub.JNIStates{InJava: 8, InNative: 4, InNativeTrans: 5},
		Handles: stub.JNIHandles{BlockSize: 264, BlockTop: 256},
		Class:   stub.JNIClass{Address: 0x8_0000_0400, Mirror: 0x7_0000_0000, FieldOffset: 8, FieldSize: 4, Compressed: true, Base: 0x8_0000_0000, Shift: 3},
		Locks:   stub.JNILocks{Mode: stub.DisplacedMark, Unlocked: 1, Monitor: 2},
	}
}

func fullJNIStub() *stub.Stub {
	data := minimalJNIData()
	data.Class.InlineCache = new(8)
	data.OopMaps = []stub.JNIOopMap{{PC: 0, Slots: []int{0, 8}}}
	data.Globals = []stub.JNIGlobal{{Name: "flag", Address: 0x7e00_0000_0000, Bytes: []byte{0xab}}}
	data.Ordering = &stub.JNIOrdering{SerializationPage: 0x7e00_0000_1000}
	data.Locks.Mode, data.Locks.StackTop, data.Locks.StackBase, data.Locks.StackEnd = stub.LockStack, 176, 192, 256
	data.SlowPaths = stub.JNISlowPaths{
		Poll:         &stub.JNITrigger{Offset: 120, Size: 8, OneOf: []stub.HexWord{1}},
		EntryBarrier: &stub.JNITrigger{Offset: 64, Size: 4, Unless: new(stub.HexWord(0))},
		MethodProbes: &stub.JNITrigger{Global: 0x7e00_0000_0000, Size: 1, AnyOf: 1},
	}
	data.Collector = &stub.JNICollector{Marking: &stub.JNIMarking{Active: stub.JNITrigger{Offset: 68, Size: 1, AnyOf: 1}, Index: 72, Buffer: 80}}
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

// migrated returns the JNI data of a release's stubs, and checks that each survives a file in today's form.
func migrated(t *testing.T, path string) (all []*stub.JNIData) {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for entry, err := range stub.Read(file.Name(), file) {
		if err != nil {
			t.Fatal(err)
		}
		if diff := roundTrip(entry.Stub); diff != "" {
			t.Error(diff)
		}
		all = append(all, entry.Stub.JNI)
	}
	return all
}

func TestVersion1BecomesTodaysAndSurvivesAFile(t *testing.T) {
	for _, j := range migrated(t, "../testdata/release1/jdk25.json") {
		if p := j.SlowPaths; j.Version != stub.JNIVersion || j.Has(stub.RelocationsFact) || len(j.Thread.Contents) != j.Thread.Size || p.Poll.Offset != 40 || p.Guard.OneOf[0] != 2 || !p.ReturnPoll {
			t.Errorf("got %+v", j)
		}
	}
}

func TestVersion2LacksOnlyItsRelocationsAndSurvivesAFile(t *testing.T) {
	for _, j := range migrated(t, "../testdata/release2/jdk25.json") {
		if j.Version != stub.JNIVersion || len(j.Missing) != 1 || j.Has(stub.RelocationsFact) {
			t.Errorf("version %d lacks %q", j.Version, j.Missing)
		}
	}
}

func TestATargetsNameDoesNotDecideWhetherItHasJNIWrappers(t *testing.T) {
	s := fullJNIStub()
	s.Target.Name = callconv.X64Windows().Name
	if err := s.Validate(); err != nil {
		t.Errorf("System V under Windows' name: %v", err)
	}
	s.Target = callconv.X64Windows()
	s.Target.Name = "mine"
	if err := s.Validate(); err == nil || !strings.Contains(err.Error(), "not known on mine") {
		t.Errorf("Windows under another name: %v", err)
	}
}

func TestValidateBoundsJNIData(t *testing.T) {
	const huge = int(^uint(0) >> 1)
	for want, spoil := range map[string]func(*stub.Stub, *stub.JNIData){
		`needs the "jni" object`:        func(s *stub.Stub, _ *stub.JNIData) { s.JNI = nil },
		`takes no "jni" object`:         func(s *stub.Stub, _ *stub.JNIData) { s.Kind = stub.DTrace },
		`needs the "adapter" object`:    func(s *stub.Stub, _ *stub.JNIData) { s.Kind = stub.I2C },
		`takes no "foreign" object`:     func(s *stub.Stub, _ *stub.JNIData) { s.Foreign = new(stub.ForeignData) },
		"not known on x86-64-win":       func(s *stub.Stub, _ *stub.JNIData) { s.Target = callconv.X64Windows() },
		`page" overlaps "the code"`:     func(s *stub.Stub, _ *stub.JNIData) { s.Base = 0x7e00_0000_1fff },
		"no probe wrappers for riscv64": func(s *stub.Stub, _ *stub.JNIData) { s.Kind, s.JNI, s.Target = stub.DTrace, nil, callconv.RISCV64() },
		"version is 1":                  func(_ *stub.Stub, j *stub.JNIData) { j.Version = 1 },
		"thread.size":                   func(_ *stub.Stub, j *stub.JNIData) { j.Thread.Size = 1 << 20 },
		"thread.env is 249":             func(_ *stub.Stub, j *stub.JNIData) { j.Thread.Env = 249 },
		"thread.state is -1":            func(_ *stub.Stub, j *stub.JNIData) { j.Thread.State = -1 },
		"cannot map":                    func(_ *stub.Stub, j *stub.JNIData) { j.Class.Mirror = ^stub.HexWord(7) },
		"states must differ":            func(_ *stub.Stub, j *stub.JNIData) { j.States.InJava = 4 },
		"handles.block_top":             func(_ *stub.Stub, j *stub.JNIData) { j.Handles.BlockTop = 261 },
		"handles.weak_tag":              func(_ *stub.Stub, j *stub.JNIData) { j.Handles.WeakTag = 8 },
		"class.shift is -1":             func(_ *stub.Stub, j *stub.JNIData) { j.Class.Shift = -1 },
		"class.inline_cache":            func(_ *stub.Stub, j *stub.JNIData) { j.Class.InlineCache = new(huge) },
		"cannot be compressed":          func(_ *stub.Stub, j *stub.JNIData) { j.Class.Base = 0 },
		"fills a word":                  func(_ *stub.Stub, j *stub.JNIData) { j.Class.Compressed = false },
		"marks must differ":             func(_ *stub.Stub, j *stub.JNIData) { j.Locks.Monitor = 1 },
		"locks.mode":                    func(_ *stub.Stub, j *stub.JNIData) { j.Locks.Mode = "" },
		"locks.stack_end":               func(_ *stub.Stub, j *stub.JNIData) { j.Locks.StackEnd = huge },
		"number of globals":             func(_ *stub.Stub, j *stub.JNIData) { j.Globals = make([]stub.JNIGlobal, 1000) },
		"a global's size":               func(_ *stub.Stub, j *stub.JNIData) { j.Globals[0].Bytes = nil },
		`"flag" overlaps`:               func(_ *stub.Stub, j *stub.JNIData) { j.Globals[0].Address += 0x1001 },
		"just one of":                   func(_ *stub.Stub, j *stub.JNIData) { j.SlowPaths.Poll.AnyOf = 1 },
		"fit its size":                  func(_ *stub.Stub, j *stub.JNIData) { j.SlowPaths.MethodProbes.AnyOf = 0x100 },
		"lie in the thread":             func(_ *stub.Stub, j *stub.JNIData) { j.SlowPaths.Poll.Offset = huge },
		"collector.marking.index":       func(_ *stub.Stub, j *stub.JNIData) { j.Collector.Marking.Index = -8 },
		"an oop map's pc":               func(_ *stub.Stub, j *stub.JNIData) { j.OopMaps[0].PC = 2 },
		"an oop map's slot is":          func(_ *stub.Stub, j *stub.JNIData) { j.OopMaps[0].Slots[1] = huge },
		"thread.contents":               func(_ *stub.Stub, j *stub.JNIData) { j.Thread.Contents = make([]byte, j.Thread.Size) },
		"handles.to_mirror":             func(_ *stub.Stub, j *stub.JNIData) { j.Handles.ToMirror = new(stub.JNIHandleWords) },
		`missing lists "oop_maps"`:      func(_ *stub.Stub, j *stub.JNIData) { j.Missing = []stub.JNIFact{stub.OopMapsFact} },
		`missing lists "novel"`:         func(_ *stub.Stub, j *stub.JNIData) { j.Missing = []stub.JNIFact{"novel"} },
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
