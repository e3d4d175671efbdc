package vm

import (
	"cmp"
	"fmt"

	"github.com/stubcheck/stubcheck/internal/contract"
	"github.com/stubcheck/stubcheck/internal/kind/hotspot"
	"github.com/stubcheck/stubcheck/internal/text"
)

// legend adds the JVM's places to a method's.
type legend struct {
	*hotspot.Legend
	kindsRegions map[int]string
}

var regionNames = map[int]string{
	inlineCacheRegion: "the inline cache's data", resultRegion: "the handle's word",
	queueRegion: "the marking queue's free word", collectionSetRegion: "the object's byte of the collection set",
}

func (l legend) Address(r *contract.Region, offset int64) string {
	switch name := cmp.Or(l.kindsRegions[r.Role], regionNames[r.Role]); {
	case r.Role == hotspot.ThreadRegion && r.Holds(offset, 1) && l.Stub.ThreadFieldName(int(offset)) != "":
		return "the thread's " + l.Stub.ThreadFieldName(int(offset))
	case r.Role == globalRegion && offset == 0:
		return text.Printable(r.Name)
	case name == "":
		return l.Legend.Address(r, offset)
	case offset == 0:
		return name
	case 0 < offset && offset < r.End+HeaderSize:
		return fmt.Sprintf("offset %d of %s", offset, name)
	}
	return ""
}
