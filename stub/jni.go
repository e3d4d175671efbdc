package stub

// JNIVersion is the version of JNIData that this release reads and writes.
const JNIVersion = 1

// NativeFunction is the symbol of the C function that a JNI wrapper exists to call.
const NativeFunction Symbol = "native_function"

// JNIData is what a JNI wrapper needs of its JVM to run without it.
// Stubs from one JVM share their slices: treat them as read-only.
type JNIData struct {
	Version int    `json:"version"`
	JVM     string `json:"jvm"` // its name, version and flags, for people to read

	// Synchronized repeats the signature's modifier, which a descriptor cannot hold.
	Synchronized bool `json:"synchronized"`

	// HeapBase is what the heap-base register holds under compressed oops.
	HeapBase HexWord `json:"heap_base"`

	Thread  JNIThread  `json:"thread"`
	States  JNIStates  `json:"states"`
	Handles JNIHandles `json:"handles"`
	Class   JNIClass   `json:"class"`
	Marks   JNIMarks   `json:"marks"`

	Globals  []JNIGlobal `json:"globals,omitempty"`
	Switches []JNISwitch `json:"switches,omitempty"`
}

// JNIThread is a copy of a thread, taken during a native call, and the offsets of its fields.
// A field is a word unless its comment gives a size.
type JNIThread struct {
	Address HexWord  `json:"address"`
	Bytes   HexBytes `json:"bytes"`

	Env              int `json:"env"`   // the JNIEnv lies inside the thread
	State            int `json:"state"` // 4 bytes
	AnchorSP         int `json:"anchor_sp"`
	AnchorPC         int `json:"anchor_pc"`
	AnchorFP         int `json:"anchor_fp"`
	PendingException int `json:"pending_exception"`
	ActiveHandles    int `json:"active_handles"` // points at a block of local handles
	SuspendFlags     int `json:"suspend_flags"`  // 4 bytes

	// The 4 bytes at LockStackTop hold the offset of the first free word from LockStackBase on.
	// Both are 0 if the JVM has no lock stack.
	LockStackTop  int `json:"lock_stack_top,omitempty"`
	LockStackBase int `json:"lock_stack_base,omitempty"`
}

// JNIStates are the values of a thread's state.
type JNIStates struct {
	InJava        uint32 `json:"in_java"`
	InNative      uint32 `json:"in_native"`
	InNativeTrans uint32 `json:"in_native_trans"` // on the way back to Java
}

// JNIHandles describes the handles that a native function may return.
// A local one is the address of a word that holds the object's address.
type JNIHandles struct {
	BlockSize int       `json:"block_size"` // of a block of local handles
	BlockTop  int       `json:"block_top"`  // the offset of its 4-byte count of handles in use
	Global    JNIHandle `json:"global"`
	Weak      JNIHandle `json:"weak"`
}

// JNIHandle is a handle to the class's mirror, as the JVM made it.
type JNIHandle struct {
	Tag  int     `json:"tag"`  // added to the word's address
	Word HexWord `json:"word"` // the mirror's address, which ZGC colours
}

// JNIClass describes the method's class, and how an object refers to a class.
type JNIClass struct {
	Address HexWord `json:"address"`
	Mirror  HexWord `json:"mirror"` // its java.lang.Class object

	// An object holds Compress(class) << FieldShift in the FieldSize bytes at FieldOffset.
	// With compact headers that field is the mark word.
	FieldOffset int     `json:"field_offset"`
	FieldSize   int     `json:"field_size"`
	FieldShift  int     `json:"field_shift"`
	Compressed  bool    `json:"compressed"`
	Base        HexWord `json:"base"`
	Shift       int     `json:"shift"`

	// InlineCache is nil if the expected-class register holds the class's address. Otherwise the
	// register points at data that holds Compress(class) at this offset: 4 bytes if Compressed, else 8.
	InlineCache *int `json:"inline_cache,omitempty"`
}

// Compress returns the number that stands for the class at address.
func (c JNIClass) Compress(address uint64) uint64 { return (address - uint64(c.Base)) >> c.Shift }

// JNIMarks are the low bits of an object's first word in each state of its lock.
type JNIMarks struct {
	Unlocked HexWord `json:"unlocked"`
	Monitor  HexWord `json:"monitor"` // inflated, which sends locking to the runtime

	// Both are 0 without biased locking.
	Biased          HexWord `json:"biased,omitempty"`
	PrototypeOffset int     `json:"prototype_offset,omitempty"` // in a class, of its objects' first mark
}

// JNIGlobal is memory that the code reaches by a fixed address.
type JNIGlobal struct {
	Name    string   `json:"name"`
	Address HexWord  `json:"address"`
	Size    int      `json:"size"`
	Bytes   HexBytes `json:"bytes,omitempty"` // none for memory that is only written
}

// JNISwitch is a thread field or a global by which the code, as captured, decides to take a slow path.
// A JVM does not export most of these, so they come from the wrapper's own comparisons.
type JNISwitch struct {
	Callee Symbol `json:"callee"` // where the slow path leads

	Global HexWord `json:"global,omitempty"` // the address of a global, or 0 for a thread field
	Offset int     `json:"offset,omitempty"` // of the thread field
	Size   int     `json:"size"`

	Fast HexWord `json:"fast"` // a value that avoids the path
	Slow HexWord `json:"slow"` // a value that forces it
}

// Addresses names the JVM's data whose addresses a wrapper may hold.
func (j *JNIData) Addresses() map[uint64]string {
	names := map[uint64]string{
		uint64(j.HeapBase): "heap base", uint64(j.Class.Base): "class base", uint64(j.Class.Mirror): "mirror",
	}
	for _, g := range j.Globals {
		names[uint64(g.Address)] = g.Name
	}
	delete(names, 0)
	return names
}
