package jni

import (
	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/kind/vm"
)

const roleLock contract.Role = "lock word"

// The roles of regions.
const (
	mirrorRegion = vm.KindRegions + iota
	movedRegion
	classRegion
	handleBlockRegion
)

var regionNames = map[int]string{
	mirrorRegion: "the class's mirror", movedRegion: "the locked object, after a collection moved it", classRegion: "the locked object's class",
	handleBlockRegion: "the block of local handles",
}

// legend adds the handles' check to those of the arguments.
type legend struct{ contract.Legend }

func (legend) ValueChecks() []contract.CheckID {
	return []contract.CheckID{contract.ArgumentCheck.ID, handleCheck.ID}
}
