// Package dump reads machine code as people paste it: from a disassembler, a debugger, a hex dump, a log or a program's source.
package dump

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/stub"
)

// MaxText bounds a dump. It leaves room for a listing of the most code, or for a log around it.
const MaxText = 64 * stub.MaxCodeSize

// Code is bytes, and what their dump tells of them.
type Code struct {
	Bytes         []byte
	Address       *uint64
	ISA           cpu.ISA // 0 if it does not say
	Windows       bool
	VerifiedEntry *int
}

// Parse reads text in any of the forms. If line is not nil, it picks the [MachCode] section that starts there.
func Parse(text string, line *int) (Code, error) {
	lines := splitLines(text)
	sections := machCodeSections(lines)
	var code Code
	var err error
	switch {
	case len(sections) > 0:
		code, err = parseLog(lines, sections, line)
	case line != nil:
		err = errors.New("--line picks a [MachCode] section, and there is none")
	default:
		code, err = parseOne(lines)
	}
	if err == nil && len(code.Bytes) > stub.MaxCodeSize {
		err = fmt.Errorf("there are %d bytes; the limit is %d (1 MiB)", len(code.Bytes), stub.MaxCodeSize)
	}
	return code, err
}

// parseOne reads a dump of one piece of code.
func parseOne(lines []string) (code Code, err error) {
	for i, line := range lines {
		lines[i] = promptBeforeRow().ReplaceAllString(line, "$1")
	}
	switch tool := findTool(lines); {
	case slices.ContainsFunc(lines, odWords.MatchString):
		return code, errors.New("this is od's dump of words, whose order is unclear; give it -tx1")
	case tool != nil:
		return tool.parse(lines)
	case slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, "`") && winDbgAddress.MatchString(line) }):
		return code, errors.New("this is from WinDbg, but without bytes in the order in which they lie; give the output of `u` or `db`")
	case hasRows(lines):
		return parseRows(lines, 0)
	}
	code.Bytes, err = parseLiteral(strings.Join(lines, "\n"))
	return code, err
}

func splitLines(text string) []string {
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ").Replace(text), "\n")
}

var (
	winDbgAddress   = text.NewPattern("(?m)^\\s*[[:xdigit:]]{8}`[[:xdigit:]]{8} ")
	promptBeforeRow = text.NewPattern(`^\s*(?:\((?:gdb|lldb)\)|\d+:\d+(?::\w+)?>|(?:\d+: |l)?kd>)\s*((?:[=-]>\s*)?(?:0x[[:xdigit:]]|[[:xdigit:]]{8}))`)
	odWords         = text.NewPattern(`^0{6,7}( [[:xdigit:]]{4})+\s*$`)
	// listed is a row that a label in assembly source is unlikely to be taken for.
	listed   = text.NewPattern(`(?m)\[MachCode\]|file format |^\s*([=-]>\s*)?(\S+\[)?0x[[:xdigit:]]+\]?( <.*>)?:|^\s*[[:xdigit:]]+:\s+([[:xdigit:]]{2}){1,4}(\s+[[:xdigit:]]{2}\s|\s*\t|\s\s)`)
	plainHex = text.NewPattern(`^(?:(?:0[xX])?[[:xdigit:]]{2}[,\s]*|\s)*$`)
)

// LooksLikeListing reports whether text has a tool's rows of code, whether or not Parse takes it.
func LooksLikeListing(text string) bool {
	return listed.MatchString(text) || winDbgAddress.MatchString(text) || findTool(splitLines(text)) != nil
}

// IsBareOrLogged reports whether text is nothing but pairs of hex digits, or has a section of HotSpot's.
func IsBareOrLogged(text string) bool {
	return strings.Contains(text, "[MachCode]\n") || plainHex.MatchString(text)
}

// reversed returns the bytes of a little-endian number that was read in the order of its digits.
func reversed(number []byte) []byte {
	number = bytes.Clone(number)
	slices.Reverse(number)
	return number
}
