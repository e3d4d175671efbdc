//go:build conformance

package native

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/stubcheck/stubcheck/signature"
	"github.com/stubcheck/stubcheck/stub"
)

const (
	spSpread    = 2 * pageSize // how far above a stack's round address the caller's SP may be
	callerFrame = pageSize     // watched above the caller's SP; it holds the most stack arguments
)

// Breaches holds an example of each way in which a stub misbehaved, under the name of the check that forbids it.
type Breaches map[string]string

// judge holds what all of a stub's frames share.
type judge struct {
	*Process
	abi
	stub      *stub.Stub
	kinds     []signature.Kind // of the arguments, the receiver first
	receivers int              // 0 or 1
	java      []place

	rng       *rand.Rand
	junkBytes [junkStyles][]byte // enough of each for a stack
	stacks    []*Region
	heap      map[uint64]*Region
	breaches  Breaches
}

// Judge runs a probe wrapper on hostile frames, with its trap and without, and reports what the contract forbids.
// The same seed gives the same frames. A stub that does not declare frame_words has room for 4 KiB, plus 512 bytes a parameter.
func (c *CPU) Judge(s *stub.Stub, seed uint64) (Breaches, error) {
	p, err := c.Start()
	if err != nil {
		return nil, err
	}
	j := newJudge(p, s, seed)
	j.runAll()
	return j.breaches, p.Close()
}

func newJudge(p *Process, s *stub.Stub, seed uint64) *judge {
	j := &judge{Process: p, abi: abiOf(s.Target), stub: s, rng: rand.New(rand.NewPCG(seed, 0)), heap: map[uint64]*Region{}, breaches: Breaches{}}
	if !s.Signature.Static {
		j.kinds, j.receivers = []signature.Kind{signature.Object}, 1
	}
	for _, param := range s.Signature.Params {
		j.kinds = append(j.kinds, param.Kind())
	}
	j.java = j.assignJava(j.abi, j.kinds)

	frameSize := pageSize + 512*len(j.kinds)
	if s.FrameWords != nil {
		frameSize = max(frameSize, *s.FrameWords*j.word)
	}
	depth := frameSize + int(j.shadow) + 2*pageSize
	for _, middle := range j.addresses.stacks {
		j.stacks = append(j.stacks, j.Map(middle-uint64(depth), depth+spSpread+callerFrame, ReadWrite))
	}
	for style := range junkStyles {
		j.junkBytes[style] = style.bytes(j.rng, len(j.stacks[0].Bytes))
	}
	return j
}

func (j *judge) breach(check, format string, args ...any) {
	if _, known := j.breaches[check]; !known {
		j.breaches[check] = fmt.Sprintf(format, args...)
	}
}

func (j *judge) runAll() {
	s := j.stub
	if !j.patchableEntry(s.Base+uint64(s.VerifiedEntry), s.Code[s.VerifiedEntry:]) {
		j.breach("entry", "the verified entry cannot be overwritten with a jump")
	}
	if !bytes.HasPrefix(s.Code[s.PatchOffset:], j.nop) {
		j.breach("probe", "the patch offset holds no nop")
	}
	trapped := slices.Clone(s.Code)
	copy(trapped[s.PatchOffset:], j.trap)

	frames := j.frames()
	j.LoadCode(s.Base, trapped)
	for _, f := range frames {
		if !j.run(f, true) {
			return
		}
	}
	j.LoadCode(s.Base, s.Code)
	for i := 0; i < len(frames); i += 4 {
		if !j.run(frames[i], false) {
			return
		}
	}
}
