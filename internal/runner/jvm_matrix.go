package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/internal/input"
	"github.com/stubcheck/stubcheck/internal/input/jvm"
	"github.com/stubcheck/stubcheck/internal/output/report"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

// matrix judges the items under each flag that changes the JVM's wrappers, and groups the flags by how they fared.
func (s *jvmSession) matrix(ctx context.Context, vm *jvm.JVM, items input.Items, count int) error {
	variants, err := vm.Matrix(ctx)
	if err != nil {
		return err
	}
	var outcomes []string
	flags := map[string][]string{} // by outcome
	for _, v := range variants {
		counts, err := s.judge(ctx, v, items)
		if err != nil || ctx.Err() != nil {
			return err
		}
		outcome := counts.describe(count)
		if !slices.Contains(outcomes, outcome) {
			outcomes = append(outcomes, outcome)
		}
		flags[outcome] = append(flags[outcome], cmp.Or(v.Flags, "no further flag"))
	}
	for _, outcome := range outcomes {
		s.report.Note("matrix", kindLabel(vm.Kind())+outcome+" under "+strings.Join(flags[outcome], ", "))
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

// kindLabel is empty for the default kind.
func kindLabel(kind stub.Kind) string {
	if kind == stub.JNI {
		return ""
	}
	return string(kind) + ": "
}
