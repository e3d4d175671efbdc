package verify

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/engine/replay"
	"github.com/stubcheck/stubcheck/internal/machine/address"
	"github.com/stubcheck/stubcheck/internal/program/image"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

// A finding says what about its addresses matters. That is found by experiment: it must fail in one layout,
// and not in another that differs from it in just that respect.

// mostExplained bounds the findings, and the modules, that are experimented with.
const mostExplained = 8

// arrangement gives some modules their addresses.
type arrangement map[*image.Module]uint64

// contrast is two layouts, and what sets the first apart.
type contrast struct {
	failing, passing arrangement
	phrase           string
}

// movable returns the modules that a frame needs and that a linker or a loader places. The stub's own is the last.
func (s *session) movable(pin signature.Pin) (all []*image.Module, err error) {
	if s.contract.Image.Program == nil {
		return nil, nil
	}
	run, err := s.execute(pin, false)
	if err != nil {
		return nil, err
	}
	for _, g := range s.contract.Gates {
		if g.Routine == string(stub.Target) && g.Module != nil {
			run.Path.PlaceOfRef(g.Ref()) // a wild jump may never have needed its address
		}
	}
	own := s.contract.Image.ModuleAt(s.contract.Image.AddressOf(0))
	for _, r := range run.Path.Modules() {
		if !r.Module.Fixed && r.Module != own && !slices.Contains(all, r.Module) {
			all = append(all, r.Module)
		}
	}
	if !own.Fixed {
		all = append(all, own)
	}
	return all, nil
}

func shifted(modules []*image.Module, by uint64) arrangement {
	a := arrangement{}
	for _, m := range modules {
		a[m] = uint64(m.Start) + by
	}
	return a
}

func (a arrangement) with(m *image.Module, start uint64) arrangement {
	a = maps.Clone(a)
	a[m] = start
	return a
}

// in returns a frame with this layout in place of its own.
func (a arrangement) in(pin signature.Pin) signature.Pin {
	pin.Where = slices.DeleteFunc(slices.Clone(pin.Where), isAddress)
	for _, m := range slices.SortedFunc(maps.Keys(a), func(x, y *image.Module) int { return cmp.Compare(x.Start, y.Start) }) {
		if a[m] != uint64(m.Start) {
			pin.Where = append(pin.Where, signature.Setting{Name: m.Input, Value: a[m]})
		}
	}
	return pin
}

func isAddress(s signature.Setting) bool { return strings.HasPrefix(s.Name, image.InputPrefix) }

// room returns a round distance that takes any of the modules past all that the sample layout has near them.
func (s *session) room(modules []*image.Module) uint64 {
	room := uint64(16 * address.PageSize)
	for _, span := range s.contract.Image.AppendExtent(nil) {
		if slices.ContainsFunc(modules, func(m *image.Module) bool { return uint64(m.Start)-span.Start < span.Size }) {
			room = max(room, 1<<bits.Len64(span.Size+address.PageSize))
		}
	}
	return room
}

// runElsewhere runs a frame with the modules moved. A stub that has the sample's addresses as constants fails only then, and no
// counterexample need move them.
func (j *judgement) runElsewhere() error {
	modules, err := j.movable(j.frame(0))
	if err != nil || len(modules) == 0 {
		return err
	}
	room := j.room(modules)
	layouts := []arrangement{shifted(modules, room)}
	for alone := range slices.Chunk(modules[:min(len(modules), mostExplained)], 1) {
		layouts = append(layouts, shifted(alone, room))
	}
	for _, a := range layouts {
		if !j.isOpen() {
			break
		}
		if err := j.run(a.in(j.frame(0))); err != nil && !errors.As(err, new(replay.BadSetting)) {
			return err
		}
	}
	return nil
}

