// Package assemble runs an installed assembler on source in GNU syntax, and names other dialects.
package assemble

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/machine/perisa"
	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/machtype"
)

var (
	labelOrDirective = text.NewPattern(`(?m)^\s*([A-Za-z_.$][\w.$@]*:\s*($|\.|[a-z]+[^=\n]*$)|\.[a-z_]+\b)`)
	commentOrString  = text.NewPattern(`(?sm)"(?:[^"\\\n]|\\.)*"|/\*.*?\*/|(//|^\s*#|#\s)[^\n]*`)
	// An assembler alone would take these lines for comments.
	preprocessorLine = text.NewPattern(`(?m)^\s*#(\s*(include\s*["<]|ifn?def\s+\w+\s*$|endif\s*($|/[/*])|define\s+[A-Z_]{2})|define\b|if\b)`)
	// These of clang's directives change no code, and only its own assembler of the same release is sure to know them.
	hint = text.NewPattern(`(?m)^[ \t]*\.(addrsig|addrsig_sym|cg_profile|loh|aeabi_subsection|aeabi_attribute|prefalign)\b.*$`)
)

// LooksLikeSource reports whether text has a label or a directive. That is no proof either way, but tells which error will help.
func LooksLikeSource(text string) bool { return labelOrDirective.MatchString(text) }

// Statements returns the instructions, labels and directives of source, without comments and strings.
func Statements(source string) string { return commentOrString().ReplaceAllString(source, "") }

// machine is how to ask the tools for one instruction set.
type machine struct {
	clang, gnu                   string // the first word of the target's name
	asFlags, ccFlags, clangFlags []string
	hosts                        []string     // the values of GOARCH whose own GNU tools serve
	hint                         text.Pattern // like the package's, for this set alone; it may be nil
}

var machines perisa.Table[machine]

// toolchain has the command lines that preprocess and assemble standard input, to standard output.
type toolchain struct{ cpp, as []string }

// toolchains returns those for a system, best first.
func (s *system) toolchains(isa cpu.ISA) []toolchain {
	m, prefix := machines.For(isa), ""
	if runtime.GOOS != "linux" || !slices.Contains(m.hosts, runtime.GOARCH) {
		prefix = m.gnu + "-linux-gnu-"
	}
	preprocess := []string{"-E", "-x", "assembler-with-cpp", "-"}
	all := []toolchain{{slices.Concat([]string{prefix + "gcc"}, m.ccFlags, preprocess), slices.Concat([]string{prefix + "as", "-o", "/dev/fd/1"}, m.asFlags)}}
	if s != linux {
		all = nil
	}
	clang := slices.Concat([]string{"clang", "--target=" + m.clang + "-" + s.triple}, m.clangFlags, []string{"-Qunused-arguments", "-fno-caret-diagnostics", "-fno-crash-diagnostics"})
	return append(all, toolchain{slices.Concat(clang, preprocess), slices.Concat(clang, []string{"-c", "-x", "assembler", "-", "-o", "-"})})
}

// Object returns what the first installed assembler that accepts source makes of it. Included files are in dir.
// If none does, the error is the first one's. The models are those of the conventions that the code is for.
func Object(source, dir string, isa cpu.ISA, models ...machtype.Model) ([]byte, error) {
	source = hint().ReplaceAllString(source, "") + "\n"
	if own := machines.For(isa).hint; own != nil && !strings.Contains(source, ".seh_unwindversion") {
		source = own().ReplaceAllString(source, "")
	}
	system, err := systemOf(source, dir, isa, models)
	if err != nil {
		return nil, err
	}
	var refusal error
	var missing []string
	for _, t := range system.toolchains(isa) {
		stages := [][]string{t.as}
		if preprocessorLine.MatchString(source) {
			stages = [][]string{t.cpp, t.as}
		}
		if i := slices.IndexFunc(stages, isMissing); i >= 0 {
			missing = append(missing, stages[i][0])
			continue
		}
		object, err := runAll(stages, []byte(source), dir, isa)
		if err == nil || errors.Is(err, errOverLimit) {
			return object, err
		}
		refusal = cmp.Or(refusal, err)
	}
	return nil, cmp.Or(refusal, fmt.Errorf("assembly source for %v needs %s on PATH; install that, or give an object", isa, strings.Join(missing, " or ")))
}

func isMissing(command []string) bool {
	_, err := exec.LookPath(command[0])
	return err != nil
}
