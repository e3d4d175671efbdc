package stub

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// setting is an optional field that can be read and written. One with a nil value is not written.
type setting struct {
	key    string
	value  any // for encoding/json
	decode decoder
}

// settings are a JSON object. Reading one changes only what it mentions.
type settings []setting

func (all settings) MarshalJSON() ([]byte, error) {
	var fields []string
	for _, s := range all {
		if s.value == nil {
			continue
		}
		value, err := json.Marshal(s.value)
		if err != nil {
			return nil, err
		}
		fields = append(fields, fmt.Sprintf("%q:%s", s.key, value))
	}
	return []byte("{" + strings.Join(fields, ",") + "}"), nil
}

func (all settings) decode(m member) error {
	members, err := m.members()
	if err != nil {
		return err
	}
	fields := make([]field, len(all))
	for i, s := range all {
		fields[i] = field{m.pathTo(s.key), optional, s.decode}
	}
	for i := range members {
		members[i].key = m.pathTo(members[i].key)
	}
	if err := refuseUnknown(fields, members); err != nil {
		return err
	}
	return decodeFields(fields, members)
}

// pathTo names a field inside m, as in "stack.alignment".
func (m member) pathTo(key string) string { return strings.TrimPrefix(m.key+"."+key, ".") }

func group(key string, inner ...setting) setting {
	return setting{key, settings(inner), settings(inner).decode}
}

func number(key string, n *int) setting   { return setting{key, *n, integer(n)} }
func toggle(key string, on *bool) setting { return setting{key, *on, boolean(on)} }
func label(key string, s *string) setting { return setting{key, *s, str(s)} }

// only leaves a setting unwritten unless it applies.
func (s setting) only(applies bool) setting {
	if !applies {
		s.value = nil
	}
	return s
}

// choice is one of some names, which stand for 0, 1 and so on. An empty name is no choice.
func choice[T ~uint8](key string, chosen *T, names []string) setting {
	return setting{key, names[*chosen], parsed(chosen, func(name string) (T, error) {
		if i := slices.Index(names, name); i >= 0 && name != "" {
			return T(i), nil
		}
		return 0, fmt.Errorf("%.200q is not one of %s", name, strings.Trim(strings.Join(names, ", "), ", "))
	})}
}

// each decodes an array, afresh.
func each[T any](into *[]T, element func(*T) decoder) decoder {
	return func(m member) error {
		var values []json.RawMessage
		if json.Unmarshal(m.value, &values) != nil {
			return m.wrongType("an array")
		}
		if len(values) > maxElements {
			return m.errorf("has %d elements, but the limit is %d", len(values), maxElements)
		}
		*into = nil
		for i, value := range values {
			var decoded T
			if err := element(&decoded)(member{fmt.Sprintf("%s[%d]", m.key, i), value, m.start}); err != nil {
				return err
			}
			*into = append(*into, decoded)
		}
		return nil
	}
}

const maxElements = 64
