package verify_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/verify"
)

func TestEachBuiltInCheckHasAConstant(t *testing.T) {
	source, err := os.ReadFile("check.go")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range verify.Checks() {
		if !strings.Contains(string(source), `CheckID = "`+string(c.ID)+`"`) {
			t.Errorf("check.go has no constant for %s", c.ID)
		}
	}
}
