package callconv_test

import (
	"slices"
	"testing"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/machtype"
)

func TestEachChoiceHasANameOfItsOwn(t *testing.T) {
	for _, names := range [][]string{callconv.RuleNames(), callconv.VariadicNames(), callconv.PopsNames(), callconv.HoldsNames()} {
		for i, name := range names {
			if name == "" || slices.Index(names, name) != i {
				t.Errorf("value %d of %q needs a name of its own", i, names)
			}
		}
	}
}

// Only a built-in convention has an oracle, so a rule that none uses is never compared with a compiler.
func TestEachRulePlacesValuesForABuiltInConvention(t *testing.T) {
	all := callconv.Conventions()
	for rule := callconv.ScalarsOnly + 1; int(rule) < len(callconv.RuleNames()); rule++ {
		i := slices.IndexFunc(all, func(c callconv.Convention) bool { return c.Aggregates == rule })
		if i < 0 {
			t.Fatalf("no built-in convention has the rule %q", callconv.RuleNames()[rule])
		}
		word := []machtype.Param{{Type: all[i].Model.Pointer()}}
		if _, err := all[i].Assign(machtype.Func{Params: word, Results: word}); err != nil {
			t.Error(err)
		}
	}
}

func TestAnUnknownRuleIsAnError(t *testing.T) {
	c := callconv.AAPCS64()
	c.Aggregates = callconv.Rule(len(callconv.RuleNames()))
	if _, err := c.Assign(machtype.Func{}); err == nil || c.Validate() == nil {
		t.Errorf("Assign gives %v, and Validate %v", err, c.Validate())
	}
}
