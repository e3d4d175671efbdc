package signature_test

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/signature"
)

type method struct {
	flags            uint16
	name, descriptor string
}

func u2(b []byte, values ...uint16) []byte {
	for _, v := range values {
		b = binary.BigEndian.AppendUint16(b, v)
	}
	return b
}

// buildClass lays out a class file with a constant of each size, an interface, a field and attributes.
func buildClass(name string, methods ...method) []byte {
	b := u2([]byte("\xca\xfe\xba\xbe"), 0, 61, uint16(8+2*len(methods)))
	addText := func(text string) { b = append(u2(append(b, 1), uint16(len(text))), text...) }
	addText(name)                    // 1
	b = u2(append(b, 7), 1)          // 2: the class
	b = u2(append(b, 5), 0, 0, 0, 9) // 3 and 4: a long
	b = u2(append(b, 3), 0, 9)       // 5: an int
	b = u2(append(b, 15, 1), 2)      // 6: a method handle
	addText("I")                     // 7
	for _, m := range methods {
		addText(m.name)
		addText(m.descriptor)
	}
	b = u2(b, 0x21, 2, 2, 1, 2) // flags, this, super, interfaces
	b = u2(b, 1, 0, 7, 7, 0)    // fields
	b = u2(b, uint16(len(methods)))
	for i, m := range methods {
		b = u2(b, m.flags, uint16(8+2*i), uint16(9+2*i), 1, 7, 0, 2, 0xffff)
	}
	return u2(b, 1, 7, 0, 0)
}

func till() []byte {
	return buildClass("shop/Till",
		method{0x0001, "<init>", "()V"},
		method{0x0109, "ring", "(Ljava/lang/String;J)I"},
		method{0x0020, "close", "([B)V"},
		method{0x0008, "<clinit>", "()V"},
	)
}

type member struct {
	name string
	data []byte
	size uint64 // a false size to declare, or 0
}

func buildZip(t testing.TB, members ...member) []byte {
	t.Helper()
	var b bytes.Buffer
	archive := zip.NewWriter(&b)
	for _, m := range members {
		create := archive.CreateHeader
		header := &zip.FileHeader{Name: m.name, Method: zip.Deflate}
		if m.size != 0 {
			create, header = archive.CreateRaw, &zip.FileHeader{Name: m.name, UncompressedSize64: m.size, CompressedSize64: uint64(len(m.data))}
		}
		w, err := create(header)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := w.Write(m.data); err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return b.Bytes()
}

func TestReadClass(t *testing.T) {
	checkTranscript(t, bytes.NewReader(till()), "in static int shop.Till.ring(String, long)", "in synchronized void shop.Till.close(byte[])")
	if entries, _ := readAll(bytes.NewReader(till())); !entries[0].Native || entries[1].Native {
		t.Errorf("only the first of %v is native", entries)
	}
}

func TestReadClassDecodesModifiedUTF8(t *testing.T) {
	entries, errs := readAll(bytes.NewReader(buildClass("é", method{0, "a\xc0\x80\xed\xa0\xbd\xed\xb8\x80\xed\xa0\xbd", "(L数;)V"})))
	if len(entries) != 1 || entries[0].Name != "é.a\x00😀\ufffd" || entries[0].Descriptor() != "(L数;)V" {
		t.Errorf("got %v, %v", entries, errs)
	}
}

func TestReadCorruptClass(t *testing.T) {
	changed := func(offset int, value byte) []byte {
		data := till()
		data[offset] = value
		return data
	}
	check := func(r io.Reader, cause string) {
		t.Helper()
		if entries, errs := readAll(r); len(entries) != 0 || len(errs) != 1 || !strings.Contains(errs[0].Error(), cause) {
			t.Errorf("got %v, %v; want only the error %q", entries, errs, cause)
		}
	}
	for cause, data := range map[string][]byte{
		"1 bytes follow its end":       append(till(), 0),
		"unknown tag 99":               changed(10, 99),
		"missing or of the wrong kind": changed(24, 200),
		"modified UTF-8":               buildClass("A", method{0, "😀", "()V"}),
		`bad descriptor "(Q)V"`:        buildClass("A", method{0, "f", "(Q)V"}),
		"256 parameter slots":          buildClass("A", method{0, "f", "(" + strings.Repeat("I", 255) + ")V"}),
	} {
		check(bytes.NewReader(data), cause)
	}
	for size := 4; size < len(till()); size++ {
		check(bytes.NewReader(till()[:size]), "corrupt class file")
	}
	check(io.MultiReader(bytes.NewReader(till()), &endless{text: strings.Repeat("\x00", 1<<16)}), "64 MiB")
}

func TestReadArchive(t *testing.T) {
	jar := buildZip(t,
		member{name: "META-INF/MANIFEST.MF", data: []byte("void f()")},
		member{name: "__MACOSX/._A.class", data: []byte("metadata")},
		member{name: "bad\x1b.class", data: []byte("void f()")},
		member{name: "Huge.class", data: till(), size: signature.MaxClassSize + 1},
		member{name: "Liar.class", data: till(), size: 10},
		member{name: "a/A.class", data: buildClass("a/A", method{8, "f", "(I)V"})},
	)
	for name, data := range map[string][]byte{"jar": jar, "jmod": append([]byte("JM\x01\x00"), jar...)} {
		pipe, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			defer w.Close()
			_, _ = w.Write(data) // a failure shows as a corrupt archive
		}()
		t.Run(name, func(t *testing.T) {
			defer pipe.Close()
			for _, r := range []io.Reader{bytes.NewReader(data), bytes.NewBuffer(data), pipe} {
				checkTranscript(t, r,
					`error in!bad\u001b.class: not a class file: it does not start with 0xCAFEBABE`,
					"error in!Huge.class: the class file is larger than the limit of 67108864 bytes (64 MiB)",
					"error in!Liar.class: zip: not a valid zip file",
					"in!a/A.class static void a.A.f(int)",
				)
			}
		})
	}
	checkTranscript(t, bytes.NewReader(buildZip(t)))
	checkTranscript(t, bytes.NewReader(jar[:len(jar)/2]), "error in: corrupt archive: zip: not a valid zip file")
}

func TestReadRefusesZipBomb(t *testing.T) {
	large := member{name: "A.class", data: till(), size: signature.MaxClassSize}
	entries, errs := readAll(bytes.NewReader(buildZip(t, member{name: "Till.class", data: till()}, large, large)))
	if len(entries) != 0 || len(errs) != 1 || !strings.Contains(errs[0].Error(), "100 times its size") {
		t.Errorf("got %v, %v", entries, errs)
	}
}

func FuzzClass(f *testing.F) {
	f.Add(till())
	f.Add(buildClass("a b", method{0x28, "\xc0\x80", "(LString;[Lint;)Lé;"}))
	f.Add(buildZip(f, member{name: "Till.class", data: till()}))
	f.Fuzz(checkRead)
}

func TestReadCountsNestedArchivesTogether(t *testing.T) {
	// Each inner archive is within the limit, and the two together are not.
	inner := buildZip(t, member{name: "A.class", data: []byte("text"), size: signature.MaxClassSize})
	_, errs := readAll(bytes.NewReader(buildZip(t, member{name: "a.jar", data: inner}, member{name: "b.jar", data: inner}, member{name: "c.jar", data: inner})))
	if len(errs) != 2 || !strings.Contains(errs[1].Error(), "100 times its size") {
		t.Errorf("got %v", errs)
	}
}
