package explain

import (
	_ "embed"
	"html/template"
	"io"
	"maps"
	"slices"
	"sort"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/history"
	"github.com/stubcheck/stubcheck/internal/listing"
	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/stub"
	"github.com/stubcheck/stubcheck/verify"
)

// A run longer than this is a loop, and the page shows its start.
const mostPageSteps = 20_000

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS template.CSS
	//go:embed page.js
	pageJS template.JS
)

// page is the data that page.js steps through.
type page struct {
	Title     string        `json:"title"`
	Target    string        `json:"target"`
	Status    verify.Status `json:"status"`
	Frame     string        `json:"frame"`
	Handover  string        `json:"handover"`
	Notice    string        `json:"notice"`
	Arguments []Argument    `json:"arguments"`
	Findings  []pageFinding `json:"findings"`
	Lines     []pageLine    `json:"lines"`
	Cells     []pageCell    `json:"cells"` // the registers, then the stack
	Steps     []pageStep    `json:"steps"`

	Start        int `json:"start"`
	HandoverStep int `json:"handoverStep"` // or -1
}

type pageFinding struct {
	Check   verify.CheckID `json:"check"`
	Message string         `json:"message"`
	Step    int            `json:"step"` // or -1
}

type pageLine struct {
	Offset int      `json:"offset"`
	Text   string   `json:"text"`
	Labels []string `json:"labels"`
	Arg    int      `json:"arg"`
	Faulty bool     `json:"faulty"`
}

// pageCell is a register or a row of the stack, and what it holds at the start.
type pageCell struct {
	Name    string      `json:"name"`
	OnStack bool        `json:"onStack"`
	Depth   int64       `json:"depth"` // of its lowest byte below the caller's SP
	Words   int         `json:"words"`
	Meaning string      `json:"meaning"` // of a stack row, at the handover
	Content pageContent `json:"content"`
}

type pageContent struct {
	Cell   int    `json:"cell"`
	Value  string `json:"value"`
	Origin string `json:"origin"`
	Arg    int    `json:"arg"`
	Junk   bool   `json:"junk"`
}

type pageStep struct {
	Offset  int           `json:"offset"`
	Inside  string        `json:"inside,omitempty"` // the routine, or the caller
	Depth   int64         `json:"depth"`            // of SP below the caller's
	Changes []pageContent `json:"changes,omitempty"`
}

// writePage writes a self-contained page that steps through the run, opened at a step.
func writePage(w io.Writer, t *run, step int) error {
	tmpl, err := template.New("page").Parse(pageHTML)
	if err != nil {
		return err
	}
	return tmpl.Execute(w, struct {
		Page  *page
		Style template.CSS
		Code  template.JS
	}{newPage(t, step), pageCSS, pageJS})
}

func newPage(t *run, start int) *page {
	steps := min(len(t.Steps), mostPageSteps)
	p := &page{
		Title: text.Printable(t.Stub.Signature.String()), Target: t.Stub.Target.Name, Status: t.Result.Status,
		Frame: frameLine(t), Handover: t.Contract.Legend.Handover(), Arguments: arguments(t), Findings: []pageFinding{},
		Start: min(start, steps-1), HandoverStep: -1,
	}
	if t.Handover != nil && t.Handover.Step < steps {
		p.HandoverStep = t.Handover.Step
	}
	switch {
	case steps < len(t.Steps):
		p.Notice = "Only the first " + text.Count(steps, "step") + " are shown."
	case t.Outcome == verify.Unjudged:
		p.Notice = "The run stops early: " + t.trace.Interruption() + "."
	}
	for _, f := range t.Findings {
		step := t.FirstStepAt(f.Offset)
		if step >= steps {
			step = -1
		}
		p.Findings = append(p.Findings, pageFinding{f.Check, f.Message(), step})
	}
	cells := newCells(t)
	p.Lines, p.Cells = pageLines(t, steps), cells.describe()
	for step := range steps {
		s := pageStep{Offset: t.Offset(step), Depth: int64(t.Frame.CallerSP - t.SP(step)), Changes: cells.changedBy(step)}
		if pc := t.Steps[step].PC; pc == t.Frame.ReturnAddress {
			s.Inside = "the caller"
		} else if !t.Stub.Contains(pc) {
			s.Inside = listing.Name(t.Stub, pc)
		}
		p.Steps = append(p.Steps, s)
	}
	return p
}

