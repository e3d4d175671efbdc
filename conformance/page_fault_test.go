//go:build conformance

package conformance

import (
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/emitter"
	"github.com/stubcheck/stubcheck/internal/kind/jni/jnitest"
	"github.com/stubcheck/stubcheck/internal/listing"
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

// A pageCase is a faulty stub, and patterns for the two rows that its page must mark.
type pageCase struct {
	name           string
	stub           *stub.Stub
	culprit, wrong string
}

func TestPageOpensOnTheFault(t *testing.T) {
	cases := slices.Concat(probePageCases(t), jniPageCases(t))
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
			if !regexp.MustCompile(c.wrong).MatchString(page.Wrong) || page.Marked != 1 {
				t.Errorf("%d places are marked, and the screen has %q; want %s", page.Marked, page.Wrong, c.wrong)
			}
			if f.Want != "" && !page.SideBySide || len(page.Cut) > 0 {
				t.Errorf("side by side: %v; cut short: %q", page.SideBySide, page.Cut)
			}
		})
	}
}

func probePageCases(t *testing.T) []pageCase {
	fixture := func(name, fault, culprit, wrong string) pageCase {
		path := "testdata/fixtures/" + name + ".S"
		s, _ := buildFixture(t, path, readFixture(t, path), "-D"+fault)
		return pageCase{name + " " + fault, s, culprit, wrong}
	}
	// The Byte's load lies a hundred instructions before the probe, and its word far up a long stack.
	long, err := emitter.Original.Emit(callconv.X86(), signature.MustParse("static void f("+strings.Repeat("Integer, ", 40)+"Byte"+strings.Repeat(", Integer", 40)+")"))
	if err != nil {
		t.Fatal(err)
	}
	return []pageCase{
		{"a long wrapper", long, `mov eax, dword \[eax\+0x8\]`, `sp\+160 .*outgoing argument 40`},
		fixture("kinds/lost-register-64", "FAULT", `mov x28, x2`, `^x28 `),
		fixture("kinds/misaligned-call", "FAULT", `call get_utf`, `^esp \| 0x[0-9a-f]+8 `),
		fixture("kinds/index-drift-last", "FAULT", `nop`, `sp\+0 .*outgoing argument 6`),
		fixture("clauses/preserved", "FAULT_DIRECTION_SET", `std`, `flags `),
		fixture("clauses/preserved", "FAULT_ROUNDING_MODE", `ldmxcsr`, `^mxcsr \| 0x00007f80`),
		fixture("clauses/string", "FAULT_LONGEST_TEXT_CUT", `mov byte \[rbp-0x2\]`, `sp\+504 \| 0x0000[0-9a-f]{12} `),
	}
}

func jniPageCases(t *testing.T) []pageCase {
	const path = "../testdata/release1/jdk17.json"
	// without returns the first wrapper, less the last instruction that matches.
	without := func(pattern string) *stub.Stub {
		for entry, err := range stub.Read(path, strings.NewReader(readFixture(t, path))) {
			if err != nil {
				t.Fatal(err)
			}
			for _, line := range slices.Backward(listing.All(entry.Stub)) {
				if regexp.MustCompile(pattern).MatchString(line.Text) {
					jnitest.Blank(entry.Code[line.Offset:][:len(line.Bytes)])
					return entry.Stub
				}
			}
		}
		t.Fatalf("no instruction is %s", pattern)
		return nil
	}
	return []pageCase{
		{"JNI without its JNIEnv", without(`^lea rdi, \[r15`), `.`, `^rdi `},
		{"JNI that stays in transition", without(`^mov dword \[r15\+0x338\], 0x8`), `mov dword \[r15\+0x338\], 0x5`, `^memory \| 0x[0-9a-f]{8}00000005 \| .*thread`},
	}
}
