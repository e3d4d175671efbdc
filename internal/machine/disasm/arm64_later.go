package disasm

import (
	"fmt"
	"strings"
)

// arm64asm stops at Armv8.0. This file spells the later instructions that the lifter models.

var arm64Hints = map[int]string{
	6: "dgh", 7: "xpaclri", 8: "pacia1716", 10: "pacib1716", 12: "autia1716", 14: "autib1716",
	16: "esb", 17: "psb csync", 18: "tsb csync", 20: "csdb",
	24: "paciaz", 25: "paciasp", 26: "pacibz", 27: "pacibsp", 28: "autiaz", 29: "autiasp", 30: "autibz", 31: "autibsp",
	32: "bti", 34: "bti c", 36: "bti j", 38: "bti jc",
}

// spellLater returns "" for any other instruction.
func (w word) spellLater() string {
	switch {
	case w.is(0xffff_f01f, 0xd503_201f):
		return arm64Hints[int(w>>5&127)]
	case w.accessesMemory():
		return w.spellAtomic()
	case w.is(0xffff_fbe0, 0xdac1_43e0):
		return "xpac" + w.choose(10, "i ", "d ") + w.register(0, true)
	case w.is(0xffff_e000, 0xdac1_0000), w.is(0xffff_e3e0, 0xdac1_23e0):
		name := w.choose(12, "pac", "aut") + w.choose(11, "i", "d") + w.choose(13, "", "z") + w.choose(10, "a ", "b ")
		return name + w.register(0, true) + w.choose(13, ", "+w.registerOrSP(5), "")
	}
	switch flow := w.signedFlow(); flow {
	case Return:
		return w.choose(10, "retaa", "retab")
	case Jump, Call:
		return w.choose(21, "bra", "blra") + w.choose(10, "a", "b") + w.choose(24, "z ", " ") + w.register(5, true) + w.choose(24, "", ", "+w.registerOrSP(0))
	}
	return ""
}

// signedFlow gives the flow of a branch that authenticates its target, and Next for any other instruction.
func (w word) signedFlow() Flow {
	switch {
	case w.is(0xffff_fbff, 0xd65f_0bff):
		return Return
	case w.is(0xffdf_f800, 0xd71f_0800), w.is(0xffdf_f81f, 0xd61f_081f):
		return [...]Flow{Jump, Call}[w>>21&1]
	}
	return Next
}

func (w word) spellAtomic() string {
	size := w >> 30
	narrow, wide, base := [...]string{"b", "h", "", ""}[size], size == 3, w.registerOrSP(5)
	spell := func(name string, operands ...string) string {
		return fmt.Sprintf("%s %s, [%s]", name, strings.Join(operands, ", "), base)
	}
	switch casOrder, order := w.choose(22, "", "a")+w.choose(15, "", "l"), w.choose(23, "", "a")+w.choose(22, "", "l"); {
	case w.is(0x3fa0_7c00, 0x08a0_7c00):
		return spell("cas"+casOrder+narrow, w.register(16, wide), w.register(0, wide))
	case w.is(0xbfa1_7c01, 0x0820_7c00):
		second := w | 0x1_0001
		return spell("casp"+casOrder, w.register(16, size == 1), second.register(16, size == 1), w.register(0, size == 1), second.register(0, size == 1))
	case w.is(0x3fff_fc00, 0x38bf_c000):
		return spell("ldapr"+narrow, w.register(0, wide))
	case w.is(0x3f20_fc00, 0x3820_8000):
		return spell("swp"+order+narrow, w.register(16, wide), w.register(0, wide))
	case w.is(0x3f20_8c00, 0x3820_0000):
		name := [...]string{"add", "clr", "eor", "set", "smax", "smin", "umax", "umin"}[w>>12&7] + order + narrow
		if w.is(0x80_001f, 0x1f) {
			return spell("st"+name, w.register(16, wide))
		}
		return spell("ld"+name, w.register(16, wide), w.register(0, wide))
	case w.is(0x3f20_0c00, 0x1900_0000):
		if offset := int32(w) << 11 >> 23; offset != 0 {
			base += fmt.Sprint(",#", offset)
		}
		switch opc := w >> 22 & 3; {
		case opc < 2:
			return spell(w.choose(22, "stlur", "ldapur")+narrow, w.register(0, wide))
		case size+opc < 5:
			return spell("ldapurs"+"bhw"[size:size+1], w.register(0, opc == 2))
		}
	}
	return ""
}

func (w word) choose(bit int, ifClear, ifSet string) string {
	return [...]string{ifClear, ifSet}[w>>bit&1]
}

func (w word) register(bit int, wide bool) string {
	prefix := "w"
	if wide {
		prefix = "x"
	}
	if w.field(bit) == 31 {
		return prefix + "zr"
	}
	return fmt.Sprint(prefix, w.field(bit))
}

func (w word) registerOrSP(bit int) string {
	if w.field(bit) == 31 {
		return "sp"
	}
	return w.register(bit, true)
}
