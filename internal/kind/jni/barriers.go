package jni

import (
	"math/bits"

	"github.com/stubcheck/stubcheck/internal/address"
	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/term"
	"github.com/stubcheck/stubcheck/stub"
)

var (
	healsResult  = barrierCheck.Rule("asks the collector for a stale result")
	keepsAlive   = barrierCheck.Rule("tells marking of a weak result")
	queuesInTurn = barrierCheck.Rule("queues only during marking")
	queuesRight  = barrierCheck.Rule("queues only the result")
)

const (
	mostQueueBytes = 1 << 30 // far more than any collector's flags allow
	sampleShift    = 14      // one of ZGC's four
)

// barriers is what the collector is owed for an object result.
type barriers struct {
	stale      contract.Ghost // the handle's word must still go to the load barrier
	marks      contract.Ghost // a marking collector must still hear of the result
	wroteQueue contract.Ghost
	isMarking  term.Term

	queue         *contract.Region // its first free word
	buffer, index term.Term
	inSet         *contract.Region // the byte of the collection set for the global handle's object
}

func (w *Wrapper) collector() stub.JNICollector {
	if w.jvm.Collector == nil || !w.Stub.Signature.Return.Kind().IsReference() {
		return stub.JNICollector{}
	}
	return *w.jvm.Collector
}

func (w *Wrapper) declareBarriers(p *contract.Path) {
	w.result.barriers = barriers{stale: p.NewGhost(term.False), marks: p.NewGhost(term.False), wroteQueue: p.NewGhost(term.False), isMarking: term.False}
}

// handleContents declares what a global and a weak handle's words hold.
func (w *Wrapper) handleContents(p *contract.Path) (global, weak term.Term) {
	if s := w.jvm.Snapshot; s != nil {
		return p.Word(uint64(s.GlobalWord)), p.Word(uint64(s.WeakWord))
	}
	weak = p.Input("weak-object", p.WordBits(), w.sampleObject())
	if w.collector().Forwarding != nil { // only an address in the heap has a byte in the collection set
		return p.Address("global-object", headerSize, 8, p.AddressLimit(), uint64(w.jvm.Class.Mirror)), weak
	}
	return p.Input("global-object", p.WordBits(), w.sampleObject()), weak
}

func (w *Wrapper) declareCollectorMemory(p *contract.Path) {
	b, c := &w.result.barriers, w.collector()
	if f := c.Forwarding; f != nil {
		b.inSet = p.Declare(contract.Region{
			Name: "collection-set", Base: p.AddConst(p.LShr(w.result.global.holds, p.Word(uint64(f.RegionShift))), uint64(f.CollectionSet)), End: 1,
			Rights: contract.Readable, Permit: w.watchResult, Role: collectionSetRegion,
		})
	}
	if c.Marking != nil {
		sample := uint64(8 * w.word)
		if w.scenario.has(fullQueue) {
			sample = 0
		}
		b.index = p.Bounded("queue-index", p.WordBits(), term.Range{Max: mostQueueBytes, AlignBits: bits.TrailingZeros(uint(w.word))}, sample)
		b.buffer = p.Address("queue", mostQueueBytes, 8, p.AddressLimit(), min(w.Space.Thread+queueAt, p.AddressLimit()-mostQueueBytes-address.PageSize))
		b.queue = p.Declare(contract.Region{
			Name: "queue", Base: p.AddConst(p.Add(b.buffer, b.index), -uint64(w.word)), End: int64(w.word), Present: p.Not(p.IsZero(b.index)),
			Rights: contract.Writable, Permit: w.watchQueue, Role: queueRegion,
		})
	}
}

