package stub_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

const goodLine = `{"version":1,"kind":"dtrace","target":"x86-32","name":"f","descriptor":"(I)V","static":true,` +
	`"base":"0x1000","code":"90c3","verified_entry":0,"patch_offset":0}`

var stubComparison = cmp.Options{cmpopts.EquateEmpty(), cmpopts.EquateComparable(signature.Type{})}

func readAll(r io.Reader) (stubs []*stub.Stub, problems []string) {
	for s, err := range stub.Read("in.json", r) {
		if err != nil {
			problems = append(problems, err.Error())
		} else {
			stubs = append(stubs, s.Stub)
		}
	}
	return stubs, problems
}

// readSample returns a file that every later release must go on reading. Never edit it.
func readSample(t testing.TB) string {
	data, err := os.ReadFile("testdata/version1.json")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func sampleStubs() []*stub.Stub {
	x86, windows := callconv.X86(), callconv.X64Windows()
	x86.SSE = callconv.SSE1
	windows.ShadowPages, windows.CompressedOops = 0, false
	tick := signature.Of(signature.Int)
	tick.Name = "tick"
	return []*stub.Stub{{
		Kind: stub.DTrace, Target: x86, Signature: tick, Base: 0x1000_0000,
		Code:        []byte("\x89\x84\x24\x00\xd0\xff\xff\x55\x89\xe5\x83\xec\x08\x89\x0c\x24\x90\xc9\xc3"),
		Symbols:     map[stub.Symbol]uint64{"get_utf": 0x2000_0000, "ic_miss": 0x2000_0100},
		PatchOffset: 16, FrameComplete: new(13), FrameWords: new(4),
	}, {
		Kind: stub.DTrace, Target: windows, Signature: signature.Of(), Base: 0x7f00_0000_0000,
		Code: []byte("\x0f\x1f\x44\x00\x00\x90\xc3"), PatchOffset: 5,
	}, {
		Kind: stub.DTrace, Target: callconv.AArch64(), Signature: signature.Of(), Base: 0x1000,
		Code: []byte("\x1f\x20\x03\xd5\x1f\x20\x03\xd5\xc0\x03\x5f\xd6"), PatchOffset: 4,
		Symbols: map[stub.Symbol]uint64{"my routine": 0x2000},
	}}
}

func TestReadVersion1HoweverSaved(t *testing.T) {
	sample := readSample(t)
	utf16 := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(sample)
		return text
	}
	reindented := func(indent string) string {
		var out bytes.Buffer
		for object := range strings.SplitSeq(strings.ReplaceAll(strings.TrimSpace(sample), "\n ", " "), "\n") {
			if err := json.Indent(&out, []byte(object), "", indent); err != nil {
				t.Fatal(err)
			}
		}
		return out.String()
	}
	for name, text := range map[string]string{
		"as committed":         sample,
		"CRLF":                 strings.ReplaceAll(sample, "\n", "\r\n"),
		"byte order mark":      "\ufeff" + sample,
		"UTF-16LE":             utf16(unicode.LittleEndian),
		"UTF-16BE":             utf16(unicode.BigEndian),
		"no newlines":          strings.ReplaceAll(sample, "\n", ""),
		"blank lines":          strings.ReplaceAll(sample, "\n", "\n\t\n"),
		"tabs":                 reindented("\t"),
		"brace on a line":      strings.ReplaceAll(reindented(""), `"symbols": {`, "\"symbols\":\n{"),
		"null for absent":      strings.Replace(sample, `"base":4096`, `"base":4096,"name":null,"frame_words":null`, 1),
		"defaults spelled out": strings.NewReplacer(`"base":4096`, `"base":4096,"sse":2`, `"sse": 1`, `"sse": 1, "compressed_oops": false`).Replace(sample),
	} {
		stubs, problems := readAll(strings.NewReader(text))
		if diff := cmp.Diff(sampleStubs(), stubs, stubComparison); diff != "" || problems != nil {
			t.Errorf("%s: errors %q, stubs (-want +got):\n%s", name, problems, diff)
		}
	}
}

