package bridge_test

import (
	"testing"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/examples/bridge"
	"github.com/stubcheck/stubcheck/fuzz"
)

// To go on looking: go test ./examples/bridge -fuzz FuzzWindowsToSystemV
func FuzzWindowsToSystemV(f *testing.F) {
	fuzz.Bridges(f, callconv.Win64(), callconv.SysV(), bridge.Generate)
}

func FuzzLinuxToApple(f *testing.F) {
	fuzz.Bridges(f, callconv.AAPCS64(), callconv.AppleARM64(), bridge.Generate)
}
