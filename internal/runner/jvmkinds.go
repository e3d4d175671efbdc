package runner

import (
	"context"

	"github.com/stubcheck/stubcheck/internal/input"
	"github.com/stubcheck/stubcheck/internal/jvm"
)

// judgeKinds reports on each kind of stub in turn. Once the JVM has run, one that it lacks is only noted.
func (s *jvmSession) judgeKinds(ctx context.Context, vm *jvm.JVM, items input.Items, o JVMOptions) error {
	count := 0
	if o.Matrix || len(o.Kinds) > 1 {
		if items, count = s.hold(ctx, items); count == 0 {
			return context.Cause(ctx)
		}
	}
	for _, kind := range o.Kinds {
		vm.SetKind(kind)
		if lack := vm.Description().Lacks(kind); lack != nil {
			s.report.Note("kinds", lack.Error())
			continue
		}
		var err error
		if o.Matrix {
			err = s.matrix(ctx, vm, items, count)
		} else {
			_, err = s.judge(ctx, jvm.Variant{JVM: vm}, items)
		}
		if err != nil || ctx.Err() != nil {
			return err
		}
	}
	return nil
}

// hold reads the items once and reports the bad ones. It returns the rest, to go through again and again.
func (s *jvmSession) hold(ctx context.Context, items input.Items) (again input.Items, count int) {
	var all []input.Item
	for item, err := range input.Until(ctx, items) {
		if err != nil {
			s.report.AddError(err)
		} else {
			all = append(all, item)
		}
	}
	return func(yield func(input.Item, error) bool) {
		for _, item := range all {
			if !yield(item, nil) {
				return
			}
		}
	}, len(all)
}
