package verify

import (
	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/signature"
)

func getUTF(c *Call) {
	reference, buffer := c.Arg(0), c.Arg(1)
	switch kind, value, _ := c.Object(reference); {
	case reference == 0:
		c.rejectArg(0, "its string is null")
	case kind != signature.String:
		c.rejectArg(0, "its string, %#x, is not a String", reference)
	case buffer-c.SP < uint64(c.owned):
		c.rejectArg(1, "its buffer, %s, lies in %s", c.run.describeAddress(c.Step, buffer), c.ownedName())
	case !c.InFrame(buffer, callconv.StringBufferSize):
		c.rejectArg(1, "its buffer, %s, is not %d free bytes of the frame", c.run.describeAddress(c.Step, buffer), callconv.StringBufferSize)
	default:
		c.run.scratch = AppendUTF(c.run.scratch[:0], value.Text)
		c.Write(buffer, c.run.scratch)
	}
}

// AppendUTF appends what get_utf writes for a text: its modified UTF-8,
// cut at the first unit that would pass 255 bytes, and then a zero.
func AppendUTF(out []byte, text []uint16) []byte {
	limit := len(out) + callconv.StringBufferSize - 1
	for _, unit := range text {
		before := out
		switch {
		case unit != 0 && unit < 0x80:
			out = append(out, byte(unit))
		case unit < 0x800:
			out = append(out, 0xc0|byte(unit>>6), 0x80|byte(unit&0x3f))
		default:
			out = append(out, 0xe0|byte(unit>>12), 0x80|byte(unit>>6&0x3f), 0x80|byte(unit&0x3f))
		}
		if len(out) > limit {
			return append(before, 0)
		}
	}
	return append(out, 0)
}
