package jni

import (
	"math/bits"
	"slices"

	"github.com/stubcheck/stubcheck/internal/address"
	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/kind/hotspot"
	"github.com/stubcheck/stubcheck/internal/term"
	"github.com/stubcheck/stubcheck/stub"
)

const (
	headerSize = 16
	classSize  = 512 // a class's fixed fields
)

// The roles of regions.
const (
	mirrorRegion = hotspot.KindRegions + iota
	movedRegion
	classRegion
	inlineCacheRegion
	handleBlockRegion
	resultRegion
	queueRegion
	collectionSetRegion
	globalRegion
)

// Where the samples put what hangs from the thread, as offsets from it.
const (
	handleBlockAt  = 64 << 10
	inlineCacheAt  = handleBlockAt + address.PageSize
	resultWordsAt  = inlineCacheAt + address.PageSize
	movedObjectsAt = resultWordsAt + 64
	queueAt        = movedObjectsAt + 512
)

// besideThread declares an address that may be anywhere, and whose sample is at an offset from the thread's.
func (w *Wrapper) besideThread(p *contract.Path, name string, size, offset int) term.Term {
	return p.Address(name, size, 8, p.AddressLimit(), w.Space.Thread+uint64(offset))
}

// changingGlobals returns the globals whose values are inputs.
func (w *Wrapper) changingGlobals() (spans []address.Span) {
	for _, t := range []*stub.JNITrigger{w.jvm.SlowPaths.Poll, w.jvm.SlowPaths.Guard, w.jvm.SlowPaths.EntryBarrier, w.jvm.SlowPaths.MethodProbes} {
		if t != nil && t.Global != 0 {
			spans = append(spans, address.Span{Start: uint64(t.Global), Size: uint64(t.Size)})
		}
	}
	if c := w.jvm.Collector; c != nil && c.Colours != nil && c.Colours.Shift != 0 {
		spans = append(spans, address.Span{Start: uint64(c.Colours.Shift), Size: uint64(w.word)})
	}
	return spans
}

func (w *Wrapper) declareGlobals(p *contract.Path) {
	declare := func(name string, span address.Span) *contract.Region {
		return p.Declare(contract.Region{Name: name, Base: p.Word(span.Start), End: int64(span.Size), Rights: contract.Readable, Role: globalRegion})
	}
	changing := w.changingGlobals()
	for _, span := range changing {
		r := declare(w.globalName(span.Start), span)
		if poll := w.jvm.SlowPaths.Poll; poll != nil && uint64(poll.Global) == span.Start {
			r.Permit = func(p *contract.Path, _ contract.Access) term.Term {
				w.atPoll(p)
				return term.True
			}
		}
	}
	for _, g := range w.jvm.Globals {
		if span := (address.Span{Start: uint64(g.Address), Size: uint64(len(g.Bytes))}); !slices.ContainsFunc(changing, span.Overlaps) {
			declare(g.Name, span).Bytes = g.Bytes
		}
	}
	if page := w.jvm.SerializationPage(); page != 0 {
		r := declare("serialization-page", address.Span{Start: uint64(page), Size: address.PageSize})
		r.Rights, r.Sink, r.Permit = contract.Writable, true, w.atSerializationPage
	}
}

func (w *Wrapper) globalName(at uint64) string {
	if i := slices.IndexFunc(w.jvm.Globals, func(g stub.JNIGlobal) bool { return uint64(g.Address) == at }); i >= 0 {
		return w.jvm.Globals[i].Name
	}
	return "global"
}

// declareClasses gives the receiver and the inline cache any two classes. The samples keep the method's own on one side.
func (w *Wrapper) declareClasses(p *contract.Path, expected, actual uint64) (register, match term.Term) {
	class := &w.jvm.Class
	width, size := p.WordBits(), w.word
	within := term.Range{Min: address.PageSize, Max: p.AddressLimit() - classSize, AlignBits: 3}
	if class.Compressed {
		width, size = min(32, 8*class.FieldSize-class.FieldShift), 4
		within = term.Range{Min: 1, Max: 1<<width - 1, AlignBits: max(3-class.Shift, 0)}
		if class.Base < address.PageSize {
			within.Min = max(uint64(address.PageSize)>>class.Shift, 1)
		}
	}
	own := class.Compress(uint64(class.Address))
	cached, held := own, own
	if flip := uint64(1) << min(bits.TrailingZeros64(expected^actual), bits.Len64(within.Max)-1); expected < actual {
		held ^= flip
	} else if expected > actual {
		cached ^= flip
	}
	inRange := func(sample uint64) uint64 { return max(sample, (within.Min+7)&^7) }
	wanted := p.Bounded("expected", width, within, inRange(cached))
	w.lock.class = p.Bounded("class", width, within, inRange(held))
	w.writeClass(p, w.Receiver)
	if match = p.Eq(wanted, w.lock.class); class.InlineCache == nil {
		return w.classAddress(p, wanted), match
	}
	offset := int64(*class.InlineCache)
	cache := p.Declare(contract.Region{
		Name: "inline-cache", Base: w.besideThread(p, "inline-cache", address.PageSize, inlineCacheAt), Start: offset, End: offset + int64(size),
		Rights: contract.Readable, Role: inlineCacheRegion,
	})
	p.Write(cache.At(offset), p.ZeroExtend(wanted, 8*size))
	return cache.Base, match
}

// writeClass puts the holder's class into its header, with junk below it.
func (w *Wrapper) writeClass(p *contract.Path, holder *contract.Region) {
	class := &w.jvm.Class
	at := holder.At(int64(class.FieldOffset))
	field := p.ZeroExtend(w.lock.class, 8*class.FieldSize-class.FieldShift)
	if class.FieldShift > 0 {
		field = p.Concat(field, p.Input("header", class.FieldShift, 1))
	}
	p.Write(at, field)
}

func (w *Wrapper) classAddress(p *contract.Path, number term.Term) term.Term {
	return p.AddConst(p.Shl(p.ZeroExtend(number, p.WordBits()), p.Word(uint64(w.jvm.Class.Shift))), uint64(w.jvm.Class.Base))
}
