package stub

import (
	"encoding/json"
	"strconv"
)

// decoder stores a field's value.
type decoder func(member) error

func scalar[T any](into *T, want string) decoder {
	return func(m member) error {
		if json.Unmarshal(m.value, into) != nil {
			return m.wrongType(want)
		}
		return nil
	}
}

func str[T ~string](into *T) decoder         { return scalar(into, "a string") }
func boolean(into *bool) decoder             { return scalar(into, "true or false") }
func integer[T ~int | *int](into *T) decoder { return scalar(into, "an integer") }

// parsed decodes a string, and then what it spells.
func parsed[T any](into *T, parse func(string) (T, error)) decoder {
	return func(m member) (err error) {
		var spelling string
		if !unquote(m.value, &spelling) {
			return m.wrongType("a string")
		}
		if *into, err = parse(spelling); err != nil {
			return m.errorf("is bad: %w", err)
		}
		return nil
	}
}

// address insists on 0x in a string, since "20000000" could be hex or decimal.
func address(into *uint64) decoder {
	return func(m member) (err error) {
		var spelling string
		if !unquote(m.value, &spelling) {
			err = json.Unmarshal(m.value, into)
		} else if digits, isHex := cutHexPrefix(spelling); isHex {
			*into, err = strconv.ParseUint(digits, 16, 64)
		} else {
			err = strconv.ErrSyntax
		}
		if err != nil {
			return m.wrongType(`a 64-bit address such as "0x10000000"`)
		}
		return nil
	}
}

func symbols(into *map[Symbol]uint64) decoder {
	return func(m member) error {
		entries, err := m.members()
		if err != nil {
			return err
		}
		*into = make(map[Symbol]uint64, len(entries))
		for _, entry := range entries {
			var at uint64
			if err := address(&at)(entry); err != nil {
				return err
			}
			(*into)[Symbol(entry.key)] = at
		}
		return nil
	}
}

func version(known int) decoder {
	return func(m member) error {
		var found int
		if err := integer(&found)(m); err != nil || found == known {
			return err
		}
		return m.errorf("is %d, but this release reads only version %d", found, known)
	}
}
