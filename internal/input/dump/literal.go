package dump

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/stub"
)

var (
	commentOrString = text.NewPattern(`(?s)/\*.*?\*/|(?://|#)[^\n]*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'`)
	bracedList      = text.NewPattern(`\{([^{}]*)\}`)
	bracketedList   = text.NewPattern(`\[([^\[\];]+)\]`)
	memoryOperand   = text.NewPattern(`(?m)^\s*[a-z][\w ]*[ \t]\[[^,\]]*\]\s*$`)            // of an instruction, which is no list
	wordType        = text.NewPattern(`(?s)\b(uint32_t|uint32|u32)\b([^;]|;\s*\w+\s*\])*$`) // in the last declaration
	conditional     = text.NewPattern(`(?m)^\s*#\s*endif\b`)
	// In text whose strings and lists are each a §, this finds an operand beside one, or an operator that cuts or repeats it.
	computation     = text.NewPattern(`§[\s)]*([\[*%]|\+\s*([^b§=\s]|b\w)|,\s*\w+\.\.\.)|\w[\s)\]]*[+*]\s*b?§`)
	castOrSuffix    = text.NewPattern(`^\([\w ]+\)\s*|(_?u8|_?u32|[uU])$`)
	octalDigits     = text.NewPattern(`^[0-7]+`)
	unquotedEscapes = text.NewPattern(`^(\\x[[:xdigit:]]{2})+$`)
)

// parseLiteral reads plain hex, or an array or strings from a program's source.
func parseLiteral(text string) ([]byte, error) {
	if conditional.MatchString(text) {
		return nil, errors.New("the preprocessor would choose among these bytes; give only those that count")
	}
	var quoted []string
	rest := commentOrString().ReplaceAllStringFunc(text, func(match string) string {
		if match[0] != '"' && match[0] != '\'' {
			return " "
		}
		quoted = append(quoted, match[1:len(match)-1])
		return "§"
	})
	if len(quoted) > 0 {
		return parseStrings(quoted, rest)
	}
	lists := bracedList().FindAllStringSubmatchIndex(rest, 2)
	if lists == nil && !memoryOperand.MatchString(rest) {
		lists = bracketedList().FindAllStringSubmatchIndex(rest, 2)
	}
	switch packed := strings.Join(strings.Fields(rest), ""); {
	case unquotedEscapes.MatchString(packed):
		return unescape([]string{packed})
	case len(lists) == 0:
		return stub.ReadHex(strings.NewReader(rest))
	case len(lists) > 1:
		return nil, errors.New("there are several arrays; give one")
	}
	before, list, after := rest[:lists[0][0]], rest[lists[0][2]:lists[0][3]], rest[lists[0][1]:]
	if computation.MatchString(before + "§" + after) {
		return nil, errComputed
	}
	return parseList(list, wordType.MatchString(before))
}

var errComputed = errors.New("the program computes this code from several parts; have it print the bytes")

// parseStrings takes the contents of some strings, and the source with a § in the place of each.
func parseStrings(quoted []string, rest string) ([]byte, error) {
	switch {
	case computation.MatchString(rest):
		return nil, errComputed
	case strings.Count(rest, "=") > 1 && !strings.Contains(rest, "+=") || strings.ContainsAny(rest, `\"'`) || strings.Contains(rest, "0x"):
		return nil, errors.New("there is more here than the strings of one piece of code, or a quote is not closed")
	case !strings.Contains(strings.Join(quoted, ""), `\`):
		return stub.ReadHex(strings.NewReader(strings.Join(quoted, " ")))
	}
	return unescape(quoted)
}

// parseList reads numbers as C does. They are bytes, signed or not, or else words of 32 bits.
func parseList(list string, words bool) (code []byte, err error) {
	for element := range strings.SplitSeq(strings.TrimSuffix(strings.TrimSpace(list), ","), ",") {
		element = strings.TrimSpace(element)
		value, err := strconv.ParseInt(castOrSuffix().ReplaceAllString(element, ""), 0, 64)
		switch {
		case err == nil && words && value>>32 == 0:
			code = binary.LittleEndian.AppendUint32(code, uint32(value))
		case err == nil && !words && value >= -128 && value <= 255:
			code = append(code, byte(value))
		default:
			return nil, fmt.Errorf("%.40q, at byte %d, is not a number that fits an element; those are bytes, unless declared as uint32_t", element, len(code))
		}
	}
	return code, nil
}

// unescape joins the contents of string literals, as C, Go, Python and Rust write them.
func unescape(literals []string) (code []byte, err error) {
	for _, rest := range literals {
		for rest != "" {
			escape, isEscape := strings.CutPrefix(rest, `\`)
			octal := octalDigits().FindString(escape[:min(3, len(escape))])
			var value rune
			var isWide bool
			switch {
			case isEscape && strings.HasPrefix(escape, "\n"): // the line goes on
				rest = escape[1:]
				continue
			case isEscape && escape != "" && strings.Contains(`'"?`, escape[:1]):
				value, rest = rune(escape[0]), escape[1:]
			case isEscape && octal != "":
				number, _ := strconv.ParseUint(octal, 8, 16) // its digits were checked
				value, isWide, rest = rune(number), number > 255, escape[len(octal):]
			default:
				value, isWide, rest, err = strconv.UnquoteChar(rest, 0)
			}
			if err != nil || isWide {
				return nil, fmt.Errorf("byte %d of the string is neither an ASCII character nor an escape such as \\x90", len(code))
			}
			code = append(code, byte(value))
		}
	}
	return code, nil
}
