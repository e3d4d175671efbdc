package jni

import (
	"fmt"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/kind/hotspot"
	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/stub"
)

const roleLock contract.Role = "lock word"

// legend adds the JVM's places to a method's.
type legend struct {
	*hotspot.Legend
	jvm *stub.JNIData
}

var regionNames = map[int]string{
	mirrorRegion: "the class's mirror", movedRegion: "the locked object, after a collection moved it", classRegion: "the locked object's class",
	inlineCacheRegion: "the inline cache's data", handleBlockRegion: "the block of local handles", resultRegion: "the result's handle",
	queueRegion: "the marking queue's free word", collectionSetRegion: "the result's byte of the collection set",
}

func (l legend) ValueChecks() []contract.CheckID {
	return []contract.CheckID{contract.ArgumentCheck.ID, handleCheck.ID}
}

func (l legend) Address(r *contract.Region, offset int64) string {
	switch name := regionNames[r.Role]; {
	case r.Role == hotspot.ThreadRegion && r.Holds(offset, 1) && l.jvm.FieldName(int(offset)) != "":
		return "the thread's " + l.jvm.FieldName(int(offset))
	case r.Role == globalRegion && offset == 0:
		return text.Printable(r.Name)
	case name == "":
		return l.Legend.Address(r, offset)
	case offset == 0:
		return name
	case 0 < offset && offset < r.End+headerSize:
		return fmt.Sprintf("offset %d of %s", offset, name)
	}
	return ""
}
