package stub

// JNITrigger is a thread field or a global, and the values by which it asks for something. One of the last three is set.
type JNITrigger struct {
	Global HexWord `json:"global,omitempty"` // the address of a global, or 0 for a thread field
	Offset int     `json:"offset,omitempty"` // of the thread field
	Size   int     `json:"size"`

	OneOf  []HexWord `json:"one_of,omitempty"`
	AnyOf  HexWord   `json:"any_of,omitempty"` // these bits
	Unless *HexWord  `json:"unless,omitempty"` // every value but this one
}

// JNISlowPaths say when the JVM owes each slow path. That a suspend flag or an exception does is not repeated here.
type JNISlowPaths struct {
	Poll         *JNITrigger `json:"poll,omitempty"`
	ReturnPoll   bool        `json:"return_poll,omitempty"` // Poll is looked at again once the frame is gone
	Guard        *JNITrigger `json:"guard,omitempty"`       // the stack's guard pages are off
	EntryBarrier *JNITrigger `json:"entry_barrier,omitempty"`
	MethodProbes *JNITrigger `json:"method_probes,omitempty"`
	AlwaysProbes bool        `json:"always_probes,omitempty"`
}