// startCollector puts the collector in any phase, during the native call. It returns the objects of a global and
// a weak handle that need no load barrier.
func (w *Wrapper) startCollector(p *contract.Path) (global, weak term.Term) {
	r, c := &w.result, w.collector()
	if w.jvm.Snapshot != nil {
		mirror := p.Word(uint64(w.jvm.Class.Mirror))
		return mirror, mirror
	}
	var staleSample uint64
	if w.scenario.has(staleResult) {
		staleSample = ^uint64(0)
	}
	global, weak = r.global.holds, r.weak.holds
	staleGlobal, staleWeak := term.False, term.False
	isMarking := term.False
	if c.Marking != nil {
		isMarking = w.arm(p, "marking", &c.Marking.Active, marking, p.Const(8*c.Marking.Active.Size, 0))
		w.setField(p, c.Marking.Index, r.index)
		w.setField(p, c.Marking.Buffer, r.buffer)
	}
	if f := c.Forwarding; f != nil {
		// Shenandoah has all its phases in one byte.
		sample := staleSample & uint64(f.Weak.AnyOf)
		if c.Marking != nil {
			sample |= sampleOf(&c.Marking.Active, w.scenario.has(marking))
		}
		state, inSet := p.Input("collector-state", 8*f.Weak.Size, sample), p.Input("in-collection-set", 1, staleSample&1)
		p.Store(w.triggerAddress(p, &f.Weak), state)
		if c.Marking != nil {
			isMarking = w.isAsking(p, &c.Marking.Active)
		}
		p.Write(r.inSet.At(0), p.ZeroExtend(inSet, 8))
		staleGlobal, staleWeak = p.And(w.isAsking(p, &f.Global), inSet), p.And(w.isAsking(p, &f.Weak), p.Not(p.IsZero(weak)))
	}
	if colours := c.Colours; colours != nil {
		w.setField(p, colours.WeakMask, p.Input("weak-mask", p.WordBits(), staleSample))
		w.setField(p, colours.GlobalMask, p.Input("global-mask", p.WordBits(), staleSample))
		isBad := func(word term.Term, mask int) term.Term {
			return p.Not(p.IsZero(p.And(word, w.field(p, mask, w.word))))
		}
		staleGlobal, staleWeak = isBad(global, colours.GlobalMask), isBad(weak, colours.WeakMask)
		if colours.Shift != 0 {
			shift := p.ZeroExtend(p.Input("colour-bits", 6, sampleShift), p.WordBits())
			p.Store(p.Word(uint64(colours.Shift)), shift)
			global, weak = p.LShr(global, shift), p.LShr(weak, shift)
		}
	}
	p.Record(r.stale, w.force(p, p.Or(p.And(r.isGlobal, staleGlobal), p.And(r.isWeak, staleWeak)), staleResult))
	if c.Marking != nil {
		r.isMarking = isMarking
		owed := w.force(p, p.And(r.isWeak, isMarking), marking)
		w.force(p, p.And(owed, p.IsZero(r.index)), fullQueue)
		p.Record(r.marks, p.And(owed, p.Not(p.IsZero(weak))))
	}
	return global, weak
}

func (w *Wrapper) isAsking(p *contract.Path, t *stub.JNITrigger) term.Term {
	return asks(p, t, p.Load(w.triggerAddress(p, t), t.Size))
}

func (w *Wrapper) isCollectorField(a contract.Access) bool {
	c := w.collector()
	is := func(offset, size int) bool { return offset != 0 && overlaps(a, offset, size) }
	return c.Marking != nil && (is(c.Marking.Active.Offset, 1) || is(c.Marking.Index, w.word) || is(c.Marking.Buffer, w.word)) ||
		c.Forwarding != nil && is(c.Forwarding.Weak.Offset, 1) ||
		c.Colours != nil && (is(c.Colours.GlobalMask, w.word) || is(c.Colours.WeakMask, w.word))
}

func (w *Wrapper) mayWriteForBarrier(p *contract.Path, a contract.Access) bool {
	m := w.collector().Marking
	return m != nil && isField(a, m.Index, w.word) && p.Handovers() > 0
}

// watchQueue takes a store to the queue as telling the collector. requireQueueIntact holds that it does.
func (w *Wrapper) watchQueue(p *contract.Path, a contract.Access) term.Term {
	p.Record(w.result.marks, term.False)
	p.Record(w.result.wroteQueue, term.True)
	w.requireMarking(p)
	return w.watchResult(p, a)
}

