package unwind

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/stubcheck/stubcheck/cpu"
)

// An FDE is a program that makes a row for each address. Real ones have some thousands at most.
const mostRows = 1 << 16

var errTooManyRows = errors.New("an entry of the unwind table is over the limit of 65,536 rows")

// placedRow holds from an offset in the function up to the next.
type placedRow struct {
	from uint64
	Row
}

// cfiState is what DW_CFA_remember_state keeps.
type cfiState struct {
	Row
	// The last register and offset of the CFA outlast an expression, as in libgcc.
	cfaColumn uint64
	cfaOffset int64
}

// program runs the instructions of a CIE, and then of an FDE.
type program struct {
	*ehReader
	*cie
	fde
	cfiState

	offset     uint64 // in the function
	rows       []placedRow
	initial    *Row // what the CIE leaves
	remembered []cfiState
	shared     bool // some other row has the same Rules
	expression expressionReader
	stopped    bool // at an opcode whose length is not known
}

func (r *ehReader) runProgram(common *cie, f fde, instructions cursor) ([]placedRow, error) {
	if common.unknown != "" {
		return []placedRow{{0, *unjudgedRow("the unknown augmentation %.20q", common.unknown)}}, nil
	}
	if _, known := r.columns[common.returnColumn]; !known && (common.returnColumn != r.machine.pcColumn || r.machine.pcColumn == 0) {
		return []placedRow{{0, *unjudgedRow("its return address in DWARF's register %d, which unwinders do not keep", common.returnColumn)}}, nil
	}
	if r.GoesStale != nil && r.GoesStale(f.lengthAt, f.start, f.end) {
		return []placedRow{{0, *unjudgedRow(staleDistance)}}, nil
	}
	p := program{ehReader: r, cie: common, fde: f, rows: make([]placedRow, 0, 8)}
	p.expression = expressionReader{wordSize: r.isa.WordSize(), column: p.column}
	p.Link, p.Interrupted, p.Return = cpu.NoReg, common.interrupted, p.column(common.returnColumn)
	if p.Return.Op == Register {
		p.Link = p.Return.Reg
	}
	err := p.run(common.instructions)
	p.initial, p.shared = new(p.Row), true
	if err = cmp.Or(err, p.run(instructions)); err == nil {
		err = p.emit()
	}
	return p.rows, err
}

// column returns the value of a register in the frame itself.
func (p *program) column(number uint64) *Expr {
	if reg, known := p.columns[number]; known {
		return register(reg, 0)
	}
	if number == p.returnColumn && p.isa.Link() == cpu.NoReg {
		return thePC
	}
	return unjudged(fmt.Sprintf("a rule that reads DWARF's register %d, which unwinders do not keep", number))
}

func (p *program) run(c cursor) error {
	if err := c.checkKnown(c.Address, c.Address+uint64(len(c.Bytes))); err != nil {
		return err
	}
	for c.more() && !p.stopped {
		p.step(&c)
	}
	return c.err
}

func (p *program) emit() error {
	switch {
	case p.CFA == nil:
		return corrupt("an FDE has a row without a CFA")
	case len(p.rows) == mostRows:
		return errTooManyRows
	}
	row := p.Row
	if p.Apple && p.machine.signColumn != 0 {
		row.Signing = MaybeSigned
	}
	p.rows, p.shared = append(p.rows, placedRow{p.offset, row}), true
	return nil
}

const staleDistance = "a distance without a relocation, in code that the linker may shorten"

// advance goes on by the distance that a field holds.
func (p *program) advance(c *cursor, field, factored uint64) {
	from, distance := p.start+p.offset, factored*p.codeAlignment
	if p.GoesStale != nil && p.GoesStale(field, from, from+distance) {
		p.Row, p.stopped = *unjudgedRow(staleDistance), true
	} else {
		p.advanceTo(c, p.offset+distance)
	}
}

func (p *program) advanceTo(c *cursor, offset uint64) {
	if offset < p.offset {
		c.fail(corrupt("an FDE goes back to an earlier address"))
	} else if offset > p.offset {
		if err := p.emit(); err != nil {
			c.fail(err)
		}
	}
	p.offset = offset
}

