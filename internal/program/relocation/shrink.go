package relocation

// Shrink is some bytes of code that a linker may make fewer when it relaxes an object.
// It moves the symbols and the relocations to match, but no distance that is a plain number.
type Shrink struct {
	Offset, Size uint64
	Removable    uint64 // the most of them that may go
	// Align, unless it is 0, says that they are padding up to a multiple of it. That grows if enough has gone before it.
	Align uint64
}
