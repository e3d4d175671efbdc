package golden

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/diff"
)

// mostSections is how many differing sections a diff shows. One change to a generator may touch them all.
const mostSections = 20

// compare returns how got differs from want, or "". It pairs stubs by their signatures.
func compare(want, got document) string {
	unpaired := map[string][]*section{}
	for _, s := range want {
		unpaired[s.title] = append(unpaired[s.title], s)
	}
	var changes []string
	for _, s := range got {
		same := unpaired[s.title]
		if len(same) == 0 {
			changes = append(changes, "+ "+s.lines[0]+"\n")
			continue
		}
		if unpaired[s.title] = same[1:]; !cmp.Equal(same[0].content, s.content) {
			changes = append(changes, diffLines(same[0].lines, s.lines))
		}
	}
	for _, s := range want {
		if slices.Contains(unpaired[s.title], s) {
			changes = append(changes, "- "+s.lines[0]+"\n")
		}
	}
	if changes == nil && !slices.EqualFunc(want, got, func(a, b *section) bool { return a.title == b.title }) {
		return "the same stubs, in another order\n"
	}
	if rest := len(changes) - mostSections; rest > 0 {
		changes = append(changes[:mostSections], fmt.Sprintf("and %d more\n", rest))
	}
	return strings.Join(changes, "\n")
}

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