// step carries out one instruction. The comments have DWARF's names, less DW_CFA_.
func (p *program) step(c *cursor) {
	op := c.unsigned(1)
	saved := func(factored int64) *Expr { return load(theCFA, factored*p.dataAlignment, p.isa.WordSize()) }
	switch op >> 6 {
	case 1: // advance_loc
		p.advance(c, c.Address-1, op&0x3f)
		return
	case 2: // offset
		p.setColumn(op&0x3f, saved(int64(c.uleb())))
		return
	case 3: // restore
		p.restore(op & 0x3f)
		return
	}
	switch op {
	case 0x00: // nop
	case 0x01: // set_loc
		p.advanceTo(c, max(p.pointer(c, p.encoding), p.start)-p.start)
	case 0x02, 0x03, 0x04: // advance_loc1, 2 and 4
		field := c.Address
		p.advance(c, field, c.unsigned(1<<(op-2)))
	case 0x05: // offset_extended
		p.setColumn(c.uleb(), saved(int64(c.uleb())))
	case 0x06: // restore_extended
		p.restore(c.uleb())
	case 0x07: // undefined
		p.setColumn(c.uleb(), undefined)
	case 0x08: // same_value
		p.setColumn(c.uleb(), nil)
	case 0x09: // register
		p.setColumn(c.uleb(), p.column(c.uleb()))
	case 0x0a: // remember_state
		if p.remembered, p.shared = append(p.remembered, p.cfiState), true; len(p.remembered) > mostRows {
			c.fail(errTooManyRows)
		}
	case 0x0b: // restore_state
		if last := len(p.remembered) - 1; last < 0 {
			c.fail(corrupt("an FDE restores a state that it has not remembered"))
		} else {
			p.cfiState, p.remembered, p.shared = p.remembered[last], p.remembered[:last], true
		}
	case 0x0c: // def_cfa
		p.defineCFA(c.uleb(), int64(c.uleb()))
	case 0x0d: // def_cfa_register
		p.defineCFA(c.uleb(), p.cfaOffset)
	case 0x0e: // def_cfa_offset
		p.moveCFA(int64(c.uleb()))
	case 0x0f: // def_cfa_expression
		p.CFA, p.cfaColumn = p.expression.read(c), noColumn
	case 0x10: // expression
		p.setColumn(c.uleb(), load(p.expression.read(c, theCFA), 0, p.isa.WordSize()))
	case 0x11: // offset_extended_sf
		p.setColumn(c.uleb(), saved(c.sleb()))
	case 0x12: // def_cfa_sf
		p.defineCFA(c.uleb(), c.sleb()*p.dataAlignment)
	case 0x13: // def_cfa_offset_sf
		p.moveCFA(c.sleb() * p.dataAlignment)
	case 0x14: // val_offset
		p.setColumn(c.uleb(), theCFA.plus(int64(c.uleb())*p.dataAlignment))
	case 0x15: // val_offset_sf
		p.setColumn(c.uleb(), theCFA.plus(c.sleb()*p.dataAlignment))
	case 0x16: // val_expression
		number, value := c.uleb(), p.expression.read(c, theCFA)
		if value.Op == Register && value.Offset == 0 { // unlike DW_CFA_register, this reads the register even if nothing needs it
			value = combine(Add, value, constant(0))
		}
		p.setColumn(number, value)
	case 0x2e: // GNU_args_size, which matters only to a handler in this frame
		c.uleb()
	case 0x2f: // GNU_negative_offset_extended
		p.setColumn(c.uleb(), saved(-int64(c.uleb())))
	default:
		const negateRAState = 0x2d
		if op == negateRAState && p.machine.signColumn != 0 {
			p.Signing ^= p.signing
		} else {
			p.Row, p.stopped = *unjudgedRow("the unknown instruction %#x", op), true
		}
	}
}

// noColumn marks a CFA that is an expression.
const noColumn = ^uint64(0)

func (p *program) defineCFA(column uint64, offset int64) {
	p.CFA, p.cfaColumn, p.cfaOffset = p.column(column).plus(offset), column, offset
}

func (p *program) moveCFA(offset int64) {
	if p.cfaOffset = offset; p.cfaColumn != noColumn && p.CFA != nil {
		p.defineCFA(p.cfaColumn, offset)
	}
}

// setColumn gives a register a rule, or with nil says that it keeps its value.
func (p *program) setColumn(number uint64, value *Expr) {
	switch reg, known := p.columns[number]; {
	case number == p.returnColumn && value == undefined:
		p.Return = nil
	case number == p.returnColumn && value == nil:
		p.Return = p.column(number)
	case number == p.returnColumn:
		p.Return = value
	case known:
		if p.shared {
			p.Rules, p.shared = append(make([]Rule, 0, len(p.Rules)+4), p.Rules...), false
		}
		p.set(reg, value)
	case number == p.machine.signColumn && number != 0:
		p.Row, p.stopped = *unjudgedRow("a rule of its own for whether the return address is signed"), true
	}
}

// restore takes a rule away, as libgcc does. DWARF goes back to the CIE's, so the result is in doubt if that has one.
func (p *program) restore(number uint64) {
	inCIE := false
	if reg, known := p.columns[number]; p.initial != nil && number == p.returnColumn {
		inCIE = p.initial.Return == nil || *p.initial.Return != *p.column(number)
	} else if p.initial != nil && known {
		inCIE = slices.ContainsFunc(p.initial.Rules, func(r Rule) bool { return r.Reg == reg })
	}
	if inCIE {
		p.setColumn(number, unjudged("a DW_CFA_restore to a rule of the CIE's, which libgcc and LLVM's unwinder read differently"))
	} else {
		p.setColumn(number, nil)
	}
}
