package stub

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

type presence bool

const (
	required presence = true
	optional presence = false
)

type field struct {
	key      string
	presence presence
	decode   decoder
}

// find treats a null field as an absent one.
func find(members []member, key string) (member, bool) {
	i := slices.IndexFunc(members, func(m member) bool { return m.key == key && !m.isNull() })
	if i < 0 {
		return member{}, false
	}
	return members[i], true
}

func decodeFields(fields []field, members []member) error {
	for _, f := range fields {
		if m, ok := find(members, f.key); ok {
			if err := f.decode(m); err != nil {
				return err
			}
		} else if f.presence == required {
			return fmt.Errorf("%q is missing", f.key)
		}
	}
	return nil
}

func refuseUnknown(fields []field, members []member) error {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	for _, m := range members {
		if !slices.Contains(keys, m.key) {
			return m.errorf("is an unknown field; the fields are %s", strings.Join(keys, ", "))
		}
	}
	return nil
}

func whole[T any](into **T) decoder {
	return func(m member) (err error) {
		*into, err = decodeWhole[T](m)
		return err
	}
}

// decodeWhole takes an object that has just the fields of a struct.
func decodeWhole[T any](m member) (*T, error) {
	value := new(T)
	dec := json.NewDecoder(bytes.NewReader(m.value))
	dec.DisallowUnknownFields()
	if err := dec.Decode(value); err != nil {
		return nil, m.errorf("is bad: %w", err)
	}
	written, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return value, m.requireFieldsOf(member{value: written})
}

// requireFieldsOf checks that m has every field of model, at any depth, and has it once.
// encoding/json would take a missing field as zero, and a repeated one at its last value.
func (m member) requireFieldsOf(model member) error {
	if bytes.Equal(m.value, model.value) { // as all is in a file that stubcheck wrote
		return nil
	}
	var elements, models []json.RawMessage
	if json.Unmarshal(m.value, &elements) == nil && json.Unmarshal(model.value, &models) == nil {
		for i := range min(len(elements), len(models)) {
			if err := (member{m.key, elements[i], m.start}).requireFieldsOf(member{value: models[i]}); err != nil {
				return err
			}
		}
	}
	wanted, _ := model.members()
	if wanted == nil {
		return nil
	}
	members, err := m.members()
	if err != nil {
		return err
	}
	for _, want := range wanted {
		if got, ok := find(members, want.key); ok {
			if err := got.requireFieldsOf(want); err != nil {
				return err
			}
		} else if !want.isNull() {
			return m.errorf("lacks its field %q", want.key)
		}
	}
	return nil
}
