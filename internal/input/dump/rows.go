package dump

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/internal/text"
)

var (
	// A row is an address, perhaps its symbol, a colon, and then bytes. lldb may put the address in brackets after a file's name.
	rowStart = text.NewPattern(`^\s*(?:[=-]>\s*)?(?:\S+\[)?(?:0[xX])?([[:xdigit:]]{1,16})\]?(?:\s*<.*?>)?:(?:\s+|$)`)
	// od and hexdump -C write no colon, and hexdump two spaces in the middle.
	bareRow = text.NewPattern(`^\s*([[:xdigit:]]{6,16})((?:\s+[[:xdigit:]]{2})*)\s*(?:[|>].*)?$`)
	// The rest of a long instruction has no address in dumpbin, Ghidra and ndisasm.
	moreBytes  = text.NewPattern(`^\s{8,}-?((?:[[:xdigit:]]{2} ?)+)\s*$`)
	laterRow   = text.NewPattern(`^[^;#/]*\s(?:0x)?[[:xdigit:]]{6,16}(?:\s*<.*>)?:\s+(?:0x)?(?:[[:xdigit:]]{2})+(?:\s|$)`)
	fileFormat = text.NewPattern(`:\s+file format (.*)`)
	relocation = text.NewPattern(`^(R_|IMAGE_REL_|(X86_64|ARM64|GENERIC)_RELOC_|DISP32|dir32|BRANCH32)`)
	mnemonic   = text.NewPattern(`^\s+[a-z.<][\w.>]*(\s|$)`)
	symbolName = text.NewPattern(`<.*>`)
)

func hasRows(lines []string) bool {
	return hasBareRows(lines) || slices.ContainsFunc(lines, func(line string) bool {
		start := rowStart().FindString(line)
		return start != "" && start != line
	})
}

// hasBareRows tells addresses from plain hex: the second follows from the first.
func hasBareRows(lines []string) bool {
	var next uint64
	for _, line := range lines {
		row := bareRow().FindStringSubmatch(line)
		if row == nil {
			continue
		}
		address, _ := strconv.ParseUint(row[1], 16, 64) // the pattern allows no other
		if next != 0 || row[2] == "" || strings.ContainsAny(line, "|>") {
			return next != 0 && address == next || strings.ContainsAny(line, "|>")
		}
		next = address + uint64(len(strings.Fields(row[2])))
	}
	return false
}

// rowReader joins rows into code.
type rowReader struct {
	Code
	bare         bool
	instructions strings.Builder
	numberSizes  []int // of the instructions that were printed as numbers
	starts       []int // of the rows that may be one call or jump
}

// parseRows reads lines that come after skipped others. Lines that have no address are headings, labels or source.
func parseRows(lines []string, skipped int) (Code, error) {
	r := rowReader{bare: hasBareRows(lines)}
	for i, line := range lines {
		if err := r.read(line); err != nil {
			return Code{}, fmt.Errorf("line %d: %w", skipped+i+1, err)
		}
	}
	if at := slices.IndexFunc(r.starts, r.isUnlinked); at >= 0 {
		return Code{}, fmt.Errorf("the call or jump at %#x has no destination yet, so this is a dump of an object that is not linked; give the object itself", *r.Address+uint64(r.starts[at]))
	}
	isObject := slices.ContainsFunc(lines, objectHeading.MatchString)
	if found := unlinkedOperand().FindString(r.instructions.String()); found != "" && isObject {
		return Code{}, fmt.Errorf("%q is an address that the linker has yet to fill in; give the object itself", strings.Join(strings.Fields(found), " "))
	}
	r.ISA = cmp.Or(r.ISA, ISAOf(r.instructions.String()), isaOfNumbers(r.numberSizes))
	if isObject && r.ISA != 0 && isaSigns.For(r.ISA).findUnlinked != nil {
		if at := isaSigns.For(r.ISA).findUnlinked(r.Bytes, r.ISA.WordSize() == 4 || slices.ContainsFunc(lines, addendsInPlace.MatchString)); at >= 0 {
			return Code{}, fmt.Errorf("the instruction at %#x may hold an address that the linker has yet to fill in; give the object itself", *r.Address+uint64(at))
		}
	}
	return r.Code, nil
}

// unlinked matches, in hex, the calls and jumps that an assembler leaves to the linker: those of x86, arm64 and RISC-V.
// On x86, a call of a pop only fetches its own address.
var unlinked = text.NewPattern(`^(?:e[89]fcffffff|e900000000|e800000000(?:$|[^45]|5[0-7]|4[^1]|41[^5]|415[0-7])|000000[19]4|97000000e7800000|1703000067000300)`)

// An operand of no distance is left to the linker too, but only in an object: other code may mean it.
var (
	unlinkedOperand = text.NewPattern(`\b0x0\(%rip\)|\B\(%rip\)|\[rip(\+0x0)?\]|\b(adrp|auipc|lui)\s+\w+,\s*(0x)?0\b`)
	// An object is known by its name or, whatever that is, by a function at address 0. Raw bytes have only <.data> there.
	objectHeading  = text.NewPattern(`\.o(bj)?\)?:\s+file format |^\s*0{8,16} <[^.].*>:`)
	addendsInPlace = text.NewPattern(`(?i)file format (elf32|pe|coff|mach-o)`)
)

// isUnlinked takes a row's offset. No code runs in the first page, so an address there is one in a file.
func (r *rowReader) isUnlinked(start int) bool {
	return *r.Address < callconv.PageSize && unlinked.MatchString(hex.EncodeToString(r.Bytes[start:min(start+8, len(r.Bytes))]))
}

