package stub

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/stubcheck/stubcheck/callconv"
)

// Limits on JNIData, far above what a JVM needs.
const (
	maxJNIText   = 4096
	maxJNIThread = 64 << 10
	maxJNIRegion = callconv.PageSize // a global, a handle block, a class or an inline cache's data
	maxJNIHeader = 16
	maxJNIList   = 63 // with the suspend flags, a bit for each switch fills a word
	maxJNIMark   = 0xff

	jniWord = 8
)

func (s *Stub) validateJNI() error {
	switch {
	case s.Kind != JNI && s.JNI != nil:
		return fmt.Errorf(`kind %s takes no "jni" object`, s.Kind)
	case s.Kind != JNI:
		return nil
	case s.JNI == nil:
		return fmt.Errorf(`kind %s needs the "jni" object that "stubcheck jvm --save" writes`, JNI)
	case s.Target.Name != callconv.X64().Name:
		return fmt.Errorf("kind %s is only known on %s", JNI, callconv.X64().Name)
	}
	if err := cmp.Or(s.JNI.Validate(), s.validateJNIPlaces()); err != nil {
		return fmt.Errorf("jni: %w", err)
	}
	return nil
}

// validateJNIPlaces checks that the JNI data fits the rest of the stub.
func (s *Stub) validateJNIPlaces() error {
	for _, r := range s.JNI.regions() {
		if r.overlaps(jniRegion{"the code", HexWord(s.Base), len(s.Code)}) {
			return fmt.Errorf("%.200q overlaps the code", r.name)
		}
	}
	for _, sw := range s.JNI.Switches {
		if _, known := s.Symbols[sw.Callee]; !known {
			return fmt.Errorf("a switch leads to %.200q, which is not among the symbols", sw.Callee)
		}
	}
	return nil
}

// Validate reports what makes j bad input.
func (j *JNIData) Validate() error {
	if j.Version != JNIVersion {
		return fmt.Errorf("version is %d, but this release reads only version %d", j.Version, JNIVersion)
	}
	// Counts come first, since the checks that follow compare pairs.
	if err := cmp.Or(
		inRange("the length of jvm", len(j.JVM), 0, maxJNIText),
		inRange("the number of globals", len(j.Globals), 0, maxJNIList),
		inRange("the number of switches", len(j.Switches), 0, maxJNIList),
	); err != nil {
		return err
	}
	return cmp.Or(j.Thread.validate(), j.States.validate(), j.Handles.validate(), j.Class.validate(),
		j.Marks.validate(), j.validateGlobals(), j.validateRegions(), j.validateSwitches())
}

func inRange(what string, value, low, high int) error {
	if value < low || value > high {
		return fmt.Errorf("%s is %d, but must be %d to %d", what, value, low, high)
	}
	return nil
}

func (t JNIThread) validate() error {
	size := len(t.Bytes)
	return cmp.Or(
		inRange("the length of thread.bytes", size, jniWord, maxJNIThread),
		inRange("thread.env", t.Env, 0, size-jniWord),
		inRange("thread.state", t.State, 0, size-4),
		inRange("thread.anchor_sp", t.AnchorSP, 0, size-jniWord),
		inRange("thread.anchor_pc", t.AnchorPC, 0, size-jniWord),
		inRange("thread.anchor_fp", t.AnchorFP, 0, size-jniWord),
		inRange("thread.pending_exception", t.PendingException, 0, size-jniWord),
		inRange("thread.active_handles", t.ActiveHandles, 0, size-jniWord),
		inRange("thread.suspend_flags", t.SuspendFlags, 0, size-4),
		inRange("thread.lock_stack_top", t.LockStackTop, 0, size-4),
		inRange("thread.lock_stack_base", t.LockStackBase, 0, size-jniWord),
	)
}

func (s JNIStates) validate() error {
	if s.InJava == s.InNative || s.InJava == s.InNativeTrans || s.InNative == s.InNativeTrans {
		return errors.New("the three states must differ")
	}
	return nil
}

func (h JNIHandles) validate() error {
	return cmp.Or(
		inRange("handles.block_size", h.BlockSize, jniWord, maxJNIRegion),
		inRange("handles.block_top", h.BlockTop, 0, h.BlockSize-4),
		inRange("handles.global.tag", h.Global.Tag, 0, jniWord-1),
		inRange("handles.weak.tag", h.Weak.Tag, 0, jniWord-1),
	)
}

