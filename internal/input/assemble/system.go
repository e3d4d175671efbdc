package assemble

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/platform"
	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/machtype"
)

// system is what source is assembled for. It decides the object's format, and the macros that source may test.
type system struct {
	name, triple string
	serves       platform.Systems
	macros       []string
}

var (
	linux   = &system{"Linux", "linux-gnu", ^(platform.Windows | platform.Apple), []string{"__linux__", "__linux", "__unix__", "__ELF__"}}
	windows = &system{"Windows", "windows-gnu", platform.Windows, []string{"_WIN32", "_WIN64", "WIN32", "__MINGW32__"}}
	apple   = &system{"Apple's systems", "apple-macos11", platform.Apple, []string{"__APPLE__", "__MACH__"}} // with no version, x86 gets no compact unwind
	systems = []*system{linux, windows, apple}
)

var (
	coffDirective  = text.NewPattern(`(?m)^\s*\.(seh_proc|def)\s`)
	machoDirective = text.NewPattern(`\.(subsections_via_symbols|build_version)\b|__TEXT\s*,|@(GOT)?PAGE`)
)

// systemOf goes by the directives. But where the preprocessor picks other instructions for the models' systems, those count.
func systemOf(source, dir string, isa cpu.ISA, models []machtype.Model) (*system, error) {
	seems := linux
	if code := Statements(source); coffDirective.MatchString(code) {
		seems = windows
	} else if machoDirective.MatchString(code) {
		seems = apple
	}
	var sides []*system
	for _, m := range models {
		if p, isKnown := platform.Of(m); isKnown {
			choices := append([]*system{seems}, systems...)
			sides = append(sides, choices[slices.IndexFunc(choices, func(s *system) bool { return s.serves&p.Systems != 0 })])
		}
	}
	if !preprocessorLine.MatchString(source) || !slices.ContainsFunc(sides, func(s *system) bool { return s != seems }) {
		return seems, nil
	}
	chosen, code := seems, ""
	for _, side := range slices.Compact(sides) {
		switch own := side.instructions(source, dir, isa); {
		case own == "": // the source is not for this one
		case code == "":
			chosen, code = side, own
		case own != code:
			return nil, fmt.Errorf("this has other instructions for %s than for %s, and the conventions do not say which is meant; "+
				"assemble it yourself, and give the object", side.name, chosen.name)
		}
	}
	if chosen != seems && code == seems.instructions(source, dir, isa) {
		return seems, nil
	}
	return chosen, nil
}

var (
	// These directives may decide an instruction. The others are mostly about the object's format.
	decidingDirective = text.NewPattern(`^\.(inst|insn|byte|set|equ|rept|if\w*)\b`)
	// spelling is what formats spell differently in one instruction: a label, the start of a name, and a relocation's kind.
	spelling = text.NewPattern(`^\s*(?:[\w.$]+:\s*)+|^\s+|\b_+|@\w+`)
)

// instructions returns those that the preprocessor leaves for a system, or "" if it fails.
func (s *system) instructions(source, dir string, isa cpu.ISA) string {
	var flags []string
	for _, other := range systems {
		for _, macro := range other.macros {
			if flags = append(flags, "-U"+macro); other == s && (macro != "_WIN64" || isa.WordSize() == 8) {
				flags = append(flags, "-D"+macro)
			}
		}
	}
	all := slices.DeleteFunc(linux.toolchains(isa), func(t toolchain) bool { return isMissing(t.cpp) })
	if len(all) == 0 {
		return ""
	}
	expanded, _ := run(slices.Concat(all[0].cpp, flags), []byte(source), dir)
	var code strings.Builder
	for line := range strings.FieldsFuncSeq(Statements(string(expanded)), func(r rune) bool { return r == '\n' || r == ';' }) {
		if line = spelling().ReplaceAllString(line, ""); line != "" && (line[0] != '.' || decidingDirective.MatchString(line)) {
			code.WriteString(strings.Join(strings.Fields(line), "") + "\n")
		}
	}
	return code.String()
}
