package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/internal/input"
	"github.com/stubcheck/stubcheck/internal/jvm"
	"github.com/stubcheck/stubcheck/internal/report"
	"github.com/stubcheck/stubcheck/verify"
)

// matrix judges the items under each flag that changes the JVM's wrappers, and groups the flags by how they fared.
func (s *jvmSession) matrix(ctx context.Context, vm *jvm.JVM, items input.Items) error {
	var all []input.Item
	for item, err := range input.Until(ctx, items) {
		if err != nil {
			s.report.AddError(err)
		} else {
			all = append(all, item)
		}
	}
	if len(all) == 0 {
		return context.Cause(ctx)
	}
	variants, err := vm.Matrix(ctx)
	if err != nil {
		return err
	}
	again := func(yield func(input.Item, error) bool) {
		for _, item := range all {
			if !yield(item, nil) {
				return
			}
		}
	}
	var outcomes []string
	flags := map[string][]string{} // by outcome
	for _, v := range variants {
		counts, err := s.judge(ctx, v, again)
		if err != nil || ctx.Err() != nil {
			return err
		}
		outcome := counts.describe(len(all))
		if !slices.Contains(outcomes, outcome) {
			outcomes = append(outcomes, outcome)
		}
		flags[outcome] = append(flags[outcome], cmp.Or(v.Flags, "no further flag"))
	}
	for _, outcome := range outcomes {
		s.report.Note("matrix", outcome+" under "+strings.Join(flags[outcome], ", "))
	}
	return nil
}

// verdictCounts says how many wrappers got each status.
type verdictCounts map[verify.Status]int

func (c verdictCounts) describe(total int) string {
	var parts []string
	add := func(count int, text string) {
		if total -= count; count > 0 {
			parts = append(parts, fmt.Sprint(count, " ", text))
		}
	}
	add(c[verify.Pass], "passed")
	add(c[verify.Fail], "failed")
	add(c[verify.Unsupported], "unsupported")
	add(c[report.Skipped], "skipped")
	add(total, "with no verdict")
	return strings.Join(parts, " and ")
}