func (c JNIClass) validate() error {
	switch {
	case c.FieldSize != 4 && c.FieldSize != jniWord:
		return fmt.Errorf("class.field_size is %d, but must be 4 or 8", c.FieldSize)
	case !c.Compressed && (c.Base != 0 || c.Shift != 0 || c.FieldShift != 0 || c.FieldSize != jniWord):
		return errors.New("a class that is not compressed fills a word, with no base or shift")
	}
	if err := cmp.Or(
		jniRegion{"class.address", c.Address, maxJNIRegion}.validate(),
		jniRegion{"class.mirror", c.Mirror, maxJNIHeader}.validate(),
		inRange("class.field_offset", c.FieldOffset, 0, maxJNIHeader-c.FieldSize),
		inRange("class.field_shift", c.FieldShift, 0, 8*c.FieldSize-1),
		inRange("class.shift", c.Shift, 0, 16),
		inRange("class.inline_cache", *cmp.Or(c.InlineCache, new(int)), 0, maxJNIRegion-jniWord),
	); err != nil {
		return err
	}
	number := c.Compress(uint64(c.Address))
	if bits := min(32, 8*c.FieldSize-c.FieldShift); c.Compressed && (number>>bits != 0 || c.Base+HexWord(number<<c.Shift) != c.Address) {
		return fmt.Errorf("class.address %#x cannot be compressed with base %#x and shift %d", c.Address, c.Base, c.Shift)
	}
	return nil
}

func (m JNIMarks) validate() error {
	if m.Unlocked|m.Monitor|m.Biased > maxJNIMark || m.Unlocked == m.Monitor {
		return errors.New("the marks must differ, and each fit a byte")
	}
	return inRange("marks.prototype_offset", m.PrototypeOffset, 0, maxJNIRegion-jniWord)
}

func (j *JNIData) validateGlobals() error {
	for _, g := range j.Globals {
		if len(g.Bytes) != 0 && len(g.Bytes) != g.Size {
			return fmt.Errorf("global %.200q has size %d, but %d bytes", g.Name, g.Size, len(g.Bytes))
		}
		if err := cmp.Or(
			inRange("the length of a global's name", len(g.Name), 1, maxJNIText),
			inRange("a global's size", g.Size, 1, maxJNIRegion),
		); err != nil {
			return err
		}
	}
	return nil
}

func (j *JNIData) validateSwitches() error {
	for _, sw := range j.Switches {
		inGlobal := func(g JNIGlobal) bool { return g.Address == sw.Global && sw.Size <= len(g.Bytes) }
		switch {
		case sw.Size < 1 || sw.Size > jniWord || (sw.Fast|sw.Slow)>>(8*sw.Size) != 0 || sw.Fast == sw.Slow:
			return fmt.Errorf("the switch to %.200q needs two different values that fit its size, of 1 to 8 bytes", sw.Callee)
		case sw.Global != 0 && (sw.Offset != 0 || !slices.ContainsFunc(j.Globals, inGlobal)):
			return fmt.Errorf("the switch to %.200q is not one of the globals", sw.Callee)
		case sw.Offset < 0 || sw.Offset > len(j.Thread.Bytes)-sw.Size:
			return fmt.Errorf("the switch to %.200q lies outside the thread", sw.Callee)
		}
	}
	return nil
}

// jniRegion is memory whose address the JVM chose.
type jniRegion struct {
	name    string
	address HexWord
	size    int
}

func (j *JNIData) regions() []jniRegion {
	all := []jniRegion{
		{"thread.address", j.Thread.Address, len(j.Thread.Bytes)},
		{"class.mirror", j.Class.Mirror, maxJNIHeader},
	}
	for _, g := range j.Globals {
		all = append(all, jniRegion{g.Name, g.Address, g.Size})
	}
	return all
}

func (j *JNIData) validateRegions() error {
	all := j.regions()
	for i, r := range all {
		if err := r.validate(); err != nil {
			return err
		}
		if other := slices.IndexFunc(all[:i], r.overlaps); other >= 0 {
			return fmt.Errorf("%.200q overlaps %.200q", r.name, all[other].name)
		}
	}
	return nil
}

func (r jniRegion) validate() error {
	const limit = 1 << 47 // of a Linux process on x86-64
	if r.address < callconv.PageSize || r.address > limit-HexWord(r.size) {
		return fmt.Errorf("%.200q is at %#x, which a process cannot map", r.name, r.address)
	}
	return nil
}

func (r jniRegion) overlaps(other jniRegion) bool {
	return r.address-other.address < HexWord(other.size) || other.address-r.address < HexWord(r.size)
}
