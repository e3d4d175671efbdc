package dump

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/internal/text"
)

// Parts of the patterns below.
const (
	packedBytes = `(?P<bytes>(?:[[:xdigit:]]{2})+)`
	spacedBytes = `(?P<bytes>[[:xdigit:]]{2}(?:[ -][[:xdigit:]]{2})*)`
	wideAddress = "(?P<address>[[:xdigit:]]{8}(?:`?[[:xdigit:]]{8})?)"
	// A mnemonic cannot be taken for more bytes.
	instruction = `(?P<text>(?i:[a-f]*[g-z]|(?:add|adc|dec|fadd)\s|db 0x).*)`
)

// A tool prints rows that have no colon after the address.
type tool struct {
	row  text.Pattern
	sign text.Pattern // of a dump in which such rows count; nil if any one is enough
	// goSyntax says that the instructions are in Go's, whose registers would suggest the wrong instruction set.
	goSyntax bool
	// shortNumbers says that an instruction of two bytes may be printed as a number, as one of four may.
	shortNumbers bool
}

var tools = []tool{
	// go tool objdump
	{row: text.NewPattern(`^\s*(?:\S+:\d+\s+)?0x(?P<address>[[:xdigit:]]+)\s+` + packedBytes + `\s+(?P<text>[A-Z?].*)`), sign: text.NewPattern(`\.(go|s):\d+\s+0x|^\s*TEXT \S`), goSyntax: true, shortNumbers: true},
	// V8, which has an offset after the address
	{row: text.NewPattern(`^\s*(?:0x)?(?P<address>[[:xdigit:]]{8,16})\s\s+[[:xdigit:]]+\s\s+` + packedBytes + `\s+` + instruction), shortNumbers: true},
	// WinDbg's u and uf, perhaps with line numbers, and ndisasm
	{row: text.NewPattern(`^\s*(?:\d+ )?` + wideAddress + `\s+` + packedBytes + `\s+` + instruction)},
	// Visual Studio and Ghidra
	{row: text.NewPattern(`^\s*` + wideAddress + ` ` + spacedBytes + `\s+` + instruction)},
	// WinDbg's db
	{row: text.NewPattern(`^\s*` + wideAddress + `\s+` + spacedBytes + `(\s\s|\s*$)`), sign: text.NewPattern("^\\s*[[:xdigit:]]{8}(`[[:xdigit:]]{8}  [[:xdigit:]]{2} |  ([[:xdigit:]]{2} ){7}[[:xdigit:]]{2}-)")},
}

var (
	goRelocation = text.NewPattern(`\[\d+:\d+\]R_\w+`)
	x86Register  = text.NewPattern(`[\s,(\[]([re][abcd]x|[re][sd]i|[re][sb]p|[ABCD]X|[SD]I|[SB]P)([],)+\s-]|$)`)
)

// findTool looks only at the start of a long dump.
func findTool(lines []string) *tool {
	lines = lines[:min(len(lines), 5000)]
	for i, t := range tools {
		if slices.ContainsFunc(lines, t.row.MatchString) && (t.sign == nil || slices.ContainsFunc(lines, t.sign.MatchString)) {
			return &tools[i]
		}
	}
	return nil
}

type toolRow struct {
	address, text string
	bytes         []byte
}

// parse rewrites the tool's rows as objdump would print them for x86, and reads those.
func (t *tool) parse(lines []string) (Code, error) {
	rows := make([]toolRow, len(lines))
	inOrder := false // x86's bytes are printed as they lie, and any other instruction as a number
	for i, line := range lines {
		match := t.row().FindStringSubmatch(line)
		if match == nil {
			continue
		}
		if goRelocation.MatchString(line) {
			return Code{}, fmt.Errorf("line %d: this has a relocation, so the dump's bytes are not final; give the linked program", i+1)
		}
		row, digits := &rows[i], match[t.row().SubexpIndex("bytes")]
		row.address = strings.ReplaceAll(match[t.row().SubexpIndex("address")], "`", "")
		row.bytes, _ = hex.DecodeString(strings.NewReplacer(" ", "", "-", "").Replace(digits))
		if index := t.row().SubexpIndex("text"); index >= 0 {
			row.text = match[index]
		}
		inOrder = inOrder || len(digits) != 8 && (len(digits) != 4 || !t.shortNumbers) || strings.Contains(digits, " ") || x86Register.MatchString(row.text)
	}
	plain := make([]string, len(lines))
	for i, row := range rows {
		if !inOrder {
			row.bytes = reversed(row.bytes)
		}
		if t.goSyntax {
			row.text = ""
		}
		if row.address != "" {
			plain[i] = fmt.Sprintf("%s: % x  %s", row.address, row.bytes, row.text)
		} else if moreBytes.MatchString(lines[i]) {
			plain[i] = lines[i]
		}
	}
	return parseRows(plain, 0)
}
