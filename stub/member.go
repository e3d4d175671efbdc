package stub

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"
)

// member is a field of a JSON object, not yet interpreted.
type member struct {
	key   string
	value json.RawMessage
	start int // of value, in the stub's text
}

// textError is a problem at an offset in a stub's text.
type textError struct {
	offset int
	error
}

func (m member) errorf(format string, args ...any) error {
	return textError{m.start, fmt.Errorf("%.200q %w", m.key, fmt.Errorf(format, args...))}
}

// members returns the fields of the object m in order. It leaves syntax to checkSyntax, and of broken text returns what it can.
// A json.Decoder would give the same, in ten times the time.
func (m member) members() ([]member, error) {
	text := m.value
	if text[0] != '{' {
		return nil, m.wrongType("an object")
	}
	all, seen := make([]member, 0, 16), map[string]bool{}
	for at := skipSeparators(text, 1); at < len(text) && text[at] == '"'; {
		keyEnd := endOfValue(text, at)
		start := skipSeparators(text, keyEnd)
		end := endOfValue(text, start)
		field := member{value: text[start:end], start: m.start + start}
		if start == end || !unquote(text[at:keyEnd], &field.key) {
			break
		}
		if seen[field.key] {
			return all, field.errorf("is repeated")
		}
		seen[field.key] = true
		all, at = append(all, field), skipSeparators(text, end)
	}
	return all, nil
}

func isSeparator(b byte) bool { return isSpace(b) || b == ',' || b == ':' }

func skipSeparators(text []byte, at int) int {
	for at < len(text) && isSeparator(text[at]) {
		at++
	}
	return at
}

func endOfValue(text []byte, at int) int {
	for depth, inString := 0, false; at < len(text); at++ {
		switch b := text[at]; {
		case inString && b == '\\':
			at++
		case b == '"':
			inString = !inString
		case inString:
		case depth == 0 && (isSeparator(b) || b == '}' || b == ']'):
			return at
		case b == '{' || b == '[':
			depth++
		case b == '}' || b == ']':
			depth--
		}
	}
	return len(text)
}

// unquote decodes a JSON string. Most have no escape, and need no decoder.
func unquote(value []byte, into *string) bool {
	if last := len(value) - 1; last > 0 && value[0] == '"' && value[last] == '"' && bytes.IndexByte(value, '\\') < 0 && utf8.Valid(value) {
		*into = string(value[1:last])
		return true
	}
	return json.Unmarshal(value, into) == nil
}

// checkSyntax reports where text stops being JSON.
func checkSyntax(text []byte) error {
	if json.Valid(text) {
		return nil
	}
	err := json.Unmarshal(text, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return textError{max(int(syntax.Offset)-1, 0), fmt.Errorf("bad JSON: %w", err)}
	}
	return err
}

func (m member) isNull() bool { return string(m.value) == "null" }

func (m member) wrongType(want string) error {
	found := fmt.Sprintf("%.40s", m.value)
	var text string
	switch {
	case m.value[0] == '{':
		found = "an object"
	case m.value[0] == '[':
		found = "an array"
	case m.value[0] == '"' && json.Unmarshal(m.value, &text) == nil:
		found = fmt.Sprintf("the string %.40q", text)
	}
	return m.errorf("must be %s, not %s", want, found)
}
