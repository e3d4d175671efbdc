package emu

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
)

// Span is a range of addresses.
type Span struct{ Start, Size uint64 }

// End returns the first address after s.
func (s Span) End() uint64 { return s.Start + s.Size }

// Holds reports whether all of other lies in s.
func (s Span) Holds(other Span) bool {
	return other.Size <= s.Size && other.Start-s.Start <= s.Size-other.Size
}

// Overlaps reports whether s and other share an address.
func (s Span) Overlaps(other Span) bool {
	return s.Size > 0 && other.Size > 0 && (other.Start-s.Start < s.Size || s.Start-other.Start < other.Size)
}

// Region is data memory: whole pages, at first full of junk in which no byte is 0 or 0xff.
// Regions must not touch one another.
type Region = Span

type mapped struct {
	Span
	bytes      []byte
	executable bool
}

// Footprint returns, in order, the memory that a machine maps for code and gates.
func Footprint(base uint64, size int, gates []uint64) []Span {
	spans := append(make([]Span, 0, 1+len(gates)), Span{base, uint64(size)})
	for _, gate := range gates {
		spans = append(spans, Span{gate, 1})
	}
	return Pages(spans)
}

// Pages widens spans to whole pages, sorts them and joins those that touch. It reuses their memory.
func Pages(spans []Span) []Span {
	const page = 4096
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	joined := spans[:0]
	for _, s := range spans {
		start, end := s.Start&^(page-1), (s.End()+page-1)&^(page-1)
		if last := len(joined) - 1; last >= 0 && start <= joined[last].End() {
			joined[last].Size = max(joined[last].End(), end) - joined[last].Start
		} else {
			joined = append(joined, Span{start, end - start})
		}
	}
	return joined
}

// remap changes only what differs, since mapping costs more than running a stub.
func (m *Machine) remap(code, data []Span) error {
	for i := len(m.regions) - 1; i >= 0; i-- {
		r := m.regions[i]
		if r.executable && slices.Contains(code, r.Span) || !r.executable && slices.Contains(data, r.Span) {
			continue
		}
		if err := m.engine.Unmap(r.Start); err != nil {
			return err
		}
		m.regions = slices.Delete(m.regions, i, i+1)
	}
	if err := m.mapMissing(data, false); err != nil {
		return err
	}
	return m.mapMissing(code, true)
}

func (m *Machine) mapMissing(spans []Span, executable bool) error {
	for _, span := range spans {
		if slices.ContainsFunc(m.regions, func(r mapped) bool { return r.Span == span && r.executable == executable }) {
			continue
		}
		bytes, err := m.engine.Map(span.Start, span.Size, executable)
		if err != nil {
			return fmt.Errorf("%w (%#x bytes at %#x)", err, span.Size, span.Start)
		}
		if executable {
			fill(bytes, m.set.Trap, 0)
		} else {
			fill(bytes, junk(span.Start), 0)
		}
		m.regions = append(m.regions, mapped{span, bytes, executable})
	}
	return nil
}

// junk returns a pattern whose prime length keeps equal words far from any round distance.
func junk(seed uint64) []byte {
	pattern := make([]byte, 4093)
	for i := range pattern {
		seed = seed*6364136223846793005 + 1442695040888963407
		pattern[i] = byte(1 + seed>>33%254)
	}
	return pattern
}

// fill repeats pattern over bytes, starting at its byte phase.
func fill(bytes, pattern []byte, phase int) {
	n := copy(bytes, pattern[phase:])
	n += copy(bytes[n:], pattern[:phase])
	for n < len(bytes) {
		n += copy(bytes[n:], bytes[:n])
	}
}

// region returns the region that holds all of a span, or nil.
func (m *Machine) region(span Span) *mapped {
	for i := range m.regions {
		if r := &m.regions[i]; r.Holds(span) {
			return r
		}
	}
	return nil
}

// bytes returns the host's view of guest memory, or nil if it is not all in one region.
func (m *Machine) bytes(address uint64, size int) []byte {
	if r := m.region(Span{address, uint64(size)}); r != nil {
		return r.bytes[address-r.Start:][:size]
	}
	return nil
}

// Read copies guest memory into out, and reports whether it was mapped. It is not logged.
func (m *Machine) Read(address uint64, out []byte) bool {
	bytes := m.bytes(address, len(out))
	copy(out, bytes)
	return bytes != nil
}

// Write copies data into guest memory, and reports whether that lay in a data Region.
// After the first step it is logged as the work of the last one.
func (m *Machine) Write(address uint64, data []byte) bool {
	r := m.region(Span{address, uint64(len(data))})
	if r == nil || r.executable {
		return false
	}
	bytes := r.bytes[address-r.Start:][:len(data)]
	steps, logged := len(m.Steps()), len(m.engine.Accesses.Items())
	log := m.engine.Accesses.Resize(logged + (len(data)+7)/8)
	for i := range log[logged:] {
		// Field by field, since a copy from the stack would wait for these narrow stores.
		a, from, to := &log[logged+i], 8*i, min(8*i+8, len(data))
		a.Address, a.Value, a.Old = address+uint64(from), getBytes(data[from:to]), getBytes(bytes[from:to])
		a.Step, a.Size, a.Write = uint32(max(steps-1, 0)), uint8(to-from), true
	}
	copy(bytes, data)
	if steps == 0 {
		m.setup = len(log)
	}
	return true
}

// getBytes reads a little-endian number of up to 8 bytes.
func getBytes(bytes []byte) uint64 {
	switch len(bytes) {
	case 8:
		return binary.LittleEndian.Uint64(bytes)
	case 4:
		return uint64(binary.LittleEndian.Uint32(bytes))
	}
	var value uint64
	for i, b := range bytes {
		value |= uint64(b) << (8 * i)
	}
	return value
}

func putBytes(bytes []byte, value uint64) {
	switch len(bytes) {
	case 8:
		binary.LittleEndian.PutUint64(bytes, value)
	case 4:
		binary.LittleEndian.PutUint32(bytes, uint32(value))
	default:
		for i := range bytes {
			bytes[i] = byte(value >> (8 * i))
		}
	}
}
