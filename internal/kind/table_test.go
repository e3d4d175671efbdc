package kind_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/internal/kind"
	"github.com/stubcheck/stubcheck/stub"
)

func TestPackageStubKnowsTheSameKinds(t *testing.T) {
	var ids []stub.Kind
	for _, k := range kind.All {
		ids = append(ids, k.ID)
	}
	slices.Sort(ids)
	if err := new(stub.Stub).Validate(); err == nil || !strings.HasSuffix(err.Error(), fmt.Sprintf("the kinds are %q", ids)) {
		t.Errorf("kind.All has %q, but stub says: %v", ids, err)
	}
}
