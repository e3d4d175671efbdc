package jvm

import (
	"encoding/binary"
	"strconv"

	"github.com/stubcheck/stubcheck/signature"
)

// className is also spelled in the agent, which implements the class's main method.
const className = "StubcheckWrappers"

// From chapter 4 of the JVM specification.
const (
	classMagic   = 0xcafebabe
	classVersion = 49

	tagUTF8  = 1
	tagClass = 7

	accPublic       = 0x001
	accStatic       = 0x008
	accSuper        = 0x020
	accSynchronized = 0x020
	accNative       = 0x100
)

// classFile returns a class with no code: a native main, and a native method wN for signature number N.
// Main is synchronized, so that the interpreter's entry for it holds the whole protocol.
func classFile(signatures []signature.Signature) []byte {
	var pool constantPool
	body := appendU2(nil, accPublic|accSuper, pool.class(className), pool.class("java/lang/Object"))
	body = appendU2(body, 0, 0, len(signatures)+1) // interfaces, fields, methods
	method := func(access int, name, descriptor string) {
		body = appendU2(body, access|accNative, pool.utf8(name), pool.utf8(descriptor), 0)
	}
	method(accPublic|accStatic|accSynchronized, "main", "([Ljava/lang/String;)V")
	for i, s := range signatures {
		access := 0
		if s.Static {
			access |= accStatic
		}
		if s.Synchronized {
			access |= accSynchronized
		}
		method(access, "w"+strconv.Itoa(i), plainDescriptor(s))
	}
	body = appendU2(body, 0) // attributes

	file := binary.BigEndian.AppendUint32(nil, classMagic)
	file = appendU2(file, 0, classVersion, pool.count+1)
	return append(append(file, pool.bytes...), body...)
}

// plainDescriptor keeps each type's kind and drops its name, so that the JVM never sees a name from the input.
func plainDescriptor(s signature.Signature) string {
	plain := signature.Signature{Return: s.Return.Kind().Type()}
	for _, p := range s.Params {
		plain.Params = append(plain.Params, signature.Param{Type: p.Kind().Type()})
	}
	return plain.Descriptor()
}

type constantPool struct {
	bytes []byte
	count int
}

// utf8 adds an ASCII string and returns its index.
func (p *constantPool) utf8(text string) int {
	p.bytes = append(appendU2(append(p.bytes, tagUTF8), len(text)), text...)
	p.count++
	return p.count
}

func (p *constantPool) class(name string) int {
	index := p.utf8(name)
	p.bytes = appendU2(append(p.bytes, tagClass), index)
	p.count++
	return p.count
}

func appendU2(b []byte, values ...int) []byte {
	for _, v := range values {
		b = binary.BigEndian.AppendUint16(b, uint16(v))
	}
	return b
}
