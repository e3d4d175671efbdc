package verify

import (
	"fmt"
	"slices"
	"strings"
)

// Info is how a check, a routine or an event describes itself.
type Info[ID ~string] struct {
	ID     ID
	Doc    string
	Params []Param // a routine's arguments, or the fields that an event or a check's findings fill
}

// Param is a typed parameter of an extension.
type Param struct {
	Name string
	Type ParamType
}

// ParamType says how to read a Param.
type ParamType string

// The parameter types.
const (
	Integer   ParamType = "integer"
	Pointer   ParamType = "pointer"
	Reference ParamType = "reference" // the address of a Java object
	Text      ParamType = "text"
)

// extension is what checks, routines and events have in common.
type extension[ID ~string] interface{ Info() Info[ID] }

// addition is an extension of a sort that users can supply, and so leave incomplete.
type addition[ID ~string] interface {
	extension[ID]
	complete() bool
}

// register checks a list of extensions, and swaps in those that replace one.
func register[E addition[ID], ID ~string](noun string, all, replacements []E) ([]E, error) {
	for _, list := range [][]E{all, replacements} {
		for i, e := range list {
			id := e.Info().ID
			if id == "" || !e.complete() {
				return all, fmt.Errorf("%s %q needs an ID and a function", noun, id)
			}
			if first, _ := lookup(noun, list, id); first != i {
				return all, fmt.Errorf("%s %q is registered twice", noun, id)
			}
		}
	}
	for _, e := range replacements {
		i, err := lookup(noun, all, e.Info().ID)
		if err != nil {
			return all, err
		}
		all[i] = e
	}
	return all, nil
}

func lookup[E extension[ID], ID ~string](noun string, all []E, id ID) (int, error) {
	if i := slices.IndexFunc(all, func(e E) bool { return e.Info().ID == id }); i >= 0 {
		return i, nil
	}
	var ids []string
	for _, e := range all {
		ids = append(ids, string(e.Info().ID))
	}
	return -1, fmt.Errorf("unknown %s %.200q; the %ss are %s", noun, id, noun, strings.Join(ids, ", "))
}
