// Package listing spells a stub's code, with its names and notes.
package listing

import (
	"fmt"
	"sort"
	"strings"

	"github.com/stubcheck/stubcheck/internal/machine/disasm"
	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/stub"
)

// Line is one instruction.
type Line struct {
	Offset int
	Bytes  []byte
	Text   string
	Labels []string // the stub's declared offsets that fall here
	Note   stub.Note
}

// Name returns the name of an address that the stub knows, or "". An offset in its code reads "@44".
func Name(s *stub.Stub, address uint64) string {
	if s.Contains(address) {
		return fmt.Sprint("@", address-s.Base)
	}
	return text.Printable(addresses(s)[address])
}

// At returns the instruction at an offset.
func At(s *stub.Stub, offset int) Line {
	set, code := disasm.For(s.ISA()), s.Code[offset:]
	line := Line{
		Offset: offset,
		Bytes:  code[:set.Decode(code).Len],
		Text:   set.Format(code, s.Base+uint64(offset), func(address uint64) string { return Name(s, address) }),
		Note:   stub.Note{Arg: stub.NoArg},
	}
	if s.JNI != nil {
		line.Text = spell(s, line)
	}
	if after := sort.Search(len(s.Notes), func(i int) bool { return s.Notes[i].Offset > offset }); after > 0 {
		line.Note = s.Notes[after-1]
	}
	for _, label := range labels(s) {
		if label.offset == offset {
			line.Labels = append(line.Labels, label.name)
		}
	}
	return line
}

type label struct {
	name   string
	offset int
}

func labels(s *stub.Stub) []label {
	if s.Bridge != nil {
		return []label{{"entry", s.Bridge.Entry}}
	}
	all := []label{{"verified_entry", s.VerifiedEntry}}
	if s.FrameComplete != nil {
		all = append(all, label{"frame_complete", *s.FrameComplete})
	}
	if s.HasProbe() {
		all = append(all, label{"patch_offset", s.PatchOffset})
	}
	return all
}

// All returns the code in order. It starts afresh at the entry, whatever lies before it.
func All(s *stub.Stub) []Line {
	const usualLength = 4
	lines, entry := make([]Line, 0, len(s.Code)/usualLength), labels(s)[0].offset
	for offset := 0; offset < len(s.Code); {
		line := At(s, offset)
		if offset < entry {
			line.Bytes = line.Bytes[:min(len(line.Bytes), entry-offset)]
		}
		lines, offset = append(lines, line), offset+len(line.Bytes)
	}
	return lines
}

// Comment spells the line's note, with the argument that it serves.
func (l Line) Comment() string {
	if l.Note.Arg == stub.NoArg {
		return text.Printable(l.Note.Text)
	}
	return fmt.Sprintf("argument %d: %s", l.Note.Arg, text.Printable(l.Note.Text))
}

// Annotated returns the instruction, with the comment of a note that starts at it.
func (l Line) Annotated() string {
	if l.Note.Offset != l.Offset {
		return l.Text
	}
	return WithComment(l.Text, l.Comment())
}

// WithComment returns the instruction and, in a column after it, any comment.
func WithComment(instruction, comment string) string {
	if comment == "" {
		return instruction
	}
	return fmt.Sprintf("%-36s ; %s", instruction, comment)
}

// Write lists the code with its labels, offsets, bytes and notes.
func Write(b *strings.Builder, s *stub.Stub) {
	for _, line := range All(s) {
		for _, label := range line.Labels {
			b.WriteString(label + ":\n")
		}
		fmt.Fprintf(b, "%5d  %-22x %s\n", line.Offset, line.Bytes, line.Annotated())
	}
}
