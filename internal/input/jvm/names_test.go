package jvm

import (
	"testing"

	"github.com/stubcheck/stubcheck/internal/input/jvm/symbols"
)

func TestOnlyTheHandlerOfAPollOnReturnKeepsItsName(t *testing.T) {
	var table symbols.Table
	for _, start := range []uint64{0x3040, 0x1040, 0x2040} {
		table.Blobs = append(table.Blobs, symbols.Blob{Name: "SafepointBlob", Start: start, Size: 0x100})
	}
	nameLoopPolls(table.Blobs, 0x2000)
	for address, want := range map[uint64]string{0x1040: "SafepointBlob of a loop", 0x2040: "SafepointBlob", 0x3040: "SafepointBlob of a loop"} {
		if got := table.Lookup(address).String(); got != want {
			t.Errorf("%#x is %s", address, got)
		}
	}
}
