package vm

import (
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/kind/hotspot"
	"github.com/stubcheck/stubcheck/internal/machine/address"
	"github.com/stubcheck/stubcheck/internal/machine/term"
	"github.com/stubcheck/stubcheck/stub"
)

const (
	HeaderSize = 16
	ClassSize  = 512 // a class's fixed fields
)

// The roles of regions.
const (
	inlineCacheRegion = hotspot.KindRegions + iota
	resultRegion
	queueRegion
	collectionSetRegion
	globalRegion
	KindRegions // a kind numbers its own from here on
)

// Where the samples put what hangs from the thread, as offsets from it.
const (
	KindDataAt    = 64 << 10 // a page
	inlineCacheAt = KindDataAt + address.PageSize
	resultWordsAt = inlineCacheAt + address.PageSize
	KindObjectsAt = resultWordsAt + 64
	queueAt       = KindObjectsAt + 512
)

// BesideThread declares an address that may be anywhere, and whose sample is at an offset from the thread's.
func (w *Code) BesideThread(p *contract.Path, name string, size, offset int) term.Term {
	return p.Address(name, size, 8, p.AddressLimit(), w.Space.Thread+uint64(offset))
}

// changingGlobals returns the globals whose values are inputs.
func (w *Code) changingGlobals() (spans []address.Span) {
	for _, t := range []*stub.JNITrigger{w.JVM.SlowPaths.Poll, w.JVM.SlowPaths.Guard, w.JVM.SlowPaths.EntryBarrier, w.JVM.SlowPaths.MethodProbes} {
		if t != nil && t.Global != 0 {
			spans = append(spans, address.Span{Start: uint64(t.Global), Size: uint64(t.Size)})
		}
	}
	if c := w.JVM.Collector; c != nil && c.Colours != nil && c.Colours.Shift != 0 {
		spans = append(spans, address.Span{Start: uint64(c.Colours.Shift), Size: uint64(w.Word)})
	}
	return spans
}

func (w *Code) declareGlobals(p *contract.Path) {
	declare := func(name string, span address.Span) *contract.Region {
		return p.Declare(contract.Region{Name: name, Base: p.Word(span.Start), End: int64(span.Size), Rights: contract.Readable, Role: globalRegion})
	}
	changing := w.changingGlobals()
	for _, span := range changing {
		declare(w.globalName(span.Start), span).Permit = func(p *contract.Path, _ contract.Access) term.Term {
			w.seeRead(p, func(t *stub.JNITrigger) bool { return uint64(t.Global) == span.Start })
			return term.True
		}
	}
	for _, g := range w.JVM.Globals {
		if span := (address.Span{Start: uint64(g.Address), Size: uint64(len(g.Bytes))}); !slices.ContainsFunc(changing, span.Overlaps) {
			r := declare(g.Name, span)
			r.Bytes = g.Bytes
			if strings.HasPrefix(g.Name, "BiasedLocking::_counters") { // statistics, which may have any value
				r.Bytes, r.Rights = nil, contract.Readable|contract.Writable
			} else if g.Name == "_patching_epoch" {
				r.Permit = w.watchEpoch
			}
		}
	}
	if page := w.JVM.SerializationPage(); page != 0 {
		r := declare("serialization-page", address.Span{Start: uint64(page), Size: address.PageSize})
		r.Rights, r.Sink, r.Permit = contract.Writable, true, w.atSerializationPage
	}
}

func (w *Code) globalName(at uint64) string {
	if i := slices.IndexFunc(w.JVM.Globals, func(g stub.JNIGlobal) bool { return uint64(g.Address) == at }); i >= 0 {
		return w.JVM.Globals[i].Name
	}
	return "global"
}

func (w *Code) fixedMemory() []address.Span {
	spans := []address.Span{{Start: uint64(w.JVM.Class.Mirror), Size: HeaderSize}, {Start: uint64(w.JVM.Class.Address), Size: ClassSize}}
	if page := w.JVM.SerializationPage(); page != 0 {
		spans = append(spans, address.Span{Start: uint64(page), Size: address.PageSize})
	}
	for _, g := range w.JVM.Globals {
		spans = append(spans, address.Span{Start: uint64(g.Address), Size: uint64(len(g.Bytes))})
	}
	return append(spans, w.changingGlobals()...)
}