func (r *rowReader) read(line string) error {
	switch trimmed := strings.TrimSpace(line); {
	case trimmed == "..." || trimmed == "*":
		return errors.New("the dump leaves bytes out here; have it print them all, as objdump -z, od -v, hexdump -v and xxd without -a do")
	case trimmed == "[Verified Entry Point]":
		r.VerifiedEntry = new(len(r.Bytes))
		return nil
	case strings.Contains(line, "file format") && fileFormat.MatchString(line):
		r.setPlatform(fileFormat().FindStringSubmatch(line)[1])
		return nil
	}
	var address, rest string
	if row := rowStart().FindStringSubmatch(line); row != nil {
		address, rest = row[1], line[len(row[0]):]
	} else if row := bareRow().FindStringSubmatch(line); row != nil && r.bare {
		address, rest = row[1], strings.Join(strings.Fields(row[2]), " ")
	} else if more := moreBytes().FindStringSubmatch(line); more != nil && r.Address != nil {
		r.Bytes, _ = hex.AppendDecode(r.Bytes, []byte(strings.ReplaceAll(more[1], " ", ""))) // the pattern allows no other
	} else if laterRow.MatchString(line) {
		return errors.New("there is text before this row's address; remove it")
	}
	switch {
	case rest == "" || rest[0] == ';': // a label, or HotSpot's comment
		return nil
	case relocation.MatchString(rest):
		return errors.New("this is a relocation, so the dump's bytes are not final; give the object itself")
	}
	data, err := r.bytesOf(rest)
	if err != nil {
		return err
	}
	at, _ := strconv.ParseUint(address, 16, 64) // the patterns allow no other
	if r.Address == nil {
		r.Address = &at
	}
	if want := *r.Address + uint64(len(r.Bytes)); at > want {
		return fmt.Errorf("the dump has a gap from %#x to %#x", want, at)
	} else if at < want {
		return fmt.Errorf("the dump goes back from %#x to %#x; give one run of code", want, at)
	}
	if len(data) == 4 || len(data) == 5 {
		r.starts = append(r.starts, len(r.Bytes))
	}
	r.Bytes = append(r.Bytes, data...)
	return nil
}

// bytesOf reads what follows an address: groups of digits, and then perhaps an instruction or the bytes as text.
func (r *rowReader) bytesOf(rest string) ([]byte, error) {
	if strings.HasPrefix(rest, "0x") {
		r.instructions.WriteString(symbolName().ReplaceAllString(rest, "") + "\n") // lldb has one after an instruction's word
		return numbers(rest)
	}
	groups, after := leadingGroups(rest)
	if len(groups) == 0 {
		return nil, fmt.Errorf("%.40q is not bytes in hex; have the tool print them, as gdb's `disassemble /r` and lldb's `disassemble -b` do", rest)
	}
	data, width := slices.Concat(groups...), len(groups[0])
	switch isText := strings.TrimSpace(after) == strings.TrimSpace(asText(data)) && after != ""; {
	case isText:
		return data, nil
	case len(groups) == 1 && (width == 4 || width == 2 && mnemonic.MatchString(after)):
		data = reversed(data) // a disassembler has printed the instruction as a number
		if !slices.Contains(r.numberSizes, width) {
			r.numberSizes = append(r.numberSizes, width)
		}
	case width > 2, width == 2 && after != "" && strings.TrimSpace(after) == strings.TrimSpace(asText(eachReversed(groups))):
		return nil, errors.New("the order of the bytes in these groups is unclear; dump them with plain xxd")
	case width == 2: // xxd's text is not assembly
		return data, nil
	}
	r.instructions.WriteString(symbolName().ReplaceAllString(after, "") + "\n")
	return data, nil
}

// leadingGroups reads groups that single spaces or HotSpot's bars separate. All but a last, short one have one width.
func leadingGroups(rest string) (groups [][]byte, after string) {
	for {
		end := strings.IndexAny(rest, " \t")
		if end < 0 {
			end = len(rest)
		}
		group, err := hex.DecodeString(rest[:end])
		if err != nil || end == 0 {
			return groups, rest
		}
		// After an instruction's one word, what looks like a short group is a name such as fadd.
		if len(groups) > 0 && (len(group) > len(groups[len(groups)-1]) || len(groups[0]) == 4 && rest[:end] == "fadd") {
			return groups, rest
		}
		groups, rest = append(groups, group), strings.TrimPrefix(strings.TrimPrefix(rest[end:], " |"), " ")
	}
}

// numbers reads the little-endian units that a debugger prints, each with all its digits.
func numbers(rest string) (data []byte, err error) {
	for field := range strings.FieldsSeq(rest) {
		digits, isNumber := strings.CutPrefix(field, "0x")
		if !isNumber {
			break
		}
		number, err := hex.DecodeString(digits)
		if err != nil || !slices.Contains([]int{1, 2, 4, 8}, len(number)) {
			return nil, fmt.Errorf("%.40q is not a whole unit of 1, 2, 4 or 8 bytes", field)
		}
		data = append(data, reversed(number)...)
	}
	return data, nil
}

func eachReversed(groups [][]byte) (data []byte) {
	for _, group := range groups {
		data = append(data, reversed(group)...)
	}
	return data
}

func asText(data []byte) string {
	text := slices.Clone(data)
	for i, b := range text {
		if b < ' ' || b > '~' {
			text[i] = '.'
		}
	}
	return string(text)
}
