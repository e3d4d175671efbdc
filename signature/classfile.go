package signature

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf16"
)

// MaxClassSize is the most bytes that a class file may have.
const MaxClassSize = 64 << 20

const classMagic = "\xca\xfe\xba\xbe"

var errLargeClass = fmt.Errorf("the class file is larger than the limit of %d bytes (64 MiB)", MaxClassSize)

// Method access flags, from JVMS 4.6.
const (
	accStatic       = 0x0008
	accSynchronized = 0x0020
	accNative       = 0x0100
)

// Constant pool tags, from JVMS 4.4.
const (
	tagUTF8               = 1
	tagInteger            = 3
	tagFloat              = 4
	tagLong               = 5
	tagDouble             = 6
	tagClass              = 7
	tagString             = 8
	tagFieldref           = 9
	tagMethodref          = 10
	tagInterfaceMethodref = 11
	tagNameAndType        = 12
	tagMethodHandle       = 15
	tagMethodType         = 16
	tagDynamic            = 17
	tagInvokeDynamic      = 18
	tagModule             = 19
	tagPackage            = 20
)

// readClass yields a class file's methods, and reports whether the consumer wants more.
// The first fault ends the class.
func readClass(pos Position, r io.Reader, yield func(Entry, error) bool) bool {
	methods, err := classMethods(r)
	if err != nil {
		return yield(Entry{}, &Error{pos, err})
	}
	for _, m := range methods {
		if m.name == "<init>" || m.name == "<clinit>" {
			continue
		}
		sig, err := m.signature()
		if err != nil {
			return yield(Entry{}, &Error{pos, err})
		}
		if !yield(Entry{Signature: sig, Pos: pos}, nil) {
			return false
		}
	}
	return true
}

// memberInfo is a field or method as a class file has it.
type memberInfo struct {
	flags                   int
	class, name, descriptor string
}

func (m memberInfo) signature() (Signature, error) {
	sig, err := ParseDescriptor(m.descriptor)
	if err != nil {
		return Signature{}, err
	}
	sig.Name = m.class + "." + m.name
	sig.Static = m.flags&accStatic != 0
	sig.Synchronized = m.flags&accSynchronized != 0
	sig.Native = m.flags&accNative != 0
	if err := sig.checkLimits(); err != nil {
		return Signature{}, fmt.Errorf("%s: %w", quote(m.name), err)
	}
	return sig, nil
}

// classMethods walks the whole of JVMS 4.1's ClassFile, so that a cut or padded file is noticed.
func classMethods(r io.Reader) ([]memberInfo, error) {
	var magic [magicSize]byte
	if _, err := io.ReadFull(r, magic[:]); err != nil {
		return nil, fmt.Errorf("reading the class file: %w", err)
	}
	if string(magic[:]) != classMagic {
		return nil, errors.New("not a class file: it does not start with 0xCAFEBABE")
	}
	data, err := readAtMost(r, MaxClassSize-len(magic), errLargeClass)
	if err != nil {
		return nil, err
	}
	f := classFile{rest: data}
	f.take(4) // version
	f.readPool()
	f.take(2) // access flags
	class := strings.ReplaceAll(f.className(f.u2()), "/", ".")
	f.take(2)                  // superclass
	f.take(2 * uint32(f.u2())) // interfaces
	f.members(class)           // fields
	methods := f.members(class)
	f.skipAttributes()
	if len(f.rest) > 0 {
		f.fail("%d bytes follow its end", len(f.rest))
	}
	return methods, f.err
}

func readAtMost(r io.Reader, limit int, tooLarge error) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(data) > limit {
		return nil, tooLarge
	}
	return data, err
}

// classFile is a cursor in a class file. The first failure sticks, and all reads after it give zeros.
type classFile struct {
	rest []byte
	pool []constant
	err  error
}

type constant struct {
	tag  int
	data []byte
	text string // of a Utf8 constant, once it is decoded
}

func (f *classFile) fail(format string, args ...any) {
	if f.err == nil {
		f.rest, f.err = nil, fmt.Errorf("corrupt class file: "+format, args...)
	}
}

func (f *classFile) take(n uint32) []byte {
	if uint64(n) > uint64(len(f.rest)) {
		f.fail("it ends too soon")
		return nil
	}
	taken := f.rest[:n]
	f.rest = f.rest[n:]
	return taken
}

func (f *classFile) number(size uint32) (n uint32) {
	for _, b := range f.take(size) {
		n = n<<8 | uint32(b)
	}
	return n
}

func (f *classFile) u2() int { return int(f.number(2)) }

func (f *classFile) readPool() {
	count := f.u2()
	f.pool = make([]constant, min(count, len(f.rest)))
	for i := 1; i < len(f.pool) && f.err == nil; i++ {
		c := &f.pool[i]
		switch c.tag = int(f.number(1)); c.tag {
		case tagUTF8:
			c.data = f.take(f.number(2))
		case tagClass, tagString, tagMethodType, tagModule, tagPackage:
			c.data = f.take(2)
		case tagMethodHandle:
			c.data = f.take(3)
		case tagInteger, tagFloat, tagFieldref, tagMethodref, tagInterfaceMethodref, tagNameAndType, tagDynamic, tagInvokeDynamic:
			c.data = f.take(4)
		case tagLong, tagDouble:
			c.data = f.take(8)
			i++ // these count as two constants
		default:
			f.fail("constant %d has the unknown tag %d", i, c.tag)
		}
	}
}

// constant returns nil, having failed, unless the pool has a constant with that tag at index.
func (f *classFile) constant(index, tag int) *constant {
	if index >= len(f.pool) || f.pool[index].tag != tag {
		f.fail("constant %d is missing or of the wrong kind", index)
	}
	if f.err != nil {
		return nil
	}
	return &f.pool[index]
}

func (f *classFile) className(index int) string {
	c := f.constant(index, tagClass)
	if c == nil {
		return ""
	}
	return f.text(int(binary.BigEndian.Uint16(c.data)))
}

func (f *classFile) text(index int) string {
	c := f.constant(index, tagUTF8)
	if c == nil {
		return ""
	}
	if c.text == "" {
		if c.text = decodeModifiedUTF8(c.data); c.text == "" {
			f.fail("constant %d is not a name in modified UTF-8", index)
		}
	}
	return c.text
}

func (f *classFile) members(class string) []memberInfo {
	var members []memberInfo
	for n := f.u2(); n > 0 && f.err == nil; n-- {
		members = append(members, memberInfo{flags: f.u2(), class: class, name: f.text(f.u2()), descriptor: f.text(f.u2())})
		f.skipAttributes()
	}
	return members
}

func (f *classFile) skipAttributes() {
	for n := f.u2(); n > 0 && f.err == nil; n-- {
		f.take(2) // name
		f.take(f.number(4))
	}
}

// decodeModifiedUTF8 follows JVMS 4.4.7, and returns "" for bytes that do not. A lone surrogate becomes U+FFFD.
func decodeModifiedUTF8(data []byte) string {
	units := make([]uint16, 0, len(data))
	for len(data) > 0 {
		unit, size := uint16(data[0]), 1
		switch {
		case unit>>5 == 0b110:
			unit, size = unit&0x1f, 2
		case unit>>4 == 0b1110:
			unit, size = unit&0x0f, 3
		case unit == 0, unit >= 0x80:
			return ""
		}
		for i := 1; i < size; i++ {
			if i == len(data) || data[i]>>6 != 0b10 {
				return ""
			}
			unit = unit<<6 | uint16(data[i]&0x3f)
		}
		units, data = append(units, unit), data[size:]
	}
	return string(utf16.Decode(units))
}
