package verify

import (
	"fmt"

	"github.com/stubcheck/stubcheck/stub"
)

// CheckID names a check.
type CheckID string

// The built-in checks.
const (
	ArgumentCheck   CheckID = "argument"
	StringCheck     CheckID = "string"
	ProbeCheck      CheckID = "probe"
	EntryCheck      CheckID = "entry"
	ClassCheck      CheckID = "class-check"
	StackBangCheck  CheckID = "stack-bang"
	FrameCheck      CheckID = "frame"
	CallCheck       CheckID = "call"
	PreservedCheck  CheckID = "preserved"
	MemoryCheck     CheckID = "memory"
	CompletionCheck CheckID = "completion"

	HandleCheck      CheckID = "handle"
	ResultCheck      CheckID = "result"
	ThreadStateCheck CheckID = "thread-state"
)

// Check is one named rule of the contract.
type Check struct {
	ID   CheckID
	Doc  string
	Kind stub.Kind // the one kind of stub that it applies to; empty for all
	// Params are the fields of Finding that it may fill, besides the offset.
	Params []Param

	// Run looks at one frame's run, and calls Fail for what is wrong. It must not keep r.
	Run func(r *Run)
	// Lacks, if set, names data without which the check is only partly made, or returns "".
	Lacks func(s *stub.Stub) string

	atHandover bool // it has nothing to see unless the probe or the native call is reached
}

// Info describes the check.
func (c Check) Info() Info[CheckID] {
	return Info[CheckID]{c.ID, c.Doc, append([]Param{{"offset", Integer}}, c.Params...)}
}

func (c Check) complete() bool { return c.Run != nil }

// Checks returns the built-in checks, in the order in which they report.
func Checks() []Check {
	origin := []Param{{"origin", Text}}
	value := []Param{{"want", Text}, {"got", Text}, origin[0]}
	argument := append([]Param{{"arg", Integer}}, value...)
	return []Check{
		{ID: ArgumentCheck, Params: argument, Run: checkArguments, atHandover: true,
			Doc: "Each primitive, box and nulled reference arrives where the C ABI puts it, with every bit right."},
		{ID: StringCheck, Params: argument, Run: checkStrings, Kind: stub.DTrace, atHandover: true,
			Doc: "A null String arrives as 0, and any other as a pointer to its modified UTF-8 inside the live frame."},
		{ID: ProbeCheck, Run: checkProbe, Kind: stub.DTrace,
			Doc: "The patch offset holds a nop that every call runs once, and a trap there changes nothing else."},
		{ID: EntryCheck, Run: checkEntry,
			Doc: "The VM can write a jump over the verified entry while other threads run the code."},
		{ID: ClassCheck, Params: argument, Run: checkClass,
			Doc: "At the unverified entry the expected class runs the wrapper; any other reaches ic_miss with the call intact."},
		{ID: StackBangCheck, Run: checkStackBang, atHandover: true,
			Doc: "A store probes the shadow before SP moves; a frame larger than the shadow touches its pages, top down."},
		{ID: FrameCheck, Run: checkFrame, Lacks: frameLacks, atHandover: true,
			Doc: "The frame can be walked from frame_complete on, has frame_words words, and its parts do not overlap."},
		{ID: CallCheck, Params: origin, Run: checkCalls,
			Doc: "Each call keeps the C ABI: an aligned SP, a clear direction flag, valid arguments, a free home area."},
		{ID: PreservedCheck, Params: value, Run: checkPreserved,
			Doc: "The wrapper returns with SP, the surviving registers, the direction flag and floating-point control intact."},
		{ID: MemoryCheck, Params: origin, Run: checkMemory,
			Doc: "It touches only its frame, its arguments, its bangs and what it was given, and keeps nothing below the stack."},
		{ID: CompletionCheck, Params: origin, Run: checkCompletion,
			Doc: "It does not fault, jump astray, run a forbidden instruction or take over 1,000,000 instructions."},
		{ID: HandleCheck, Params: argument, Run: checkHandles, Kind: stub.JNI, atHandover: true,
			Doc: "The native function gets the JNIEnv, and each object as the address of a live word that holds it; null is 0."},
		{ID: ResultCheck, Params: value, Run: checkResult, Kind: stub.JNI, atHandover: true,
			Doc: "The caller gets the native function's result, narrowed or unwrapped, on every path."},
		{ID: ThreadStateCheck, Params: value, Run: checkThreadState, Kind: stub.JNI,
			Doc: "The thread's state, frame anchor, monitor and pending exception are right, and each slow path is taken when due."},
	}
}

// problem is a finding as a check reports it, before it is explained.
type problem struct {
	problemKey
	offset    int
	text      string
	want, got string
	evidence  *evidence // the wrong value, whose history names the responsible instruction
	// excusedBy lists checks whose findings, in any frame, already account for this one.
	excusedBy []CheckID
}

// problemKey is equal for problems that make one finding.
type problemKey struct {
	check CheckID
	arg   int
	topic string // the format of the text
}

// evidence locates the first wrong byte of a value.
type evidence struct {
	step      int
	place     Place // the value's first byte
	byte      int
	wrongBits uint64 // where they are known
	// aside says that the instruction already reported stays the responsible one.
	aside bool
}

// Fail reports that the instruction of a step breaks the running check.
// Reports with one format make one finding, whichever frames they come from.
func (r *Run) Fail(step int, format string, args ...any) { r.fail(r.Offset(step), format, args...) }

func (r *Run) fail(offset int, format string, args ...any) *problem {
	r.problems = append(r.problems, problem{
		problemKey: problemKey{r.check, stub.NoArg, format},
		offset:     offset,
		text:       fmt.Sprintf(format, args...),
	})
	return &r.problems[len(r.problems)-1]
}

func (p *problem) about(arg int) *problem {
	p.arg = arg
	return p
}

// apart makes each text a finding of its own.
func (p *problem) apart() *problem {
	p.topic = p.text
	return p
}

func (p *problem) values(want, got string) *problem {
	p.want, p.got = want, got
	return p
}

// foundAt records where a wrong value lay before a step, and which of its bits were wrong.
func (p *problem) foundAt(step int, place Place, wrongBits uint64) *problem {
	p.evidence = &evidence{step: step, place: place, wrongBits: wrongBits}
	for ; wrongBits != 0 && wrongBits&0xff == 0; wrongBits >>= 8 {
		p.evidence.byte++
	}
	return p
}

func (p *problem) unless(checks ...CheckID) { p.excusedBy = checks }
