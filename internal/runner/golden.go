package runner

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/stubcheck/stubcheck/golden"
	"github.com/stubcheck/stubcheck/internal/input"
	"github.com/stubcheck/stubcheck/internal/report"
)

// GoldenOptions shape a comparison with golden files.
type GoldenOptions struct {
	golden.Mode
	Name string // stands for every input's name in those of the golden files
}

// goldenFile is a file to settle, and what the report will say of it.
type goldenFile struct {
	golden.File
	outcome report.Golden
}

// Golden judges the inputs and holds them against their golden files. It writes none of those after any error.
func (r Runner) Golden(ctx context.Context, in input.Options, o GoldenOptions) error {
	in.EachCounts = o.Name == ""
	items, err := input.Read(in)
	if err != nil {
		return err
	}
	if o.Name == "" && !in.AllNamed() {
		return errors.New("this input has no file name to give its golden file; add --name FILE")
	}
	r.Report.Brief = true
	rep, err := r.start()
	if err != nil {
		return err
	}
	var records []*report.Record
	var files []*goldenFile
	byPath := map[string]*goldenFile{}
	// A stub file chooses its own targets, so a golden file for another has lost its stubs.
	ownTargets := map[string][]string{}
	err = r.judge(ctx, rep, items, 0, func(record *report.Record) {
		name, target := cmp.Or(o.Name, record.Path), record.TargetName()
		path := golden.Path(name, target)
		file := byPath[path]
		if file == nil {
			file = &goldenFile{golden.File{Path: path, Skipped: r.Verify.Skip}, report.Golden{Path: path}}
			byPath[path], files = file, append(files, file)
			if record.Generator == nil && in.Signature == "" && cmp.Or(in.Target, input.AllTargets) == input.AllTargets {
				ownTargets[name] = append(ownTargets[name], target)
			}
		}
		file.Cases = append(file.Cases, goldenCase(record))
		record.Golden, records = &file.outcome, append(records, record)
	})
	if err != nil {
		return err
	}
	if ctx.Err() != nil {
		return rep.Finish() // which has the interruption, and no golden file to speak of
	}
	incomplete := rep.HasErrors()
	for _, file := range files {
		if incomplete && o.Update || ctx.Err() != nil {
			file.outcome.State = string(golden.Refused)
		} else if err := in.CheckOutput(file.Path); err != nil {
			file.outcome.State = string(golden.Refused)
			rep.AddError(err)
		} else if err := file.settle(ctx, o.Mode); err != nil {
			rep.AddError(err)
		}
	}
	for _, record := range records {
		record.Expected = o.AllowFailing && record.Golden.OK
		rep.Add(record)
	}
	for _, file := range files {
		rep.AddGolden(&file.outcome)
	}
	for _, name := range slices.Sorted(maps.Keys(ownTargets)) {
		for _, path := range golden.Abandoned(name, ownTargets[name]) {
			rep.AddGolden(&report.Golden{Path: path, State: "abandoned", Detail: "the input has no stub for this target; delete the file, or name one target with --target"})
		}
	}
	return rep.Finish()
}

func goldenCase(record *report.Record) golden.Case {
	c := golden.Case{Stub: record.Stub, Pin: record.Pin, Result: record.Result}
	if record.Generator != nil {
		c.Emitter = record.Generator.Variant
	}
	return c
}

func (f *goldenFile) settle(ctx context.Context, mode golden.Mode) error {
	state, diff, err := f.Settle(ctx, mode)
	if err != nil {
		f.outcome.State = "error"
		return err
	}
	f.outcome.State, f.outcome.OK = string(state), state.OK()
	f.outcome.Detail = map[golden.State]string{
		golden.Differs: diff + "\n\"-\" is recorded and \"+\" is now; --update accepts the change",
		golden.Missing: "--update writes it",
		golden.Refused: "a stub did not pass; --allow-failing records it all the same",
	}[state]
	return nil
}
