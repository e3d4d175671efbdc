package assemble

import (
	"errors"
	"fmt"
	"strings"

	"github.com/stubcheck/stubcheck/internal/text"
)

// dialects are the languages that no assembler here takes, by a sign that only each has. The first that fits is meant.
var dialects = []struct {
	sign   text.Pattern
	advice string
}{
	{text.NewPattern(`\bTEXT\s+\S*\(SB\)`), "this is Go's assembly; build the program, and give that with --func"},
	{text.NewPattern(`(?m)^\.?\w+:[0-9A-F]{8,16}\s`), "this is a listing from IDA; give the program with --func, or its bytes in hex"},
	{text.NewPattern(`(?m)^\W*0x[[:xdigit:]]{8,16} {6}[[:xdigit:]]{2,}\.*\s+[a-z]{3}`), "this is a listing from radare2; give the program with --func, or the output of `p8`"},
	{text.NewPattern(`GAS LISTING `), "this is an assembler's listing; give the source or the object"},
	{text.NewPattern(`\b__gnu_lto_slim\b`), "this is gcc's intermediate code, not machine code; compile it without -flto"},
	{text.NewPattern(`(?m)^(target triple\s*=|define .*@.*\{$)`), "this is LLVM IR; compile it without -flto or -emit-llvm, and give the object"},
	{
		text.NewPattern(`(?im)^\s*(AREA\s.*,\s*CODE|NESTED_ENTRY\s)`),
		"this is for Microsoft's armasm or its macros; assemble it with Microsoft's tools, and give the object",
	},
	{
		text.NewPattern(`(?im)^\s*([\w@?$]+\s+(PROC|ENDP|SEGMENT)\b|\.code\s*$|\.model\s|EXTRN\s)`),
		"this is MASM; assemble it with `ml64 /c`, `ml /c` or `llvm-ml -m64 -c`, and give the object",
	},
	{
		text.NewPattern(`(?im)^\s*(\[?(bits\s+\d+|(section|segment)\s+\.\w|(global|extern)\s+[\w.$?@]|default\s+rel)|%(define|macro|include|if\w*)\s)|\b([dqoy]?word|byte)\s*\[`),
		"this is NASM; assemble it with `nasm -f elf64`, or another format, and give the object",
	},
}

// OtherDialect returns an error that says what a text is and what to give instead, or nil if it knows of none that fits.
func OtherDialect(text string) error {
	code := Statements(text)
	if LooksLikeGNU(code) {
		return nil
	}
	for _, d := range dialects {
		if d.sign.MatchString(code) {
			return errors.New(d.advice)
		}
	}
	return nil
}

// LooksLikeGNU reports whether text has one of the directives that neither another dialect nor a dump has.
func LooksLikeGNU(text string) bool { return gnuDirective.MatchString(text) }

var (
	gnuDirective = text.NewPattern(`(?m)^\s*\.(intel_syntax|att_syntax|globl|global|cfi_startproc)\b`)
	// No instruction set but x86 has such an operand, and there only Intel's syntax.
	bareRegister = text.NewPattern(`(?im)^[ \t]*([\w.$]+:[ \t]*)?[a-z]\w*[ \t]([^\n]*[ \t,\[+])?([re]([abcd]x|[sd]i|[sb]p)|r([89]|1[0-5])[dwb]?|[xy]mm\d+)[ \t]*($|[],;+*-])`)
	// loneWord is the last operand of a mov or a push. If it is a symbol, NASM takes its address and GNU what lies there.
	loneWord       = text.NewPattern(`(?im)\b(?:mov[ \t][^,\n]+,|push[ \t])[ \t]*([a-z_.][\w.]*)[ \t]*$`)
	anyRegister    = text.NewPattern(`(?i)^(?:[re]?(?:[a-d]x|[sd]i|[sb]p)l?|[a-d][lh]|r\d+[dwbl]?|[c-gs]s|[cd]r\d)$`)
	constantName   = text.NewPattern(`(?m)(?:\.(?:equ|equiv|set)|#\s*define)\s+([\w.]+)|^\s*([\w.]+)\s*=`)
	namesItsSyntax = text.NewPattern(`\.(intel|att)_syntax\b|%[a-z\\]`)
	includes       = text.NewPattern(`(?m)^\s*[.#]\s*include\b`)
)

// InIntelSyntax puts GNU's directive before source that is in Intel's syntax but does not say so. An assembler would take its
// registers for symbols. Any other source comes back as it is, as does one that may take its syntax from an included file.
func InIntelSyntax(source string) (_ string, changed bool, err error) {
	code := Statements(source)
	if namesItsSyntax.MatchString(code) || !bareRegister.MatchString(code) || includes.MatchString(source) {
		return source, false, nil
	}
	// GNU would take some of their lines, but for something else: `qword [rsp]` is [rsp+8], and `;` starts no comment.
	if err := OtherDialect(source); err != nil {
		return "", false, err
	}
	if strings.Contains(code, ";") {
		return "", false, errors.New("this is Intel syntax, in which only some assemblers take `;` for a comment; " +
			"start comments with # and the file with `.intel_syntax noprefix`, or give the object")
	}
	constants := map[string]bool{}
	for _, defined := range constantName().FindAllStringSubmatch(source, -1) {
		constants[defined[1]+defined[2]] = true
	}
	for _, found := range loneWord().FindAllStringSubmatch(code, -1) {
		if name := found[1]; !anyRegister.MatchString(name) && !constants[name] {
			return "", false, fmt.Errorf("this is Intel syntax, in which assemblers differ over `%.200s`; write `offset %.200s` for the address or `[%.200[2]s]` for what lies there",
				strings.TrimSpace(found[0]), name)
		}
	}
	return ".intel_syntax noprefix\n# 1 \"<stdin>\"\n" + source, true, nil
}
