package relocation

// Shrink is some bytes of code, of which a linker that relaxes may remove any number.
// It moves the symbols and the relocations to match, but no distance that is a plain number.
type Shrink struct {
	Offset, Size uint64
	// IsPadding says that they are nops for an alignment. An object has as many as could be needed, so every linker looks at them.
	IsPadding bool
}
