package unwind

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/internal/program/relocation"
)

// EHFrame is DWARF's call frame information, as it is loaded. An FDE describes a function, and a CIE has what several share.
type EHFrame struct {
	Sections []Section
	Header   Section // .eh_frame_hdr, if there is one
	Apple    bool
	// Unplaced says that the sections' addresses are not known.
	Unplaced bool
	// Registered says that the unwinder is given no size, and reads on until a zero length.
	Registered bool
	// Unindexed says that a file is loaded without the segment through which unwinders find its table.
	Unindexed bool
	// GoesStale, if set, reports whether a linker may change the distance between two addresses of code, but not the field that holds it.
	GoesStale func(field, from, to uint64) bool
}

// ErrUnplaced is the error for an Unplaced table that needs its own address.
var ErrUnplaced = errors.New("the unwind table's pointers count from where it lies, so it needs its address")

// ReadEHFrame returns the table. It reads nothing yet.
func ReadEHFrame(isa cpu.ISA, frames EHFrame) *Table {
	r := &ehReader{EHFrame: frames, isa: isa, machine: machines.For(isa), cies: map[uint64]*cie{}}
	if r.columns = r.machine.columns; frames.Apple && r.machine.appleColumns != nil {
		r.columns = r.machine.appleColumns
	}
	r.index = sync.OnceValues(r.scan)
	return &Table{ISA: isa, reader: r}
}

type ehReader struct {
	EHFrame
	isa     cpu.ISA
	machine *machine
	columns map[uint64]cpu.Reg
	cies    map[uint64]*cie // by address
	index   func() ([]fde, error)
}

type cie struct {
	codeAlignment uint64
	dataAlignment int64
	returnColumn  uint64
	encoding      byte // of an FDE's addresses
	augmented     bool // an FDE has data of its own
	interrupted   bool
	hasHandler    bool
	signing       Signing // once the return address is signed
	unknown       string  // an augmentation whose meaning is not known
	instructions  cursor
}

type fde struct {
	at, start, end uint64
	lengthAt       uint64
}

// The parts of a pointer's encoding.
const (
	pointerFormat   = 0x0f
	pointerBase     = 0x70
	pointerIndirect = 0x80
	pointerOmitted  = 0xff

	fromField  = 0x10
	fromHeader = 0x30
)

// number reads a value in the format of an encoding.
func (r *ehReader) number(c *cursor, encoding byte) uint64 {
	switch format := encoding & pointerFormat; format {
	case 0, 8:
		return c.unsigned(r.isa.WordSize())
	case 1:
		return c.uleb()
	case 2, 3, 4:
		return c.unsigned(1 << (format - 1))
	case 9:
		return uint64(c.sleb())
	case 10, 11, 12:
		return uint64(c.signed(1 << (format - 9)))
	}
	c.fail(corrupt("%s has the pointer encoding %#x", c.what, encoding))
	return 0
}

// pointer reads an address of code. A zero stays one, since that is how a linker marks what it has dropped.
func (r *ehReader) pointer(c *cursor, encoding byte) uint64 {
	at := c.Address
	value := r.number(c, encoding)
	switch base := encoding & (pointerBase | pointerIndirect); {
	case base == 0 || value == 0:
	case base == fromField && r.Unplaced:
		c.fail(ErrUnplaced)
	case base == fromField:
		value += at
	default:
		c.fail(corrupt("%s has the pointer encoding %#x", c.what, encoding))
	}
	return r.isa.Wrap(value)
}

func (r *ehReader) find(at uint64) (key uint64, found bool, err error) {
	if table, indexed, err := r.searchTable(); indexed {
		word := func(i int) uint64 {
			return r.isa.Wrap(r.Header.Address + uint64(relocation.LoadSigned(table[4*i:][:4])))
		}
		if i := lastUpTo(len(table)/8, at, func(i int) uint64 { return word(2 * i) }); i >= 0 {
			return word(2*i + 1), true, err
		}
		return 0, false, err
	}
	all, err := r.index()
	if i := lastUpTo(len(all), at, func(i int) uint64 { return all[i].start }); i >= 0 {
		return all[i].at, true, err
	}
	return 0, false, err
}

// searchTable returns the header's sorted pairs of a function and its FDE, if they have the one encoding that unwinders search.
func (r *ehReader) searchTable() (table []byte, indexed bool, err error) {
	const signed4 = 0x0b
	c := cursor{Section: r.Header, what: ".eh_frame_hdr"}
	if len(c.Bytes) < 4 || c.Bytes[0] != 1 || c.Bytes[2] == pointerOmitted || c.Bytes[3] != fromHeader|signed4 {
		return nil, false, nil
	}
	encodings := c.take(4)
	r.number(&c, encodings[1])
	table = c.take(8 * min(r.number(&c, encodings[2]), 1<<32))
	return table, true, c.err
}

