package goldenfile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/stubcheck/stubcheck/internal/output/report"
	"github.com/stubcheck/stubcheck/internal/text"
)

// mostSections is how many differing sections a diff shows. One change to a generator may touch them all.
const mostSections = 20

// comparison holds stubs against a golden file, and pairs them by their signatures.
// Of the file it keeps only a digest for each section, and it reads again those that the diff shows.
type comparison struct {
	path     string
	head     *section
	recorded []entry
	unpaired map[string][]int // by title, indexes into recorded
	err      error

	seen      int
	reordered bool
	changes   []change // the first few
	changed   int
}

// entry stands for a section of the file.
type entry struct {
	digest digest
	paired bool
}

// change is a section that is new, lost or different.
type change struct {
	was int      // its index in the file, or -1 if it is new
	now *section // nil if it is lost
}

func newComparison(path string, head *section) *comparison {
	c := &comparison{path: path, head: head, unpaired: map[string][]int{}}
	c.err = read(path, func(s *section) {
		c.unpaired[s.title] = append(c.unpaired[s.title], len(c.recorded))
		c.recorded = append(c.recorded, entry{digest: s.digest()})
	})
	c.pair(head, func() *section { return head })
	return c
}

func (c *comparison) add(r *report.Record) {
	if c.err == nil {
		c.pair(record(r, c.head, bytesOnly), func() *section { return record(r, c.head, listed) })
	}
}

func (c *comparison) pair(s *section, inFull func() *section) {
	was := -1
	if same := c.unpaired[s.title]; len(same) > 0 {
		was, c.unpaired[s.title] = same[0], same[1:]
		c.recorded[was].paired = true
	}
	c.reordered = c.reordered || was != c.seen
	c.seen++
	if was >= 0 && c.recorded[was].digest == s.digest() {
		return
	}
	if c.count() {
		c.changes = append(c.changes, change{was, inFull()})
	}
}

// count counts a change, and reports whether the diff has room for it.
func (c *comparison) count() bool {
	c.changed++
	return c.changed <= mostSections
}

func (c *comparison) settle(context.Context) (State, string, error) {
	if errors.Is(c.err, fs.ErrNotExist) {
		return Missing, "", nil
	}
	if c.err != nil {
		return Unusable, "", c.err
	}
	for i, e := range c.recorded {
		if !e.paired && c.count() {
			c.changes = append(c.changes, change{was: i})
		}
	}
	switch {
	case c.changed > 0:
		return c.differences()
	case c.reordered:
		return Differs, "the same stubs, in another order\n", nil
	}
	return Matches, "", nil
}

func (c *comparison) differences() (State, string, error) {
	shown := map[int]*section{}
	for _, change := range c.changes {
		shown[change.was] = nil
	}
	index := 0
	err := read(c.path, func(s *section) {
		if _, isShown := shown[index]; isShown {
			shown[index] = s
		}
		index++
	})
	if err != nil {
		return Unusable, "", err
	}
	var parts []string
	for _, change := range c.changes {
		switch was := shown[change.was]; {
		case change.was < 0:
			parts = append(parts, "+ "+change.now.lines[0]+"\n")
		case was == nil || was.digest() != c.recorded[change.was].digest:
			return Unusable, "", fmt.Errorf("%s changed while it was being compared", c.path)
		case change.now == nil:
			parts = append(parts, "- "+was.lines[0]+"\n")
		default:
			parts = append(parts, diffLines(was.lines, change.now.lines))
		}
	}
	if rest := c.changed - len(c.changes); rest > 0 {
		parts = append(parts, fmt.Sprintf("and %d more\n", rest))
	}
	return Differs, text.Lines(strings.Join(parts, "\n")), nil
}
