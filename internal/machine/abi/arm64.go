package abi

import (
	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/machine/lift"
)

func init() {
	scratch := cpu.SetOf(cpu.X(16), cpu.X(17))
	darwin := Helper{NeedsAlignedSP: true, Arg: cpu.X(9), Unit: 1, Destroys: scratch | cpu.SetOf(cpu.X(9))} // it counts down on a stack that is not the thread's own
	facts.Add(cpu.ARM64, &Facts{
		Linux: new(callconv.AAPCS64()), Windows: new(callconv.WinARM64()), Apple: new(callconv.AppleARM64()), Go: new(callconv.GoARM64()),
		ProcessLimit: 1 << 48, AddressLimit: 1 << 48, SignsPointers: true,
		Segments: []Segment{{lift.ThreadPointer, "[tpidr_el0%+d]"}}, GuardWord: 40, // on Android; glibc has a variable
		MayBePlatforms: cpu.SetOf(cpu.X(18)),
		CookieCheck:    Helper{Arg: cpu.X(0), Destroys: scratch},
		StackProbes: map[string]Helper{
			"__chkstk": {Arg: cpu.X(15), Unit: 16, Destroys: scratch}, "__chkstk_darwin": darwin, "___chkstk_darwin": darwin,
		},
	})
}
