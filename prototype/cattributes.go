package prototype

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stubcheck/stubcheck/internal/text"
)

const (
	maxAlignment = 4096
	maxRegparm   = 64 // far more than any compiler takes
)

// attributes are those that change a layout or name a convention.
type attributes struct {
	packed      bool
	aligned     int
	vectorSize  int64
	at          int  // the offset of the last packed or aligned
	declspec    bool // __declspec(align) is among them
	conventions []string

	hasLayoutAttribute bool // packed or aligned, unlike _Alignas
}

// The attributes and keywords that name a convention, besides regparm.
var (
	conventionAttributes = wordSet("ms_abi sysv_abi cdecl stdcall fastcall thiscall vectorcall regcall preserve_most preserve_all preserve_none")
	conventionWords      = wordSet("__cdecl _cdecl __stdcall _stdcall __fastcall _fastcall __thiscall __vectorcall _vectorcall __regcall __preserve_none")
)

// addConvention leaves the old list alone, since the declarators of one declaration share it.
func (a *attributes) addConvention(name string) {
	if !slices.Contains(a.conventions, name) {
		a.conventions = append(slices.Clip(a.conventions), name)
	}
}

// harmlessAttributes change neither a layout nor where a value goes.
var harmlessAttributes = wordSet("unused used deprecated may_alias const pure nonnull nothrow leaf malloc noinline cold hot format " +
	"warn_unused_result returns_nonnull visibility dllimport dllexport noreturn Noreturn nodiscard maybe_unused returns_twice " +
	"access alloc_size alloc_align assume_aligned format_arg nonstring sentinel weak always_inline gnu_inline artificial " +
	"warning error availability unavailable noescape noalias restrict allocator reproducible unsequenced")

// qualifiers reads any qualifiers, attributes, annotations and alignments.
func (c *cparser) qualifiers(a *attributes, nameMayStand bool) {
	for c.peek().isWord() && !scalarWords[c.peek().text] || c.startsStandardAttributes() {
		switch word := c.peek().text; {
		case qualifierWords[word]:
			c.next()
		case conventionWords[word] && (c.hasAnnotations || strings.HasPrefix(word, "__")):
			a.addConvention(strings.TrimLeft(c.next().text, "_"))
		case word == "_Alignas", word == "alignas":
			a.at = c.next().offset
			a.aligned = max(a.aligned, c.alignment())
		case !c.attributeList(a) && !c.standardAttributes() && !(c.hasAnnotations && c.annotation(a, nameMayStand)):
			return
		}
	}
}

// attributeList reads one __attribute__ or __declspec, if there is one.
func (c *cparser) attributeList(a *attributes) bool {
	switch {
	case c.accept("__attribute__"), c.accept("__attribute"):
		c.expect("(")
		defer c.expect(")")
	case !c.accept("__declspec"):
		return false
	}
	c.expect("(")
	for more := c.peek().text != ")"; more; more = c.accept(",") {
		c.attribute(a)
	}
	c.expect(")")
	return true
}

func (c *cparser) attribute(a *attributes) {
	token := c.next()
	hasArguments := c.peek().text == "("
	switch name := strings.Trim(token.text, "_"); {
	case name == "packed":
		a.packed, a.at = true, token.offset
	case name == "aligned" && !hasArguments:
		a.aligned, a.at = max(a.aligned, 16), token.offset
	case name == "aligned", name == "align":
		a.aligned, a.at, a.declspec = max(a.aligned, c.alignment()), token.offset, a.declspec || name == "align"
	case conventionAttributes[name]:
		a.addConvention(name)
	case name == "regparm":
		c.expect("(")
		count := c.expression().value
		if count < 0 || count > maxRegparm {
			c.failAt(token.offset, "regparm(%d) is out of range", count)
		}
		a.addConvention(fmt.Sprintf("regparm(%d)", count))
		c.expect(")")
	case name == "vector_size":
		c.expect("(")
		a.vectorSize = max(1, c.expression().value)
		c.expect(")")
	case !harmlessAttributes[name]:
		c.failAt(token.offset, "the attribute %s is not modelled", token)
	case hasArguments:
		c.skipGroup("(", ")")
	}
	a.hasLayoutAttribute = a.hasLayoutAttribute || a.at == token.offset
}

func (c *cparser) alignment() int {
	c.expect("(")
	defer c.expect(")")
	if c.startsType() {
		return c.typeName().Align
	}
	offset, n := c.peek().offset, c.expression().value
	if n < 1 || n > maxAlignment || n&(n-1) != 0 {
		c.failAt(offset, "an alignment must be a power of two up to %d, not %d", maxAlignment, n)
		return 1
	}
	return int(n)
}

// refuseAlignment is for the places in which compilers ignore packed and aligned, or differ over them.
func (c *cparser) refuseAlignment(d declared, where string) {
	if d.packed || d.aligned != 0 {
		c.failAt(d.at, "packed or aligned is not modelled %s", where)
	}
}

var (
	packPragma      = text.NewPattern(`^#\s*pragma\s+pack\s*\(\s*(?:(pop)|(push)\s*(?:,\s*(1|2|4|8|16))?|(1|2|4|8|16))?\s*\)\s*$`)
	idleDirective   = text.NewPattern(`^#\s*(?:include\s*<(?:std\w+|\w+intrin|arm_neon|inttypes|wchar|uchar|string|math|time|unistd|fcntl|signal|pthread|windows|jni|sys/(?:types|stat|mman|socket))\.h>|pragma\s+once)\s*$`)
	directiveOpener = text.NewPattern(`^#\s*(?:pragma\s+)?\w*`)
)

// directive reads a line for the preprocessor or a _Pragma, if there is one.
func (c *cparser) directive() bool {
	token := c.peek()
	line := token.text
	switch {
	case c.accept("_Pragma"):
		c.expect("(")
		line = "#pragma " + strings.Trim(c.next().text, `"`)
		c.expect(")")
	case strings.HasPrefix(line, "#"):
		line = comments().ReplaceAllString(c.next().text, " ")
	default:
		return false
	}
	pack, top := packPragma().FindStringSubmatch(line), len(c.packs)-1
	switch {
	case idleDirective.MatchString(line):
	case pack == nil:
		c.failAt(token.offset, "this %.200s is not understood; only #pragma pack and standard includes are, each on a line of its own%s",
			directiveOpener().FindString(line), orInclude)
	case pack[1] != "" && top == 0:
		c.failAt(token.offset, "this pack(pop) has no pack(push)")
	case pack[1] != "":
		c.packs = c.packs[:top]
	case pack[2] != "" && pack[3] == "":
		c.packs = append(c.packs, c.packs[top])
	case pack[2] != "":
		n, _ := strconv.Atoi(pack[3])
		c.packs = append(c.packs, n)
	default:
		c.packs[top], _ = strconv.Atoi(pack[4]) // pack() gives 0
	}
	return true
}
