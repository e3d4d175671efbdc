package prototype

import (
	"strings"

	"github.com/stubcheck/stubcheck/internal/text"
)

// An annotation is a macro of a well-known header that is certain to change no layout. It may name a convention.

var (
	// annotationMacro matches glibc's, Apple's, the BSDs' and Microsoft's SAL. Any of them may have arguments.
	annotationMacro = text.NewPattern(`^(?:__THROW|__THROWNL|__wur|__nonnull|__nullable|__returns_nonnull|__restrict_arr|` +
		`__attr_(?:access|access_none|dealloc|dealloc_free|dealloc_fclose)|__fortified_attr_access|__fortify_function|__extern_inline|__always_inline|` +
		`__attribute_(?:alloc_align|alloc_size|const|deprecated|deprecated_msg|format_arg|format_strfmon|malloc|maybe_unused|` +
		`noinline|nonnull|pure|returns_twice|used|warn_unused_result)__|` +
		`__dead2|__pure2|__printflike|__scanflike|__result_use_check|__unused|__DARWIN_ALIAS(?:_C)?|__API_(?:AVAILABLE|UNAVAILABLE|DEPRECATED)|` +
		`_(?:In|Out|Inout|Outptr|COM_Outptr|Ret|Deref|Pre|Post|Field|Frees_ptr|Reserved|Check_return|Must_inspect_result|Success|When|` +
		`Printf_format_string|Scanf_format_string|Null_terminated|NullNull_terminated|Use_decl_annotations|IRQL|Acquires|Releases|Requires)(?:_\w+)?_|` +
		`__(?:in|out|inout)(?:_opt)?|__drv_\w+|__asm__|__asm)$`)

	// trailingAnnotations may have arguments too, and count only after a declarator: a function in C may be called throw.
	trailingAnnotations = wordSet("noexcept throw API_AVAILABLE API_UNAVAILABLE API_DEPRECATED")

	plainAnnotations = wordSet("noreturn _Nullable _Nonnull _Null_unspecified __inline __inline__ __forceinline __const __volatile__ JNIEXPORT JNICALL")

	// windowsAnnotations count only if a side is Windows, since elsewhere a program may define them as it likes.
	windowsAnnotations = wordSet("IN OUT OPTIONAL CONST EXTERN_C FORCEINLINE DECLSPEC_IMPORT DECLSPEC_NORETURN DECLSPEC_ALLOCATOR " +
		"WINBASEAPI WINUSERAPI WINGDIAPI WINADVAPI WINSOCK_API_LINKAGE NTSYSAPI NTSYSCALLAPI _CRTIMP _ACRTIMP")
	windowsConventions = map[string]string{
		"WINAPI": "stdcall", "APIENTRY": "stdcall", "CALLBACK": "stdcall", "NTAPI": "stdcall", "WSAAPI": "stdcall", "JNICALL": "stdcall",
		"STDMETHODCALLTYPE": "stdcall", "STDAPICALLTYPE": "stdcall", "WINAPIV": "cdecl", "__CRTDECL": "cdecl",
	}

	attributeWords = wordSet("__attribute__ __attribute __declspec _Alignas alignas")

	// directions are how Microsoft's manual marks a parameter, as in [in, optional].
	directions = wordSet("in out optional retval")
)

func isAnnotationMacro(word string) bool {
	return strings.HasPrefix(word, "_") && annotationMacro.MatchString(word)
}

func (c *cparser) isPlainAnnotation(word string) bool {
	return plainAnnotations[word] || windowsAnnotations[word] && c.microsoftModel() != ""
}

// conventionOf returns the convention that a keyword or a macro names, or "".
func (c *cparser) conventionOf(word string) string {
	switch {
	case conventionWords[word]:
		return strings.TrimLeft(word, "_")
	case c.microsoftModel() != "":
		return windowsConventions[word]
	}
	return ""
}

// annotation reads one, if there is one. Where a name may stand, a word that can only be that name is left alone.
func (c *cparser) annotation(a *attributes, nameMayStand bool) bool {
	word, next := c.peek().text, c.ahead(1).text
	convention := c.conventionOf(word)
	isPlain := convention != "" || c.isPlainAnnotation(word)
	mayHaveArguments := isAnnotationMacro(word) || !nameMayStand && trailingAnnotations[word]
	if !isPlain && !mayHaveArguments || c.typedefs[word].name != "" {
		return false
	}
	if nameMayStand && (isPlain && next == "(" && c.ahead(2).text != "*" || c.endsDeclarator(1) || mayHaveArguments && c.endsDeclarator(c.pastParentheses(1))) {
		return false
	}
	if c.next(); convention != "" {
		a.addConvention(convention)
	} else if mayHaveArguments && next == "(" {
		c.skipGroup("(", ")")
	}
	return true
}

// pastParentheses returns the number of the token ahead that follows any group which starts at another.
func (c *cparser) pastParentheses(n int) int {
	for open := 0; open > 0 || c.ahead(n).text == "("; n++ {
		switch c.ahead(n).text {
		case "":
			return n
		case "(":
			open++
		case ")":
			open--
		}
	}
	return n
}

// endsDeclarator reports whether only qualifiers and attributes stand between a token ahead and what follows a name.
func (c *cparser) endsDeclarator(n int) bool {
	for open := 0; ; n++ {
		switch text := c.ahead(n).text; {
		case text == "":
			return false
		case text == "(" && (open > 0 || attributeWords[c.ahead(n-1).text]):
			open++
		case text == ")" && open > 0:
			open--
		case open == 0 && !attributeWords[text] && !qualifierWords[text] && !conventionWords[text]:
			return strings.Contains(",;)[:", text)
		}
	}
}

// skipDirection takes the [in] before a parameter.
func (c *cparser) skipDirection() {
	if c.peek().text == "[" && directions[c.ahead(1).text] {
		c.skipGroup("[", "]")
	}
}

// standardAttributes reads a [[...]], if there is one. Its place decides what it applies to, so it must be harmless.
func (c *cparser) standardAttributes() bool {
	if !c.startsStandardAttributes() {
		return false
	}
	c.expect("[")
	c.expect("[")
	for more := c.peek().text != "]"; more; more = c.accept(",") {
		name := c.next()
		if c.accept(":") {
			c.expect(":")
			name = c.next()
		}
		if !harmlessAttributes[strings.Trim(name.text, "_")] {
			c.failAt(name.offset, "the attribute %s is not modelled in [[...]]; write it as an __attribute__", name)
		}
		if c.peek().text == "(" {
			c.skipGroup("(", ")")
		}
	}
	c.expect("]")
	c.expect("]")
	return true
}

func (c *cparser) startsStandardAttributes() bool {
	return c.peek().text == "[" && c.ahead(1).text == "["
}

// linkage reads the start or the end of an extern "C", or a macro for one.
func (c *cparser) linkage() bool {
	switch {
	case c.peek().text == "extern" && c.ahead(1).text == `"C"`:
		c.next()
		c.next()
		if c.isCPlusPlus = true; c.accept("{") {
			c.openLinkages++
		}
	case c.openLinkages > 0 && c.accept("}"):
		c.openLinkages--
	default:
		return c.accept("__BEGIN_DECLS") || c.accept("__END_DECLS")
	}
	return true
}
