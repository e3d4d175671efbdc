package verify

import (
	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/internal/text"
)

func checkCalls(r *Run) {
	misaligned := r.machine.MisalignedSP()
	if misaligned >= 0 {
		r.Fail(misaligned, "SP is used as a base while %d bytes off 16-byte alignment", r.Steps[misaligned].SP%callconv.StackAlignment)
	}
	for i := range r.Calls {
		c := &r.Calls[i]
		if off := c.SP % callconv.StackAlignment; off != 0 && misaligned < 0 {
			r.Fail(c.Step, "%s is called with SP %d bytes off 16-byte alignment", text.Printable(string(c.Symbol)), off)
		}
		r.checkDirection(c.Step, c.flags, "at a call")
		if c.takesRecord {
			r.Fail(c.Step, "the frame has no room for %s of %s", c.ownedName(), text.Printable(string(c.Symbol)))
		}
		if bad := c.rejected; bad != nil {
			p := r.fail(r.Offset(c.Step), "%s gets an invalid argument: %s", text.Printable(string(c.Symbol)), bad.text)
			if p.topic = bad.format; bad.place != nil {
				p.foundAt(c.Step, *bad.place, bad.cutBits).evidence.aside = true
			}
		}
	}
}
