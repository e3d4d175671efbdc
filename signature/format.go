package signature

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// String spells the signature as a line of a signature file, which is safe on a terminal and reads back to
// the same descriptor, Static and Synchronized. It is a Java declaration unless a name is too odd for one.
func (s Signature) String() string {
	modifiers := ""
	if s.Static {
		modifiers += "static "
	}
	if s.Synchronized {
		modifiers += "synchronized "
	}
	named := s
	named.Name = cmp.Or(s.Name, "f")
	if line := modifiers + named.declaration(); named.isSpeltBy(line) {
		return line
	}
	name := escape(s.Name, func(r rune) bool { return isBinaryNamePart(r) && r != '/' })
	descriptor := s.joinTypes(Type.escapedDescriptor)
	s.Params = slices.Clone(s.Params)
	for i := range s.Params {
		s.Params[i].Name = ""
	}
	if line := modifiers + name + descriptor; s.isSpeltBy(line) {
		return line
	}
	return modifiers + descriptor
}

// isSpeltBy asks the parser, so that the two can never disagree on which names are odd.
func (s Signature) isSpeltBy(line string) bool {
	read, pin, err := Parse(line)
	return err == nil && pin.IsZero() && read.Name == s.Name && read.Static == s.Static &&
		read.Synchronized == s.Synchronized && read.Return == s.Return && slices.Equal(read.Params, s.Params)
}

func (s Signature) declaration() string {
	b := make([]byte, 0, 256)
	b = append(b, s.Return.String()+" "+s.Name+"("...)
	for i, p := range s.Params {
		if i > 0 {
			b = append(b, ", "...)
		}
		b = append(b, p.Type.String()...)
		if p.Name != "" {
			b = append(append(b, ' '), p.Name...)
		}
	}
	return string(append(b, ')'))
}

func (t Type) escapedDescriptor() string {
	escaped := escape(t.Descriptor(), func(r rune) bool { return isBinaryNamePart(r) || r == '[' || r == ';' })
	if t.descriptor != "" && (Type{t.kind, escaped}).doubt() != "" {
		// An escape shows the parser that the unlikely name is meant.
		return fmt.Sprintf(`L\u%04x%s`, escaped[1], escaped[2:])
	}
	return escaped
}

// Line spells the signature with what is pinned: a line that reproduces one frame.
// The pin has no values, or one for each parameter.
func (s Signature) Line(p Pin) string {
	var b strings.Builder
	b.WriteString(s.String())
	separator := " with "
	for i, v := range p.Values {
		b.WriteString(separator + s.Params[i].Kind().Literal(v))
		separator = ", "
	}
	return b.String() + p.FrameText()
}

// FrameText spells the end of such a line, after any values: the frame and its settings.
func (p Pin) FrameText() string {
	var b strings.Builder
	if p.Frame != nil {
		fmt.Fprintf(&b, " seed %d frame %d", p.Frame.Seed, p.Frame.Index)
	}
	separator := " where "
	for _, setting := range p.Where {
		format := "%s%s = %#x"
		if setting.Value < 10 {
			format = "%s%s = %d"
		}
		fmt.Fprintf(&b, format, separator, setting.Name, setting.Value)
		separator = ", "
	}
	return b.String()
}
