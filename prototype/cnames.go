package prototype

import (
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/internal/text"
)

// A parameter need have no name, so the last word of its type could be taken for one. These checks refuse each word
// that a compiler or a header may know better.

var (
	// typeWord is a keyword of some compiler, or a macro for one, in lower case and without outer underscores.
	typeWord = text.NewPattern(`^(?:(?:u?int|float|fp|bf|decimal|ibm|ieee|ptr|pointer_)\d+x?|(?:bit|ext)int|` +
		`(?:un)?signed|char|short|int|long|long_?long|float|double|complex|imaginary|fract|accum|sat|atomic|` +
		`hyper|small|vector|far|near|huge|[su]ptr|capability|ptrauth|seg_[fg]s)$`)
	packingMacro = text.NewPattern(`^(?:_+(?i:packed|aligned)\w*|(?:\w+_)?(?:PACKED|ALIGNED)\w*)$`)
)

const capitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

// looksLikeMacro reports whether a word is in capitals, or ends as a typedef does.
func looksLikeMacro(word string) bool {
	bare := strings.TrimLeft(word, "_")
	return strings.HasSuffix(word, "_t") || len(bare) > 1 && strings.Contains(capitals, bare[:1]) && strings.Trim(bare, capitals+"0123456789_") == ""
}

func isReserved(word string) bool {
	return len(word) > 1 && word[0] == '_' && strings.Contains("_"+capitals, word[1:2])
}

// refuseTypeWord refuses a name such as __int64, __ptr32, _Imaginary or complex.
func (c *cparser) refuseTypeWord(name ctoken) {
	word := name.text
	isPlain := !strings.HasPrefix(word, "_") && !looksLikeMacro(word)
	if unmodelledWords[word] && !isPlain || word == "complex" || word == "imaginary" ||
		!isPlain && typeWord.MatchString(strings.ToLower(strings.Trim(word, "_"))) {
		c.doubtAt(name.offset, "%s may be part of the type, and is not modelled; write a type such as int64_t, or choose another name", name)
	}
}

// refuseMacroAfter looks at the next word, if the keywords so far could be the start of a wider type.
func (c *cparser) refuseMacroAfter(base declared) {
	next, isSign := c.peek(), base.name == "signed" || base.name == "unsigned"
	isLong := base.name == "long" || base.name == "signed long" || base.name == "unsigned long" || base.name == "long signed" || base.name == "long unsigned"
	c.refuseTypeWord(next)
	_, isTypedef := c.typedefs[next.text]
	if (isSign || isLong) && (isTypedef || looksLikeMacro(next.text) || typeWord.MatchString(next.text)) || isSign && isReserved(next.text) {
		c.doubtAt(next.offset, "%s may be part of the type; write a type such as int64_t, or %s int %.200s if it is a name", next, base.name, next.text)
	}
}

// refuseLoneName is for a list such as (int, unsigned wide). Where parameters go without names, that word is likely a macro.
func (c *cparser) refuseLoneName(params []declared) {
	if !slices.ContainsFunc(params, func(d declared) bool { return d.ident.text == "" }) {
		return
	}
	for _, d := range params {
		if d.ident.text != "" && (d.name == "signed" || d.name == "unsigned") {
			c.doubtAt(d.ident.offset, "%s may be part of the type; write a type such as int64_t, or %s int %.200s if it is a name", d.ident, d.name, d.ident.text)
		}
	}
}

// refuseSeemingFunction is for a parameter that reads as a function, and so as a pointer. Both double UNUSED(x) and double (x) do.
func (c *cparser) refuseSeemingFunction(d declared) {
	if name := d.ident.text; looksLikeMacro(name) || isReserved(name) {
		c.doubtAt(d.ident.offset, "%s may be a macro; expand it, or write (*%.200s) if it is a function", d.ident, name)
	}
	for _, inner := range d.function.params {
		if inner.isUnknown && inner.ident.text == "" {
			c.failAt(inner.offset, "%.200q may be a name or a type; drop its parentheses, or write (*%.200s) if this is a function", inner.name, d.ident.text)
		}
	}
}

// refusePackingMacro is for where a struct's tag or the name of a member that is a struct may stand.
func (c *cparser) refusePackingMacro(name ctoken) {
	if packingMacro.MatchString(name.text) {
		c.doubtAt(name.offset, "%s may be a macro that changes the layout; write the attribute itself, or choose another name", name)
	}
}
