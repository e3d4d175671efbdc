package prototype

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"go/types"
	"strings"

	"github.com/stubcheck/stubcheck/machtype"
)

// goVector is the type v128. Go lacks it, but WebAssembly has both vectors and several results.
var goVector = types.NewNamed(types.NewTypeName(token.NoPos, nil, "v128", nil), types.NewStruct(nil, nil), nil)

func parseGo(text string, model, _ machtype.Model) (Prototype, error) {
	p := Prototype{Language: Go, Text: text}
	source := text
	if at := goStart.FindStringSubmatchIndex(text); at[2] >= 0 { // without its name, a declaration is a type
		p.Name = text[at[2]:at[3]]
		source = text[:at[2]] + strings.Repeat(" ", len(p.Name)) + text[at[3]:]
	}
	files := token.NewFileSet()
	fail := func(pos token.Pos, cause string) (Prototype, error) {
		return Prototype{}, errorAt(text, files.Position(pos).Offset, "%.300s", cause)
	}
	expr, err := parser.ParseExprFrom(files, "", source, parser.SkipObjectResolution)
	if list, ok := errors.AsType[scanner.ErrorList](err); ok {
		return Prototype{}, errorAt(text, list[0].Pos.Offset, "%.300s", list[0].Msg)
	}
	syntax, ok := expr.(*ast.FuncType)
	if !ok {
		return fail(expr.End()-1, "a signature ends with its results")
	}
	pkg, info := types.NewPackage("p", "p"), &types.Info{Types: map[ast.Expr]types.TypeAndValue{}}
	pkg.Scope().Insert(types.NewPkgName(token.NoPos, pkg, "unsafe", types.Unsafe))
	pkg.Scope().Insert(types.NewTypeName(token.NoPos, pkg, "v128", goVector))
	if problem, ok := errors.AsType[types.Error](types.CheckExpr(files, pkg, token.NoPos, syntax, info)); ok {
		return fail(problem.Pos, problem.Msg)
	}
	layouts, signature := goLayouts{model, map[types.Type]*machtype.Type{}}, info.TypeOf(syntax).(*types.Signature)
	for _, side := range []struct {
		syntax *ast.FieldList
		vars   *types.Tuple
		params *[]machtype.Param
	}{{syntax.Params, signature.Params(), &p.Params}, {syntax.Results, signature.Results(), &p.Results}} {
		for i, spelled := range typeExprs(side.syntax) {
			t := layouts.of(side.vars.At(i).Type(), 0)
			if t == nil {
				return fail(spelled.Pos(), "this type is too large or too deeply nested")
			}
			name := text[files.Position(spelled.Pos()).Offset:files.Position(spelled.End()).Offset]
			if elem, variadic := strings.CutPrefix(name, "..."); variadic {
				name = "[]" + elem
			}
			*side.params = append(*side.params, machtype.Param{Name: side.vars.At(i).Name(), Type: t.Named(name)})
		}
	}
	return p, nil
}

// typeExprs returns each parameter's type as it is written.
func typeExprs(list *ast.FieldList) []ast.Expr {
	if list == nil {
		return nil
	}
	var exprs []ast.Expr
	for _, f := range list.List {
		for range max(1, len(f.Names)) {
			exprs = append(exprs, f.Type)
		}
	}
	return exprs
}

// goLayouts lays types out as the gc compiler does.
type goLayouts struct {
	model machtype.Model
	known map[types.Type]*machtype.Type
}

// of returns nil for a type past the limits.
func (g goLayouts) of(t types.Type, depth int) *machtype.Type {
	laid, ok := g.known[t]
	if !ok && depth < maxDepth {
		laid = g.layOut(t, depth)
		if laid != nil && laid.Size > machtype.MaxSize {
			laid = nil
		}
		g.known[t] = laid
	}
	return laid
}

func (g goLayouts) layOut(t types.Type, depth int) *machtype.Type {
	if t == goVector {
		return g.model.Scalar(machtype.Vector, 16)
	}
	pointer, length := g.model.Pointer(), g.model.Scalar(machtype.Signed, g.model.PointerSize)
	switch under := t.Underlying().(type) {
	case *types.Basic:
		if under.Kind() == types.String {
			return builtInStruct("string", machtype.Field{Name: "ptr", Type: pointer}, machtype.Field{Name: "len", Type: length})
		}
		return g.basic(under)
	case *types.Slice:
		return builtInStruct("[]byte", machtype.Field{Name: "ptr", Type: pointer}, machtype.Field{Name: "len", Type: length}, machtype.Field{Name: "cap", Type: length})
	case *types.Interface:
		return builtInStruct("any", machtype.Field{Name: "type", Type: pointer}, machtype.Field{Name: "data", Type: pointer})
	case *types.Array:
		elem := g.of(under.Elem(), depth+1)
		if elem == nil || under.Len() > machtype.MaxSize {
			return nil
		}
		return machtype.ArrayOf(elem, int(under.Len()))
	case *types.Struct:
		return g.structure(under, depth)
	}
	return pointer
}

func builtInStruct(name string, fields ...machtype.Field) *machtype.Type {
	return machtype.StructOf(machtype.Packing{}, fields...).Named(name)
}

func (g goLayouts) basic(t *types.Basic) *machtype.Type {
	size := int((&types.StdSizes{WordSize: int64(g.model.PointerSize), MaxAlign: 8}).Sizeof(t))
	switch info := t.Info(); {
	case info&types.IsBoolean != 0:
		return g.model.Scalar(machtype.Bool, size)
	case info&types.IsUnsigned != 0:
		return g.model.Scalar(machtype.Unsigned, size)
	case info&types.IsInteger != 0:
		return g.model.Scalar(machtype.Signed, size)
	case info&types.IsFloat != 0:
		return g.model.Scalar(machtype.Float, size)
	case info&types.IsComplex != 0:
		half := g.model.Scalar(machtype.Float, size/2)
		return builtInStruct(t.Name(), machtype.Field{Name: "real", Type: half}, machtype.Field{Name: "imag", Type: half})
	}
	return g.model.Pointer()
}

func (g goLayouts) structure(s *types.Struct, depth int) *machtype.Type {
	var fields []machtype.Field
	for f := range s.Fields() {
		t := g.of(f.Type(), depth+1)
		if t == nil {
			return nil
		}
		fields = append(fields, machtype.Field{Name: f.Name(), Type: t, Blank: f.Name() == "_"})
	}
	t := machtype.StructOf(machtype.Packing{}, fields...)
	// So that the address of an empty last field lies inside the struct, Go adds a byte.
	if last := len(fields) - 1; t.Size > 0 && t.Fields[last].Type.Size == 0 {
		t.Size = machtype.AlignUp(t.Fields[last].Offset+1, t.Align)
	}
	return t
}
