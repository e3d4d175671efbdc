package verify

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/listing"
	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

// explain turns failures into findings, replaying each frame that one needs once.
func (s *session) explain(failures []failure) ([]Finding, error) {
	findings := make([]Finding, len(failures))
	for i := range failures {
		if findings[i].Check != "" {
			continue
		}
		var trace *Trace
		for j := i; j < len(failures); j++ {
			f := &failures[j]
			if !f.recipe.sameFrame(&failures[i].recipe) || f.recipe.unpatched != failures[i].recipe.unpatched {
				continue
			}
			if trace == nil && f.evidence != nil {
				var err error
				if trace, err = s.replay(f.recipe); err != nil {
					return nil, err
				}
			}
			findings[j] = s.finding(f, trace)
		}
	}
	for i := range failures {
		pin, err := s.simplify(&failures[i])
		if err != nil {
			return nil, err
		}
		findings[i].Reproducer = s.stub.Signature.Line(pin)
	}
	return findings, nil
}

func (s *session) finding(f *failure, t *Trace) Finding {
	finding := Finding{Check: f.check, Arg: f.arg, Offset: f.offset, Problem: f.text, Want: f.want, Got: f.got}
	involved := []int{f.offset}
	if e := f.evidence; e != nil {
		origin := t.originOf(e)
		finding.Origin = origin.Text
		if e.byte > 0 && origin.Text != "" {
			finding.Origin += fmt.Sprintf(" (wrong from byte %d on)", e.byte)
		}
		if step, found := t.mistakenForNull(f); found {
			finding.Origin += "; the stub took the argument for null"
			finding.Offset, involved = t.Offset(step), nil
		} else if step, found := t.culprit(f, origin); found && !e.aside {
			finding.Offset, involved = t.Offset(step), nil
		}
		for _, step := range origin.Steps[max(len(origin.Steps)-4, 0):] {
			involved = append(involved, t.Offset(step))
		}
	}
	mnemonic := ""
	if finding.Offset != NoOffset {
		finding.Listing = s.excerpt(finding.Offset, involved)
		mnemonic, _, _ = strings.Cut(listing.At(s.stub, finding.Offset).Text, " ")
	}
	finding.Cause = strings.Join([]string{s.target.Name, string(f.check), f.topic, f.argKind(&s.stub.Signature).String(), mnemonic}, "|")
	return finding
}

func (k problemKey) argKind(sig *signature.Signature) signature.Kind {
	if k.arg < 0 {
		return signature.Void
	}
	return sig.Params[k.arg].Kind()
}

func (t *Trace) originOf(e *evidence) Origin {
	if e.place.Reg != emu.Flags {
		return t.Origin(e.step, e.place.plus(e.byte))
	}
	for step := e.step; ; {
		write, ok := t.lastRegWrite(step, e.place.Reg)
		if step = int(write.Step); !ok {
			return Origin{}
		}
		if t.Register(step, e.place.Reg).Low&e.wrongBits == 0 {
			return Origin{Steps: []int{step}}
		}
	}
}

// excerpt lists the responsible instruction between its neighbours, and the others involved.
func (s *session) excerpt(responsible int, involved []int) string {
	lines := map[int]listing.Line{responsible: listing.At(s.stub, responsible)}
	after := responsible + len(lines[responsible].Bytes)
	for _, offset := range s.machine.Reachable() {
		length := s.machine.InstAt(s.stub.Base + uint64(offset)).Len
		if offset+length == responsible || offset == after || slices.Contains(involved, offset) {
			lines[offset] = listing.At(s.stub, offset)
		}
	}
	var b strings.Builder
	var previous listing.Line
	for i, offset := range slices.Sorted(maps.Keys(lines)) {
		line, mark, comment := lines[offset], ' ', ""
		if i > 0 && previous.Offset+len(previous.Bytes) < offset {
			b.WriteString("      ...\n")
		}
		if offset == responsible {
			mark = '>'
		}
		if line.Note != previous.Note && line.Note != (stub.Note{Arg: stub.NoArg}) {
			comment = line.Comment()
		}
		fmt.Fprintf(&b, "%c%4d  %s\n", mark, offset, listing.WithComment(line.Text, comment))
		previous = line
	}
	return b.String()
}