// pageLines lists the code, and any instruction that ran from an offset that a straight listing passes over.
func pageLines(t *run, steps int) []pageLine {
	byOffset := map[int]listing.Line{}
	if len(t.Stub.Code) <= 64<<10 {
		for _, line := range listing.All(t.Stub) {
			byOffset[line.Offset] = line
		}
	}
	for step := range steps {
		if offset := t.Offset(step); byOffset[offset].Bytes == nil {
			byOffset[offset] = listing.At(t.Stub, offset)
		}
	}
	var lines []pageLine
	for _, offset := range slices.Sorted(maps.Keys(byOffset)) {
		line := byOffset[offset]
		faulty := slices.ContainsFunc(t.Findings, func(f verify.Finding) bool { return f.Offset == offset })
		lines = append(lines, pageLine{offset, line.Text, line.Labels, line.Note.Arg, faulty})
	}
	return lines
}

// cells are the places that the page shows.
type cells struct {
	trace *run
	regs  []cpu.Reg
	rows  []Row // from the highest address down
}

func newCells(t *run) *cells {
	at := focus(t)
	return &cells{t, registers(t), fold(t, at, t.wholeStack(at))}
}

func (c *cells) describe() []pageCell {
	var all []pageCell
	for i, reg := range c.regs {
		all = append(all, pageCell{Name: c.trace.ISA.RegName(reg), Content: c.content(0, i)})
	}
	for _, row := range c.rows {
		all = append(all, pageCell{
			Name: row.Address, OnStack: true, Depth: int64(c.trace.Frame.CallerSP - row.address), Words: row.Words,
			Meaning: row.Meaning, Content: c.content(0, len(all)),
		})
	}
	return all
}

// content returns what a cell holds just before a step.
func (c *cells) content(step, cell int) pageContent {
	t, value := c.trace, ""
	var origin history.Origin
	if cell < len(c.regs) {
		reg := c.regs[cell]
		value, origin = text.Hex(t.Register(step, reg).Low, t.regSize(reg)), t.Origin(step, contract.Spot{Reg: reg})
	} else {
		row, word := c.rows[cell-len(c.regs)], t.ISA.WordSize()
		value, origin = text.Hex(t.Load(step, row.address, word), word), t.Origin(step, contract.InMemory(row.address))
		// A String's pointer and text, or the zero for a null, are the parameter's though they are no copy of it.
		if origin.Arg == stub.NoArg && len(origin.Steps) > 0 && !origin.Junk && row.Role != roleSpill {
			origin.Arg = row.arg
		}
	}
	return pageContent{cell, value, origin.Text, argOrNone(origin.Arg), origin.Junk}
}

func (c *cells) changedBy(step int) []pageContent {
	var changed []int
	for _, change := range c.trace.ChangesOf(step) {
		changed = append(changed, slices.Index(c.regs, change.Reg))
	}
	word := uint64(c.trace.ISA.WordSize())
	for _, a := range c.trace.AccessesOf(step) {
		last := a.Address + uint64(a.Size) - 1
		row := sort.Search(len(c.rows), func(i int) bool { return c.rows[i].address <= last })
		for ; a.Write && row < len(c.rows) && c.rows[row].address+word*uint64(c.rows[row].Words) > a.Address; row++ {
			changed = append(changed, len(c.regs)+row)
		}
	}
	slices.Sort(changed)
	var contents []pageContent
	for _, cell := range slices.Compact(changed) {
		if cell >= 0 {
			contents = append(contents, c.content(step+1, cell))
		}
	}
	return contents
}
