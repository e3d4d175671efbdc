package signature

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// The class file format's limits.
const (
	maxDimensions     = 255
	maxDescriptorSize = 65535
)

var (
	errManyParams     = fmt.Errorf("too many parameters; the limit is %d slots", MaxSlots)
	errLongDescriptor = fmt.Errorf("the descriptor is longer than the JVM's limit of %d bytes", maxDescriptorSize)
)

// ParseDescriptor reads a method descriptor exactly as JVMS 4.3.3 defines it, such as "(ILjava/lang/String;)V".
// A descriptor does not say whether there is a receiver: set Static, then hold Slots to [MaxSlots].
func ParseDescriptor(descriptor string) (Signature, error) {
	sig, rest, err := cutMethodDescriptor(descriptor)
	switch {
	case len(descriptor) > maxDescriptorSize:
		err = errLongDescriptor
	case err == nil && rest != "":
		err = errors.New("text follows the return type")
	}
	if err != nil {
		return Signature{}, fmt.Errorf("bad descriptor %s: %w", quote(descriptor), err)
	}
	return sig, nil
}

// checkLimits reports why no JVM could have the method.
func (s Signature) checkLimits() error {
	if slots := s.Slots(); slots > MaxSlots {
		return fmt.Errorf("the method has %d parameter slots; the limit is %d (long and double count two, the receiver one)", slots, MaxSlots)
	}
	size := len("()") + len(s.Return.Descriptor())
	for _, p := range s.Params {
		size += len(p.Descriptor())
	}
	if size > maxDescriptorSize {
		return errLongDescriptor
	}
	return nil
}

// cutMethodDescriptor reads the descriptor at the start of text. After an error, rest starts at the fault.
func cutMethodDescriptor(text string) (sig Signature, rest string, err error) {
	rest, ok := strings.CutPrefix(text, "(")
	if !ok {
		return sig, rest, errors.New(`a method descriptor starts with "("`)
	}
	var space [16]Param
	params := space[:0]
	for !strings.HasPrefix(rest, ")") {
		if len(params) == MaxSlots {
			return sig, rest, errManyParams
		}
		var t Type
		if t, rest, err = cutFieldType(rest); err != nil {
			return sig, rest, err
		}
		params = append(params, Param{Type: t})
	}
	sig.Params = append(make([]Param, 0, len(params)), params...)
	if rest, ok = strings.CutPrefix(rest[1:], "V"); !ok {
		sig.Return, rest, err = cutFieldType(rest)
	}
	return sig, rest, err
}

// cutFieldType reads the field descriptor at the start of text. After an error, rest is text.
func cutFieldType(text string) (t Type, rest string, err error) {
	element := strings.TrimLeft(text, "[")
	size := len(text) - len(element)
	switch {
	case size > maxDimensions:
		return t, text, fmt.Errorf("the array has %d dimensions; the limit is %d", size, maxDimensions)
	case element == "":
		return t, text, errors.New("the descriptor ends too soon")
	case element[0] == 'V':
		return t, text, errors.New("void is only a return type")
	case element[0] == 'L':
		class, _, ended := strings.Cut(element[1:], ";")
		if !ended {
			return t, text, errors.New(`a class name lacks its closing ";"`)
		}
		if !isClassName(class) {
			return t, text, errors.New("a class name is parts joined by slashes, as in Ljava/lang/String;")
		}
		size += len(class) + len(";")
	case !strings.Contains("ZBCSIJFD", element[:1]):
		return t, text, errors.New("a type in a descriptor starts with one of Z B C S I J F D L [")
	}
	return typeOf(text[:size+1]), text[size+1:], nil
}

// isClassName applies JVMS 4.2.1.
func isClassName(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || strings.ContainsAny(part, ".;[") {
			return false
		}
	}
	return utf8.ValidString(name)
}

// atDescriptor reports whether at most a name comes before "(", and a return descriptor follows the ")".
func (p *parser) atDescriptor() bool {
	ahead := p.scanner
	ahead.advance(len(ahead.peekWhile(isDescriptorNamePart)))
	if ahead.peek() != '(' {
		return false
	}
	_, after, _ := strings.Cut(ahead.rest(), ")")
	after = strings.TrimLeft(after, "[")
	return after != "" && strings.Contains("VZBCSIJFDL", after[:1])
}

func isDescriptorNamePart(r rune) bool { return isBinaryNamePart(r) || r == ':' || r == '\\' }

// namedDescriptor reads "(I)V", "name(I)V" or "com/acme/Class.name:(I)V".
func (p *parser) namedDescriptor() {
	start, name := p.pos, p.peekWhile(isDescriptorNamePart)
	if name != "" && p.peekWord() == "" && p.peek() != '\\' {
		p.expected("a name")
		return
	}
	p.advance(len(name))
	if p.pos > start+len(name) && !strings.ContainsAny(name, "./:") {
		// A misspelt "static" must not pass for the name of an instance method.
		p.failAt(start, `unknown modifier %s; a name stands directly before its "("`, quote(name))
	}
	name = strings.ReplaceAll(strings.TrimSuffix(name, ":"), "::", ".")
	p.sig.Name = p.unescapeName(strings.ReplaceAll(name, "/", "."), start)
	p.descriptor()
}

// descriptor reads a method descriptor as people write it: odd characters in class names are escaped.
func (p *parser) descriptor() {
	start := p.pos
	sig, rest, err := cutMethodDescriptor(p.rest())
	end := len(p.line) - len(rest)
	if err != nil {
		p.failAt(end, "%w", err)
		return
	}
	p.pos = end
	for i := range sig.Params {
		sig.Params[i].Type = p.unescapeType(sig.Params[i].Type, start)
	}
	p.sig.Params, p.sig.Return = sig.Params, p.unescapeType(sig.Return, start)
	p.advance(0)
}

func (p *parser) unescapeType(t Type, at int) Type {
	if t.descriptor == "" {
		return t
	}
	if doubt := t.doubt(); doubt != "" {
		p.failAt(at, "unlikely class %s; %s", quote(t.descriptor), doubt)
	}
	if !strings.Contains(t.descriptor, `\`) {
		return t
	}
	unescaped, rest, err := cutFieldType(p.unescapeName(t.descriptor, at))
	if err != nil || rest != "" {
		p.failAt(at, "%s is not a class name", quote(t.descriptor))
	}
	return unescaped
}

// doubt says why a descriptor, though legal, is more likely a slip of the hand. It returns "" if it is not.
func (t Type) doubt() string {
	if strings.ContainsAny(t.descriptor, "() \t") ||
		strings.HasPrefix(t.descriptor, "Ljava/") && strings.Contains(t.descriptor[1:], "Ljava/") {
		return `is a ";" missing?`
	}
	for k := BoxedBoolean; k <= Object; k++ {
		if known := kinds[k].descriptor; len(known) == len(t.descriptor) && strings.EqualFold(known, t.descriptor) {
			return "did you mean " + known + "?"
		}
	}
	return ""
}

func (p *parser) unescapeName(name string, at int) string {
	if !strings.Contains(name, `\`) {
		return name
	}
	units, _, err := unescape(name)
	if err != nil {
		p.failAt(at, "%w", err)
	}
	return string(utf16.Decode(units))
}
