package signature

import "github.com/stubcheck/stubcheck/internal/text"

// foreignScalar matches the names that C, Rust and Go give to numbers and pointers, and Java does not.
var foreignScalar = text.NewPattern(`^(?:` +
	`\w+_t|unsigned|signed|struct|union|_Bool|_Complex|_Float\d+x?|__(?:int|float|fp|bf|m)\d+[id]?|jsize|` + // C
	`u_?(?:char|short|int|long)|(?:__)?(?:[su]|[bl]e)(?:8|16|32|64|128)|` + // Unix
	`BOOL|HANDLE|HRESULT|[DQ]?WORD|U(?:CHAR|SHORT|INT|LONG)|U?LONGLONG|U?INT(?:8|16|32|64)|S?SIZE_T|L?PVOID|(?:U?INT|U?LONG|DWORD)_PTR|` + // Windows
	`i(?:8|16|32|64|128)|[iu]size|f(?:16|32|64|128)|str|c_(?:[su]?(?:char|short|int|long|longlong)|float|double|void)|` + // Rust
	`u?int(?:8|16|32|64|128)|uintptr|rune|float(?:32|64)|complex(?:64|128)|unsafe\.Pointer|C\.[a-z]\w*` + // Go
	`)$`)

// refuseForeignScalar fails on a name which, read as a class, would turn a number into an object.
func (p *parser) refuseForeignScalar(name string, at int) {
	const otherLanguage = "for a function of C, Rust or Go, name its conventions with --from and --to"
	switch {
	case name == "bool":
		p.failAt(at, `unknown type "bool"; did you mean boolean? Or, %s`, otherLanguage)
	case foreignScalar.MatchString(name):
		p.failAt(at, "%s is not a Java type; %s", quote(name), otherLanguage)
	}
}
