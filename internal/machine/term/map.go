package term

// Map maps the terms of one arena to values, and forgets them all in constant time. The zero Map is empty.
type Map[V any] struct {
	entries []mapEntry[V]
	resets  uint32
}

type mapEntry[V any] struct {
	stamp uint32 // resets+1 while the entry is live
	value V
}

// Reset empties the map.
func (m *Map[V]) Reset() {
	m.resets++
	if m.resets+1 == 0 {
		clear(m.entries)
		m.resets = 0
	}
}

// Get is the value of t, if it has one.
func (m *Map[V]) Get(t Term) (value V, ok bool) {
	if int(t) >= len(m.entries) || m.entries[t].stamp != m.resets+1 {
		return value, false
	}
	return m.entries[t].value, true
}

// Set gives t a value.
func (m *Map[V]) Set(t Term, value V) {
	if missing := int(t) + 1 - len(m.entries); missing > 0 {
		m.entries = append(m.entries, make([]mapEntry[V], missing+64)...)
	}
	m.entries[t] = mapEntry[V]{m.resets + 1, value}
}
