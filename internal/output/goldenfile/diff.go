package goldenfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

// diffLines matches lines by what is compared, and shows them with their commentary, under the first.
// go-cmp's own report would do neither, and varies from run to run by design.
func diffLines(want, got []string) string {
	want, wantKeys := compared(want)
	got, gotKeys := compared(got)
	var b strings.Builder
	var w, g int
	const headerLines = 3
	for _, line := range slices.Collect(strings.Lines(string(diff.Diff("", wantKeys, "", gotKeys))))[headerLines:] {
		switch line[0] {
		case '@':
			var ignored int
			_, _ = fmt.Sscanf(line, "@@ -%d,%d +%d", &w, &ignored, &g) // Diff writes no other form
			if w, g = w-1, g-1; g > 0 && b.Len() == 0 {
				b.WriteString("  " + got[0] + "\n")
			}
			if g > 1 {
				b.WriteString("    ...\n")
			}
		case '-':
			b.WriteString("- " + want[w] + "\n")
			w++
		case '+':
			b.WriteString("+ " + got[g] + "\n")
			g++
		default:
			b.WriteString("  " + got[g] + "\n")
			w, g = w+1, g+1
		}
	}
	return b.String()
}

// compared returns the lines that count, and their keys as a text.
func compared(all []string) (lines []string, keys []byte) {
	for _, line := range all {
		if key := keyOf(line); key != "" {
			lines, keys = append(lines, line), append(keys, key+"\n"...)
		}
	}
	return lines, keys
}