func (w *Wrapper) callLoadBarrier(p *contract.Path, g *contract.Gate, forWeak bool) term.Term {
	c, r := w.callRuntime(p, g, 2, w.jvm.States.InJava), &w.result
	if !w.requireObjectResult(&c) {
		return c.Return()
	}
	c.RequireValid(p.And(p.Not(r.isNull), p.Eq(r.isWeak, term.Bool(forWeak))), contract.NoArgument, "strength", func() string {
		return "it is the barrier for another kind of handle, so a dead object could come back, or a live one be lost"
	})
	requireArgument(&c, 0, r.byHandle(p, r.local.holds, r.global.holds, r.weak.holds), "object", "what the result's handle holds")
	requireArgument(&c, 1, r.byHandle(p, r.local.Base, r.global.Base, r.weak.Base), "address", "that of the result's handle")
	healed := p.Input("healed", p.WordBits(), w.Space.Round)
	p.Record(r.want, healed)
	p.Record(r.marks, p.All(r.isWeak, r.isMarking, p.Not(p.IsZero(healed))))
	p.Record(r.stale, term.False)
	c.SetResult(healed)
	return c.Return()
}

func (w *Wrapper) callKeepAlive(p *contract.Path, g *contract.Gate) term.Term {
	c, r := w.callRuntime(p, g, 2, w.jvm.States.InJava), &w.result
	if w.requireObjectResult(&c) {
		requireArgument(&c, 0, p.Recall(r.want), "object", "the result")
		c.RequireValid(p.And(p.Not(p.IsZero(c.Arg(0))), p.Not(p.Recall(r.stale))), 0, "null", func() string {
			return "its object is null or an old copy, which the marking threads would follow"
		})
		w.requireThreadArgument(&c, 1)
		w.requireMarking(p)
		p.Record(r.marks, term.False)
	}
	return c.Return()
}

func (w *Wrapper) requireMarking(p *contract.Path) {
	p.Require(p.Or(w.result.isMarking, term.Bool(w.jvm.Snapshot != nil)), queuesInTurn.Key(), func(v *contract.Violation) {
		v.Say("the result is queued for marking while none is under way, so the next marking would follow a stale pointer")
	})
}

func (w *Wrapper) requireObjectResult(c *contract.Call) bool {
	has := c.Handovers() > 0 && w.Stub.Signature.Return.Kind().IsReference()
	c.RequireValid(term.Bool(has), contract.NoArgument, "result", func() string { return "the native function has returned no object" })
	return has
}

// queued returns whether the wrapper has itself touched the marking queue.
func (w *Wrapper) queued(p *contract.Path) term.Term {
	if m := w.collector().Marking; m != nil {
		return p.Or(p.Recall(w.result.wroteQueue), p.Not(p.Eq(w.field(p, m.Index, w.word), w.result.index)))
	}
	return term.False
}

func (w *Wrapper) requireQueueIntact(p *contract.Path) {
	r := &w.result
	p.Given(w.queued(p), func() {
		want := p.Recall(r.want)
		pushed := p.Eq(w.field(p, w.collector().Marking.Index, w.word), p.AddConst(r.index, -uint64(w.word)))
		p.Require(p.All(r.queue.Present, pushed, p.Eq(p.Read(r.queue.At(0), w.word), want), p.Not(p.IsZero(want))), queuesRight.Key(), func(v *contract.Violation) {
			v.Say("the marking queue gains something other than just the result, so the marking threads would follow a wild pointer")
		})
	})
}

func (w *Wrapper) requireBarriers(p *contract.Path) {
	r := &w.result
	p.Require(p.Not(p.Recall(r.stale)), healsResult.Key(), func(v *contract.Violation) {
		v.Say("the result skips the collector's load barrier, so the caller would get an old copy of the object, or a dead one")
	})
	p.Require(p.Not(p.Recall(r.marks)), keepsAlive.Key(), func(v *contract.Violation) {
		v.Say("marking is not told of the object that a weak handle gave, so it would be freed while the caller uses it")
	})
}
