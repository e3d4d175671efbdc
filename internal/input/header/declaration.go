package header

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stubcheck/stubcheck/internal/text"
)

// prefix starts each name that we add to a file.
const prefix = "stubcheck_"

// declaration is C that follows the headers. It declares a pointer to the function, and one to a function of what is passed after "...".
type declaration struct {
	source  string
	name    string
	headers []token  // all that they have
	params  []string // their names, which debug information has only for a definition
}

const (
	functionVariable = prefix + "function"
	writtenFunction  = prefix + "written"
	moreVariable     = prefix + "more"
)

var (
	loneName = text.NewPattern(`^\s*([\pL_][\pL\pN_]*)\s*$`)
	// notForGCC is what people paste, and what not every C compiler takes.
	notForGCC = text.NewPattern(`\bextern\s*"C"\s*\{?|\b_(?:Nullable|Nonnull|Null_unspecified)\b`)
)

// usualIncludes has the names that any signature may use. They come last and only if needed, since a header may define its own bool.
const usualIncludes = "#include <stddef.h>\n#include <stdint.h>\n#include <stdbool.h>\n"

func (r *Reader) declare(ctx context.Context, written string) (*declaration, *function, error) {
	d, f, err := r.declareAfter(ctx, "", written)
	if isRefusal(err) && !loneName.MatchString(written) {
		if d, f, again := r.declareAfter(ctx, usualIncludes, written); !isRefusal(again) {
			return d, f, again
		}
	}
	return d, f, err
}

func (r *Reader) declareAfter(ctx context.Context, includes, written string) (d *declaration, f *function, err error) {
	const marker = prefix + "start"
	out, err := r.run(ctx, includes+marker+"\n"+notForGCC().ReplaceAllString(written, " ")+"\n", "-w", "-E", "-P")
	if err != nil {
		return nil, nil, err
	}
	start, expanded, _ := strings.Cut(string(out), marker)
	headers, name := tokenize(start), loneName().FindStringSubmatch(expanded)
	if name != nil {
		d = declarationOf(name[1], headers)
	} else if d, err = declarationIn(expanded); err != nil {
		return nil, nil, err
	}
	d.source, d.headers = includes+d.source, headers
	o, err := newObject(r.run(ctx, d.source, "-c", "-g", "-gdwarf-5", "-gno-split-dwarf"))
	if name != nil && isRefusal(err) {
		return nil, nil, fmt.Errorf("the headers declare no function %.200s; if it needs a macro, add that to --cc, as in --cc 'cc -D_GNU_SOURCE'\n    %w", d.name, err)
	} else if failure, isFailure := errors.AsType[*compileError](err); isFailure {
		failure.function = d.name
	}
	if err != nil {
		return nil, nil, err
	}
	if f, err = readFunction(o); err != nil {
		return nil, nil, fmt.Errorf("%.200s: %w", d.name, err)
	}
	return d, f, nil
}

func declarationOf(name string, headers []token) *declaration {
	d := &declaration{name: name, source: fmt.Sprintf("__typeof__(%s) *%s;\n", name, functionVariable)}
	for found := range functionsIn(headers) {
		if found.name.text == name {
			d.params = found.paramNames()
			break
		}
	}
	return d
}

// declarationIn takes a prototype without macros. Its function gets another name, since a header may have that one.
func declarationIn(written string) (*declaration, error) {
	for found := range functionsIn(tokenize(written)) {
		end, err := endOfPrototype(found.rest, len(written))
		if err != nil {
			return nil, err
		}
		params, more := written[found.open.end():found.close.offset], ""
		if i := slices.IndexFunc(found.params, isDots); i >= 0 && i+1 < len(found.params) && len(found.params[i+1]) > 0 {
			dots := found.params[i][0]
			_, more, _ = strings.Cut(written[dots.offset:found.close.offset], ",")
			params, more = written[found.open.end():dots.end()], fmt.Sprintf("void (*%s)(%s);\n", moreVariable, more)
		} else if strings.TrimSpace(params) == "" {
			params = "void"
		}
		source := "#pragma GCC diagnostic error \"-Wimplicit-int\"\n" +
			written[:found.name.offset] + writtenFunction + written[found.name.end():found.open.end()] + params + written[found.close.offset:end] +
			fmt.Sprintf(";\n__typeof__(%s) *%s;\n%s", writtenFunction, functionVariable, more)
		for i, param := range found.params { // a compiler would take an unknown type for the name of an int
			if len(param) == 1 && param[0].isWord() {
				source += fmt.Sprintf("typedef %s *%sparam%d;\n", param[0].text, prefix, i)
			}
		}
		d := &declaration{source: source, name: found.name.text, params: found.paramNames()}
		if slices.Contains(d.params, "complex") {
			return nil, errors.New("_Complex is not modelled")
		}
		return d, nil
	}
	return nil, errors.New("expected a function's name, or its prototype")
}

// endOfPrototype takes the tokens after the parameters.
func endOfPrototype(rest []token, end int) (int, error) {
	for i, t := range rest {
		switch t.text {
		case ";":
			if j := slices.IndexFunc(rest[i:], func(t token) bool { return t.text != ";" && t.text != "}" }); j >= 0 {
				return 0, fmt.Errorf("%.200q follows the prototype, which must come last", rest[i+j].text)
			}
			return t.offset, nil
		case "{":
			return t.offset, nil
		}
	}
	return end, nil
}