func TestReadNamesTheCauseAndCarriesOn(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{`"version":1`, `"version":2,"novel":0`, `"version" is 2, but this release reads only version 1`},
		{`"version":1`, `"version":"1"`, `"version" must be an integer, not the string "1"`},
		{`"dtrace"`, `"ffm"`, `unknown kind "ffm"`},
		{`"x86-32"`, `"sparc"`, `unknown target "sparc"`},
		{`"static"`, `"Static"`, `"Static" is an unknown field`},
		{`"static":true`, `"static":true,"static":false`, `"static" is repeated`},
		{`"static":true`, `"static":1`, `"static" must be true or false, not 1`},
		{`"static":true`, `"static":null`, `"static" is missing`},
		{`"static":true`, `"static":true,"synchronized":true`, `"synchronized" is an unknown field`},
		{`"static":true`, `"static":True`, `bad JSON: invalid character 'T'`},
		{`"(I)V"`, `"(Q)V"`, `"descriptor" is bad`},
		{`"(I)V","static":true`, `"(` + strings.Repeat("I", 255) + `)V","static":false`, `256 parameter slots`},
		{`"0x1000"`, `"1000"`, `"base" must be a 64-bit address such as "0x10000000", not the string "1000"`},
		{`"0x1000"`, `-1`, `"base" must be a 64-bit address`},
		{`"0x1000"`, `"0x10000000000000000"`, `"base" must be a 64-bit address`},
		{`"0x1000"`, `"0xffffffff"`, `does not fit below 0x100000000`},
		{`"90c3"`, `"90c"`, `odd number of hex digits (3)`},
		{`"90c3"`, `"90g3"`, `'g', at byte 1, is not a hex digit`},
		{`"90c3"`, `""`, `there is no code`},
		{`"90c3"`, `[144,195]`, `"code" must be a string, not an array`},
		{`"90c3"`, `"` + strings.Repeat("90", stub.MaxCodeSize+1) + `"`, `1048577 bytes; the limit is 1048576`},
		{`"90c3"`, `"` + strings.Repeat("90", 5*stub.MaxCodeSize) + `"`, `the limit is 1 MiB of code`},
		{`"patch_offset":0`, `"patch_offset":2`, `patch_offset 2 is outside the code`},
		{`"patch_offset":0`, `"patch_offset":0.5`, `"patch_offset" must be an integer, not 0.5`},
		{`"x86-32"`, `"arm64","sse":1`, `sse 1 does not apply to arm64`},
		{`"x86-32"`, `"x86-32","compressed_oops":true`, `compressed oops do not apply to x86-32`},
		{`0}`, `0,"symbols":[]}`, `"symbols" must be an object, not an array`},
		{`0}`, `0,"symbols":{"a":1,"a":2}}`, `"a" is repeated`},
		{`0}`, `0,"symbols":{` + manySymbols(257) + `}}`, `there are 257 symbols; the limit is 256`},
		{`0}`, `0,"symbols":{"a":null}}`, `"a" must be a 64-bit address`},
		{`0}`, `0`, `truncated`},
		{`c3","verified_entry":0,"patch_offset":0}`, ``, `truncated`},
	} {
		text := goodLine + "\n" + strings.Replace(goodLine, c.old, c.new, 1) + "\n" + goodLine
		stubs, problems := readAll(strings.NewReader(text))
		if len(stubs) != 2 || len(problems) != 1 || !strings.HasPrefix(problems[0], `in.json:2: stub 2 ("f"): `) || !strings.Contains(problems[0], c.want) {
			t.Errorf("%.60s: got %d stubs and %q, want 2 and an error with %q", c.new, len(stubs), problems, c.want)
		}
	}
}

func TestReadRequiresEachField(t *testing.T) {
	for _, key := range strings.Fields("version kind target descriptor static base code verified_entry patch_offset") {
		var fields map[string]json.RawMessage
		if err := json.Unmarshal([]byte(goodLine), &fields); err != nil {
			t.Fatal(err)
		}
		delete(fields, key)
		text, _ := json.Marshal(fields)
		_, problems := readAll(bytes.NewReader(text))
		if diff := cmp.Diff([]string{`in.json:1: stub 1 ("f"): "` + key + `" is missing`}, problems); diff != "" {
			t.Error(diff)
		}
	}
}

func TestReadPointsAtTheLine(t *testing.T) {
	sample := readSample(t)
	for _, c := range []struct {
		text, want string
		stubs      int
	}{
		{strings.Replace(sample, `"frame_words"`, `"frame_size"`, 1), `in.json:4: stub 1 ("tick"): "frame_size" is an unknown`, 2},
		{strings.Replace(sample, `"0x20000100"`, `"far"`, 1), `in.json:5: stub 1 ("tick"): "ic_miss" must be`, 2},
		{strings.Replace(sample, `true,`, `true`, 1), `in.json:3: stub 1 ("tick"): bad JSON`, 2},
		{strings.Replace(sample, `}}`, `}},`, 1), `in.json:5: found ','`, 3},
		{sample[:len(sample)-2], `in.json:7: stub 3: truncated`, 2},
		{"[" + sample + "]", `in.json:1: found '['`, 0},
		{`{"name":"\u001b[2J"}`, `in.json:1: stub 1 ("\x1b[2J"): "version" is missing`, 0},
	} {
		stubs, problems := readAll(strings.NewReader(c.text))
		if len(stubs) != c.stubs || len(problems) != 1 || !strings.HasPrefix(problems[0], c.want) {
			t.Errorf("got %d stubs and %q, want %d and %q", len(stubs), problems, c.stubs, c.want)
		}
	}
}

func TestReadReportsEveryTruncation(t *testing.T) {
	for end := 1; end < len(goodLine); end++ {
		if stubs, problems := readAll(strings.NewReader(goodLine[:end])); stubs != nil || len(problems) != 1 || !strings.Contains(problems[0], "truncated") {
			t.Errorf("%s: got %d stubs and %q", goodLine[:end], len(stubs), problems)
		}
	}
}

