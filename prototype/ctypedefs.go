package prototype

import (
	"strings"

	"github.com/stubcheck/stubcheck/internal/platform"
	"github.com/stubcheck/stubcheck/internal/text"
	"github.com/stubcheck/stubcheck/machtype"
)

// standardNames are the typedefs of the standard headers, as keywords.
var standardNames = map[string]string{
	"int8_t": "signed char", "int16_t": "short", "int32_t": "int", "int64_t": "long long", "intmax_t": "long long", "__int128_t": "__int128",
	"uint8_t": "unsigned char", "uint16_t": "unsigned short", "uint32_t": "unsigned", "uint64_t": "unsigned long long",
	"uintmax_t": "unsigned long long", "__uint128_t": "unsigned __int128", "char16_t": "unsigned short", "char32_t": "unsigned",
}

var (
	neonVector  = text.NewPattern(`^(float(32x4|64x2)|u?int(8x16|16x8|32x4|64x2))_t$`)
	vaListNames = wordSet("va_list __gnuc_va_list __builtin_va_list")
)

// named returns the type of a typedef, whether the text or a well-known header declares it.
func (c *cparser) named(token ctoken) ctype {
	name := token.text
	t, declared := c.typedefs[name]
	switch keywords := standardNames[name]; {
	case declared:
	case keywords != "":
		t = c.scalar(strings.Fields(keywords), token.offset)
	case name == "size_t", name == "uintptr_t":
		t.value = c.model.Scalar(machtype.Unsigned, c.model.PointerSize)
	case name == "ssize_t", name == "ptrdiff_t", name == "intptr_t":
		t.value = c.model.Scalar(machtype.Signed, c.model.PointerSize)
	case name == "wchar_t" && c.model.Microsoft:
		t = c.sized(name, token.offset, machtype.Unsigned, c.model.WideCharSize, c.other.WideCharSize)
	case name == "wchar_t" && c.model.SignedWideChar:
		t = c.sized(name, token.offset, machtype.Signed, c.model.WideCharSize, c.other.WideCharSize)
	case name == "wchar_t":
		t = c.sized(name, token.offset, charKind(c.model), c.model.WideCharSize, c.other.WideCharSize)
	case name == "__m128", name == "__m128i", name == "__m128d", neonVector.MatchString(name):
		t.value = c.model.Scalar(machtype.Vector, 16)
	case vaListNames[name]:
		t = c.vaList(token)
	default:
		t = c.systemType(token)
	}
	t.name = name
	return t
}

// systemType returns a scalar on which all the systems of both models agree.
func (c *cparser) systemType(token ctoken) ctype {
	var systems platform.Systems
	for _, m := range [...]machtype.Model{c.model, c.other} {
		p, found := platform.Of(m)
		if !found {
			return c.unknown(token)
		}
		systems |= p.Systems
	}
	switch keywords, known := platform.Scalar(token.text, systems); {
	case !known:
		return c.unknown(token)
	case keywords == platform.Pointer:
		return ctype{value: c.model.Pointer()}
	case keywords != "":
		return c.scalar(strings.Fields(keywords), token.offset)
	}
	return ctype{problem: errorAt(c.text, token.offset, "%s depends on the system or on a macro in %s; write a sized type%s", token.text, c.modelNames(), orInclude)}
}

func (c *cparser) modelNames() string {
	if c.model.Name == c.other.Name {
		return c.model.Name
	}
	return c.model.Name + " and " + c.other.Name
}

// unknown returns a type to which only a pointer can be passed. Before another word or arguments, it may be any macro.
func (c *cparser) unknown(token ctoken) ctype {
	t := ctype{isUnknown: true, problem: errorAt(c.text, token.offset, "unknown type %s; declare it before the prototype%s", token, orInclude)}
	_, isWindows := platform.Scalar(token.text, platform.Windows)
	if c.tags["struct "+token.text] != nil {
		t.problem = errorAt(c.text, token.offset, "unknown type %s; in C it is called struct %s", token, token.text)
	} else if isWindows {
		t.problem = errorAt(c.text, token.offset, "%s is known only if a side is Windows; write a sized type%s", token.text, orInclude)
	}
	after := 0
	for after < maxDepth && (qualifierWords[c.ahead(after).text] || c.isPlainAnnotation(c.ahead(after).text)) {
		after++
	}
	next, second := c.ahead(after), c.ahead(after+1)
	isName := next.isWord() && !isKeyword(next.text) && c.conventionOf(next.text) == ""
	switch {
	case c.err != nil:
	case next.text == "(" && second.text != "*" && c.conventionOf(second.text) == "", isWindows && windowsConventions[next.text] != "":
		c.err = t.problem
	case isKeyword(next.text), isName && (second.isWord() || second.text == "*") && !isAnnotationMacro(second.text):
		c.failAt(token.offset, "unknown word %s; if it is a macro, expand it%s", token, orInclude)
	}
	return t
}

// vaList returns a va_list, if it is of one kind on both sides.
func (c *cparser) vaList(token ctoken) ctype {
	here, found := platform.Of(c.model)
	there, foundOther := platform.Of(c.other)
	pointer, offset := c.model.Pointer(), c.model.Scalar(machtype.Signed, 4)
	switch {
	case !found || !foundOther || here.VaList != there.VaList:
		return ctype{problem: errorAt(c.text, token.offset, "a va_list is not the same in %s, so no bridge can pass one on as it is", c.modelNames())}
	case here.VaList == platform.VaArray:
		return ctype{isArray: true, isVaArray: true, problem: errorAt(c.text, token.offset, "in %s, va_list is modelled only as a parameter", c.model.Name)}
	case here.VaList == platform.VaStruct:
		return ctype{value: machtype.StructOf(machtype.Packing{},
			machtype.Field{Name: "stack", Type: pointer}, machtype.Field{Name: "gr_top", Type: pointer}, machtype.Field{Name: "vr_top", Type: pointer},
			machtype.Field{Name: "gr_offs", Type: offset}, machtype.Field{Name: "vr_offs", Type: offset})}
	}
	return ctype{value: pointer}
}
