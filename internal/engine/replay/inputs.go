package replay

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/machine/term"
	"github.com/stubcheck/stubcheck/internal/program/image"
)

// BadSetting is the error for settings that name no input, or give values that no caller could.
type BadSetting string

func (e BadSetting) Error() string { return string(e) }

// inputs is the settings of one run.
type inputs struct {
	settings []contract.Setting
	unused   map[string]uint64
	layout   image.Layout
	junk     []junk
	samples  []byte // holds the values of long inputs
	err      error
}

type junk struct {
	at    uint64
	bytes []byte
}

func (in *inputs) reset(settings []contract.Setting) {
	*in = inputs{settings: settings, junk: in.junk[:0], samples: in.samples[:0]}
	if len(settings) > 0 {
		in.unused = make(map[string]uint64, len(settings))
	}
	for _, s := range settings {
		if _, twice := in.unused[s.Name]; twice {
			in.refuse("%.200s is set twice", s.Name)
		}
		in.unused[s.Name] = s.Value
	}
}

func (in *inputs) refuse(format string, args ...any) {
	if in.err == nil {
		in.err = BadSetting("where: " + fmt.Sprintf(format, args...))
	}
}

func (in *inputs) take(name string) (value uint64, set bool) {
	value, set = in.unused[name]
	delete(in.unused, name)
	return value, set
}

// readLayout takes the settings that move modules.
func (in *inputs) readLayout(c *contract.Contract) {
	for _, s := range in.settings {
		if !strings.HasPrefix(s.Name, image.InputPrefix) {
			continue
		}
		if m := c.Image.ModuleNamed(s.Name); m != nil && !m.Fixed {
			input := contract.Input{Range: c.RangeOf(m), Sample: uint64(m.Start)}
			in.apply(&input, s.Name)
			in.layout = append(in.layout, image.Placement{Module: m, Start: input.Sample})
		}
	}
}

// StartOf returns where the settings put a module.
func (r *Runner) StartOf(m *image.Module) term.Term { return r.world.Word(r.inputs.layout.StartOf(m)) }

// Removed is 0, since a run has the code as it stands.
func (r *Runner) Removed(*image.Fragment) term.Term { return r.world.Word(0) }

// Layout returns the modules that they move.
func (r *Runner) Layout() (image.Layout, bool) { return r.inputs.layout, true }

// Input returns an input's sample, or what a setting makes of it.
func (r *Runner) Input(in contract.Input) term.Term {
	t := &r.run.Transcript
	if in.Bytes != nil {
		r.inputs.samples = append(r.inputs.samples, in.Bytes...)
		in.Bytes = r.inputs.samples[len(r.inputs.samples)-len(in.Bytes):]
	}
	if in.OfOccasion {
		r.inputs.apply(&in, in.Name)
	} else if len(r.inputs.unused) > 0 {
		r.inputs.apply(&in, contract.InputName(len(t.Calls), in.Name))
	}
	if t.Inputs = append(t.Inputs, in); in.Bytes != nil {
		return r.Bytes(in.Bytes)
	}
	return r.Const(in.Width, in.Sample)
}

func (in *inputs) apply(input *contract.Input, name string) {
	for offset := 0; offset < len(input.Bytes); offset += 8 {
		if value, set := in.take(contract.WordName(name, int64(offset))); set {
			copy(input.Bytes[offset:], binary.LittleEndian.AppendUint64(nil, value))
		}
	}
	if input.Bytes != nil {
		return
	}
	value, set := in.take(name)
	within := input.Range
	if within == (term.Range{}) {
		within.Max = 1<<input.Width - 1
	}
	switch alignment := uint64(1) << within.AlignBits; {
	case !set:
	case value < within.Min || value > within.Max:
		in.refuse("%s is %#x, but must be %#x to %#x", name, value, within.Min, within.Max)
	case value%alignment != 0:
		in.refuse("%s is %#x, but must be a multiple of %d", name, value, alignment)
	default:
		input.Sample = value
	}
}

// Case returns the sample's alternative, or a setting's.
func (r *Runner) Case(name string, count, sample int) int {
	input := contract.Input{Width: 64, Range: term.Range{Max: uint64(count - 1)}, Sample: uint64(sample)}
	if count > 1 {
		r.inputs.apply(&input, name)
	}
	r.run.Transcript.Cases = append(r.run.Transcript.Cases, int(input.Sample))
	return int(input.Sample)
}

// Stricter is false unless a setting says otherwise.
func (r *Runner) Stricter(name string) bool { return r.Case(name, 2, 0) == 1 }

// checkSettings is called after Enter. It places the settings of junk in memory, and holds the premises.
func (r *Runner) checkSettings() error {
	in := &r.inputs
	if len(in.settings) == 0 {
		return nil
	}
	for _, s := range in.settings {
		if _, left := in.unused[s.Name]; left && callOf(s.Name) == 0 && !contract.IsOfOccasion(s.Name) && !r.setJunk(s) {
			in.refuse("this stub has no input called %.200s", s.Name)
		}
	}
	return r.checkPremises()
}

// checkPremises is called again when the run is over, since it comes to more modules and relocations on its way.
func (r *Runner) checkPremises() error {
	in := &r.inputs
	if in.err != nil || len(in.settings) == 0 {
		return in.err
	}
	for premise := range r.path.PremisesAtRisk(r.world.Number, func(term.Term) bool { return true }) {
		if premise.Holds != term.True {
			in.refuse("these values break the premise that %s", premise.Statement)
			break
		}
	}
	return in.err
}

// callOf returns the number of the call whose input a setting names, or 0.
func callOf(name string) int {
	var call int
	var input string
	if _, err := fmt.Sscanf(name, "call%d.%s", &call, &input); err != nil || call < 0 || contract.InputName(call, input) != name {
		return 0
	}
	return call
}

// Ignored reports whether the last run had no use for a setting of an occasion, or of a call that it made.
func (r *Runner) Ignored(name string) bool {
	_, left := r.inputs.unused[name]
	call := callOf(name)
	return left && (contract.IsOfOccasion(name) || 0 < call && call <= len(r.run.Transcript.Calls))
}

// setJunk reports whether a setting names a word of some region.
func (r *Runner) setJunk(s contract.Setting) bool {
	name, index, _ := strings.Cut(strings.TrimSuffix(s.Name, "]"), "[")
	offset, err := strconv.ParseInt(index, 10, 64)
	for _, region := range r.world.Regions {
		if region.Name != name || err != nil || region.Bytes != nil || region.Executable || !region.Holds(offset, 1) {
			continue
		}
		if region.Present == term.True {
			bytes := binary.LittleEndian.AppendUint64(nil, s.Value)[:min(region.End-offset, 8)]
			r.inputs.junk = append(r.inputs.junk, junk{r.world.Number(region.Base) + uint64(offset), bytes})
		}
		return true
	}
	return false
}