// scan lists the FDEs by the code that they cover.
func (r *ehReader) scan() (all []fde, err error) {
	for _, s := range r.Sections {
		for c := (cursor{Section: s, what: ".eh_frame"}); c.more() || r.Registered; {
			if !c.more() {
				return nil, corrupt("it does not end with four zero bytes, so libgcc would read on past it")
			}
			at := c.Address
			body, isEnd := record(&c)
			if isEnd {
				break
			}
			if id := body; id.unsigned(4) == 0 && id.err == nil {
				continue
			}
			f, _ := r.beginFDE(&body)
			if body.err != nil {
				return nil, body.err
			}
			if f.at = at; f.start != 0 && f.start < f.end {
				all = append(all, f)
			}
		}
	}
	slices.SortFunc(all, func(a, b fde) int { return cmp.Compare(a.start, b.start) })
	for i := 1; i < len(all); i++ {
		if all[i].start < all[i-1].end {
			return nil, corrupt("two FDEs cover the same code")
		}
	}
	return all, nil
}

// record takes a CIE or an FDE, and returns what follows its length.
func record(c *cursor) (body cursor, isEnd bool) {
	length := c.unsigned(4)
	if length == 0xffff_ffff {
		c.fail(corrupt("a record has a 64-bit length, which libgcc cannot read"))
	}
	return c.part(length, "a record of .eh_frame"), length == 0 && c.err == nil
}

func (r *ehReader) recordAt(at uint64) cursor {
	for _, s := range r.Sections {
		if c := (cursor{Section: s.from(at), what: ".eh_frame"}); c.more() {
			body, _ := record(&c)
			return body
		}
	}
	return cursor{err: corrupt("a pointer to a record leads out of .eh_frame")}
}

// beginFDE reads up to the FDE's augmentation.
func (r *ehReader) beginFDE(c *cursor) (f fde, common *cie) {
	at := c.Address
	distance := c.unsigned(4)
	if c.err != nil {
		return f, nil
	}
	common, err := r.cieAt(at - uint64(int32(distance)))
	if err != nil {
		c.fail(err)
		return f, nil
	}
	f.start = r.pointer(c, common.encoding)
	f.lengthAt = c.Address
	length := r.number(c, common.encoding)
	if f.end = f.start + length; f.end < f.start || int64(length) < 0 {
		c.fail(corrupt("an FDE has a negative length"))
	}
	if err := c.checkKnown(at, c.Address); err != nil {
		c.fail(err)
	}
	return f, common
}

func (r *ehReader) cieAt(at uint64) (*cie, error) {
	if known := r.cies[at]; known != nil {
		return known, nil
	}
	c := r.recordAt(at)
	id, version, augmentation := c.unsigned(4), c.unsigned(1), c.text()
	if id != 0 {
		c.fail(corrupt("an FDE does not point at a CIE"))
	}
	if version == 4 && c.unsigned(2) != uint64(r.isa.WordSize()) || version != 1 && version != 3 && version != 4 {
		c.fail(corrupt("a CIE has version %d, or another machine's size of address", version))
	}
	common := &cie{codeAlignment: c.uleb(), dataAlignment: c.sleb(), signing: SignedWithA}
	if version == 1 {
		common.returnColumn = c.unsigned(1)
	} else {
		common.returnColumn = c.uleb()
	}
	if augmentation, common.augmented = strings.CutPrefix(augmentation, "z"); common.augmented {
		data := c.part(c.uleb(), "a CIE's augmentation")
		if r.augment(common, augmentation, &data); data.err != nil {
			c.fail(data.err)
		}
	} else {
		common.unknown = augmentation
	}
	if c.err != nil {
		return nil, c.err
	}
	common.instructions, r.cies[at] = c, common
	return common, nil
}

func (r *ehReader) augment(common *cie, letters string, data *cursor) {
	for i, letter := range []byte(letters) {
		switch letter {
		case 'R':
			common.encoding = byte(data.unsigned(1))
			if format := common.encoding & pointerFormat; format == 1 || format == 9 {
				data.fail(corrupt("a CIE asks for addresses in LEB128, which libgcc cannot search"))
			}
			if strings.Trim(letters[:i], "PL") != "" { // libgcc's search for the encoding stops at any other letter
				common.unknown = letters
			}
		case 'P': // the personality routine
			common.hasHandler = true
			r.number(data, byte(data.unsigned(1)))
		case 'L': // the encoding of its data's address
			data.take(1)
		case 'S':
			common.interrupted = true
		case 'B':
			common.signing = SignedWithB
		case 'G': // the frame has memory tags
		default:
			common.unknown = letters[i:]
			return
		}
	}
}

func (r *ehReader) parse(at uint64) (*Entry, error) {
	c := r.recordAt(at)
	f, common := r.beginFDE(&c)
	if c.err != nil {
		return nil, c.err
	}
	if common.augmented {
		c.take(c.uleb())
	}
	rows, err := r.runProgram(common, f, c)
	if err != nil {
		return nil, err
	}
	return &Entry{Format: DWARF, Start: f.start, End: f.end, HasHandler: common.hasHandler, Unindexed: r.Unindexed, rowAt: func(offset uint64) *Row {
		return &rows[lastUpTo(len(rows), offset, func(i int) uint64 { return rows[i].from })].Row
	}}, nil
}