// contrasts returns the usual ways in which code takes a layout for granted.
func (s *session) contrasts(modules []*image.Module, failsInSample bool) (all []contrast) {
	const page = address.PageSize
	room, sample, own := s.room(modules), shifted(modules, 0), modules[len(modules)-1]
	rest := "the rest of the program"
	if len(modules) == 2 {
		rest = own.Name
	}
	for _, m := range modules[:min(len(modules), mostExplained)] {
		aligned := uint64(m.Start)&^(page-1) + room
		for n := 2 * m.Align; n <= page; n *= 2 {
			all = append(all, contrast{sample.with(m, aligned+n/2), sample.with(m, aligned+n), fmt.Sprintf("%s is not aligned to %d bytes", m.Name, n)})
		}
		if failsInSample {
			continue
		}
		if before, after := sample.with(m, uint64(m.Start)-room), sample.with(m, uint64(m.Start)+room); m != own {
			all = append(all, contrast{before, after, m.Name + " lies before " + rest}, contrast{after, sample, m.Name + " lies further from " + rest})
		}
		for _, gib := range [...]uint64{2, 4} {
			straddling := func(boundary uint64) arrangement {
				below := shifted(modules, boundary-room-uint64(own.Start)&^(page-1))
				return below.with(m, below[m]+2*room)
			}
			all = append(all, contrast{straddling(gib << 30), straddling(1 << 30), fmt.Sprintf("%s lies above %d GiB", m.Name, gib)})
		}
	}
	return all
}

// explainLayouts moves each failure that needs some layout to a plain example of that, and says what it is.
func (j *judgement) explainLayouts() (err error) {
	if j.contract.Image.Program == nil || j.endless > 0 {
		return nil
	}
	var e *experiment // the failures of one frame share it
	for i := range j.failures[:min(len(j.failures), mostExplained)] {
		f := &j.failures[i]
		if e == nil || !isSameFrame(e.pin, f.pin) {
			if e, err = j.newExperiment(f.pin); err != nil {
				return err
			}
		}
		if len(e.modules) > 0 {
			e.explain(f)
		}
	}
	return nil
}

// experiment is one frame, in whatever layout.
type experiment struct {
	*judgement
	pin     signature.Pin
	modules []*image.Module
	aligned []contract.Violation // with each module on a page of its own
}

func (j *judgement) newExperiment(pin signature.Pin) (*experiment, error) {
	modules, err := j.movable(pin)
	e, aligned, room := &experiment{judgement: j, pin: pin, modules: modules}, arrangement{}, j.room(modules)
	for i, m := range modules {
		aligned[m] = uint64(m.Start)&^(address.PageSize-1) + room*uint64(i+1)
	}
	e.aligned, _ = e.try(aligned)
	return e, err
}

// try returns the violations in a layout, and whether the frame could be judged there.
func (e *experiment) try(a arrangement) (all []contract.Violation, judged bool) {
	run, err := e.execute(a.in(e.pin), false)
	if err != nil { // no linker would make it
		return nil, false
	}
	return slices.Clone(e.violations(run)), run.GaveUp.Reason == ""
}

func (e *experiment) explain(f *failure) {
	isSame := func(v contract.Violation) bool { return v.Key == f.Key }
	isSameOrNew := func(v contract.Violation) bool { return isSame(v) || !e.has(v.Key) }
	adopt := func(a arrangement, all []contract.Violation) {
		f.Violation, f.pin = all[slices.IndexFunc(all, isSame)], a.in(e.pin)
	}
	inSample := []contract.Violation{f.Violation}
	if slices.ContainsFunc(e.pin.Where, isAddress) {
		inSample, _ = e.try(nil)
	}
	failsInSample := slices.ContainsFunc(inSample, isSame)
	if failsInSample && slices.ContainsFunc(e.aligned, isSame) {
		adopt(nil, inSample)
		return
	}
	for _, c := range e.contrasts(e.modules, failsInSample) {
		if failing, _ := e.try(c.failing); slices.ContainsFunc(failing, isSame) {
			if passing, judged := e.try(c.passing); judged && !slices.ContainsFunc(passing, isSameOrNew) {
				adopt(c.failing, failing)
				f.layout = "when " + c.phrase
				return
			}
		}
	}
	if !failsInSample {
		f.layout = "at some addresses, such as those of the reproducer"
	}
}
