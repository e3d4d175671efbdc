// Package dump reads machine code as people paste it: from a disassembler, a debugger, a hex dump, a log or a program's source.
package dump

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/cpu"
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
	case hasRows(lines):
		code, err = parseRows(lines, 0)
	default:
		code.Bytes, err = parseLiteral(strings.Join(lines, "\n"))
	}
	if err == nil && len(code.Bytes) > stub.MaxCodeSize {
		err = fmt.Errorf("there are %d bytes; the limit is %d (1 MiB)", len(code.Bytes), stub.MaxCodeSize)
	}
	return code, err
}

func splitLines(text string) []string {
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ").Replace(text), "\n")
}

// listed is a row that a label in assembly source cannot be taken for.
var listed = regexp.MustCompile(`(?m)\[MachCode\]|file format |^\s*(=>\s*)?0x[[:xdigit:]]+( <.*>)?:|^\s*[[:xdigit:]]+:\s+([[:xdigit:]]{2}){1,4}(\s+[[:xdigit:]]{2}|\s*\t|\s\s)`)

// IsListing reports whether text is a tool's listing of code, whether or not Parse takes it.
func IsListing(text string) bool { return listed.MatchString(text) }

// isaSigns are uses of registers that only one instruction set has.
var isaSigns = []struct {
	isa  cpu.ISA
	sign *regexp.Regexp
}{
	{cpu.AMD64, regexp.MustCompile(`(?i)\b(r[abcd]x|r[sd]i|r[sbi]p|r([89]|1[0-5])[dwb]?)\b`)},
	{cpu.I386, regexp.MustCompile(`(?i)(\(%|\[|\b(push|pop)l?\s+%?)e([abcd]x|[sd]i|[sb]p)\b`)},
	{cpu.ARM64, regexp.MustCompile(`(?i)[a-z][ \t]+[xw]([12]?[0-9]|30|zr)[ \t]*(,|\n|$)`)},
}

// ISAOf tells the instruction set of assembly by its registers, or returns 0.
func ISAOf(assembly string) cpu.ISA {
	for _, s := range isaSigns {
		if s.sign.MatchString(assembly) {
			return s.isa
		}
	}
	return 0
}

// platforms are how objdump's formats and HotSpot's builds name the instruction sets.
var platforms = []struct {
	isa   cpu.ISA
	words []string
}{
	{cpu.ARM64, []string{"aarch64", "arm64"}},
	{cpu.AMD64, []string{"x86-64", "x86_64", "amd64"}},
	{cpu.I386, []string{"i386", "x86"}},
}

func (c *Code) setPlatform(name string) {
	name = strings.ToLower(name)
	c.Windows = strings.HasPrefix(name, "pe") || strings.HasPrefix(name, "coff") || strings.HasPrefix(name, "windows")
	for _, p := range platforms {
		for _, word := range p.words {
			if c.ISA == 0 && strings.Contains(name, word) {
				c.ISA = p.isa
			}
		}
	}
}

// reversed returns the bytes of a little-endian number that was read in the order of its digits.
func reversed(number []byte) []byte {
	number = bytes.Clone(number)
	slices.Reverse(number)
	return number
}
