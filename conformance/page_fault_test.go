//go:build conformance

package conformance

import (
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

// laptopFrame is what a browser's bars leave of a screen of 1366 by 768.
const laptopFrame = `<iframe width="1366" height="630" style="border: 0" srcdoc="%s"></iframe>`

// firstSight reads each frame's page as it opens, and takes only what is all on the screen.
const firstSight = `<script>
function look(page) {
  const visible = element => {
    const box = element?.getBoundingClientRect();
    return box?.height > 0 && [box.top + 1, box.bottom - 1].every(y => [box.left + 1, box.right - 2].every(x => element.contains(page.elementFromPoint(x, y))));
  };
  const read = (selector, element = page.querySelector(selector)) =>
    visible(element) ? (element.cells ? [...element.cells].map(c => c.innerText).join(" | ") : element.textContent) : "";
  const [want, got] = ["want", "got"].map(id => page.getElementById(id).getBoundingClientRect());
  const boxes = [...page.querySelectorAll("html, #finding *, .pane, td")];
  return {
    problem: read("#problem"), want: read("#want"), got: read("#got"), origin: read("#origin"),
    culprit: read("#code .culprit"), wrong: read(".wrong"), marked: page.querySelectorAll(".wrong").length,
    sideBySide: want.top === got.top && want.right < got.left,
    cut: boxes.filter(e => e.scrollWidth > e.clientWidth + 1 && e.clientWidth > 0).map(e => e.textContent.slice(0, 80)),
  };
}
onload = () => {
  const seen = [...document.querySelectorAll("iframe")].map(frame => look(frame.contentDocument));
  document.body.textContent = "SEEN" + JSON.stringify({pages: seen}) + "SEEN";
};
</script>`

type pageSight struct {
	Problem, Want, Got, Origin string
	Culprit, Wrong             string // rows, with " | " between their cells
	Marked                     int
	SideBySide                 bool
	Cut                        []string
}

// A pageCase is a faulty stub, and patterns for the two rows that its page must mark. Without one for the wrong
// place, there need be a mark only where there is a wrong value.
type pageCase struct {
	name           string
	stub           *stub.Stub
	culprit, wrong string
}

func TestPageOpensOnTheFault(t *testing.T) {
	cases := slices.Concat(probePageCases(t), bridgePageCases(t), jvmPageCases(t))
	var frames strings.Builder
	for _, c := range cases {
		fmt.Fprintf(&frames, laptopFrame, html.EscapeString(pageOf(t, c.stub, signature.Pin{})))
	}
	seen := browse[struct{ Pages []pageSight }](t, saveHTML(t, frames.String()+firstSight), "--window-size=1366,768").Pages
	if len(seen) != len(cases) {
		t.Fatalf("saw %d of %d pages", len(seen), len(cases))
	}
	v := openVerifier(t)
	for i, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			trace, err := v.Trace(c.stub, signature.Pin{})
			if err != nil || len(trace.Findings) == 0 {
				t.Fatalf("no finding: %v", err)
			}
			f, page := trace.Findings[0], seen[i]
			if !strings.HasSuffix(page.Problem, f.Problem) || page.Want != f.Want || page.Got != f.Got || page.Origin != f.Origin {
				t.Errorf("the screen has %+v of\n%v", page, f)
			}
			if !regexp.MustCompile(c.culprit).MatchString(page.Culprit) || !strings.HasPrefix(page.Culprit, fmt.Sprint(f.Offset, " |")) {
				t.Errorf("the instruction on the screen is %q, want %s at %d", page.Culprit, c.culprit, f.Offset)
			}
			needsMark := c.wrong != "" || f.Want != "" || page.Marked > 0
			if needsMark && (page.Marked != 1 || page.Wrong == "" || !regexp.MustCompile(c.wrong).MatchString(page.Wrong)) {
				t.Errorf("%d places are marked, and the screen has %q; want %s", page.Marked, page.Wrong, c.wrong)
			}
			if f.Want != "" && !page.SideBySide || len(page.Cut) > 0 {
				t.Errorf("side by side: %v; cut short: %q", page.SideBySide, page.Cut)
			}
		})
	}
}
