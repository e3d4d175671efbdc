package dump

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/internal/text"
)

// section is the lines between [MachCode] and [/MachCode].
type section struct {
	start, end int
	closed     bool
}

func machCodeSections(lines []string) (sections []section) {
	for i, line := range lines {
		switch last := len(sections) - 1; strings.TrimSpace(line) {
		case "[MachCode]":
			sections = append(sections, section{start: i + 1, end: len(lines)})
		case "[/MachCode]":
			if last >= 0 && !sections[last].closed {
				sections[last].end, sections[last].closed = i, true
			}
		}
	}
	return sections
}

var (
	vmPlatform = text.NewPattern(`^(?:vm_info|# Java VM): .*\b((?:linux|windows|bsd)-\w+)`)
	methodName = text.NewPattern(`# \{method\} \S+ '(.*?)' '(.*?)'`)
	// HotSpot says where each parameter comes in.
	parameter = text.NewPattern(`# (?:this|parm\d+): +(\w+)`)
)

func (s section) describe(lines []string) string {
	for _, line := range lines[s.start:min(s.end, s.start+50)] {
		if method := methodName().FindStringSubmatch(line); method != nil {
			return fmt.Sprintf("%d (%.100q)", s.start, method[1]+method[2])
		}
	}
	return fmt.Sprint(s.start)
}

// parseLog reads one section of a HotSpot log or crash file.
func parseLog(lines []string, sections []section, line *int) (Code, error) {
	const maxListed = 20
	chosen := 0
	if line != nil {
		chosen = slices.IndexFunc(sections, func(s section) bool { return s.start == *line })
	}
	if chosen < 0 || line == nil && len(sections) > 1 {
		var starts []string
		for _, s := range sections[:min(len(sections), maxListed)] {
			starts = append(starts, s.describe(lines))
		}
		if len(sections) > maxListed {
			starts = append(starts, fmt.Sprintf("and %d more", len(sections)-maxListed))
		}
		return Code{}, fmt.Errorf("choose a [MachCode] section with --line; they start on lines %s", strings.Join(starts, ", "))
	}
	s := sections[chosen]
	if !s.closed && chosen < len(sections)-1 {
		return Code{}, errors.New("the [MachCode] section has no end")
	}
	code, err := parseRows(lines[s.start:s.end], s.start)
	for _, line := range lines {
		if platform := vmPlatform().FindStringSubmatch(line); platform != nil {
			code.setPlatform(platform[1])
		}
	}
	for _, line := range lines[s.start:s.end] {
		if register := parameter().FindStringSubmatch(line); register != nil {
			code.ISA = cmp.Or(code.ISA, isaOfParameter(register[1]))
		}
	}
	return code, err
}
