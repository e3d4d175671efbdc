package golden

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/emitter"
	"github.com/stubcheck/stubcheck/internal/input"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

// Options shape [Test]. The zero value compares the default emitter's wrappers for the default target.
type Options struct {
	Mode
	Verify verify.Options

	// These make the stubs for signatures. A stub file needs none of them.
	Target   callconv.Target
	Emitter  emitter.Variant
	Generate func(callconv.Target, signature.Signature) (*stub.Stub, error) // in place of Emitter
}

// Test judges the stubs for a signature file, class file, archive or stub file. It fails t if one does
// not pass, or if the file's golden file differs or is missing. After bad input it touches no golden file.
func Test(t verify.TB, path string, o Options) {
	t.Helper()
	files, err := o.judge(path)
	if err != nil {
		t.Errorf("%v", err)
		return
	}
	for _, file := range files {
		switch state, diff, err := file.Settle(context.Background(), o.Mode); {
		case err != nil:
			t.Errorf("%v", err)
		case state == Differs:
			t.Errorf("%s differs (-recorded +now); set Update to accept this:\n%s", file.Path, diff)
		case state == Missing:
			t.Errorf("%s is missing; set Update to write it", file.Path)
		case state == Refused:
			t.Errorf("%s was not written, since a stub did not pass; set AllowFailing to record that", file.Path)
		}
		for _, c := range file.Cases {
			if c.Result.Status != verify.Pass && !o.AllowFailing {
				t.Errorf("%s", c.complaint())
			}
		}
	}
}

func (c Case) complaint() string {
	message := fmt.Sprintf("%v on %s: %s", c.Stub.Title(), c.Stub.TargetName(), c.Result.Status)
	if c.Result.Reason != "" {
		message += ": " + c.Result.Reason
	}
	for _, f := range c.Result.Findings {
		message += "\n" + f.String()
	}
	return message
}

func (o Options) generator() *input.Generator {
	g, generate := &input.Generator{Target: o.Target, Variant: o.Emitter}, o.Generate
	if g.Target.ISA == 0 {
		g.Target = callconv.Targets()[0]
	}
	if generate == nil {
		generate = cmp.Or(o.Emitter, emitter.Fixed).Emit
	}
	g.Emit = func(sig signature.Signature) (*stub.Stub, error) { return generate(g.Target, sig) }
	return g
}

// judge returns a file for each target that the input has stubs for.
func (o Options) judge(path string) ([]File, error) {
	generator := o.generator()
	items, err := input.Read(input.Options{Accept: input.Signatures | input.StubFile, Files: []string{path}, Generator: generator})
	if err != nil {
		return nil, err
	}
	v, err := verify.New(o.Verify)
	if err != nil {
		return nil, err
	}
	defer v.Close()
	shrinker := v.Shrinker(generator.Emit)
	var files []File
	var errs []error
	var ownTargets []string // those that a stub file names
	for item, err := range items {
		if err != nil {
			errs = append(errs, err)
			continue
		}
		c := Case{Stub: item.Stub, Pin: item.Pin}
		if c.Stub != nil {
			ownTargets = append(ownTargets, c.Stub.TargetName())
			c.Result, err = v.Verify(c.Stub)
		} else {
			c.Emitter = o.Emitter
			c.Stub, c.Result, err = shrinker.Verify(item.Signature, item.Pin)
		}
		if err != nil {
			errs = append(errs, &signature.Error{Pos: item.Pos, Err: err})
			continue
		}
		name := Path(path, c.Stub.TargetName())
		i := slices.IndexFunc(files, func(f File) bool { return f.Path == name })
		if i < 0 {
			i, files = len(files), append(files, File{Path: name, Skipped: o.Verify.Skip})
		}
		files[i].Cases = append(files[i].Cases, c)
	}
	if len(ownTargets) > 0 && len(errs) == 0 {
		for _, left := range Abandoned(path, ownTargets) {
			errs = append(errs, fmt.Errorf("%s: the input has no stub for this target; delete the file if that is meant", left))
		}
	}
	return files, errors.Join(errs...)
}
