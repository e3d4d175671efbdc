package machtype

import "fmt"

// The limits of a Func.
const (
	MaxSize    = 256 << 10 // bytes, in its arguments and results together
	maxParams  = 1024      // and as many results
	maxMembers = 4 * MaxSize
)

// Param is a parameter or a result. Its name may be empty.
type Param struct {
	Name string
	Type *Type
}

// Func is the type of one call.
type Func struct {
	Params, Results []Param
	// In a Variadic call the first Fixed parameters are declared, and the rest are what this call passes after them.
	Variadic bool
	Fixed    int
}

// Validate reports a function that is past the limits, or that passes what no call can.
func (f Func) Validate() error {
	if count := max(len(f.Params), len(f.Results)); count > maxParams {
		return fmt.Errorf("there are %d parameters or results, but the limit is %d", count, maxParams)
	}
	if f.Variadic && (f.Fixed < 0 || f.Fixed > len(f.Params)) {
		return fmt.Errorf("%d of %d parameters are said to be fixed", f.Fixed, len(f.Params))
	}
	size, members := 0, 0
	for _, list := range [...][]Param{f.Params, f.Results} {
		for i, p := range list {
			if p.Type == nil {
				return fmt.Errorf("parameter or result %d has no type", i)
			}
			size += p.Type.Size
			members += p.Type.members(maxMembers - members)
		}
	}
	switch {
	case size > MaxSize:
		return fmt.Errorf("the arguments and results have %d bytes, but the limit is %d", size, MaxSize)
	case members > maxMembers:
		return fmt.Errorf("the arguments and results have more than %d fields and elements, which is the limit", maxMembers)
	}
	return nil
}

// members counts t and all that is in it, but stops soon after the limit: nested unions can be vast, yet small.
func (t *Type) members(limit int) int {
	count := 1
	if t.Elem != nil {
		count += max(1, min(t.Len, MaxSize)) * t.Elem.members(limit)
	}
	for _, f := range t.Fields {
		if count > limit {
			break
		}
		count += f.Type.members(limit - count)
	}
	return min(count, maxMembers+1)
}