type endless byte

func (e endless) Read(p []byte) (int, error) {
	return copy(p, bytes.Repeat([]byte{byte(e)}, len(p))), nil
}

func TestReadAnswersBeforeTheInputEnds(t *testing.T) {
	for start, want := range map[string]string{goodLine: "", `{"code":"`: "the limit is 1 MiB", "": "found '9'"} {
		for _, err := range stub.Read("in.json", io.MultiReader(strings.NewReader(start), endless('9'))) {
			if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("after %q: got %v, want %q", start, err, want)
			}
			break
		}
	}
}

func TestReadReportsAFailingReader(t *testing.T) {
	stubs, problems := readAll(io.MultiReader(strings.NewReader(goodLine+"\n{"), iotest.ErrReader(errors.New("disk on fire"))))
	if diff := cmp.Diff([]string{"in.json:2: disk on fire"}, problems); diff != "" || len(stubs) != 1 {
		t.Errorf("got %d stubs, errors (-want +got):\n%s", len(stubs), diff)
	}
}

// roundTrip returns how s differs from what Read makes of it once written.
func roundTrip(s *stub.Stub) string {
	var line bytes.Buffer
	if err := stub.Write(&line, s); err != nil {
		return err.Error()
	}
	if text := line.String(); strings.Index(text, "\n") != len(text)-1 || !strings.Contains(text, `"symbols":{`) {
		return "want one line with symbols, got " + text
	}
	stubs, problems := readAll(&line)
	return strings.Join(problems, "\n") + cmp.Diff([]*stub.Stub{s}, stubs, stubComparison)
}

func TestWriteThenRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		code := rapid.SliceOfN(rapid.Byte(), 1, 64).Draw(t, "code")
		offset := rapid.IntRange(0, len(code)-1)
		s := &stub.Stub{
			Kind:          stub.DTrace,
			Target:        rapid.SampledFrom(callconv.Targets()).Draw(t, "target"),
			Signature:     signature.Of(rapid.SliceOfN(rapid.SampledFrom(signature.Kinds()), 0, 20).Draw(t, "kinds")...),
			Base:          rapid.Uint64Range(1, 1<<31).Draw(t, "base"),
			Code:          code,
			Symbols:       map[stub.Symbol]uint64{stub.Symbol(rapid.String().Draw(t, "symbol")): 0},
			VerifiedEntry: offset.Draw(t, "entry"),
			PatchOffset:   offset.Draw(t, "patch"),
			FrameComplete: rapid.Ptr(offset, true).Draw(t, "complete"),
			FrameWords:    rapid.Ptr(offset, true).Draw(t, "words"),
		}
		s.Signature.Name, s.Signature.Static = rapid.String().Draw(t, "name"), rapid.Bool().Draw(t, "static")
		s.Target.ShadowPages = rapid.IntRange(0, 20).Draw(t, "shadow")
		s.Target.CompressedOops = s.Target.CanCompressOops() && rapid.Bool().Draw(t, "oops")
		if s.Target.HasSSELevels() {
			s.Target.SSE = callconv.SSE(rapid.IntRange(0, 2).Draw(t, "sse"))
		}
		if diff := roundTrip(s); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestWriteThenReadTheMostCode(t *testing.T) {
	s := sampleStubs()[0]
	s.Code = make([]byte, stub.MaxCodeSize)
	var line bytes.Buffer
	if err := stub.Write(&line, s); err != nil {
		t.Fatal(err)
	}
	if stubs, problems := readAll(&line); len(stubs) != 1 || !bytes.Equal(stubs[0].Code, s.Code) {
		t.Errorf("got %d stubs and %q", len(stubs), problems)
	}
}

func TestWriteRefusesWhatReadWouldNotBringBack(t *testing.T) {
	for want, spoil := range map[string]func(*stub.Stub){
		"outside the code":          func(s *stub.Stub) { s.PatchOffset = -1 },
		"unknown target":            func(s *stub.Stub) { s.Target.Name = "mine" },
		"more than its VM settings": func(s *stub.Stub) { s.Target.RedZone = 64 },
	} {
		s := sampleStubs()[0]
		spoil(s)
		if err := stub.Write(io.Discard, s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(goodLine)
	f.Add(readSample(f))
	f.Fuzz(func(t *testing.T, text string) {
		stubs, problems := readAll(strings.NewReader(text))
		for _, s := range stubs {
			if diff := roundTrip(s); diff != "" {
				t.Error(diff)
			}
		}
		for _, problem := range problems {
			if !strings.HasPrefix(problem, "in.json:") || strings.ContainsAny(problem, "\x1b\n") {
				t.Errorf("unfit for a terminal: %q", problem)
			}
		}
	})
}

func manySymbols(count int) string {
	var members []string
	for i := range count {
		members = append(members, fmt.Sprintf(`"s%d":%d`, i, i))
	}
	return strings.Join(members, ",")
}
