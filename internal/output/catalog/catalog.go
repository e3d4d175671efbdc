// Package catalog describes what this build knows: its targets, conventions, checks, routines and events.
package catalog

import (
	"fmt"
	"strings"

	"github.com/stubcheck/stubcheck/internal/output/console"
	"github.com/stubcheck/stubcheck/internal/output/report"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

// Topic is a list that can be printed.
type Topic struct {
	Name, Usage string
	Write       func(*console.Console, report.Format) error
}

// Topics returns the lists.
func Topics() []Topic {
	return []Topic{
		{"targets", "The targets, with their conventions", writer(targets)},
		{"conventions", "The built-in conventions, for --from and --to; in JSON, as convention files", writer(conventions)},
		{"checks", "The checks, by the names that findings and --skip use", writer(checks)},
		{"routines", "The runtime routines that a stub may reach", writer(routines)},
		{"events", "The events that trace prints and observers receive", writer(events)},
	}
}

// entry is a JSON object that can also be a heading and rows of text.
type entry interface {
	layout() (heading string, rows []string)
}

func writer[E entry](entries func() []E) func(*console.Console, report.Format) error {
	return func(c *console.Console, format report.Format) error {
		for _, e := range entries() {
			if format == report.JSON {
				if err := report.WriteJSON(c.Out, e); err != nil {
					return err
				}
				continue
			}
			heading, rows := e.layout()
			c.Printf("%s\n    %s\n", c.Paint(console.Bold, heading), strings.Join(rows, "\n    "))
		}
		return nil
	}
}

type extension struct {
	ID          string            `json:"id"`
	Description string            `json:"description"`
	Params      []param           `json:"params"`
	Kind        stub.Kind         `json:"kind,omitempty"`
	Kinds       []stub.Kind       `json:"kinds,omitempty"`
	Needs       verify.Capability `json:"needs,omitempty"`
}

type param struct {
	Name string           `json:"name"`
	Type verify.ParamType `json:"type"`
}

func describe[ID ~string](info verify.Info[ID]) extension {
	e := extension{ID: string(info.ID), Description: info.Doc, Params: []param{}}
	for _, p := range info.Params {
		e.Params = append(e.Params, param(p))
	}
	return e
}

func checks() (all []extension) {
	for _, check := range verify.Checks() {
		e := describe(check.Info())
		e.Kind, e.Kinds = check.Kind, check.Kinds
		all = append(all, e)
	}
	return all
}

func routines() (all []extension) {
	for _, routine := range verify.Routines() {
		e := describe(routine.Info())
		e.Kind = routine.Kind
		all = append(all, e)
	}
	return all
}

func events() (all []extension) {
	for _, event := range verify.Events() {
		e := describe(event.Info())
		e.Needs = event.Needs
		all = append(all, e)
	}
	return all
}

func (e extension) layout() (string, []string) {
	heading := e.ID
	if e.Kind != "" {
		heading += fmt.Sprintf(" (%s only)", e.Kind)
	} else if e.Kinds != nil {
		heading += strings.NewReplacer("[", " (", " ", ", ", "]", ")").Replace(fmt.Sprint(e.Kinds))
	}
	if e.Needs != "" {
		heading += fmt.Sprintf(" (needs %s)", e.Needs)
	}
	rows := wrap(e.Description)
	var params []string
	for _, p := range e.Params {
		params = append(params, fmt.Sprintf("%s: %s", p.Name, p.Type))
	}
	if params != nil {
		rows = append(rows, "("+strings.Join(params, ", ")+")")
	}
	return heading, rows
}

func wrap(paragraph string) []string {
	const width = 76
	var rows []string
	for word := range strings.FieldsSeq(paragraph) {
		if last := len(rows) - 1; last >= 0 && len(rows[last])+len(word) < width {
			rows[last] += " " + word
		} else {
			rows = append(rows, word)
		}
	}
	return rows
}
