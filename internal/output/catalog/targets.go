package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/emitter"
)

type target struct {
	ID            string   `json:"id"`
	Default       bool     `json:"default"`
	ISA           string   `json:"isa"`
	WordSize      int      `json:"word_size"`
	JavaInts      []string `json:"java_ints"`
	JavaFloats    []string `json:"java_floats"`
	ProbeInts     []string `json:"probe_ints"`
	HomeArea      int      `json:"home_area"`
	Preserved     []string `json:"preserved"`
	ExpectedClass string   `json:"expected_class"`
	ShadowPages   int      `json:"shadow_pages"`
	RedZone       int      `json:"red_zone"`
	Flags         []string `json:"flags"` // that apply to it, but not to all
}

func targets() (all []target) {
	for i, t := range callconv.Targets() {
		names := func(regs []cpu.Reg) []string {
			spelt := []string{}
			for _, r := range regs {
				spelt = append(spelt, t.ISA.RegName(r))
			}
			return spelt
		}
		all = append(all, target{
			ID: t.Name, Default: i == 0, ISA: t.ISA.String(), WordSize: t.WordSize(),
			JavaInts: names(t.Java.Ints), JavaFloats: names(t.Java.Floats), ProbeInts: names(t.C.Ints), HomeArea: t.C.HomeArea,
			Preserved: names(slices.Collect(t.Preserved().All())), ExpectedClass: t.ISA.RegName(t.ExpectedClass),
			ShadowPages: t.ShadowPages, RedZone: t.RedZone, Flags: ownFlags(t),
		})
	}
	return all
}

func ownFlags(t callconv.Target) []string {
	flags := []string{}
	if t.HasSSELevels() {
		flags = append(flags, "--sse")
	}
	if t.CanCompressOops() {
		flags = append(flags, "--no-compressed-oops")
	}
	for _, v := range emitter.Variants()[1:] {
		if v.AppliesTo(t) {
			flags = append(flags, "--emitter "+string(v))
		}
	}
	return flags
}

func (t target) layout() (string, []string) {
	heading := t.ID
	if t.Default {
		heading += " (default)"
	}
	row := func(label string, values ...string) string {
		return fmt.Sprintf("%-17s%s", label, strings.Join(values, " "))
	}
	return heading, []string{
		row("Java integers", t.JavaInts...),
		row("Java floats", t.JavaFloats...),
		row("probe arguments", append(t.ProbeInts, fmt.Sprintf("[sp+%d] upward", t.HomeArea))...),
		row("preserved", t.Preserved...),
		row("expected class", t.ExpectedClass),
		row("stack", fmt.Sprintf("%d shadow pages, %d bytes usable below SP", t.ShadowPages, t.RedZone)),
		row("own flags", strings.Join(t.Flags, ", ")),
	}
}
