package stub

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/stubcheck/stubcheck/callconv"
	"github.com/stubcheck/stubcheck/prototype"
)

// conventions are those that a stub file has used, by their spelling in it.
type conventions struct {
	dir   string // from which paths count
	known map[string]*callconv.Convention
}

// A file has a few conventions. One with more reads the others each time.
const maxKnownConventions = 64

// decoder reads a built-in name, a path, or a convention in place.
func (cs *conventions) decoder(into **callconv.Convention) decoder {
	return func(m member) (err error) {
		*into = cs.known[string(m.value)]
		switch {
		case *into != nil:
			return nil
		case m.value[0] == '{':
			*into, err = decodeConvention(m, m.key)
		default:
			err = parsed(into, func(name string) (*callconv.Convention, error) { return loadConvention(cs.dir, name) })(m)
		}
		if err == nil && len(cs.known) < maxKnownConventions && (*into).Name != m.key {
			cs.known[string(m.value)] = *into
		}
		return err
	}
}

func (s *Stub) bridgeFields(cs *conventions) []field {
	b := new(BridgeData)
	s.Bridge = b
	parse := func(text string) (prototype.Prototype, error) { return prototype.Parse(text, b.From.Model, b.To.Model) }
	return []field{
		{"name", optional, str(&b.Name)},
		{"from", required, cs.decoder(&b.From)},
		{"to", required, cs.decoder(&b.To)},
		{"signature", required, parsed(&b.Prototype, parse)},
		{"base", required, address(&s.Base)},
		{"code", required, parsed(&s.Code, parseHex)},
		{"data", optional, ranges(&s.Data)},
		{"entry", optional, integer(&b.Entry)},
		{"symbols", optional, symbols(&s.Symbols)},
		{"calls", optional, str(&b.Calls)},
		{"probe_stack", optional, boolean(&b.ProbeStack)},
		{"helpers", optional, cs.decoder(&b.Helpers)},
	}
}

// bridgeRecord is a bridge's line of a stub file.
type bridgeRecord struct {
	Version    int               `json:"version"`
	Kind       Kind              `json:"kind"`
	Name       string            `json:"name,omitempty"`
	From       any               `json:"from"` // a name, or the convention itself
	To         any               `json:"to"`
	Signature  string            `json:"signature"`
	Base       string            `json:"base"`
	Code       string            `json:"code"`
	Data       [][2]int          `json:"data,omitempty"`
	Entry      int               `json:"entry"`
	Symbols    map[Symbol]string `json:"symbols"`
	Calls      Symbol            `json:"calls,omitempty"`
	ProbeStack bool              `json:"probe_stack,omitempty"`
	Helpers    any               `json:"helpers,omitempty"`
}

func (s *Stub) writeBridge(out *json.Encoder) error {
	b := s.Bridge
	return out.Encode(bridgeRecord{
		Version: fileVersion, Kind: s.Kind, Name: b.Name, From: spellConvention(b.From), To: spellConvention(b.To), Signature: b.Prototype.Text,
		Base: fmt.Sprintf("%#x", s.Base), Code: hex.EncodeToString(s.Code), Data: pairsOf(s.Data), Entry: b.Entry,
		Symbols: s.spellSymbols(), Calls: b.Calls, ProbeStack: b.ProbeStack, Helpers: spellConvention(b.Helpers),
	})
}

// spellConvention writes out any convention but a built-in one, so that the stub file needs no other file.
func spellConvention(c *callconv.Convention) any {
	if c == nil {
		return nil
	}
	if builtIn, err := callconv.LookupConvention(c.Name); err == nil && reflect.DeepEqual(*c, builtIn) {
		return c.Name
	}
	return conventionSettings(c)
}
